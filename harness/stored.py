"""Stored replies: reading them again, checking them and showing them."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from studydb.errors import StudyError
from studydb.models import panel, saving, stored
from studydb.models.conditions import describe_condition
from studydb.models.old_answers import settled_answer
from studydb.models.panel import Version
from studydb.models.samples import UNREAD, Reading, Workload
from studydb.models.status import FINISHED, SampleStatus
from studydb.models.stored import StoredSample
from studydb.phrases import counted
from studydb.settings.models import BACKENDS, GREEDY, Model
from studydb.study import Study
from thinkcost.harness.backends import Backend
from thinkcost.harness.backends.kinds import backend_of
from thinkcost.harness.parsing.reader import Asked, Reader, read_choice, reader_name, tokenizer_of
from thinkcost.harness.summary import format_dollars

_MEASURED = ("status", "choice", "thinking_tokens")


def reread(study: Study, names: Sequence[str] = ()) -> Iterator[str]:
    """Read every stored reply of the named models, or of all, again, and say what came of it."""
    groups = _versions_by_model(study)
    if unknown := set(names) - {name for name, _, _ in groups}:
        raise StudyError(f"`{min(unknown)}` has no stored replies.")
    for name, model, version_ids in groups:
        if not names or name in names:
            reader = _backend(study, model).load_reader()
            yield _read_again(study, name, reader, stored.by_reader(study, version_ids))


def update_readings(study: Study, name: str | None = None, own: Backend | None = None) -> list[str]:
    """Read again what another parser, `trace` or `tokenizer` read last, and say what came of it.

    It does so for one model or for all, and loads none. Where a tokenizer is out of reach, the
    counts stay and only the answers are read again. That is an error if `own` is given: the back
    end that is about to get new replies, which must be counted as the old ones are.
    """
    notes = []
    for other, model, version_ids in _versions_by_model(study):
        if name not in (None, other):
            continue
        stale = stored.by_reader(study, version_ids)
        stale.pop(reader_name(model, with_tokenizer=not model.hides_trace), None)
        if not stale:
            continue
        backend = own if own and own.model.hub_id == model.hub_id else _backend(study, model)
        try:
            reader = backend.load_reader()
            stale.pop(reader.name, None)
            if stale:
                notes.append(_read_again(study, other, reader, stale))
        except StudyError as error:
            if backend is own:
                raise
            done = _replace(study, other, stale, _new_answer)
            notes.append(f"{done}. Only their answers were read, and not their counts. {error}")
    if name is None and (ids := stored.imported_to_read_again(study)):
        notes.append(_replace(study, "imported samples", {"": ids}, _new_imported_answer))
    return notes


def _backend(study: Study, model: Model) -> Backend:
    return backend_of(model, study.folder, study.env)


def _versions_by_model(study: Study) -> list[tuple[str, Model, list[int]]]:
    versions = sorted(stored.run_versions(study).items(), key=lambda entry: entry[1].model)
    groups = groupby(versions, lambda entry: (entry[1].model, _model_of(study, entry[1])))
    return [(name, model, [row for row, _ in group]) for (name, model), group in groups]


def _model_of(study: Study, version: Version) -> Model:
    """Give study.toml's entry while it names the same model, as its `tokenizer` may be newer."""
    current = study.settings.models.get(version.model)
    if current and current.hub_id == version.spec["model"]:
        return current
    keys = ("model", "trace", "trace_markers", "tokenizer", "revision")
    known: dict[str, Any] = {key: version.spec.get(key) for key in keys}
    return BACKENDS[str(version.spec["engine"])].model_construct(**known)


def _read_again(study: Study, name: str, reader: Reader, ids: dict[str, list[int]]) -> str:
    """Read these samples again. `ids` are under the name of the reader that read them last."""
    if reader.tokenizer is None and not reader.model.hides_trace and any(map(tokenizer_of, ids)):
        raise StudyError("Its stored replies were counted with a tokenizer, so it needs one.")
    return _replace(study, name, ids, partial(_new_reading, reader))


def _replace(
    study: Study, name: str, ids: dict[str, list[int]], anew: Callable[[StoredSample], Reading]
) -> str:
    """Give these samples new readings, and say how many changed."""
    read = changed = 0
    for page in stored.pages(study, sorted(row for rows in ids.values() for row in rows)):
        fresh = [(old, anew(old)) for old in page]
        stored.replace_readings(study, fresh)
        read += len(fresh)
        changed += sum(
            any(getattr(old.reading, key) != getattr(new, key) for key in _MEASURED)
            for old, new in fresh
        )
    if changed:
        saving.record(study, "reread", name, changed=changed)
    return f"{name}: read {counted(read, 'reply', 'replies')}; {changed} changed"


def _new_reading(reader: Reader, old: StoredSample) -> Reading:
    if old.reply is None:
        return old.reading
    reading = reader.read(old.reply, _asked(old))
    if reading.status == SampleStatus.ERROR and old.reading.status != SampleStatus.ERROR:
        reading.status = SampleStatus.UNFINISHED  # left out as an error is, but not bought again
    return reading


def _new_answer(old: StoredSample) -> Reading:
    """Read only the answer again. The reader's name stays, so the count is still due a reading."""
    reading = old.reading.model_copy()
    if reading.status in FINISHED:
        read_choice(reading, reading.answer_text or "", _asked(old))
    return reading


def _new_imported_answer(old: StoredSample) -> Reading:
    """Read an imported reply again, bearing in mind that its file may have stated the answer."""
    before, new = old.reading, _new_answer(old)
    text = before.answer_text or ""
    answer = settled_answer(before.choice or "", new.choice or "", text, old.correct_answer)
    kept = new if answer and answer == new.choice else before
    return kept.model_copy(update={"reader": UNREAD})


def _asked(old: StoredSample) -> Asked:
    budget = old.version.spec.get("thinking_budget")
    thinking = old.version.spec.get("thinking") is not False
    return Asked(old.options, old.rotation, thinking, budget if isinstance(budget, int) else None)


def warnings(work: Workload) -> Iterator[str]:
    """Say what the counts by status don't show."""
    for condition, version in work.versions.items():
        for doubt in stored.doubts(work.study, version):
            yield f"{work.name}, {condition}: {doubt}"


def show(
    study: Study,
    name: str,
    item_id: str,
    condition: str | None,
    run: int,
    version: str | None,
    raw: bool,
) -> str:
    """Show one run of an item in each order asked, from the current version or else the latest."""
    model = study.settings.models.get(name)
    condition = condition or (model.main if model else GREEDY)
    every = stored.find_samples(study, name, item_id, run, version)
    if not (found := [sample for sample in every if sample.version.condition == condition]):
        others = ", ".join(sorted({sample.version.condition for sample in every}))
        hint = others and f" It has one under {others}."
        raise StudyError(
            f"`{name}` has no sample of `{item_id}` under {condition}, run {run}.{hint}"
        )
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
        "answered at": reading.address,
        "price": reading.cost and format_dollars(reading.cost),
    }
    lines = [title + (f", option order {sample.rotation}" if sample.rotation else "")]
    lines += [f"  {label}: {value}" for label, value in facts.items() if value is not None]
    ending = "error" if reading.status == SampleStatus.ERROR else "answer"
    for heading, text in (("trace", reading.trace), (ending, reading.answer_text)):
        if text:
            lines += [f"--- {heading} ---", text.strip()]
    return "\n".join(lines)
