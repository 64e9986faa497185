"""Stored replies: reading them again, checking them and showing them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from studydb.errors import StudyError
from studydb.models import panel, saving, stored
from studydb.models.conditions import describe_condition
from studydb.models.panel import Version
from studydb.models.samples import Reading, Workload
from studydb.models.status import SampleStatus
from studydb.models.stored import StoredSample
from studydb.phrases import counted
from studydb.settings.models import Model
from studydb.study import Study
from thinkcost.harness.parsing.reader import (
    Asked,
    Reader,
    has_tokenizer,
    load_reader,
    reader_name,
)
from thinkcost.harness.summary import format_dollars

_MEASURED = ("status", "choice", "thinking_tokens")


@dataclass(frozen=True)
class Reread:
    name: str
    read: int
    changed: int

    def __str__(self) -> str:
        return f"{self.name}: read {counted(self.read, 'reply', 'replies')}; {self.changed} changed"


def reread(study: Study, names: Sequence[str] = ()) -> Iterator[Reread]:
    """Read every stored reply of the named models, or of all, again."""
    groups = _versions_by_model(study)
    if unknown := set(names) - {name for name, _, _ in groups}:
        raise StudyError(f"`{min(unknown)}` has no stored replies.")
    for name, model, version_ids in groups:
        if not names or name in names:
            reader = load_reader(model, study.folder, lambda _: None)
            yield _read_again(study, name, reader, stored.by_reader(study, version_ids))


def update_readings(study: Study, name: str | None = None, own: Reader | None = None) -> list[str]:
    """Read again what another parser, `trace` or `tokenizer` read last, and say what came of it.

    Of one model, or of all. No model is loaded, and one whose tokenizer is out of reach is left
    alone. `own` is the reader that the model's new replies will get, which old ones must match.
    """
    notes = []
    for other, model, version_ids in _versions_by_model(study):
        if name not in (None, other):
            continue
        reader = own if own and own.model.hub_id == model.hub_id else None
        stale = stored.by_reader(study, version_ids)
        stale.pop(reader.name if reader else reader_name(model), None)
        if not stale:
            continue
        try:
            reader = reader or load_reader(model, study.folder, lambda _: None)
            if stale.pop(reader.name, None) is None or stale:
                notes.append(str(_read_again(study, other, reader, stale)))
        except StudyError as error:
            if own and reader is own:
                raise
            notes.append(f"{other}: stored replies were not read again. {error}")
    return notes


def _versions_by_model(study: Study) -> list[tuple[str, Model, list[int]]]:
    versions = sorted(stored.run_versions(study).items(), key=lambda entry: entry[1].model)
    groups = groupby(versions, lambda entry: (entry[1].model, _model_of(study, entry[1])))
    return [(name, model, [row for row, _ in group]) for (name, model), group in groups]


def _model_of(study: Study, version: Version) -> Model:
    """study.toml's entry while it names the same model, as its `tokenizer` may have been mended."""
    current = study.settings.models.get(version.model)
    if current and current.hub_id == version.spec["model"]:
        return current
    known = {key: version.spec.get(key) for key in ("model", "trace", "tokenizer", "revision")}
    return Model.model_construct(backend=version.spec["engine"], **known)  # type: ignore[arg-type]


def _read_again(study: Study, name: str, reader: Reader, ids: dict[str, list[int]]) -> Reread:
    """`ids` are under the name of the reader that read them last."""
    if reader.tokenizer is None and any(map(has_tokenizer, ids)):
        raise StudyError("Its stored replies were counted with a tokenizer, so it needs one.")
    read = changed = 0
    for page in stored.pages(study, sorted(row for rows in ids.values() for row in rows)):
        fresh = [(old, _new_reading(reader, old)) for old in page]
        stored.replace_readings(study, fresh)
        read += len(fresh)
        changed += sum(
            any(getattr(old.reading, key) != getattr(new, key) for key in _MEASURED)
            for old, new in fresh
        )
    if changed:
        saving.record(study, "reread", name, changed=changed)
    return Reread(name, read, changed)


def _new_reading(reader: Reader, old: StoredSample) -> Reading:
    if old.reply is None:
        return old.reading
    spec = old.version.spec
    budget = spec.get("thinking_budget")
    thinking = spec.get("thinking") is not False
    asked = Asked(old.options, old.rotation, thinking, budget if isinstance(budget, int) else None)
    reading = reader.read(old.reply, asked)
    if reading.status == SampleStatus.ERROR and old.reading.status != SampleStatus.ERROR:
        reading.status = SampleStatus.UNFINISHED  # left out as an error is, but not bought again
    return reading


def warnings(study: Study, work: Workload) -> Iterator[str]:
    """What the counts by status don't show."""
    for condition, version in work.versions.items():
        where, doubts = f"{work.name}, {condition}:", stored.doubts(study, version)
        if count := doubts.counted_by_provider:
            yield f"{where} {count} counts are the provider's own, and may be wrong."
        if count := doubts.without_trace:
            yield f"{where} {count} replies have no trace to count, and so no thinking tokens."
        if count := doubts.identical_to_another:
            yield (
                f"{where} {count} traces are identical to another run's on the same item. "
                "Unless they are short, the engine may be ignoring the seed or the temperature."
            )


def show(
    study: Study, name: str, item_id: str, condition: str, run: int, version: str | None, raw: bool
) -> str:
    """One run of an item, in each order asked. Of the current version, or else the latest."""
    every = stored.find_samples(study, name, item_id, run, version)
    if not (found := [sample for sample in every if sample.version.condition == condition]):
        others = ", ".join(sorted({sample.version.condition for sample in every}))
        hint = others and f" It has one under {others}."
        raise StudyError(
            f"`{name}` has no sample of `{item_id}` under {condition}, run {run}.{hint}"
        )
    model = study.settings.models.get(name)
    is_current = model and condition in model.all_conditions
    current = panel.version(study, name, condition).hash if is_current else None

    def recency(sample: StoredSample) -> tuple[bool, int, int]:
        return sample.version_hash == current, sample.version_id, sample.item_version

    best = max(found, key=recency)
    title = f"{name}, {condition}, item {item_id}, run {run}, version {best.version_hash}"
    return "\n\n".join(
        _raw(sample) if raw else _describe(title, sample)
        for sample in sorted(found, key=lambda sample: sample.rotation)
        if recency(sample) == recency(best)
    )


def _raw(sample: StoredSample) -> str:
    return json.dumps(sample.reply and sample.reply.model_dump(exclude_none=True))


def _describe(title: str, sample: StoredSample) -> str:
    reading = sample.reading
    facts = {
        "condition": describe_condition(sample.version.spec) or None,
        "status": reading.status,
        "choice": reading.choice and f"{reading.choice} (correct: {sample.correct_answer or '?'})",
        "thinking tokens": reading.thinking_tokens,
        "counted from": reading.count_source,
        "provider's count": reading.provider_tokens,
        "prompt tokens": reading.prompt_tokens,
        "served by": reading.provider,
        "price": reading.cost and format_dollars(reading.cost),
    }
    lines = [title + (f", rotation {sample.rotation}" if sample.rotation else "")]
    lines += [f"  {label}: {value}" for label, value in facts.items() if value is not None]
    ending = "error" if reading.status == SampleStatus.ERROR else "answer"
    for heading, text in (("trace", reading.trace), (ending, reading.answer_text)):
        if text:
            lines += [f"--- {heading} ---", text.strip()]
    return "\n".join(lines)
