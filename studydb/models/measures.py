"""Measures from one forward pass of a model: which are missing, and storing them.

They belong to the version of the model's main condition, and are kept apart from its samples.
"""

from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import BaseModel, Field, FiniteFloat
from sqlalchemy import select

from studydb.db.database import upsert
from studydb.db.tables import measures, sample_versions
from studydb.design import wording
from studydb.design.formats import LETTERS
from studydb.design.items import Item, main_items
from studydb.design.scoring import example_answer
from studydb.models import saving
from studydb.models.panel import Version
from studydb.models.samples import Workload, is_version
from studydb.study import Study

MeasureName = Literal["surprisal", "option_entropy", "answer_surprisal"]


class ForwardPass(BaseModel):
    """What a model reads to give the measures of one item."""

    condition: str
    item_version: int
    prompt: str  # the one user message
    shown: str  # the part of it that is the item
    letters: tuple[str, ...]  # of the options; none where the answer is typed
    right_answers: tuple[str, ...]  # only where the answer is typed


class Measured(BaseModel):
    """The measures of one item, in bits, and how they were made."""

    condition: str
    item_version: int = Field(ge=1, lt=2**31)
    values: dict[MeasureName, FiniteFloat] = Field(min_length=1)
    template: str  # a digest of the chat template
    precision: str


def missing(work: Workload, *, with_key: bool = True) -> list[ForwardPass]:
    """List the passes that a model still needs. A job file holds no key, so it asks without."""
    study, version = work.study, work.versions.get(work.model.main)
    if version is None:  # only other conditions were asked for
        return []
    query = select(*measures.c["item_version", "measure"]).join(sample_versions)
    with study.read() as db:
        stored = set(map(tuple, db.execute(query.where(is_version(version)))))
        items = [item for item in main_items(db) if item.has_text]
    if work.only_items is not None:
        items = [item for item in items if item.item_id in work.only_items]
    passes = [_forward_pass(study, version.condition, item, with_key) for item in items]
    return [
        one
        for one in passes
        if (one.item_version, "answer_surprisal" if one.right_answers else "surprisal")
        not in stored
    ]


def _forward_pass(study: Study, condition: str, item: Item, with_key: bool) -> ForwardPass:
    prompt = wording.prompt(study.wording, item)
    # The item stands between the instructions and the last paragraph, which says how to answer.
    shown = prompt.removeprefix(study.wording.instructions.strip()).rpartition("\n\n")[0].strip()
    keys = item.answer.split("|") if with_key and item.answer and not item.options else []
    return ForwardPass(
        condition=condition,
        item_version=item.version_id,
        prompt=prompt,
        shown=shown,
        letters=tuple(LETTERS[: len(item.options)]),
        right_answers=tuple(filter(None, (example_answer(key.strip()) for key in keys))),
    )


def save(study: Study, versions: Mapping[str, Version], new: Iterable[Measured]) -> int:
    """Store measures item by item, and give how many items had new ones. Stored ones stay."""
    stored = 0
    for item in new:
        with saving.brief_write(study) as db:
            owner = saving.version_id(db, versions[item.condition], item.template, item.precision)
            rows = [{"measure": name, "value": value} for name, value in item.values.items()]
            insert = upsert(db, measures).values(version=owner, item_version=item.item_version)
            added = db.execute(insert.on_conflict_do_nothing().returning(measures.c.value), rows)
            stored += bool(added.all())
    return stored
