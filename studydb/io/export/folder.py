"""Writes a study as a Psych-DS folder that is safe to publish."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, JsonValue, NonNegativeInt, ValidationError
from sqlalchemy import func, select

from studydb import frames
from studydb.db import log
from studydb.db import tables as t
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.io.columns import COLUMNS, ITEM_TEXT
from studydb.io.export.description import SETTINGS_FILE, Contents, data_path, describe
from studydb.io.export.writer import write_csv
from studydb.io.imports.bulk import FACTS
from studydb.io.items.attributes import attribute_name
from studydb.io.reading.table import listed, quote
from studydb.models.services import is_own_address
from studydb.models.status import SampleStatus
from studydb.models.traces import Trace, read_traces
from studydb.participants.erasures import erased_count
from studydb.participants.record import NOT_PEOPLE, Kind
from studydb.settings import explain
from studydb.settings.analysis import Analysis
from studydb.settings.design import Rules
from studydb.study import Study

TOTALS_FILE = "participant-totals.csv"
_TRACES_AT_ONCE = 500


class ExportedSettings(BaseModel):
    """What a study made from an export must share with the first, to give the same results."""

    format: Literal[1]
    seed: NonNegativeInt
    exclusions: Rules
    analysis: Analysis = Analysis()
    wording: dict[str, JsonValue] = {}


def settings_beside(items: Path) -> ExportedSettings | None:
    """Read the settings of the export that `items` lies in, if it does."""
    path = items.resolve().parent.parent / SETTINGS_FILE
    if not (items.name.endswith("_table-items_data.csv") and path.is_file()):
        return None
    try:
        return ExportedSettings.model_validate_json(read_text(path))
    except ValidationError as error:
        raise StudyError(f"{path}: {explain(error)}") from error


def export(
    study: Study, folder: Path, *, with_text: bool = False, keep: Sequence[str] = ()
) -> Contents:
    """Write the study's data as a Psych-DS folder, which appears whole or not at all.

    Parameters
    ----------
    folder
        New or empty.
    with_text
        Add the items' text and the models' traces.
    keep
        Attributes of participants to give person by person. The others are given only as totals.

    Returns
    -------
    Contents
        The columns and rows that were written, and who is only counted.
    """
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StudyError(f"{folder} is not empty. Choose a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="unfinished-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "draft"
        (draft / "data").mkdir(parents=True)
        written = _write(study, draft, with_text, keep)
        # Logged first, so that `erase` can never miss a copy.
        with study.write() as db:
            log.record(db, "export", path=str(folder))
        for path in draft.iterdir() if folder.exists() else [draft]:
            path.rename(folder / path.relative_to(draft))  # a shell may be standing in `folder`
    return written


def _write(study: Study, folder: Path, with_text: bool, keep: Sequence[str]) -> Contents:
    loaded = frames.load(study, everything=True)
    if unknown := [name for name in keep if name not in loaded.participant_attributes]:
        has = listed(loaded.participant_attributes) or "none"
        raise StudyError(f"Participants have no attribute {quote(unknown[0])}. They have {has}.")
    tables = _tables(study, loaded)
    items, people = tables["items"], tables["participants"]
    if loaded.participant_attributes:
        write_csv(_totals(people, loaded.participant_attributes), folder / TOTALS_FILE)
    # An import reads them from the trials.
    theirs = {attribute_name(name, COLUMNS["trials"]): name for name in keep}
    for name, column in theirs.items():
        by_person = people.set_index("participant_id")[column]
        tables["trials"][name] = tables["trials"]["participant_id"].map(by_person)
    further = {
        "items": [name for name in loaded.attributes if items[name].notna().any()],
        "participants": list(theirs.values()),
        "trials": [*theirs, *loaded.trial_attributes],
        "samples": [
            *loaded.sample_attributes,
            *tables["samples"].filter(regex=f"^{frames.FORWARD}"),
        ],
    }
    columns = {name: list(dict.fromkeys(COLUMNS[name] + further[name])) for name in tables}
    shown = list(items) if with_text and items["context"].ne("").any() else []
    columns["items"] = [name for name in columns["items"] if name not in ITEM_TEXT or name in shown]
    parts = {name: iter([table]) for name, table in tables.items()}
    if with_text and len(written := _with_text(study, tables["samples"])):
        columns["traces"], parts["traces"] = COLUMNS["traces"], _traces(study, written)

    rows = dict.fromkeys(columns, 0)
    for name, names in columns.items():
        with (folder / data_path(study, name)).open("w", encoding="utf-8", newline="") as file:
            write_csv(pd.DataFrame(columns=names), file)
            for part in parts[name]:
                write_csv(part.assign(simulated=loaded.simulated)[names], file, header=False)
                rows[name] += len(part)
    contents = Contents(
        columns,
        rows,
        _left_out(study, loaded),
        loaded.simulated,
        with_text,
        attributes=[*further["items"], *further["trials"], *loaded.sample_attributes],
        totalled=[name for name in loaded.participant_attributes if name not in keep],
    )
    describe(study, folder, contents, loaded.versions)
    return contents


def _tables(study: Study, loaded: frames.Frames) -> dict[str, pd.DataFrame]:
    # The pool may be a benchmark's test set, whose answers are not ours to publish.
    items = loaded.items[loaded.items["block"].notna()].astype({"word_count": "Int64"})
    # A returned submission may mean withdrawn consent.
    people = loaded.participants[~loaded.participants["returned"]]
    people = people.assign(progress=people["status"], flags=people["flags"].map(";".join))
    theirs = people.set_index("participant_id")
    trials = loaded.trials[loaded.trials["participant_id"].isin(theirs.index)]
    trials = trials.assign(
        **{n: trials["participant_id"].map(theirs[n]) for n in ("flags", "kind")}
    )
    trials = trials.sort_values(["participant_id", "position"])
    # Rows that are nobody's get no participant and no place in a session.
    nobody = trials["kind"].isin(NOT_PEOPLE)
    trials["participant_id"] = trials["participant_id"].mask(nobody, "")
    trials["position"] = trials["position"].astype("Int64").mask(nobody)
    samples = loaded.samples.merge(_versions(study, loaded), on=["model", "condition", "version"])
    samples = frames.with_measures(samples, loaded.measures)
    # The address of a user's own server is nobody else's business.
    samples["address"] = samples["address"].map(
        lambda address: address if is_own_address(address) else "unlisted", na_action="ignore"
    )
    counts = dict.fromkeys(("prompt_tokens", "thinking_tokens", "thinking_budget"), "Int64")
    return {
        "items": items.rename(columns={"version": "item_version"}),
        "participants": people[~people["kind"].isin(NOT_PEOPLE)],
        "trials": trials,
        "samples": samples.astype(counts),
    }


def _totals(people: pd.DataFrame, attributes: Sequence[str]) -> pd.DataFrame:
    """Count each category, and give the mean and SD of numbers, over the participants kept."""
    rows = []
    for name in attributes:
        stated = people.loc[people["excluded"] == "", name].dropna()
        if pd.api.types.is_numeric_dtype(stated):
            rows.append((name, "", len(stated), stated.mean(), stated.std()))
        else:
            rows += [(name, value, n, None, None) for value, n in stated.value_counts().items()]
    return pd.DataFrame(rows, columns=["attribute", "value", "n", "mean", "sd"])


def _versions(study: Study, loaded: frames.Frames) -> pd.DataFrame:
    versions, settings = loaded.versions, study.settings
    facts = pd.DataFrame(versions["spec"].tolist(), versions.index, columns=FACTS, dtype=object)
    facts["thinking"] = facts["thinking"].ne(False)
    facts["main"] = versions["main"]
    sizes = versions["model"].map(settings.analysis.sizes(settings.models))
    facts["parameters"] = sizes.astype(float).fillna(facts["parameters"].astype(float))
    return versions[["model", "condition", "version", "source"]].join(facts)


def _with_text(study: Study, samples: pd.DataFrame) -> pd.DataFrame:
    """Give the samples that have text, but for errors, whose text may name a host or an account."""
    c = t.samples.c
    query = select(c.id).where(c.status != SampleStatus.ERROR)
    with study.read() as db:
        ids = db.scalars(query.where(c.trace.is_not(None) | c.answer_text.is_not(None))).all()
    return samples[samples["sample_id"].isin(ids)]


def _traces(study: Study, samples: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the traces a few at a time, as together they may not fit in memory."""
    with study.read() as db:
        for start in range(0, len(samples), _TRACES_AT_ONCE):
            part = samples.iloc[start : start + _TRACES_AT_ONCE]
            texts = pd.DataFrame(read_traces(db, part["sample_id"].tolist()), columns=Trace._fields)
            yield part.merge(texts, on="sample_id")


def _left_out(study: Study, loaded: frames.Frames) -> dict[str, int]:
    with study.read() as db:
        return {
            "previews": db.scalar(select(func.count()).where(t.participants.c.kind == Kind.PREVIEW))
            or 0,
            "returned": int(loaded.participants["returned"].sum()),
            "erased": erased_count(db),
        }
