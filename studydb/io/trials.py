"""Imports people's trials."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd
from sqlalchemy import Connection, bindparam, func, select, update

from studydb.db import database, log
from studydb.db import tables as t
from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.io import bulk, matching, values
from studydb.io.matching import Catalogue, Options, Receipt
from studydb.io.reader import Table, quote
from studydb.participants.erasures import erased_imports
from studydb.participants.exclusions import PARTICIPANT_RULES
from studydb.participants.pseudonyms import label_of
from studydb.phrases import counted
from studydb.study import Study

Unit = Literal["ms", "s"]

SECONDS_BELOW = 100  # nobody's typical answer takes under 100 ms, or over 100 s
FILE_NAME = "filename"

_COLUMNS = [
    *("participant_id", "item_id", "rt_ms", "choice", "correct", "excluded"),
    *("swapped", "flags", "old_version", "simulated", "trial_type"),
]
_KEY = ["participant_id", "item_id"]
_SCORES = values.TRUTH | {"correct": True, "incorrect": False, "wrong": False}
_NOT_DATA = ("pilot", "practice", "attention_trial")  # as an export marks them
_PEOPLE_TO_SPOT_A_KEY = 5


def import_trials(
    study: Study, paths: Sequence[Path], options: Options, rt_unit: Unit | None = None
) -> Receipt:
    """Stores every new trial of `paths`, or else raises and stores none."""
    receipt = Receipt()
    with study.read() as db:
        catalogue = Catalogue(all_items(db))
    names = Counter(path.stem for path in set(paths))
    parts = (
        _trials(_table(path, options, receipt, names), catalogue, rt_unit, receipt)
        for path in paths
    )
    trials = matching.joined(parts, "trials", receipt)
    _refuse_none_kept(trials)
    trials = _anonymous(study, trials, receipt)
    if trials.empty:
        return receipt
    trials = matching.without_repeats(trials, _KEY, receipt)
    if trials["simulated"].nunique() > 1:
        raise StudyError("These trials are partly simulated and partly real. Keep them apart.")
    source: bulk.Source = "simulated" if trials["simulated"].any() else "imported"

    with study.write() as db:
        database.lock(db, "import")
        stored = _stored(db)
        new = matching.not_yet_stored(trials, stored, _KEY, ["choice", "rt_ms"])
        _refuse_respelled_people(new, stored)
        _update_marks(db, trials, stored, receipt)
        _refuse_live_people(db, new)
        if len(new):
            bulk.store_trials(db, new, source, study.settings.exclusions)
            log.record(db, "import", trials=len(new))
    receipt.say(
        f"Read {counted(len(trials), 'simulated trial' if source == 'simulated' else 'trial')} "
        f"of {counted(trials['participant_id'].nunique(), 'participant')} "
        f"on {counted(trials['item_id'].nunique(), 'item')}: "
        f"median RT {trials['rt_ms'].median():,.0f} ms, {trials['correct'].mean():.1%} correct, "
        f"{(trials['excluded'] != '').sum():,} marked as excluded.\n"
        f"Added {len(new):,}; {len(trials) - len(new):,} were in the study already."
    )
    return receipt


def _table(path: Path, options: Options, receipt: Receipt, names: Counter[str]) -> Table:
    """The file's rows, with all the columns that a trial needs."""
    by_name = options.columns.get("participant_id") == FILE_NAME
    if by_name:
        options = replace(options, columns={**options.columns, "participant_id": ""})
    table = matching.read_rows(path, _COLUMNS, options, receipt)
    if "participant_id" not in table and (by_name or names.total() > 1):
        if names[path.stem] > 1:
            raise StudyError(f"{path} has no participant_id, and another file has its name.")
        receipt.say("Took each file's name as its participant_id.")
        cells = table.cells.assign(participant_id=pd.Series(path.stem, table.cells.index, object))
        table = replace(table, cells=cells, found=table.found | {"participant_id": FILE_NAME})
    try:
        table.require("participant_id", "item_id", "rt_ms", ("choice", "correct"))
    except StudyError as absent:
        hint = "Name yours with --column, as in --column rt_ms=rt."
        if "participant_id" not in table:
            hint += f" For one person's file, use --column participant_id={FILE_NAME}."
        raise StudyError(f"{absent} {hint}{_score_fault(table)}") from None
    return table


