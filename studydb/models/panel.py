"""What study.toml asks of the models: a version for each condition, and its requests."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from pydantic import BaseModel, Field, JsonValue

from studydb.design import wording
from studydb.design.formats import LETTERS
from studydb.design.items import Item, main_items
from studydb.errors import StudyError
from studydb.settings.models import Model, Sampling
from studydb.study import Study

# Recorded with a version, but no part of it: they change how a reply is read, not the reply.
NOTES = ("parameters", "trace", "trace_markers", "tokenizer", "instructions", "precision")


class Version(BaseModel):
    model: str  # its name in study.toml
    condition: str
    spec: dict[str, JsonValue]

    @property
    def hash(self) -> str:
        return digest({key: value for key, value in self.spec.items() if key not in NOTES})[:12]


class Key(BaseModel):
    """Names a sample, within one model."""

    condition: str
    item_id: str
    item_version: int = Field(ge=1, lt=2**31)  # the row in `item_versions`
    run: int = Field(ge=1, lt=2**31)
    rotation: int = Field(ge=0, lt=len(LETTERS))

    @property
    def key(self) -> tuple[str, int, int, int]:
        return self.condition, self.item_version, self.run, self.rotation


class Request(Key):
    prompt: str  # the one user message
    options: tuple[str, ...]  # the item's own, by which the reply is read
    seed: int = Field(ge=0, lt=2**31)
    sampling: Sampling


def samplings_of(requests: Sequence[Request]) -> dict[str, Sampling]:
    """Give the sampling of each condition that the requests are of."""
    return {request.condition: request.sampling for request in requests}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def find_model(study: Study, name: str) -> Model:
    if name not in study.settings.models:
        known = ", ".join(study.settings.models) or "none; add one with `thinkcost models add`"
        raise StudyError(f"study.toml has no model `{name}`. It has {known}.")
    return study.settings.models[name]


def prompt(
    study: Study, name: str, item: Item, *, rotation: int = 0, condition: str | None = None
) -> str:
    """Give the message that the model `name` gets for an item, by default in its main condition."""
    model, words = find_model(study, name), study.wording
    if file := model.all_conditions[condition or model.main].instructions:
        words = words.model_copy(update={"instructions": study.other_instructions[file]})
    return wording.prompt(words, item, rotation=rotation, step_by_step=model.thinks_aloud)


def longest_prompt(study: Study) -> int:
    """In characters, of the study's own wording."""
    with study.read() as db:
        shown = [item for item in main_items(db) if item.has_text]
    return max((len(wording.prompt(study.wording, item)) for item in shown), default=0)


def version(study: Study, name: str, condition: str) -> Version:
    model = find_model(study, name)
    sampling = model.sampling(condition)
    lines = tuple("{context}" for _ in study.wording.context_labels or [""])
    spec: dict[str, Any] = {
        "model": model.hub_id,
        "revision": model.revision,
        "engine": model.backend,
        **model.recorded(),
        **sampling.recorded(),
        "seed": study.settings.seed if sampling.temperature > 0 else None,
        "prompt": prompt(
            study, name, Item("", lines, ("{first}", "{second}"), "A"), condition=condition
        ),
        "instructions": model.all_conditions[condition].instructions,
        **model.model_dump(mode="json", include=set(NOTES)),
    }
    known = {key: value for key, value in spec.items() if value is not None}
    return Version(model=name, condition=condition, spec=known)


def rotations(model: Model, condition: str, item: Item) -> range:
    """List the orders of an item's options that a condition asks for."""
    return range(item.format.rotations if model.all_conditions[condition].both_orders else 1)


def requests(study: Study, name: str, condition: str, items: Sequence[Item]) -> list[Request]:
    """List the requests run by run, taking the blocks in turn so that a stop favours none."""
    model = find_model(study, name)
    sampling = model.sampling(condition)
    blocks = defaultdict(list)
    for item in items:
        blocks[item.block].append(item)
    prompts = [
        (item, rotation, prompt(study, name, item, rotation=rotation, condition=condition))
        for item in filter(None, chain.from_iterable(zip_longest(*blocks.values())))
        for rotation in rotations(model, condition, item)
    ]
    return [
        Request(
            condition=condition,
            item_id=item.item_id,
            item_version=item.version_id,
            run=run,
            rotation=rotation,
            options=item.options,
            prompt=text,
            seed=_seed(study.settings.seed, model.hub_id, condition, item.item_id, run, rotation),
            sampling=sampling,
        )
        for run in range(1, model.all_conditions[condition].runs + 1)
        for item, rotation, text in prompts
    ]


def _seed(
    study_seed: int, model: str, condition: str, item_id: str, run: int, rotation: int
) -> int:
    """Hash a seed, as engines give neighbouring seeds to other samples. 31 bits suit any server."""
    order = rotation if rotation > 1 else bool(rotation)  # as stored samples were seeded
    parts = study_seed, model, condition, item_id, run, order
    return int(digest(parts), 16) % 2**31
