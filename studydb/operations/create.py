"""Makes a study folder, whole or not at all."""

import hashlib
import json
import os
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tomlkit
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from sqlalchemy import inspect
from sqlalchemy.exc import DatabaseError

from studydb.db import log, meta, schema
from studydb.design.draw import draw_blocks
from studydb.design.items import Item, add_items
from studydb.errors import StudyError
from studydb.io.export import ExportedSettings, settings_beside
from studydb.io.items import read_item_file
from studydb.io.items.art import download_art
from studydb.io.items.examples import EXAMPLES
from studydb.resources import resource
from studydb.settings.design import Rules
from studydb.study import EDITED_FILES, LAST_SERVED_ENV, Study, database_error


@dataclass(frozen=True)
class Draw:
    """What to draw from items that name no blocks. The defaults follow Arthur (2026)."""

    seed: int = 1
    blocks: int = 4
    block_size: int = 40
    practice: int = 2


_HOW_MANY = dict(enumerate(("two", "three", "four", "five", "six", "seven", "eight", "nine"), 2))


def init_study(
    folder: Path,
    items: Path | None = None,
    *,
    labels: Path | None = None,
    columns: Mapping[str, str] | None = None,
    example: str | None = None,
    seed: int | None = None,
    blocks: int | None = None,
    block_size: int | None = None,
    practice: int | None = None,
) -> Study:
    """Make a study from an item file, from an example, or else from ART, which is downloaded.

    Parameters
    ----------
    items, labels, columns
        The item file and how to read it, as for `read_items`.
    example
        "abduction", "arithmetic" or "syllogisms".
    seed, blocks, block_size, practice
        What to draw from items that name no blocks. The defaults follow Arthur (2026).

    Returns
    -------
    Study
        Open: close it, or use `with`.
    """
    if items and example:
        raise StudyError("Give an item file or an example, not both.")
    if (labels or columns) and not items:
        raise StudyError("Labels and columns need an item file.")
    asked = {"blocks": blocks, "block_size": block_size, "practice": practice}
    sizes = {name: size for name, size in asked.items() if size is not None}
    exported, task = None, "art"
    if example:
        if example not in EXAMPLES:
            raise StudyError(f"There is no example {example!r}. Use {', '.join(EXAMPLES)}.")
        make, description, task = EXAMPLES[example]
        found, source = make(), {"items": description}
        sizes = {"blocks": 1} | sizes if example == "abduction" else sizes
    elif items:
        found, has_hypotheses = read_item_file(items, labels, columns or {})
        if exported := settings_beside(items):
            seed = exported.seed if seed is None else seed
            has_hypotheses = exported.wording.get("option_label") == "Hypothesis"
        task = _task(found, has_hypotheses=has_hypotheses)
        source = {"items": items.name, "sha256": hashlib.sha256(items.read_bytes()).hexdigest()}
    else:
        found, digest = download_art()
        source = {"items": "ART's test split", "sha256": digest}
    if sizes and any(item.block is not None for item in found):
        raise StudyError("These items name their own blocks, so there is nothing to draw.")
    if not sizes and not any(item.has_text or item.block is not None for item in found):
        found = [replace(item, block=1) for item in found]  # for analysis alone
    draw = Draw(Draw.seed if seed is None else seed, **sizes)
    return create_study(folder, found, draw, task=task, source=source, exported=exported)


def _task(items: Sequence[Item], *, has_hypotheses: bool) -> str:
    """The wording that fits the items best."""
    if has_hypotheses and all(len(item.context) == len(item.options) == 2 for item in items):
        return "art"
    return "typed" if all(item.has_text and not item.options for item in items) else "plain"


def create_study(
    folder: Path,
    items: Sequence[Item],
    draw: Draw,
    *,
    task: str,
    source: dict[str, str],
    exported: ExportedSettings | None = None,
) -> Study:
    """`task` names a folder of templates/study. `source` says where the items came from.

    `exported` has the settings of the study whose export the items lie in.
    """
    ours = (*EDITED_FILES, "study.db", LAST_SERVED_ENV)
    if taken := [name for name in ours if (folder / name).exists()]:
        raise StudyError(f"{folder} already holds {taken[0]}. Choose another folder.")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            _write_files(Path(draft), folder.resolve().name, items, draw, task, exported)
            with Study(draft) as study:
                study.refresh()
                _fill_database(study, items, draw, source)
            for path in Path(draft).iterdir():
                path.rename(folder / path.name)
    except BaseException:
        if is_new:
            folder.rmdir()
        raise
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write("\n" + resource("templates/study/gitignore").read_text("utf-8"))
    return Study.open(folder)


def _write_files(
    folder: Path,
    name: str,
    items: Sequence[Item],
    draw: Draw,
    task: str,
    exported: ExportedSettings | None,
) -> None:
    root = resource("templates/study")
    templates = Environment(
        loader=FileSystemLoader([root / task, root]),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    counts = {len(item.options) for item in items if item.options} or {2}
    facts = {
        "quoted_name": json.dumps(name, ensure_ascii=False),
        "options": max(counts),
        "how_many": _HOW_MANY[max(counts)] if len(counts) == 1 else "several",
    }
    for file in ("study.toml", "instructions.md", "consent.md", "debrief.md"):
        text = templates.get_template(file).render(
            facts, draw=draw, rules=exported.exclusions if exported else Rules()
        )
        if file == "study.toml" and exported and exported.analysis.model_fields_set:
            analysis = exported.analysis.model_dump(exclude_defaults=True)
            text += "\n" + tomlkit.dumps({"analysis": analysis})
        (folder / file).write_text(text, encoding="utf-8")
    lines = [f"THINKCOST_SECRET={secrets.token_hex(32)}"]
    if url := os.environ.get("THINKCOST_DATABASE_URL"):
        lines.append(f"THINKCOST_DATABASE_URL={url}")
    else:
        (folder / "study.db").touch(mode=0o600)
    (folder / ".env").touch(mode=0o600)
    (folder / ".env").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _fill_database(study: Study, items: Sequence[Item], draw: Draw, source: dict[str, str]) -> None:
    if all(item.block is None for item in items):
        drawn = draw_blocks(items, study.settings.design, draw.seed, draw.blocks, draw.practice)
        items = list({item.item_id: item for item in (*items, *drawn)}.values())
    try:
        with study.write() as db:
            if inspect(db).get_table_names():
                raise StudyError("The database that THINKCOST_DATABASE_URL names is not empty.")
            schema.upgrade(db)
            add_items(db, items)
            meta.put(db, "fingerprint", study.keyed_hash("fingerprint"))
            meta.put(db, "source", source)
            log.record(db, "init", seed=draw.seed, **source)
    except DatabaseError as error:
        raise database_error(error) from error