def _only_trials(table: Table, catalogue: Catalogue, receipt: Receipt) -> Table:
    timed = values.given(table["rt_ms"])
    if "choice" in table:  # a time-out may be scored as wrong, but has no choice
        choices = values.folded(table["choice"])
        answered = values.given(choices) | choices.isin(catalogue.option_words)
    else:
        answered = values.given(table["correct"])
    marks = table["excluded"] if "excluded" in table else pd.Series("", table.cells.index)
    not_data, no_item = marks.isin(_NOT_DATA), ~values.given(table["item_id"])
    if "trial_type" not in table:  # jsPsych's practice and survey rows have answers too
        table.refuse(no_item & timed & answered & ~not_data, "item_id", "but the row is a trial.")
    if "choice" in table and "correct" in table:
        right = values.folded(table["correct"]).map(_SCORES).eq(True)
        cause = "but the row is scored as correct. To go by the scores, add --column choice=."
        table.refuse(right & timed & ~(answered | no_item | not_data), "choice", cause)
    for rows, why in (
        (not_data, "marked as pilot, practice or attention trials"),
        (no_item, "with no item"),
        (~(timed & answered), "with no response"),
    ):
        table = receipt.skip(table, rows[table.cells.index], why)
    return table


def _trials(
    table: Table, catalogue: Catalogue, unit: Unit | None, receipt: Receipt
) -> pd.DataFrame:
    table, items = catalogue.find(_only_trials(table, catalogue, receipt), receipt)
    people = values.names(table, "participant_id")
    choices, reasons = _choices(table, items), _reasons(table)
    table.refuse(
        values.truths(table, "old_version") & (reasons == ""),
        "old_version",
        "so the item was mended after this trial. Leave such trials out with "
        "--where old_version=false, or keep them with --column old_version=.",
    )
    rows = {
        "participant_id": people,
        "item_id": items["item_id"],
        "choice": choices,
        "correct": choices == items["answer"],
        "rt_ms": _rts(table, people, unit),
        "excluded": reasons,
        "states_marks": "excluded" in table and not _is_export(table),
        "swapped": values.truths(table, "swapped", missing=None),
        "flags": values.text(table, "flags"),
        "simulated": values.truths(table, "simulated"),
    }
    used = [f"{name} from {quote(table.found[name])}" for name in _COLUMNS[:6] if name in table]
    if len(table):
        receipt.say(f"Took {', '.join(used)}.")
    return matching.located(pd.DataFrame(rows), table)


def _is_export(table: Table) -> bool:
    return "simulated" in table and "flags" in table


def _scores(table: Table) -> pd.Series:
    cause = (
        "which is not a score (1 or 0, true or false). Name the score with "
        "--column correct=NAME, or ignore this column with --column correct=."
    )
    return values.coded(table, "correct", _SCORES, cause)


def _score_fault(table: Table) -> str:
    try:
        if "correct" in table:
            _scores(table)
    except StudyError as fault:
        return f"\n{fault}"
    return ""


def _choices(table: Table, items: pd.DataFrame) -> pd.Series:
    if "choice" not in table:
        return _scored_choices(table, items)
    choices = values.options(table, "choice", items["option_a"], items["option_b"])
    table.refuse(choices == "", "choice", "which is not one of this item's options.")
    if "correct" in table:
        scores = _scores(table)
        table.refuse(
            scores.notna() & (scores.eq(True) != (choices == items["answer"])),
            "correct",
            "which the row's choice and the item's answer contradict. "
            "A choice must be the item's own A or B, not a side of the screen.",
        )
    return choices


def _scored_choices(table: Table, items: pd.DataFrame) -> pd.Series:
    scores = _scores(table).eq(True)
    by_item = scores.groupby(items["item_id"]).agg(["nunique", "size"])
    is_key = by_item["nunique"].eq(1).all() and by_item["size"].median() >= _PEOPLE_TO_SPOT_A_KEY
    if is_key and scores.nunique() > 1:
        raise StudyError(
            f"{table.source}: column {quote(table.found['correct'])} is the same for everyone on "
            "each item, so it looks like an answer key, not a score. Name the score with "
            "--column correct=NAME."
        )
    return ((items["answer"] == "A") == scores).map({True: "A", False: "B"}).astype(object)


def _rts(table: Table, people: pd.Series, unit: Unit | None) -> pd.Series:
    hint = "Say which with --rt-unit s or --rt-unit ms."
    if unit is None and _is_export(table):
        rts = values.numbers(table, "rt_ms", "decimal")
    elif unit is None:
        rts = values.numbers(table, "rt_ms", hint=f"It may be in seconds. {hint}")
        typical = rts.groupby(people).transform("median")
        cause = f"and this person's RTs look like seconds, not milliseconds. {hint}"
        table.refuse(typical.between(0, SECONDS_BELOW, "left"), "rt_ms", cause)
    elif unit == "s":
        rts = (values.numbers(table, "rt_ms", "decimal") * 1000).round(6)
    else:
        rts = values.numbers(table, "rt_ms", "thousands")
    table.refuse(~rts.between(0, 1e11), "rt_ms", "which cannot be a response time.")
    return rts


