"""The columns that `--keep` names, which become attributes of participants or of trials.

In an import's frame each is a column under `OWN` and its name, until `as_attributes` gathers them.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from studydb.errors import StudyError
from studydb.io.columns import COLUMNS
from studydb.io.imports import matching
from studydb.io.imports.summary import ImportSummary
from studydb.io.items.attributes import Attributes, attribute_name, attribute_values, values_by_name
from studydb.io.reading import values
from studydb.io.reading.headers import header_key
from studydb.io.reading.table import OWN, Table, listed, quote
from studydb.participants.pseudonyms import IDENTITY
from studydb.phrases import counted

MOST_WORDS = 8  # in a category. More is likelier to be someone's own words

_OURS = {*COLUMNS["trials"], *COLUMNS["participants"], "status", "key", "code", "word_count"}
_PERSONAL = ("age", "gender", "sex")
_IDENTIFYING_HEADER = re.compile(
    r".*(email|address|postcode|postalcode|zipcode|latitude|longitude|birthda|dateofbirth).*"
    r"|.*(participant|subject|worker|student|user|prolific|sona)"
    r"(public|private)?(p?id|nr|number|code|name)"
    r"|.*(session|submission|assignment|response)id"
    r"|(first|last|full|sur|recipient\w+)?name|(tele)?phone(number)?|[psu]?id|ip(addr)?|dob|zip"
)
_IDENTIFYING_VALUE = re.compile(
    IDENTITY.pattern
    + r"|\b\d{1,3}(\.\d{1,3}){3}\b|([0-9a-f]{1,4}::?){3}[0-9a-f]"  # IP addresses
    + r"|\b[0-9a-f]{8}-[0-9a-f]{4}-|\bR_\w{15}"  # a UUID, and Qualtrics' id of a response
)
_FREE_TEXT_HEADER = re.compile(r".*(comments?|remarks?|notes|debrief\w*)")


def headers_by_name(keep: Sequence[str]) -> dict[str, str]:
    """Read each of `--keep`, which is COLUMN, or NAME=COLUMN to rename it."""
    pairs = (one.partition("=") for one in keep)
    return {name.strip(): (header or name).strip() for name, _, header in pairs}


def check_present(tables: Sequence[Table], header: str, summary: ImportSummary) -> None:
    """Refuse a column that no file has. Some may lack it, as when a question was optional."""
    lacking = [name for t in tables if OWN + header not in t for name in t.sources.values()]
    if not any(OWN + header in table for table in tables):
        tables[0].require(f"{quote(header)} to keep")
    if lacking:
        files = counted(len(lacking), "file")
        summary.note(f"Found no {quote(header)} to keep in {files} (first: {lacking[0]}).")


def filled_from_other_rows(table: Table, header: str) -> Table:
    """Copy a value such as age to a participant's trials, where only their survey row has it."""
    if "participant_id" not in table:
        return table
    cells, on_item = table[OWN + header], values.given(table["item_id"])
    elsewhere = cells.where(values.given(cells, values.NOT_WORDS) & ~on_item)
    theirs = elsewhere.groupby([table.files, table["participant_id"]])  # each session has its own
    is_on_trials = (values.given(cells) & on_item).groupby(table.files).transform("any")
    takes_it = ~is_on_trials & (theirs.transform("nunique") == 1)
    return table.with_column(OWN + header, cells.mask(takes_it, theirs.transform("first")))


def read_column(table: Table, header: str, *, exported: bool) -> pd.Series:
    """Give a column's numbers or categories, unless they could identify someone."""
    column, key = OWN + header, header_key(header)
    found = attribute_values(table, column, "Correct it, or don't keep it.", exact=exported)
    way_out = "Ids, emails, addresses and free text are never stored. Leave it out of --keep."
    is_the_id = table.found[column] == table.found.get("participant_id")
    if is_the_id or _IDENTIFYING_HEADER.fullmatch(key) or _FREE_TEXT_HEADER.fullmatch(key):
        raise StudyError(f"{table.source}: {quote(header)} could identify someone. {way_out}")
    texts = [cell for cell in found.unique() if isinstance(cell, str)]
    risky = [cell for cell in texts if _IDENTIFYING_VALUE.search(cell[:300])]
    if not exported:  # an export may hold the long options of a closing question
        risky += [cell for cell in texts if len(cell.split()) > MOST_WORDS]
    if risky:  # the message leaves the value out, since it may be pasted somewhere
        cause = f"column {quote(header)} could identify someone. {way_out}"
        raise table.error(found.isin(risky).idxmax(), cause)
    return found


