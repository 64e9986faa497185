"""Samples: what they hold, which are pending, and how far each condition has come."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, func, or_, select

from studydb.db.tables import item_versions, items, sample_versions, samples
from studydb.design.formats import MAX_TYPED
from studydb.design.items import IS_CURRENT, PRACTICE, main_items
from studydb.models import panel
from studydb.models.conditions import describe_condition
from studydb.models.panel import Key, Request, Version
from studydb.models.status import SampleStatus
from studydb.settings.models import Model
from studydb.study import Study

UNREAD = ""  # the reader of a reply that none has read yet
CountSource = Literal["ids", "tokenizer", "provider"]
Count = Annotated[int, Field(ge=0, lt=2**31)]
_Count = Annotated[int, Field(gt=-(2**31), lt=2**31)]

# Samples with their versions and items. Add IS_LIVE to leave out those of corrected items.
JOINED = samples.join(sample_versions).join(item_versions).join(items)
IS_LIVE = IS_CURRENT & (items.c.block > PRACTICE)


class Reply(BaseModel):
    """A raw reply: token ids from an engine in this process, or a body from a server."""

    prompt_ids: list[Count] | None = None
    ids: list[Count] | None = None  # with the end token, where the model wrote one
    finish: str | None = None
    template: str | None = None  # a digest of the chat template that framed the prompt
    precision: str | None = None  # of the weights, in an engine in this process
    address: str | None = None  # the host and port of the server that answered
    body: str | None = None  # as it came; a stream's pieces are joined into one completion
    error: str | None = None


class Reading(BaseModel):
    """What is worked out from a raw reply: columns of `samples`, which describes them."""

    model_config = {"validate_assignment": True}

    reader: str
    status: SampleStatus
    choice: Annotated[str, Field(min_length=1, max_length=MAX_TYPED)] | None = None
    trace: str | None = None
    answer_text: str | None = None
    prompt_tokens: _Count | None = None
    thinking_tokens: _Count | None = None
    count_source: CountSource | None = None
    provider_tokens: _Count | None = None
    generated_tokens: _Count | None = None
    provider: str | None = None
    cost: float | None = Field(default=None, allow_inf_nan=False)
    address: str | None = None


class Sample(Key):
    reply: Reply
    reading: Reading


@dataclass(frozen=True)
class Workload:
    """What one model has yet to do in one study."""

    study: Study
    name: str
    model: Model
    versions: dict[str, Version]  # by condition
    requests: list[Request]
    redone: dict[str, list[str]]  # conditions that start again, with what changed in each
    only_items: Collection[str] | None = None  # the ids of the items, where it is not for all


@dataclass(frozen=True)
class ConditionProgress:
    model: str
    condition: str
    wanted: int
    statuses: dict[str, int]  # by `SampleStatus`
    source: str  # run, imported or simulated
    description: str = ""  # the condition in a few words

    @property
    def done(self) -> int:
        return sum(self.statuses.values()) - self.statuses.get(SampleStatus.ERROR, 0)


def is_version(version: Version) -> ColumnElement[bool]:
    c = sample_versions.c
    return (
        (c.model == version.model) & (c.condition == version.condition) & (c.hash == version.hash)
    )


def missing(study: Study, name: str, conditions: Sequence[str] = ()) -> Workload:
    """Find a model's pending requests: in those of `conditions` that it has, or else in all."""
    model = panel.find_model(study, name)
    every = {condition: panel.version(study, name, condition) for condition in model.all_conditions}
    versions = {c: version for c, version in every.items() if not conditions or c in conditions}
    with study.read() as db:
        shown = main_items(db)
        redone = {c: changes for c in versions if (changes := _changes(db, versions[c]))}
        model = _in_stored_precision(db, model, list(every.values()))
    wanted = [request for c in versions for request in panel.requests(study, name, c, shown)]
    return still_pending(Workload(study, name, model, versions, wanted, redone))


def still_pending(work: Workload) -> Workload:
    """Drop the requests that have samples by now. Only an error is asked again."""
    query = select(*samples.c["item_version", "run", "rotation", "status"]).join(sample_versions)
    with work.study.read() as db:
        stored = {
            (condition, row.item_version, row.run, row.rotation): row.status
            for condition, version in work.versions.items()
            for row in db.execute(query.where(is_version(version)))
        }
    pending = [
        r for r in work.requests if stored.get(r.key, SampleStatus.ERROR) == SampleStatus.ERROR
    ]
    pending.sort(key=lambda request: request.key in stored)  # what failed can't block the rest
    return replace(work, requests=pending)


def _in_stored_precision(db: Connection, model: Model, versions: Sequence[Version]) -> Model:
    """transformers picks a precision that fits the machine, but a model keeps its first one."""
    if model.backend == "transformers" and "dtype" not in model.options:
        query = select(sample_versions.c.spec).where(or_(*map(is_version, versions)))
        for spec in db.scalars(query.order_by(sample_versions.c.id)):
            if precision := spec.get("precision"):
                return model.model_copy(update={"options": model.options | {"dtype": precision}})
    return model


def _changes(db: Connection, version: Version) -> list[str]:
    """List how a new version differs from the latest that has finished samples, if any has."""
    c = sample_versions.c
    if db.scalar(select(c.id).where(is_version(version))):
        return []
    finished = select(samples.c.id).where(
        samples.c.version == c.id, samples.c.status != SampleStatus.ERROR
    )
    query = select(c.spec, c.source).where(c.model == version.model, finished.exists())
    old = db.execute(query.where(c.condition == version.condition).order_by(c.id.desc())).first()
    if old is None:
        return []
    if old.source != "run":
        return [f"source: the stored ones are {old.source}"]
    keys = (old.spec.keys() | version.spec.keys()) - set(panel.NOTES)
    return sorted(key for key in keys if old.spec.get(key) != version.spec.get(key))


def progress(study: Study) -> list[ConditionProgress]:
    """Count the samples of each condition in study.toml, and then those imported or simulated."""
    c = sample_versions.c
    found = []
    with study.read() as db:
        shown = main_items(db)
        for name, model in study.settings.models.items():
            for condition, asked in model.all_conditions.items():
                orders = [panel.rotations(model, condition, item) for item in shown]
                version = panel.version(study, name, condition)
                query = select(samples.c.status, func.count()).select_from(JOINED)
                query = query.where(IS_LIVE, is_version(version))
                query = query.where(
                    samples.c.run <= asked.runs, samples.c.rotation.in_(set().union(*orders))
                )
                statuses = dict(db.execute(query.group_by(samples.c.status)).all())
                wanted = asked.runs * sum(map(len, orders))
                words = describe_condition(version.spec)
                found.append(ConditionProgress(name, condition, wanted, statuses, "run", words))
        groups = (c.model, c.condition, c.source, samples.c.status)
        others: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        tally = select(*groups, func.count()).select_from(JOINED).where(IS_LIVE, c.source != "run")
        for name, condition, source, status, n in db.execute(tally.group_by(*groups)):
            others[name, condition, source][status] = n
    return found + [
        ConditionProgress(
            name, condition, counts.total() - counts[SampleStatus.ERROR], dict(counts), source
        )
        for (name, condition, source), counts in sorted(others.items())
    ]