def _reasons(table: Table) -> pd.Series:
    """A trial's own reason to be excluded: some words, or just true."""
    reasons = values.text(table, "excluded")
    plain = {
        **{mark: "excluded" if excluded else "" for mark, excluded in values.TRUTH.items()},
        **{rule: rule for rule in PARTICIPANT_RULES},
        **dict.fromkeys(("-", "kept", "included"), ""),
    }
    return values.folded(reasons).map(plain).astype(object).fillna(reasons)


def _refuse_none_kept(trials: pd.DataFrame) -> None:
    """Any unknown word is a reason, so a column of keep and drop would exclude everything."""
    stated = trials[trials["states_marks"]]
    if stated["excluded"].ne("").all():
        worded = stated[~stated["excluded"].isin(["excluded", *PARTICIPANT_RULES])]
        for _, row in worded.head(1).iterrows():
            raise StudyError(
                f"{matching.place(row)}: {quote(row['excluded'])} counts as a reason to exclude, "
                "and no trial would be kept. Write true or false, or add --column excluded=."
            )


def _refuse_respelled_people(new: pd.DataFrame, stored: pd.DataFrame) -> None:
    """A spreadsheet saves 007 as 7, and importing both files would count that person twice."""
    ids = pd.Index(new["participant_id"].unique()).union(stored["participant_id"].unique())
    likeness = ids.to_series().map(matching.likeness)
    doubtful = likeness[likeness.duplicated(keep=False)].rename("likeness")
    if doubtful.empty:
        return
    same = ["likeness", "item_id", "rt_ms"]
    new, stored = (rows.join(doubtful, "participant_id", "inner") for rows in (new, stored))
    rows = pd.concat([stored, new], ignore_index=True)
    rows["first"] = rows.groupby(same)["participant_id"].transform("first")
    for _, row in rows[len(stored) :].query("participant_id != first").head(1).iterrows():
        raise StudyError(
            f"{matching.place(row)}: participant {quote(row['participant_id'])} has the very trial "
            f"that {quote(row['first'])} has. If they are one person, spell their id one way."
        )


def _anonymous(study: Study, trials: pd.DataFrame, receipt: Receipt) -> pd.DataFrame:
    """The trials under their labels, less those of anyone who was erased."""
    labels = {known: label_of(study, known) for known in trials["participant_id"].unique()}
    if hidden := sum(known != label for known, label in labels.items()):
        receipt.say(f"Replaced {counted(hidden, 'id')} that could identify a person by pseudonyms.")
    trials = trials.assign(participant_id=trials["participant_id"].map(labels).astype(object))
    if erased := erased_imports(study, labels.values()):
        trials = trials[~trials["participant_id"].isin(erased)]
        receipt.say(f"Left out {counted(len(erased), 'participant')} erased from this study.")
    return trials


def _stored(db: Connection) -> pd.DataFrame:
    query = select(
        t.participants.c.label.label("participant_id"),
        t.item_versions.c.item_id,
        *t.trials.c["participant", "position", "choice", "rt_ms"],
        func.coalesce(t.trials.c.marked, "").label("marked"),
    ).select_from(t.trials.join(t.participants).join(t.item_versions))
    return matching.fetch(db, query)


def _update_marks(
    db: Connection, trials: pd.DataFrame, stored: pd.DataFrame, receipt: Receipt
) -> None:
    """A file may change its mind on exclusions. An export only repeats what our rules found."""
    both = trials[trials["states_marks"]].merge(stored, on=_KEY)
    changed = both[both["excluded"] != both["marked"]]
    if len(changed):
        _refuse_live_people(db, changed)
        trial = t.trials.c.participant == bindparam("who"), t.trials.c.position == bindparam("at")
        rows = changed[["participant", "position", "excluded"]].to_numpy().tolist()
        db.execute(
            update(t.trials).where(*trial),
            [{"who": who, "at": at, "marked": mark or None} for who, at, mark in rows],
        )
        log.record(db, "import", marks=len(rows))
        receipt.say(f"Changed the excluded mark of {counted(len(rows), 'stored trial')}.")


def _refuse_live_people(db: Connection, new: pd.DataFrame) -> None:
    live = select(t.participants.c.label).where(
        t.participants.c.kind.not_in(("imported", "simulated"))
    )
    for _, row in new[new["participant_id"].isin(db.scalars(live).all())].head(1).iterrows():
        raise StudyError(
            f"{matching.place(row)}: {quote(row['participant_id'])} is the label of someone who "
            "took this study's own task. Give the imported people other ids."
        )
