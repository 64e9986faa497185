"""Makes a study folder, whole or not at all."""

import json
import os
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from sqlalchemy import inspect
from sqlalchemy.exc import DatabaseError

from studydb.db import log, meta, schema
from studydb.design.draw import draw_blocks
from studydb.design.items import Item, add_items
from studydb.errors import StudyError
from studydb.resources import resource
from studydb.settings.design import Rules
from studydb.study import EDITED_FILES, Study, database_error


@dataclass(frozen=True)
class Draw:
    """What to draw from items that name no blocks. The defaults are the paper's design."""

    seed: int = 1
    blocks: int = 4
    block_size: int = 40
    practice: int = 2


def create_study(
    folder: Path,
    items: Sequence[Item],
    draw: Draw,
    *,
    task: str,
    source: dict[str, str],
    rules: Rules | None = None,
) -> Study:
    """`task` names a folder of templates/study. `source` says where the items came from."""
    if taken := [name for name in (*EDITED_FILES, "study.db") if (folder / name).exists()]:
        raise StudyError(f"{folder} already holds {taken[0]}. Choose another folder.")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            _write_files(Path(draft), folder.resolve().name, draw, task, rules or Rules())
            with Study(draft) as study:
                study.refresh()
                _fill_database(study, items, draw, source)
            for path in Path(draft).iterdir():
                path.rename(folder / path.name)
    except BaseException:
        if is_new:
            folder.rmdir()
        raise
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\n" + resource("templates/study/gitignore").read_text())
    return Study.open(folder)


def _write_files(folder: Path, name: str, draw: Draw, task: str, rules: Rules) -> None:
    root = resource("templates/study")
    templates = Environment(
        loader=FileSystemLoader([root / task, root]),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    quoted_name = json.dumps(name, ensure_ascii=False)
    for file in ("study.toml", "instructions.md", "consent.md", "debrief.md"):
        text = templates.get_template(file).render(quoted_name=quoted_name, draw=draw, rules=rules)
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
