"""All of an export but its data: the description, codebook, settings and README."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import StrictUndefined, Template

from studydb.db import meta
from studydb.design import freeze
from studydb.io.export.codebook import meaning
from studydb.io.export.writer import write_csv
from studydb.resources import resource
from studydb.study import Study

SETTINGS_FILE = "thinkcost-settings.json"


@dataclass(frozen=True)
class Contents:
    """What an export holds."""

    columns: dict[str, list[str]]  # by table
    rows: dict[str, int]
    left_out: dict[str, int]  # people who appear only as a count
    simulated: bool
    with_text: bool
    attributes: list[str]  # that stand in the tables
    totalled: list[str]  # participants' attributes that are given only as totals


def data_path(study: Study, table: str) -> str:
    """Name a table's file. Psych-DS allows only letters and digits in the study's name."""
    name = re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", study.settings.name))
    return f"data/study-{name[:60] or 'study'}_table-{table}_data.csv"


def describe(study: Study, folder: Path, contents: Contents, versions: pd.DataFrame) -> None:
    used = [(table, name) for table, names in contents.columns.items() for name in names]
    codebook = pd.DataFrame(used, columns=["table", "column"])
    meanings = [meaning(table, name) for table, name in used]
    write_csv(codebook.assign(meaning=meanings), folder / "codebook.csv")
    description = {
        "@context": "https://schema.org/",
        "@type": "Dataset",
        "name": study.settings.name + (" (simulated)" if contents.simulated else ""),
        "description": ("SIMULATED: no real person took part. " if contents.simulated else "")
        + "Participants' response times and choices, and language models' thinking tokens and "
        f"choices, on the same items. Exported by thinkcost {version('thinkcost')}.",
        "variableMeasured": codebook["column"].unique().tolist(),
    }
    _write_json(folder / "dataset_description.json", description)
    settings = _settings(study, contents, versions)
    _write_json(folder / SETTINGS_FILE, settings)
    if frozen := freeze.frozen_design(study):
        _write_json(folder / freeze.FROZEN_FILE, frozen)
    readme = Template(
        resource("templates/export/README.md").read_text(encoding="utf-8"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    facts = description | settings | vars(contents)
    text = readme.render(facts, path=partial(data_path, study), frozen=frozen)
    (folder / "README.md").write_text(text, encoding="utf-8")


def _settings(study: Study, contents: Contents, versions: pd.DataFrame) -> dict[str, Any]:
    with study.read() as db:
        source = meta.get(db, "source")
    unsaid = {"parameters"}  # the models' sizes are in the samples
    if study.settings.analysis.by in contents.totalled:
        unsaid.add("by")
    return {
        "format": 1,
        "simulated": contents.simulated,
        "seed": study.settings.seed,
        "exclusions": study.settings.exclusions.model_dump(mode="json"),
        "analysis": study.settings.analysis.model_dump(exclude_defaults=True, exclude=unsaid),
        "wording": study.wording.model_dump(mode="json"),
        "source": source,
        "models": [
            {"name": v.model, "condition": v.condition, "version": v.version, **_public(v.spec)}
            for v in versions.itertuples()
        ],
        "deviations": freeze.deviations(study),
        "left_out": contents.left_out,
    }


def _public(spec: dict[str, Any]) -> dict[str, Any]:
    """Leave out free-form options, which may hold a key, and folders, which may name a user."""
    return {
        key: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for key, value in spec.items()
        if key != "options"
    }


def _write_json(path: Path, body: Mapping[str, object]) -> None:
    path.write_text(json.dumps(body, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