def is_constant(cells: pd.Series, people: pd.Series) -> bool:
    """Tell whether each participant has one value. A mark such as x on some trials is not one."""
    is_mark = cells.nunique() == 1 and cells.isna().groupby(people).nunique().gt(1).any()
    return bool(
        (people != "").all() and cells.groupby(people).nunique().le(1).all() and not is_mark
    )


def as_attributes(
    trials: pd.DataFrame,
    items: Iterable[Mapping[str, object]],
    participants: Iterable[Attributes | None],
    stored_trials: Iterable[Attributes | None],
    summary: ImportSummary,
) -> pd.DataFrame:
    """Gather the kept columns as dicts, under `participant_attributes` and `attributes`.

    The attributes of the study's own items, participants and trials keep their level and spelling.
    """
    of_items, of_participants, of_trials = map(values_by_name, (items, participants, stored_trials))
    people = trials["participant_id"]
    levels: dict[str, dict[str, pd.Series]] = {"participants": {}, "trials": {}}
    for column in [name for name in trials if name.startswith(OWN)]:
        name = attribute_name(column.removeprefix(OWN), _OURS)
        known = (of_participants | of_trials).get(name, ())
        cells = _one_spelling(trials[column], known, trials["exported"], summary)
        is_theirs = name not in of_trials and is_constant(cells, people)
        rename = f"Give it another name, as in --keep {header_key(name)}_2={name}."
        if name in of_items:
            raise StudyError(f"The items have an attribute {quote(name)} already. {rename}")
        if not is_theirs and (name in of_participants or name.casefold() in _PERSONAL):
            raise StudyError(
                f"{quote(name)} describes a participant, but these trials don't give each "
                "participant one value of it. Correct them, or leave it out of --keep."
            )
        if is_theirs:
            cells = cells.groupby(people).transform("first")
            _refuse_unshared(name, cells[~people.duplicated() & ~trials["exported"]])
        levels["participants" if is_theirs else "trials"][name] = cells
    for level, columns in levels.items():
        if columns:
            summary.note(f"Kept {listed(list(columns))} as attributes of the {level}.")
    return trials.assign(
        participant_attributes=gathered(levels["participants"], trials.index),
        attributes=gathered(levels["trials"], trials.index),
    )


def gathered(columns: dict[str, pd.Series], index: pd.Index) -> pd.Series:
    """Make a dict of each row's values, without the missing ones. A row with none gets None."""
    if not columns:
        return pd.Series([None] * len(index), index, dtype=object)
    rows = pd.DataFrame(columns).to_dict("records")
    stated = ({name: value for name, value in row.items() if pd.notna(value)} for row in rows)
    return pd.Series([row or None for row in stated], index, dtype=object)


def updated(stored: pd.Series, new: pd.Series) -> pd.Series:
    """Lay new attributes over stored ones, row by row."""
    merged = [(old or {}) | given if given else old for old, given in zip(stored, new, strict=True)]
    return pd.Series(merged, new.index, dtype=object)


def changed(stored: pd.Series, merged: pd.Series) -> pd.Series:
    return pd.Series([a != b for a, b in zip(stored, merged, strict=True)], merged.index, bool)


def _one_spelling(
    cells: pd.Series, known: Iterable[object], exported: pd.Series, summary: ImportSummary
) -> pd.Series:
    words = cells[cells.map(lambda cell: isinstance(cell, str))].astype(object)
    if words.empty:
        return cells
    spelled = matching.one_spelling(words, map(str, known), exported[words.index], summary)
    return cells.astype(object).mask(cells.index.isin(words.index), spelled)


def _refuse_unshared(name: str, each_persons: pd.Series) -> None:
    """Refuse text that hardly two participants share, which is an id or their own words."""
    words = [cell for cell in each_persons if isinstance(cell, str)]
    if len(words) >= 10 and len(set(words)) > 0.9 * len(words):
        raise StudyError(
            f"Nearly every participant has their own {quote(name)}, so it could identify them. "
            "Leave it out of --keep."
        )
