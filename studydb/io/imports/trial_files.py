"""Files of trials, as a lab's program wrote them, to a frame."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from studydb.design.formats import LETTERS
from studydb.errors import StudyError
from studydb.frames import scores as score
from studydb.io.columns import COLUMNS as EXPORTED
from studydb.io.imports import events, kept, matching, piles, responses, rows
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.events import is_export
from studydb.io.imports.options import TrialOptions
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading import values
from studydb.io.reading.headers import header_key
from studydb.io.reading.reader import read_table
from studydb.io.reading.table import OWN, MissingColumn, Table, joined_by_layout, listed, quote
from studydb.participants.exclusions import PARTICIPANT_RULES
from studydb.participants.record import NOT_PEOPLE, Kind
from studydb.phrases import counted

SECONDS_BELOW = 100  # nobody's typical answer takes under 100 ms, or over 100 s
FILE_NAME = "filename"

_MAIN = ["participant_id", "item_id", "rt_ms", "choice", "correct", "excluded"]
COLUMNS = [
    *(*_MAIN, "response", "timed_out", "left", "swapped", "rotation", "first_key_ms"),
    *("flags", "old_version", "simulated", "kind", "trial_type", "event"),
]
_IN_SECONDS = ("rt_s", "rt_sec", "rt_seconds")
ALIASES = {
    "rt_ms": _IN_SECONDS,
    "event": ["zone_type", "response_type"],
    "timed_out": ["timeout", "is_timeout", "is_timed_out", "too_slow", "no_response"],
}
_OF_A_FRAME = ("key", "code", "word_count")  # `study.trials` has these too
_FREE = ("rt_ms", "choice", "response", "timed_out", "event", "left", "rotation", "kind")
# Columns of Qualtrics' timers, and of oTree's rounds.
_OF_A_PAGE = re.compile(r".*page.submit|\w+\.\d+\.player\..+", re.IGNORECASE)
_WHICH_UNIT = "Say which with --rt-unit s or --rt-unit ms."
_NO_IDS = "If the file has no participant ids, add --column participant_id=."


@dataclass
class TrialFiles:
    """Reads the files of one import."""

    catalogue: Catalogue
    options: TrialOptions
    summary: ImportSummary
    # The participant_id and item_id of each row with no response, and whether it `showed` the item.
    unanswered: list[pd.DataFrame] = field(default_factory=list)

    def read(self, paths: list[Path]) -> pd.DataFrame:
        """Give the trials in the files' order, with each column to keep under `OWN` and its name.

        A study often has a file for each participant, so the rows are worked on all together.
        """
        stems = Counter(path.stem for path in paths)
        files = matching.within_limit(self._file(path, stems) for path in paths)
        tables = joined_by_layout(files)
        for header in self._to_keep().values():
            kept.check_present(tables, header, self.summary)
        parts = map(self._with_kept, tables)
        return matching.joined(parts, "trials", self.summary).sort_values("row", ignore_index=True)

    def _file(self, path: Path, stems: Counter[str]) -> Table:
        """Read one file. `stems` counts the names of all the import's files."""
        try:
            table = self._table(path, COLUMNS, self._to_keep(), stems)
        except MissingColumn as error:
            self._refuse_one_row_a_person(path, error.headers)
            raise
        if is_export(table) and (keep := self._to_keep(table)):
            # An attribute may be called `response`, which in a lab's file would be read as one.
            expected = [name for name in COLUMNS if name in self._of_an_export()]
            return self._table(path, expected, keep, stems)
        return table

    def _of_an_export(self) -> set[str]:
        mapped = self.options.columns
        return {*EXPORTED["trials"], *_OF_A_FRAME, *mapped, *mapped.values()}

    def _to_keep(self, table: Table | None = None) -> dict[str, str]:
        """Give the headers to keep, by their names: those asked for, and an export's attributes."""
        headers = table.headers if table is not None and is_export(table) else []
        attributes = {header: header for header in headers if header not in self._of_an_export()}
        return attributes | kept.headers_by_name(self.options.keep)

    def _with_kept(self, table: Table) -> pd.DataFrame:
        table = rows.selected(table, self.options, self.summary)
        keep = {name: h for name, h in self._to_keep(table).items() if OWN + h in table}
        if self.options.keys and "choice" not in table:
            table.require(("choice", "response"), hint="Name the keys with --column choice=NAME.")
            table = table.with_column("choice", table["response"], table.found["response"])
        if "rotation" not in self.options.columns and not is_export(table):
            table = table.without("rotation")  # a lab's own is likelier an angle
        if "left" not in self.options.columns and not self.options.keys:
            table = table.without("left")
        used = {table.found[OWN + header] for header in keep.values()}
        used.update(*(header.split("+") for header in self.options.columns.values()))
        left = [header for header in table.unused_headers() if header not in used]
        if left and not is_export(table):
            self.summary.note(f"Left out the columns {listed(left)}. --keep NAME keeps one.")
        for header in keep.values():
            table = kept.filled_from_other_rows(table, header)

        trials = self.trials_of(table)
        table = table.only(table.cells.index.isin(trials.index))
        for name, header in keep.items():
            trials[OWN + name] = kept.read_column(table, header, exported=is_export(table))
        return trials

    def trials_of(self, table: Table) -> pd.DataFrame:
        """Give the trials among a table's rows, under those rows' keys."""
        table, tells_time_outs = self._only_trials(table)
        table, items = self.catalogue.find(table, self.summary)
        used = (f"{name} from {quote(table.found[name])}" for name in _MAIN if name in table)
        self.summary.note(f"Took {', '.join(used)}.")

        people, kinds = self._people(table, items)
        choices, correct, rotations = self._responses(
            table, items, is_means=kinds.eq(Kind.MEANS).all()
        )
        reasons = own_reasons(table)
        table.refuse(
            values.truths(table, "old_version") & (reasons == ""),
            "old_version",
            "so the item was corrected after this trial. Leave such trials out with "
            "--where old_version=false, or keep them with --column old_version=.",
        )
        times, first_keys = self._times(table, "rt_ms"), self._times(table, "first_key_ms")
        self._refuse_seconds(table, times, people)
        if not is_export(table):
            cause = "which is after the response. Ignore it with --column first_key_ms=."
            table.refuse(first_keys > times, "first_key_ms", cause)
        if not tells_time_outs:
            piles.refuse_abrupt_end(table, times, reasons != "")
        trials = {
            "participant_id": people,
            "kind": kinds,
            "item_id": items["item_id"],
            "choice": choices,
            "correct": correct,
            "rt_ms": times,
            "first_key_ms": first_keys,
            "rotation": rotations,
            "excluded": reasons,
            "states_marks": "excluded" in table and not is_export(table),
            "in_time": events.marked_late(table).eq(False) | (self.options.deadline == math.inf),
            "exported": is_export(table),
            "flags": values.text(table, "flags"),
            "simulated": values.truths(table, "simulated"),
        }
        return matching.located(pd.DataFrame(trials, copy=False), table)

    def _table(
        self, path: Path, expected: list[str], keep: dict[str, str], stems: Counter[str]
    ) -> Table:
        """Read the file's rows, with the columns that a trial needs."""
        columns = dict(self.options.columns)
        by_name = columns.get("participant_id") == FILE_NAME
        if by_name:
            columns["participant_id"] = ""
        # OpenSesame and PsychoPy name a key's column after its time's.
        times = columns.get("rt_ms", "")
        beside = {times.replace("response_time", "response"), times.replace(".rt", ".keys")}
        aliases = ALIASES | {"response": [*(beside - {times}), "key_press"]}
        own = [*keep.values(), *rows.where_columns(self.options)]
        table = read_table(path, expected, aliases=aliases, columns=columns, free=_FREE, own=own)

        unnamed = "participant_id" not in table and "participant_id" not in columns
        if by_name or (unnamed and stems.total() > 1):
            if stems[path.stem] > 1:
                raise StudyError(f"{path} has no participant_id, and another file has its name.")
            self.summary.note("Took each file's name as its participant_id.")
            table = table.with_column("participant_id", path.stem, FILE_NAME)
        elif unnamed and rows.likely_header(table, "participant_id"):
            needed = "participant_id", "item_id", "rt_ms"
            rows.require(table, *needed, hint=f"{_NO_IDS}{_score_fault(table)}")
        if "item_id" not in table or "rt_ms" not in table:
            rows.require(table, "item_id", "rt_ms", hint=_score_fault(table))
        return table

    def _refuse_one_row_a_person(self, path: Path, headers: Sequence[str]) -> None:
        wide = [h for h in headers if _OF_A_PAGE.fullmatch(h) or self._names_an_item(h)]
        if len(wide) > 2 and "item_id" not in headers:
            raise StudyError(
                f"{path} seems to have one row a person, with columns such as {listed(wide[:3])}. "
                "Reshape it to one row a trial, with participant_id, item_id and rt_ms, as by "
                "pivot_longer in R or wide_to_long in pandas."
            )

    def _names_an_item(self, header: str) -> bool:
        first, last = re.split(r"[_. ]", header)[0], re.split(r"[_. ]", header)[-1]
        return any(name in self.catalogue.by_id for name in (header, first, last))

    def _only_trials(self, table: Table) -> tuple[Table, bool]:
        """Give the rows that are responses, and whether anything tells the time-outs from them."""
        table = events.on_items(table, self.catalogue, self.summary)
        missed, was_shown = events.without_response(table, self.catalogue)
        table = self._without(table, missed, missed & was_shown, "with no response in time")
        # A typed answer may stand in brackets of its own.
        is_pressed = "choice" in table and (self.catalogue.option_words or self.options.keys)
        for column in ("rt_ms", "choice") if is_pressed else ("rt_ms",):
            table = self._single_presses(table, column)
        if self.options.deadline:
            late = self._times(table, "rt_ms") >= self.options.deadline
            table = self._without(table, late, late, "at the deadline")
        is_told = self.options.deadline or missed.any() or "timed_out" in table or is_export(table)
        return table, bool(is_told)

    def _without(self, table: Table, missed: pd.Series, shown: pd.Series, why: str) -> Table:
        """Skip the `missed` rows. Those that were `shown` count as showings for `--repeats`."""
        ids = {
            "participant_id": values.text(table, "participant_id")[missed].str.removesuffix(".0"),
            "item_id": self.catalogue.ids(table["item_id"][missed]),
        }
        unanswered = pd.DataFrame(ids).assign(showed=shown[missed])
        self.unanswered.append(matching.located(unanswered, table.only(missed)))
        return self.summary.skip(table, missed, why)

    def _single_presses(self, table: Table, column: str) -> Table:
        cells, options = table[column], self.catalogue.option_words
        bracketed = (c for c in cells.unique() if c.startswith("[") and c.casefold() not in options)
        lists = {cell: values.unlisted(cell) or [""] for cell in bracketed}
        if not lists:
            return table
        several = cells.isin([cell for cell, presses in lists.items() if len(presses) > 1])
        if not self.options.repeats:
            cause = "which is several presses. Keep the first with --repeats first."
            table.refuse(several, column, cause)
        elif several.any():
            self.summary.note("Took the first of several presses.")
        firsts = cells.map({cell: presses[0] for cell, presses in lists.items()})
        return table.with_column(column, firsts.fillna(cells))

    def _people(self, table: Table, items: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """Give each row's participant, or "", and the kind of participant that holds it."""
        people = pd.Series("", table.cells.index, dtype=object)
        kinds = pd.Series(Kind.IMPORTED.value, table.cells.index, dtype=object)
        if "participant_id" in table:
            if is_export(table) and "kind" in table:
                kinds = kinds.mask(table["kind"].isin(NOT_PEOPLE), table["kind"])
            named = kinds == Kind.IMPORTED
            people[named] = values.names(table.only(named), "participant_id")
        elif items["item_id"].duplicated().any():
            self.summary.note(
                "Found no participant_id, so no rule on participants applies to these trials. "
                "If a column names them, make the study anew and add --column participant_id=NAME."
            )
            kinds[:] = Kind.ANONYMOUS.value
        elif "choice" not in table and "correct" not in table:
            self.summary.note(
                "Found one row an item and no participant_id: took them as item means."
            )
            kinds[:] = Kind.MEANS.value
        elif "participant_id" in self.options.columns:
            kinds[:] = Kind.ANONYMOUS.value
        else:
            hint = f"For one participant's file, add --column participant_id={FILE_NAME}. "
            rows.require(table, "participant_id", hint=f"{hint}{_NO_IDS}{_score_fault(table)}")
        return people, kinds

    def _responses(
        self, table: Table, items: pd.DataFrame, *, is_means: bool
    ) -> tuple[pd.Series, pd.Series, pd.Series]:
        """Give each row's choice, score and option order, where known."""
        rotations = responses.stated_rotations(table, items)
        stated = pd.Series(pd.NA, table.cells.index, dtype="boolean")
        stated = responses.stated_scores(table) if "correct" in table else stated
        if "choice" not in table:
            if "correct" not in table:
                if not is_means:
                    self._refuse_unread_responses(table)
                self.summary.note("Found no choice or correct column, so accuracy is unknown.")
                return pd.Series("", table.cells.index, dtype=object), stated, rotations
            return responses.scored_choices(table, items, stated), stated, rotations

        table = responses.pressed(table, self.options.keys) if self.options.keys else table
        by_side = responses.names_sides(table, self.catalogue.option_words)
        if by_side or ("left" in table and "left" in self.options.columns):
            rotations = responses.left_options(table, items)
        if by_side:
            choices = responses.side_choices(table, rotations)
        else:
            hint = "Say what keys mean with --keys, as in --keys f=A,j=B or --keys f=left,j=right."
            choices = responses.stated_choices(table, items, is_export(table), hint, self.summary)
        if not is_export(table):
            cause = "which is not one of this item's options. If it means no response, add --where"
            table.refuse(choices == "", "choice", f"{cause} choice!=None.")
        found = score(choices, items["answer"])
        if "correct" in table:
            differs = (found != stated).fillna(False).astype(bool)
            # An export may be an earlier release's, which knew fewer ways to write a value.
            is_typed = items["options"].eq(0) & ~items["answer"].isin([*LETTERS])
            rescored = differs & is_typed & is_export(table)
            if count := int(rescored.sum()):
                self.summary.note(f"Scored {counted(count, 'typed answer')} afresh.")
            table.refuse(
                differs & ~rescored,
                "correct",
                "which the row's choice and the item's answer contradict. If the choices are sides "
                "of the screen, add --keys and --column left=NAME. If they are the items' own "
                "options, check the answer, or score them afresh with --column correct=.",
            )
        return choices, found.fillna(stated), rotations

    def _refuse_unread_responses(self, table: Table) -> None:
        """Ask about a column that looks like responses, as a stored trial can't be given one."""
        if {"choice", "correct"} & set(self.options.columns):
            return
        ways = []
        if score := rows.likely_header(table, "correct"):
            ways.append(f"the score with {rows.column_option('correct', score)}")
        if "response" in table:
            option = rows.column_option("choice", table.found["response"])
            ways.append(f"the choice with {option} (and --keys, for key presses)")
        if ways:
            hint = f"Name {', or '.join(ways)}. To import times alone, add --column correct=."
            table.require(("choice", "correct"), hint=hint)

    def _times(self, table: Table, column: str) -> pd.Series:
        """Read a column of times as milliseconds."""
        if column not in table:
            return pd.Series(float("nan"), table.cells.index)
        unit = self._unit(table)
        if unit == "s" and column == "first_key_ms" and _says_ms(table, column):
            unit = "s" if _says_ms(table, "rt_ms") else "ms"  # as beside rt_s
        if unit == "s":
            times = (values.numbers(table, column, "decimal") * 1000).round(6)
        elif unit:
            times = values.numbers(table, column, "decimal" if is_export(table) else "thousands")
        else:
            times = values.numbers(table, column, hint=f"It may be in seconds. {_WHICH_UNIT}")
        wrong = ~times.between(0, 1e11) & (times.notna() | (column == "rt_ms"))
        table.refuse(wrong, column, "which cannot be a response time. Leave it out with --where.")
        return times

    def _unit(self, table: Table) -> str | None:
        if self.options.rt_unit:
            return self.options.rt_unit
        if header_key(table.found["rt_ms"]) in map(header_key, _IN_SECONDS):
            return "s"
        return "ms" if is_export(table) else None

    def _refuse_seconds(self, table: Table, times: pd.Series, people: pd.Series) -> None:
        if not self._unit(table):
            typical = times.groupby([table.files, people]).transform("median")
            cause = "and this participant's RTs look like seconds, not milliseconds."
            table.refuse(typical < SECONDS_BELOW, "rt_ms", f"{cause} {_WHICH_UNIT}")


def _says_ms(table: Table, column: str) -> bool:
    return header_key(table.found[column]) == header_key(column)


def _score_fault(table: Table) -> str:
    """Say what is wrong with the scores, so that one message names all the options needed."""
    try:
        if "correct" in table:
            responses.stated_scores(table)
    except StudyError as fault:
        return f"\n{fault}"
    return ""


def own_reasons(table: Table) -> pd.Series:
    """Read each trial's own reason to be excluded, which is some words or just true."""
    reasons = values.text(table, "excluded")
    plain = {
        **{mark: "excluded" if excluded else "" for mark, excluded in values.TRUTH.items()},
        **{rule: rule for rule in PARTICIPANT_RULES},
        **dict.fromkeys(("-", "kept", "included"), ""),
    }
    return values.folded(reasons).map(plain).astype(object).fillna(reasons)
