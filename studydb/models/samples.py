"""Samples: which are missing, how far each condition has come, and storing new ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, func, select, update

from studydb.db.database import upsert
from studydb.db.tables import item_versions, items, sample_versions, samples
from studydb.design.formats import MAX_TYPED
from studydb.design.items import IS_CURRENT, PRACTICE, main_items
from studydb.errors import StudyError
from studydb.models import panel
from studydb.models.conditions import describe_condition
from studydb.models.panel import Key, Request, Version
from studydb.models.status import Status as Status
from studydb.settings.models import Model
from studydb.study import Study

CountSource = Literal["ids", "tokenizer", "provider"]
_Count = Annotated[int, Field(gt=-(2**31), lt=2**31)]

# Samples with their versions and items. Add IS_LIVE to leave out those of mended items.
JOINED = samples.join(sample_versions).join(item_versions).join(items)
IS_LIVE = IS_CURRENT & (items.c.block > PRACTICE)


class Reading(BaseModel):
    """What is worked out from a raw reply: columns of `samples`, which describes them."""

    model_config = {"validate_assignment": True}

    reader: str
    status: Status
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


class Sample(Key):
    reply: dict[str, Any]
    reading: Reading


@dataclass(frozen=True)
class Work:
    """What one model has yet to do."""

    name: str
    model: Model
    versions: dict[str, Version]  # by condition
    requests: list[Request]
    redone: dict[str, list[str]]  # conditions that start again, with what changed in each


@dataclass(frozen=True)
class Progress:
    model: str
    condition: str
    wanted: int
    statuses: dict[str, int]
    source: str  # run, imported or simulated
    description: str = ""  # the condition in a few words

    @property
    def done(self) -> int:
        return sum(self.statuses.values()) - self.statuses.get("error", 0)


def is_version(version: Version) -> ColumnElement[bool]:
    c = sample_versions.c
    return (
        (c.model == version.model) & (c.condition == version.condition) & (c.hash == version.hash)
    )


def missing(study: Study, name: str, conditions: Sequence[str] = ()) -> Work:
    """Of those `conditions` that the model has, or of all. Only `error` is asked again."""
    model = panel.find_model(study, name)
    versions = {
        condition: panel.version(study, name, condition)
        for condition in model.all_conditions
        if not conditions or condition in conditions
    }
    stored: dict[tuple[Any, ...], str] = {}
    wanted, redone = [], {}
    with study.read() as db:
        shown = main_items(db)
        for condition, version in versions.items():
            query = select(*samples.c["item_version", "run", "rotation", "status"])
            rows = db.execute(query.join(sample_versions).where(is_version(version))).all()
            stored |= {(condition, *row[:3]): row.status for row in rows}
            wanted += panel.requests(study, name, condition, shown)
            if not rows and (changes := _changes(db, version)):
                redone[condition] = changes
    due = [request for request in wanted if stored.get(request.key, "error") == "error"]
    due.sort(key=lambda request: request.key in stored)  # what failed before can't block the rest
    return Work(name, model, versions, due, redone)


def _changes(db: Connection, version: Version) -> list[str]:
    """How a version differs from the latest that holds finished samples, if there is one."""
    c = sample_versions.c
    finished = select(samples.c.id).where(samples.c.version == c.id, samples.c.status != "error")
    query = select(c.spec, c.source).where(c.model == version.model, finished.exists())
    old = db.execute(query.where(c.condition == version.condition).order_by(c.id.desc())).first()
    if old is None:
        return []
    if old.source != "run":
        return [f"source: the stored ones are {old.source}"]
    keys = (old.spec.keys() | version.spec.keys()) - set(panel.NOTES)
    return sorted(key for key in keys if old.spec.get(key) != version.spec.get(key))


def progress(study: Study) -> list[Progress]:
    """Each condition of study.toml in its current version, then what was imported or simulated."""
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
                found.append(Progress(name, condition, wanted, statuses, "run", words))
        groups = (c.model, c.condition, c.source, samples.c.status)
        others: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        tally = select(*groups, func.count()).select_from(JOINED).where(IS_LIVE, c.source != "run")
        for name, condition, source, status, n in db.execute(tally.group_by(*groups)):
            others[name, condition, source][status] = n
    return found + [
        Progress(name, condition, counts.total() - counts["error"], dict(counts), source)
        for (name, condition, source), counts in sorted(others.items())
    ]


def store(db: Connection, versions: dict[str, Version], new: Sequence[Sample]) -> int:
    """Gives how many were stored. A sample that is there already stays, unless it is an error."""
    ids = {
        condition: _version_id(db, versions[condition], template)
        for condition, template in {(s.condition, s.reply.get("template")) for s in new}
    }
    # One statement can't touch a row twice, so of two for one place the better is kept.
    best = {s.key: s for s in sorted(new, key=lambda s: s.reading.status != "error")}
    rows = [
        {
            "version": ids[sample.condition],
            **sample.model_dump(include={"item_version", "run", "rotation"}),
            "reply": sample.reply,
            **sample.reading.model_dump(),
        }
        for sample in best.values()
    ]
    insert = upsert(db, samples)
    replacing = insert.on_conflict_do_update(
        index_elements=["version", "item_version", "run", "rotation"],
        set_={name: insert.excluded[name] for name in ("reply", *Reading.model_fields)},
        where=(samples.c.status == "error") & (insert.excluded.status != "error"),
    )
    return len(db.execute(replacing.returning(samples.c.id), rows).all()) if rows else 0


def _version_id(db: Connection, version: Version, template: str | None) -> int:
    """A version is stored with its first sample, so that no empty one misleads an analysis."""
    query = select(sample_versions).where(is_version(version))
    if (row := db.execute(query).first()) is None:
        fresh = version.model_dump() | {"hash": version.hash, "source": "run"}
        db.execute(upsert(db, sample_versions).values(fresh).on_conflict_do_nothing())
        row = db.execute(query).one()
    if template and row.template and template != row.template:
        raise StudyError(
            f"The chat template of `{version.model}` is not the one that its samples were made "
            "with. Restore it, or set `revision` in study.toml to start a new version."
        )
    if (template and not row.template) or row.spec != version.spec:
        noted = {"template": template or row.template, "spec": version.spec}
        db.execute(update(sample_versions).where(sample_versions.c.id == row.id).values(noted))
    return int(row.id)
