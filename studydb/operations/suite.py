"""Makes an ordinary study of one of the suite's tasks, with its participants' trials."""

import os
import shutil
import tempfile
from pathlib import Path

from studydb import suite
from studydb.db import meta
from studydb.errors import StudyError
from studydb.io.export import ExportedSettings
from studydb.io.imports.bulk import store_samples, store_trials
from studydb.models.panel import digest
from studydb.operations.create import Draw, create_study
from studydb.study import Study
from studydb.suite import data

_PROTOCOL = "suite_protocol"


def create_suite_study(folder: Path, task: str, *, with_reference: bool = False) -> Study:
    """Make the study in a new or empty folder, whole or not at all, and give it open."""
    if task not in suite.TASKS:
        raise StudyError(f"The suite has no task `{task}`. It has {', '.join(suite.TASKS)}.")
    if os.environ.get("THINKCOST_DATABASE_URL"):
        raise StudyError("Each task needs a database of its own. Unset THINKCOST_DATABASE_URL.")
    if folder.exists() and any(folder.iterdir()):
        raise StudyError(f"{folder} is not empty. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        draft = Path(scratch, task)
        _fill(draft, task, with_reference)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == "study.toml"):
            path.rename(folder / path.name)
    return Study.open(folder)


def follows_protocol(study: Study) -> bool:
    """Say whether this is a study of the suite whose words and rules are still as they came."""
    with study.read() as db:
        return bool(meta.get(db, _PROTOCOL) == _protocol(study))


def _fill(folder: Path, task: str, with_reference: bool) -> None:
    items = data.items(task)
    settings = ExportedSettings(format=1, seed=Draw.seed, **data.settings(task))
    source = {"items": f"the task `{task}` of thinkcost's suite, version {suite.VERSION}"}
    template = "plain" if items[0].options else "typed"
    with create_study(
        folder, items, Draw(), task=template, source=source, exported=settings
    ) as study:
        shutil.copyfile(data.folder(task) / "instructions.md", folder / "instructions.md")
        shutil.copyfile(data.folder(task) / "LICENSE", folder / "DATA-LICENSE")
        study.refresh()
        with study.write() as db:
            store_trials(db, data.trials(task, items), "imported", study.settings.exclusions)
            if with_reference:
                samples, ran = data.reference_samples(task)
                store_samples(db, samples, "imported", {suite.REFERENCE: ran})
            meta.put(db, _PROTOCOL, _protocol(study))


def _protocol(study: Study) -> str:
    rules = study.settings.exclusions.model_dump(exclude_defaults=True)
    analysis = study.settings.analysis.model_dump(include={"covariates", "count_truncated"})
    words = study.wording.model_dump(include={"instructions", "context_labels", "question"})
    return digest([suite.VERSION, rules, analysis, words])
