"""One file of models' samples to a frame."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from studydb.design.formats import MAX_TYPED
from studydb.errors import StudyError
from studydb.frames import FORWARD
from studydb.io.columns import COLUMNS as EXPORTED
from studydb.io.imports import kept, matching, piles, responses, rows
from studydb.io.imports.bulk import UNSTATED
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.options import SampleOptions
from studydb.io.imports.summary import ImportSummary
from studydb.io.items.attributes import ROW_NUMBERS, attribute_name, attribute_values
from studydb.io.reading import values
from studydb.io.reading.reader import read_table
from studydb.io.reading.table import OWN, Table, listed, quote
from studydb.models.status import FINISHED, SampleStatus
from studydb.settings.models import GREEDY

# From a reply and the options as they were shown: the letter picked, the typed answer, or None.
AnswerReader = Callable[[str, Sequence[str]], str | None]

COLUMNS = [
    *("item_id", "thinking_tokens", "model", "condition", "run", "prompt_tokens", "choice"),
    *("status", "correct", "reply", "trace", "version", "swapped", "rotation", "count_source"),
    *("provider", "parameters", "effort", "temperature", "instructions", "thinking"),
    *("thinking_budget", "source", "simulated", "truncated", "main"),
]
ALIASES = {
    "thinking_tokens": ["reasoning_tokens"],
    "reply": ["answer_text"],
    "status": ["finish_reason"],
}
_OF_A_FRAME = ("sample_id", "max_tokens", "excluded")  # as `study.samples` has them
_OF_TRACES = ("trace", "reply", "version", "simulated")  # an export's table of them
_FREE = ("choice", "reply", "trace", "thinking", "correct")
# A server's reason to stop may stand for the status. "" leaves it to the choice.
_STATUSES = {
    **{status.value: status.value for status in SampleStatus},
    **dict.fromkeys(("length", "max_tokens"), SampleStatus.TRUNCATED.value),
    **dict.fromkeys(("stop", "end_turn", "eos", "completed"), ""),
    "content_filter": SampleStatus.ERROR.value,
}
_IS_PROSE = re.compile(r"answer\W*(:|is\b)|\\boxed|</think>", re.IGNORECASE)


@dataclass
class SampleFiles:
    """Reads the files of one import."""

    catalogue: Catalogue
    options: SampleOptions
    read_answer: AnswerReader | None  # none for a frame, whose replies are not read
    summary: ImportSummary
    counts_are_stored: bool = True  # and so must be whole numbers
    # An export keeps its samples' text in a table of its own. These are the rows of such tables.
    traces: list[pd.DataFrame] = field(default_factory=list)

    def read(self, path: Path) -> pd.DataFrame:
        table = read_table(
            path,
            COLUMNS,
            aliases=ALIASES,
            columns=self.options.columns,
            free=_FREE,
            own=rows.where_columns(self.options),
            others=True,
        )
        return self.samples_of(rows.selected(table, self.options, self.summary))

    def samples_of(self, table: Table) -> pd.DataFrame:
        """Give the samples in a table's rows, under those rows' numbers."""
        hint = "" if "model" in table or self.options.model else "Name the model with --model NAME."
        is_text_alone = "thinking_tokens" not in table and all(n in table for n in _OF_TRACES)
        rows.require(table, "item_id", "trace" if is_text_alone else "thinking_tokens", hint=hint)
        table, items = self.catalogue.find(table, self.summary)
        table = table if is_text_alone else self._with_replies(table)
        facts = _facts(table)
        rotations = responses.stated_rotations(table, items).fillna(0).astype("int64")
        samples = {
            "model": self._models(table),
            "condition": self._conditions(table, facts),
            "version": values.text(table, "version").replace("", UNSTATED),
            "item_id": items["item_id"],
            "run": values.wholes(table, "run").astype("int64") if "run" in table else 1,
            "rotation": rotations,
            "trace": values.text(table, "trace"),
            "answer_text": values.text(table, "reply"),
        }
        if is_text_alone:
            self.traces.append(matching.located(pd.DataFrame(samples), table))
            self.summary.note(
                f"{table.source} holds traces, which go with the samples imported with it."
            )
            return pd.DataFrame()
        choices, statuses = self._outcomes(table, items, rotations)
        # A simulated study may hold a real model's samples, which its export tells by their source.
        simulated = values.truths(table, "simulated")
        simulated &= ~values.text(table, "source").isin(("run", "imported"))
        is_unscored = "correct" not in table.headers
        samples |= {
            "prompt_tokens": self._counts(table, "prompt_tokens", least=1),
            "thinking_tokens": self._counts(table, "thinking_tokens", least=0),
            "choice": choices,
            "status": statuses,
            **{name: values.text(table, name) for name in ("count_source", "provider")},
            **facts,
            "simulated": simulated,
            "exported": _is_export(table),
            # How the sample came, if it is in an export from before samples had scores.
            "old_source": table["source"] if _is_export(table) and is_unscored else "",
            **self._further(table),
        }
        found = pd.DataFrame(samples, table.cells.index)
        if not _is_export(table):
            _refuse_untrue_conditions(table, found)
        if "status" not in table and "status" not in self.options.columns:
            _refuse_cut_off(table, found)
        return matching.located(found, table)

    def _further(self, table: Table) -> dict[str, pd.Series]:
        """Give the other columns of numbers as attributes, and what else an export holds."""
        numbers, left = {}, []
        for column, header in table.found.items():
            if not column.startswith(OWN) or header in _OF_A_FRAME or ROW_NUMBERS.fullmatch(header):
                continue
            found = _numbers_in(table, column)
            if found is None:
                left.append(header)
            elif found.notna().any():
                numbers[header] = found
        further = {}
        if _is_export(table):
            forward = [name for name in numbers if name.startswith(FORWARD)]
            measures = {name.removeprefix(FORWARD): numbers.pop(name) for name in forward}
            further["measures"] = kept.gathered(measures, table.cells.index)
            further["cost"] = numbers.pop("cost", float("nan"))
            further["address"] = values.text(table, OWN + "address")
        elif left:
            self.summary.note(f"Left out the columns {listed(left)}, which don't hold numbers.")
        numbers = {
            attribute_name(name, EXPORTED["samples"]): cells for name, cells in numbers.items()
        }
        if numbers:
            self.summary.note(f"Kept {listed(list(numbers))} as attributes of the samples.")
        return {
            "measures": None,
            **further,
            "attributes": kept.gathered(numbers, table.cells.index),
        }

    def _models(self, table: Table) -> pd.Series:
        if "model" in table and not self.options.model:
            named = values.text(table, "model")
            if len(set(named) - {""}) == 1:  # a request that failed names no model
                table = table.with_column("model", max(named))
        table = self._named(table, "model", self.options.model)
        table.require("model", hint="Name the model with --model NAME.")
        models = values.names(table, "model")
        cause = "which the report uses. Rename it with --model."
        table.refuse(values.folded(models) == "ensemble", "model", cause)
        return models

    def _conditions(self, table: Table, facts: dict[str, pd.Series]) -> pd.Series:
        table = self._named(table, "condition", self.options.condition)
        if "condition" not in table:
            is_greedy = facts["temperature"].eq(0) & _is_ordinary(facts)
            if not is_greedy.all():
                self.summary.note(
                    f"Found no condition, and called it {UNSTATED!r}. "
                    f"--condition names one, such as {GREEDY}."
                )
            return is_greedy.map({True: GREEDY, False: UNSTATED}).astype(object)
        conditions = values.names(table, "condition", values.NOT_WORDS)
        greedy = values.folded(conditions) == GREEDY
        # As a condition of its own, a slip would take its samples out of the main analysis.
        alike = conditions.str.normalize("NFKC").str.fullmatch(r"\W*greedy\W*", case=False)
        cause = "which is nearly greedy. Type that, or rename it."
        table.refuse(alike & ~greedy, "condition", cause)
        cause = "which has the participants' instructions and no limit on thinking. Rename it."
        table.refuse(greedy & ~_is_ordinary(facts), "condition", cause)
        return conditions.mask(greedy, GREEDY)

    def _named(self, table: Table, column: str, name: str | None) -> Table:
        if name is None:
            return table
        theirs = sorted(set(values.text(table, column)) - {""})
        if len(theirs) > 1:
            raise StudyError(
                f"{table.source} has more than one {column}, such as {quote(theirs[0])} and "
                f"{quote(theirs[1])}. Leave out --{column}, or choose one with --where."
            )
        if not name.isprintable():
            raise StudyError(f"--{column} {quote(name)} holds a control character.")
        return table.with_column(column, name.strip(), f"--{column}")

    def _with_replies(self, table: Table) -> Table:
        """Put whole replies under `reply`, and any trace that stands in them under `trace`."""
        is_prose = "choice" in table and any(map(_IS_PROSE.search, table["choice"].unique()))
        if is_prose and self.read_answer and not _is_export(table):
            table = table.with_column("reply", table["choice"], table.found["choice"])
            table = table.without("choice")
        if "reply" in table:
            parts = table["reply"].str.rpartition("</think>")
            inside = parts[0].str.removeprefix("<think>").str.strip()
            traces = values.text(table, "trace")
            table = table.with_column("trace", traces.where(traces != "", inside))
            table = table.with_column("reply", parts[2].str.strip())
        return table

    def _outcomes(
        self, table: Table, items: pd.DataFrame, rotations: pd.Series
    ) -> tuple[pd.Series, pd.Series]:
        """Give each row's choice and status."""
        statuses = pd.Series("", table.cells.index, dtype=object)
        if "status" in table:
            cause = (
                f"but it must be one of {', '.join(SampleStatus)}. Or choose the whole replies "
                "with --where, and add --column status=."
            )
            statuses = values.coded(table, "status", _STATUSES, cause).fillna("")
        statuses = statuses.mask(values.truths(table, "truncated"), SampleStatus.TRUNCATED.value)
        choices = pd.Series("", table.cells.index, dtype=object)
        if "choice" in table:
            hint = "If it holds whole replies, add --column reply=NAME --column choice=."
            choices = responses.stated_choices(table, items, _is_export(table), hint, self.summary)
        elif "reply" in table:
            is_open = table["reply"].str.startswith("<think>").astype(bool)
            statuses = statuses.mask(is_open & (statuses == ""), SampleStatus.UNFINISHED.value)
            ended = statuses.isin(("", SampleStatus.ANSWERED))
            replies = zip(
                table["reply"][ended], items["item_id"][ended], rotations[ended], strict=True
            )
            choices[ended] = [self.choice_in(*reply) for reply in replies]
        elif "correct" in table and items["options"].eq(2).all():
            choices = responses.scored_choices(table, items, responses.stated_scores(table))
        else:
            if rows.likely_header(table, "reply") and "choice" not in self.options.columns:
                rows.require(table, "reply", hint="To import counts alone, add --column choice=.")
            self.summary.note("Found no choice or reply column, so accuracy is unknown.")
            return choices, statuses.replace("", SampleStatus.ANSWERED.value)

        read = (choices != "").map(
            {True: SampleStatus.ANSWERED.value, False: SampleStatus.UNPARSED.value}
        )
        if "choice" in table and not _is_export(table):
            for status in FINISHED:
                wrong = (statuses == status) & (read != status)
                cause = f"but its status is {status}. Correct one of them, or empty that status."
                table.refuse(wrong, "choice", cause)
        elif not _is_export(table):
            statuses = statuses.mask(statuses == SampleStatus.ANSWERED, "")
            choices = choices.mask(statuses == SampleStatus.UNPARSED, "")
        return choices, statuses.where(statuses != "", read).astype(object)

    def choice_in(self, reply: str, item_id: str, rotation: int) -> str:
        """Read the item's own letter, or the typed answer, from a reply. "" if it has none."""
        assert self.read_answer
        item = self.catalogue.by_id[item_id]
        if item.has_text:
            picked = self.read_answer(reply, item.format.shown(rotation))
            return item.format.stored(picked, rotation)[:MAX_TYPED] if picked else ""
        letters = self.catalogue.letters if item.answer in self.catalogue.letters else []
        if rotation:
            raise StudyError(
                f"Item {quote(item_id)} has no text to read a reply by. Give its choice."
            )
        return (self.read_answer(reply, [values.UNKNOWN + x for x in letters]) or "")[:MAX_TYPED]

    def _counts(self, table: Table, column: str, least: int) -> pd.Series:
        if column not in table:
            return pd.Series(pd.NA, table.cells.index, dtype="Int64")
        if not self.counts_are_stored:
            counts = values.numbers(table, column)
            table.refuse(counts < 0, column, "which is not a count.")
            return counts
        if not any(name in table for name in ("run", "choice", "reply", "status")):  # maybe means
            means = values.numbers(table, column, "thousands")
            if (means % 1 > 0).any():
                self.summary.note(f"Rounded {column} to whole numbers.")
            table = table.with_column(column, means.round().map("{:.0f}".format))
        counts = values.wholes(table, column, least=least, optional=True)
        if column == "thinking_tokens" and counts.isna().all():
            self.summary.note(
                f"{table.source} counts no thinking tokens, so only its choices can be analysed. "
                "To count another field, add --column thinking_tokens=NAME and a new --condition."
            )
        return counts


