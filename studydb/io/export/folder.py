"""Writes a study as a Psych-DS folder that is safe to publish."""

import tempfile
from collections.abc import Iterator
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
from studydb.io.export.codebook import COLUMNS
from studydb.io.export.description import SETTINGS_FILE, Contents, data_path, describe
from studydb.io.export.writer import write_csv
from studydb.io.imports.bulk import FACTS
from studydb.io.items.columns import ITEM_TEXT
from studydb.models.status import SampleStatus
from studydb.models.traces import Trace, read_traces
from studydb.participants.erasures import erased_count
from studydb.participants.record import NOT_PEOPLE, Kind
from studydb.settings import explain
from studydb.settings.analysis import Analysis
from studydb.settings.design import Rules
from studydb.study import Study

_TRACES_AT_ONCE = 500


class ExportedSettings(BaseModel):
    """What a study made from an export must share with the first, to give the same results."""

    format: Literal[1]
    seed: NonNegativeInt
    exclusions: Rules
    analysis: Analysis = Analysis()
    wording: dict[str, JsonValue] = {}


def settings_beside(items: Path) -> ExportedSettings | None:
    """None unless `items` lies in an export."""
    path = items.resolve().parent.parent / SETTINGS_FILE
    if not (items.name.endswith("_table-items_data.csv") and path.is_file()):
        return None
    try:
        return ExportedSettings.model_validate_json(read_text(path))
    except ValidationError as error:
        raise StudyError(f"{path}: {explain(error)}") from error


def export(study: Study, folder: Path, *, with_text: bool = False) -> Contents:
    """Write the study's data as a Psych-DS folder, which appears whole or not at all.

    Parameters
    ----------
    folder
        New or empty.
    with_text
        Add the items' text and the models' traces.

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
        written = _write(study, draft, with_text)
        # Logged first, so that `erase` can never miss a copy.
        with study.write() as db:
            log.record(db, "export", path=str(folder))
        for path in draft.iterdir() if folder.exists() else [draft]:
            path.rename(folder / path.relative_to(draft))  # a shell may be standing in `folder`
    return written


def _write(study: Study, folder: Path, with_text: bool) -> Contents:
    loaded = frames.load(study, everything=True)
    tables = _tables(study, loaded)
    items = tables["items"]
    attributes = [name for name in loaded.attributes if items[name].notna().any()]
    shows_text = with_text and items["context"].ne("").any()
    text = [name for name in ITEM_TEXT if shows_text and name in items]
    columns = {name: COLUMNS[name] for name in tables}
    columns["items"] = [n for n in COLUMNS["items"] if n not in ITEM_TEXT or n in text] + attributes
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
    left_out = _left_out(study, loaded)
    contents = Contents(columns, rows, left_out, loaded.simulated, with_text, attributes)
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
    counts = dict.fromkeys(("prompt_tokens", "thinking_tokens", "thinking_budget"), "Int64")
    return {
        "items": items.rename(columns={"version": "item_version"}),
        "participants": people[~people["kind"].isin(NOT_PEOPLE)],
        "trials": trials,
        "samples": samples.astype(counts),
    }


def _versions(study: Study, loaded: frames.Frames) -> pd.DataFrame:
    versions, settings = loaded.versions, study.settings
    facts = pd.DataFrame(versions["spec"].tolist(), versions.index, columns=FACTS, dtype=object)
    facts["thinking"] = facts["thinking"].ne(False)
    sizes = versions["model"].map(settings.analysis.sizes(settings.models))
    facts["parameters"] = sizes.astype(float).fillna(facts["parameters"].astype(float))
    return versions[["model", "condition", "version", "source"]].join(facts)


def _with_text(study: Study, samples: pd.DataFrame) -> pd.DataFrame:
    """An error's text is the server's, and may name an address or an account."""
    c = t.samples.c
    query = select(c.id).where(c.status != SampleStatus.ERROR)
    with study.read() as db:
        ids = db.scalars(query.where(c.trace.is_not(None) | c.answer_text.is_not(None))).all()
    return samples[samples["sample_id"].isin(ids)]


def _traces(study: Study, samples: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A few at a time, as together they may not fit in memory."""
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
