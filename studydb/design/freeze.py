"""The design as it stood when the first block opened, and what has changed since."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, func, select

from studydb.db import log, meta, texts
from studydb.db.tables import now, participants
from studydb.design.items import Item, all_items
from studydb.phrases import counted
from studydb.study import Study

FROZEN_FILE = "frozen-design.json"


def freeze(db: Connection, study: Study) -> None:
    """Record the design, unless it is frozen already."""
    if meta.get(db, "frozen") is None:
        digest = texts.store(db, _design(db, study) | {"frozen_on": now().date().isoformat()})
        meta.put(db, "frozen", digest)
        log.record(db, "freeze", sha256=digest)


def frozen_design(study: Study) -> dict[str, Any] | None:
    """`format`, `sha256` and `design`. It holds no item's text, so it can be published."""
    with study.read() as db:
        digest = meta.get(db, "frozen")
        return digest and {"format": 1, "sha256": digest, "design": texts.fetch(db, digest)}


def write_frozen_file(study: Study) -> None:
    text = json.dumps(frozen_design(study), indent=2, ensure_ascii=False)
    (study.folder / FROZEN_FILE).write_text(text + "\n", encoding="utf-8")


def deviations(study: Study) -> list[str]:
    """One plain sentence for each change since the freeze. None quotes an item."""
    with study.read() as db:
        digest = meta.get(db, "frozen")
        if digest is None:
            return []
        then, today = texts.fetch(db, digest), _design(db, study)
        # A wording that was changed and changed back shows only in who read it.
        misworded = db.scalar(
            select(func.count()).where(
                participants.c.kind == "prolific",
                participants.c.wording_hash != texts.content_hash(then["wording"]),
            )
        )
    found = [*_changed_settings(then, today), *_changed_items(then["items"], today["items"])]
    if misworded:
        found.append(
            f"{counted(misworded, 'participant')} read a wording other than the frozen one."
        )
    return found


def _design(db: Connection, study: Study) -> dict[str, Any]:
    settings = study.settings
    return {
        "name": settings.name,
        "seed": settings.seed,
        "source": meta.get(db, "source"),
        "people_per_block": settings.design.people_per_block,
        "exclusions": settings.exclusions.model_dump(mode="json"),
        "wording": study.wording.model_dump(mode="json"),
        "items": {item.item_id: _entry(item) for item in all_items(db) if item.block is not None},
    }


def _entry(item: Item) -> dict[str, Any]:
    return {
        "block": item.block,
        "version": item.version,
        "answer": item.answer,
        "word_count": item.word_count,
        "text_sha256": texts.content_hash(item.lines or ["", ""]),
    }


def _changed_settings(then: dict[str, Any], today: dict[str, Any]) -> Iterator[str]:
    for name, label in ("seed", "The seed"), ("people_per_block", "The number of people a block"):
        if then[name] != today[name]:
            yield f"{label} changed from {then[name]} to {today[name]}."
    for name, old in then["exclusions"].items():
        if (new := today["exclusions"][name]) != old:
            yield f"The exclusion setting {name} changed from {old:g} to {new:g}."
    for name, old in then["wording"].items():
        if today["wording"][name] != old:
            yield f"The task's {name.replace('_', ' ')} changed."


def _changed_items(then: dict[str, Any], today: dict[str, Any]) -> Iterator[str]:
    added = Counter(item["block"] for item_id, item in today.items() if item_id not in then)
    for block, count in sorted(added.items()):
        yield f"Block {block} was added, with {counted(count, 'item')}."
    for item_id, item in today.items():
        old = then.get(item_id, item | {"version": 1})
        if item["version"] != old["version"]:
            mended = (
                f"Item {item_id} was mended, from version {old['version']} to {item['version']}"
            )
            rekeyed = f", and its key changed from {old['answer']} to {item['answer']}"
            yield f"{mended}{rekeyed if old['answer'] != item['answer'] else ''}."