def _numbers_in(table: Table, column: str) -> pd.Series | None:
    """Read a column as numbers, unless it holds anything else or can be read in two ways."""
    cells = table[column]
    if not all(
        values.is_number(cell) or cell.casefold() in values.MISSING for cell in cells.unique()
    ):
        return None
    with suppress(StudyError):
        found = attribute_values(table, column, "", exact=_is_export(table))
        return found if found.dtype == "float64" else None
    return None


def _refuse_cut_off(table: Table, samples: pd.DataFrame) -> None:
    """Ask about counts that pile up at a limit, with no answer, in a file that has no status."""
    rows = samples[samples["status"].isin(FINISHED) & samples["thinking_budget"].isna()]
    for _, own in rows.groupby("model"):
        pile = piles.at_a_limit(own["thinking_tokens"], own["model"], own["item_id"])
        if (own["choice"][pile.index] == "").sum() <= len(pile) / 2:
            continue
        raise table.error(
            pile.index[0],
            f"{len(pile):,} counts pile up at {pile.min():,.0f}, as at a token limit. Add a "
            "column status that says which replies are truncated. If none is, add "
            "--column status=.",
        )


def _is_export(table: Table) -> bool:
    return "simulated" in table and "source" in table


def _facts(table: Table) -> dict[str, pd.Series]:
    """Read the columns that hold for all the samples of a model's condition."""
    unknown = pd.Series(float("nan"), table.cells.index)
    numbers = {
        name: values.numbers(table, name, "decimal") if name in table else unknown
        for name in ("parameters", "temperature")
    }
    if "instructions" in table:
        cause = "but it names a wording in a word or two. Ignore it with --column instructions=."
        table.refuse(table["instructions"].map(len) > values.MAX_NAME, "instructions", cause)
    if "thinking" in table:
        cause = "but it must be true or false. For a trace, add --column trace=thinking."
        values.coded(table, "thinking", values.TRUTH, cause)
    has_budget = "thinking_budget" in table
    return numbers | {
        "effort": _efforts(table),
        "instructions": values.text(table, "instructions"),
        "thinking": values.truths(table, "thinking", missing=True),
        "main": values.truths(table, "main"),
        "thinking_budget": values.wholes(table, "thinking_budget", least=1, optional=True)
        if has_budget
        else unknown.astype("Int64"),
    }


def _efforts(table: Table) -> pd.Series:
    """Read the reasoning effort. Python writes None for no value, but none is a level."""
    efforts = values.text(table, "effort")
    return efforts.mask(table["effort"] == "none", "none") if "effort" in table else efforts


def _is_ordinary(facts: dict[str, pd.Series]) -> pd.Series:
    return (facts["instructions"] == "") & facts["thinking"] & facts["thinking_budget"].isna()


def _refuse_untrue_conditions(table: Table, samples: pd.DataFrame) -> None:
    over = (samples["thinking_tokens"] > samples["thinking_budget"]).fillna(False).astype(bool)
    cause = "which is over its thinking_budget. Ignore that with --column thinking_budget=."
    table.refuse(over & samples["status"].isin(FINISHED), "thinking_tokens", cause)
    cause = "but the row has a trace. Ignore this column with --column thinking=."
    table.refuse(~samples["thinking"] & (samples["trace"] != ""), "thinking", cause)
