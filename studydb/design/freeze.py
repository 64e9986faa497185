"""The design as it stood when the first block opened, and what has changed since."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from studydb.db import log, meta, texts
from studydb.db.tables import now, participants
from studydb.design.items import Item, used_items
from studydb.phrases import counted
from studydb.settings.design import Rules, Wording
from studydb.study import Study

FROZEN_FILE = "frozen-design.json"
_TERMS = {
    "seed": "The seed",
    "people_per_block": "The number of participants a block",
    "reward": "The reward",
    "currency": "The currency",
    "minutes": "The advertised number of minutes",
}
_TEXTS = {"consent_sha256": "The consent form", "debrief_sha256": "The debrief"}


class FrozenItem(TypedDict):
    block: int | None
    version: int
    answer: str
    word_count: int
    text_sha256: str


class FrozenDesign(TypedDict):
    """The design as stored. Its hash pins it, so it is never rewritten with more keys."""

    frozen_on: str
    name: str
    seed: int
    source: dict[str, str]
    people_per_block: int
    reward: NotRequired[float]
    currency: NotRequired[str]
    minutes: NotRequired[int]
    consent_sha256: NotRequired[str]
    debrief_sha256: NotRequired[str]
    exclusions: dict[str, Any]  # `Rules`, as JSON
    wording: dict[str, Any]  # `Wording`, as JSON
    items: dict[str, FrozenItem]


class FrozenFile(TypedDict):
    format: int
    sha256: str
    design: FrozenDesign


def freeze(db: Connection, study: Study) -> None:
    """Record the design, unless it is frozen already."""
    if not is_frozen(db):
        digest = texts.store(db, _design(db, study))
        meta.put(db, "frozen", digest)
        log.record(db, "freeze", sha256=digest)


def is_frozen(db: Connection) -> bool:
    return meta.get(db, "frozen") is not None


def frozen_design(study: Study) -> FrozenFile | None:
    """Give the frozen design, if any. It holds no item's text, so it can be published."""
    with study.read() as db:
        if digest := meta.get(db, "frozen"):
            return FrozenFile(format=1, sha256=digest, design=texts.fetch(db, digest))
    return None


def frozen_text(study: Study) -> str:
    return json.dumps(frozen_design(study), indent=2, ensure_ascii=False) + "\n"


def write_frozen_file(study: Study) -> None:
    (study.folder / FROZEN_FILE).write_text(frozen_text(study), encoding="utf-8")


def deviations(study: Study) -> list[str]:
    """Give a plain sentence for each change since the freeze. None quotes an item."""
    frozen = frozen_design(study)
    if frozen is None:
        return []
    then = frozen["design"]
    wording = Wording.model_validate(then["wording"])
    with study.read() as db:
        today, misworded = _design(db, study), _read_another(db, wording)
    rules = _changes(Rules.model_validate(then["exclusions"]), study.settings.exclusions)
    found = [
        *_changed_terms(then, today),
        *(f"The exclusion setting {name} changed {_span(old, new)}." for name, old, new in rules),
        *(
            f"The task's {name.replace('_', ' ')} changed."
            for name, _, _ in _changes(wording, study.wording)
        ),
        *_changed_items(then["items"], today["items"]),
    ]
    if misworded:
        found.append(
            f"{counted(misworded, 'participant')} read a wording other than the frozen one."
        )
    return found


def _design(db: Connection, study: Study) -> FrozenDesign:
    settings = study.settings
    design = FrozenDesign(
        frozen_on=now().date().isoformat(),
        name=settings.name,
        seed=settings.seed,
        source=meta.get(db, "source"),
        people_per_block=settings.design.people_per_block,
        reward=settings.prolific.reward,
        currency=settings.prolific.currency,
        minutes=settings.prolific.minutes,
        consent_sha256=texts.content_hash(study.consent),
        debrief_sha256=texts.content_hash(study.debrief),
        exclusions=settings.exclusions.model_dump(mode="json"),
        wording=study.wording.model_dump(mode="json"),
        items={item.item_id: _entry(item) for item in used_items(db)},
    )
    if settings.recruiting.source == "link":  # no pay is offered through thinkcost
        del design["reward"], design["currency"], design["minutes"]
    return design


def _entry(item: Item) -> FrozenItem:
    return FrozenItem(
        block=item.block,
        version=item.version,
        answer=item.answer,
        word_count=item.word_count,
        text_sha256=texts.content_hash(item.lines or ["", ""]),
    )


def _read_another(db: Connection, wording: Wording) -> int:
    """Count who read another wording. One that was changed and changed back shows only here."""
    read = participants.c.wording_hash
    recruited = participants.c.kind.in_(("prolific", "link"))
    readers = select(read, func.count()).where(recruited, read.is_not(None))
    return sum(
        count
        for digest, count in db.execute(readers.group_by(read)).all()
        if Wording.model_validate(texts.fetch(db, digest)) != wording
    )


def _changes(then: BaseModel, today: BaseModel) -> Iterator[tuple[str, object, object]]:
    return ((name, old, new) for name, old in then if (new := getattr(today, name)) != old)


def _span(*values: object) -> str:
    old, new = (f"{value:.10g}" if isinstance(value, float) else value for value in values)
    return f"from {old} to {new}"


def _changed_terms(then: FrozenDesign, today: FrozenDesign) -> Iterator[str]:
    for name, label in (_TERMS | _TEXTS).items():
        old, new = then.get(name), today.get(name)
        if None not in (old, new) and old != new:
            yield f"{label} changed." if name in _TEXTS else f"{label} changed {_span(old, new)}."


def _changed_items(then: dict[str, FrozenItem], today: dict[str, FrozenItem]) -> Iterator[str]:
    added = Counter(item["block"] or 0 for item_id, item in today.items() if item_id not in then)
    for block, count in sorted(added.items()):
        yield f"Block {block} was added, with {counted(count, 'item')}."
    for item_id, item in today.items():
        old = then.get(item_id, item)
        version = old["version"] if item_id in then else 1
        if item["version"] != version:
            said = f"Item {item_id} was corrected, from version {version} to {item['version']}"
            if old["answer"] != item["answer"]:
                said += f", and its correct answer changed {_span(old['answer'], item['answer'])}"
            yield f"{said}."
