"""Writes a study as a Psych-DS folder that is safe to publish."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, NonNegativeInt, ValidationError
from sqlalchemy import func, select

from studydb import frames
from studydb.db import log
from studydb.db import tables as t
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.io.codebook import COLUMNS, ITEM_TEXT
from studydb.io.description import SETTINGS_FILE, Contents, data_path, describe
from studydb.io.writer import write_csv
from studydb.participants.erasures import erased_count
from studydb.settings import explain
from studydb.settings.design import Rules
from studydb.study import Study

_TRACES_AT_ONCE = 500


class ExportedSettings(BaseModel):
    """What a study made from an export must share with the first, to give the same results."""

    format: Literal[1]
    seed: NonNegativeInt
    exclusions: Rules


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
    """`folder` appears whole or not at all."""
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
    columns = {name: COLUMNS[name] for name in tables}
    if not (with_text and tables["items"]["option_a"].ne("").any()):
        columns["items"] = [name for name in COLUMNS["items"] if name not in ITEM_TEXT]
    parts = {name: iter([table]) for name, table in tables.items()}
    # An error's text is the server's, and may name an address or an account.
    run = tables["samples"].query("source == 'run' and status != 'error'")
    if with_text and len(run):
        columns["traces"], parts["traces"] = COLUMNS["traces"], _traces(study, run)

    rows = dict.fromkeys(columns, 0)
    for name, names in columns.items():
        with (folder / data_path(study, name)).open("w", encoding="utf-8", newline="") as file:
            write_csv(pd.DataFrame(columns=names), file)
            for part in parts[name]:
                write_csv(part.assign(simulated=loaded.simulated)[names], file, header=False)
                rows[name] += len(part)
    contents = Contents(columns, rows, _left_out(study, loaded), loaded.simulated, with_text)
    describe(study, folder, contents, loaded.versions)
    return contents


def _tables(study: Study, loaded: frames.Frames) -> dict[str, pd.DataFrame]:
    # A returned submission may mean withdrawn consent.
    people = loaded.participants[~loaded.participants["returned"]]
    people = people.assign(progress=people["status"], flags=people["flags"].map(";".join))
    trials = loaded.trials[loaded.trials["participant_id"].isin(people["participant_id"])]
    flags = dict(zip(people["participant_id"], people["flags"], strict=True))
    stated = {name: model.parameters for name, model in study.settings.models.items()}
    sizes = {
        name: size for name, size in stated.items() if size
    } | study.settings.analysis.parameters
    versions = loaded.versions.assign(
        parameters=[
            sizes.get(v.model, v.spec.get("parameters")) for v in loaded.versions.itertuples()
        ],
        effort=[spec.get("effort") for spec in loaded.versions["spec"]],
    )
    samples = loaded.samples.merge(versions, on=["model", "condition", "version"])
    return {
        "items": loaded.items.rename(columns={"version": "item_version"}),
        "participants": people,
        "trials": trials.assign(flags=trials["participant_id"].map(flags)).sort_values(
            ["participant_id", "position"]
        ),
        "samples": samples.astype({"prompt_tokens": "Int64", "thinking_tokens": "Int64"}),
    }


def _traces(study: Study, samples: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A few at a time, as together they may not fit in memory."""
    query = select(*t.samples.c["id", "trace", "answer_text"])
    with study.read() as db:
        for start in range(0, len(samples), _TRACES_AT_ONCE):
            part = samples.iloc[start : start + _TRACES_AT_ONCE]
            found = db.execute(query.where(t.samples.c.id.in_(part["sample_id"].tolist()))).all()
            texts = pd.DataFrame(found, columns=["sample_id", "trace", "answer_text"])
            yield part.merge(texts, on="sample_id")


def _left_out(study: Study, loaded: frames.Frames) -> dict[str, int]:
    with study.read() as db:
        return {
            "previews": db.scalar(select(func.count()).where(t.participants.c.kind == "preview"))
            or 0,
            "returned": int(loaded.participants["returned"].sum()),
            "erased": erased_count(db),
        }
