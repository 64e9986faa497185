"""Job files: requests go out to a cluster, and results come back. Both are JSON Lines."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal, Self, TypeVar

from pydantic import BaseModel, SerializeAsAny, ValidationError, model_validator
from sqlalchemy import select

from studydb.db import log, meta
from studydb.db.tables import item_versions
from studydb.errors import StudyError
from studydb.models import panel, samples
from studydb.models.panel import Key, Request, Version
from studydb.models.samples import Sample, Work
from studydb.settings import explain
from studydb.settings.models import Model, ModelName
from studydb.study import Study
from thinkcost.harness import stored
from thinkcost.harness.backends import check_installed, open_backend
from thinkcost.harness.parsing.reader import load_reader
from thinkcost.harness.parsing.replies import Reply, one_line
from thinkcost.harness.run import alone
from thinkcost.harness.runner import Budget, drive
from thinkcost.harness.terminal import say

MAX_LINE_BYTES = 32 * 2**20
_PAGE = 200  # results in one transaction
_Line = TypeVar("_Line", bound=BaseModel)


class _Header(BaseModel):
    """A file's first line."""

    kind: str
    format: Literal[1]
    study: str  # tells studies apart, and says nothing else
    name: ModelName
    versions: dict[str, Version]
    hashes: dict[str, str]

    @model_validator(mode="after")
    def _is_as_written(self) -> Self:
        """Edited settings would file the samples under a version that didn't make them."""
        for name, v in self.versions.items():
            if (v.model, v.condition, v.hash) != (self.name, name, self.hashes.get(name)):
                raise ValueError(f"the version of `{name}` has been edited")
        return self


class _JobHeader(_Header):
    kind: Literal["thinkcost job"]
    model: SerializeAsAny[Model]
    requests: int


class _ResultsHeader(_Header):
    kind: Literal["thinkcost results"]


class _Result(Key):
    reply: Reply
    reading: samples.Reading


def write_job(study: Study, work: Work, path: Path) -> None:
    """It holds prompts and model settings: no participant data, answer key or secret."""
    header = _JobHeader(
        kind="thinkcost job",
        format=1,
        study=_study_mark(study),
        name=work.name,
        versions=work.versions,
        hashes={name: version.hash for name, version in work.versions.items()},
        model=work.model,
        requests=len(work.requests),
    )
    if path.exists():
        raise StudyError(f"{path} exists, and a cluster may be working on it. Choose another name.")
    with path.open("xb") as file:
        _append(file, [header, *work.requests])


def run_shard(path: Path, shard: int, shards: int, folder: Path, changes: dict[str, str]) -> None:
    """Run every `shards`th request from number `shard` on, less those that have results."""
    job, requests = _read_job(path)
    try:
        model = Model.model_validate(job.model.model_dump() | changes)
    except ValidationError as error:
        raise StudyError(explain(error)) from error
    # A job written again under the same name may ask for other things.
    stem = f"{job.name}-{panel.digest(job.model_dump(mode='json', exclude={'model'}))[:8]}"
    results = folder / f"{stem}.{shard}-of-{shards}.jsonl"
    folder.mkdir(parents=True, exist_ok=True)
    with alone(results.with_name(f".{results.stem}.lock"), f"shard {shard}"):
        done = {
            result.key
            for earlier in folder.glob(f"{stem}.*.jsonl")  # however the job was cut up then
            for result in _read_results(earlier)
            if result.reading.status != "error"
        }
        due = [request for request in requests[shard - 1 :: shards] if request.key not in done]
        if not due:
            say(f"{job.name}: nothing is missing from shard {shard} of {shards}")
            return
        check_installed(model)
        reader = load_reader(model, Path(), say)
        key = os.environ.get(getattr(model, "key_name", None) or "")
        with (
            closing(open_backend(model, Path(), reader.tokenizer, key)) as backend,
            results.open("a+b") as file,
        ):
            file.seek(0)
            whole = sum(len(line) for line in file if line.endswith(b"\n"))
            file.truncate(whole)  # a killed job may have left half a line
            if not whole:
                header = dict(job, kind="thinkcost results")
                _append(file, [_ResultsHeader.model_validate(header)])
            drive(job.name, backend, reader, due, lambda new: _append(file, new), Budget())


def import_results(study: Study, path: Path) -> tuple[int, int]:
    """Gives how many results the file holds, and how many of them were new."""
    with path.open("rb") as file:
        header = _parse(_ResultsHeader, path, 1, file.readline(MAX_LINE_BYTES))
    if header.study != _study_mark(study):
        raise StudyError(f"{path} holds the results of another study.")
    with study.read() as db:
        known = {(row.id, row.item_id) for row in db.execute(select(item_versions))}
    total = new = 0
    for result in _read_results(path):  # a faulty file is refused before any of it is stored
        total += 1
        if (result.item_version, result.item_id) not in known:
            raise StudyError(f"{path} has a result for `{result.item_id}`, which the study lacks.")
        if result.condition not in header.versions:
            raise StudyError(f"{path} has a result for `{result.condition}`, which its job lacks.")
    results = islice(_read_results(path), total)  # its job may still be adding to it
    while page := [Sample(**r.model_dump(exclude_none=True)) for r in islice(results, _PAGE)]:
        with study.write() as db:
            new += samples.store(db, header.versions, page)
    if new:
        with study.write() as db:
            log.record(db, "jobs import", model=header.name, samples=new)
    if header.name in study.settings.models:
        _check_against_settings(study, header)
    return total, new


def _check_against_settings(study: Study, header: _Header) -> None:
    work = samples.missing(study, header.name)
    for condition, version in header.versions.items():
        if condition in work.versions and version.hash != work.versions[condition].hash:
            say(f"{header.name}, {condition}: study.toml has changed, so these are an old version.")
    stored.update_readings(study, work)
    stored.warn(study, work)


def _study_mark(study: Study) -> str:
    with study.read() as db:
        return panel.digest(meta.get(db, "fingerprint"))[:16]


def _append(file: BinaryIO, lines: Iterable[BaseModel]) -> None:
    file.writelines(line.model_dump_json().encode() + b"\n" for line in lines)
    file.flush()
    os.fsync(file.fileno())


def _read_job(path: Path) -> tuple[_JobHeader, list[Request]]:
    lines = _lines(path)
    header = _parse(_JobHeader, path, *next(lines, (1, b"")))
    requests = [_parse(Request, path, *line) for line in lines]
    if len(requests) != header.requests:
        raise StudyError(
            f"{path} has {len(requests)} of {header.requests} requests. Copy it again."
        )
    return header, requests


def _read_results(path: Path) -> Iterator[_Result]:
    """A last line with no end, left by a job that is killed or still running, is passed over."""
    for number, line in islice(_lines(path), 1, None):
        try:
            yield _parse(_Result, path, number, line)
        except StudyError:
            if line.endswith(b"\n"):
                raise


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise StudyError(f"{path}, line {number}: over {MAX_LINE_BYTES // 2**20} MiB long.")
            if line.strip():
                yield number, line


def _parse(kind: type[_Line], path: Path, number: int, line: bytes) -> _Line:
    try:
        return kind.model_validate_json(line.decode("utf-8-sig", "replace"))
    except ValidationError as error:
        raise StudyError(f"{path}, line {number}: {one_line(explain(error))}") from error
