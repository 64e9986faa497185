"""Running a model on a cluster: requests go out in a job file, and results come back."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from studydb.errors import StudyError
from studydb.models import measures, panel, samples, saving
from studydb.models.measures import Measured
from studydb.models.samples import Workload
from studydb.models.status import SampleStatus
from studydb.models.stored import item_version_ids, study_mark
from studydb.settings import explain
from studydb.settings.models import Model
from studydb.study import Study
from thinkcost.harness import jobfiles, stored
from thinkcost.harness.backends.kinds import backend_of
from thinkcost.harness.budget import Budget
from thinkcost.harness.jobfiles import JobHeader, ResultsHeader
from thinkcost.harness.parallel import OnProgress, run_together
from thinkcost.harness.preview import describe_job_price
from thinkcost.harness.runner import Destination, Runner, Shared
from thinkcost.harness.saver import Saver
from thinkcost.harness.summary import RunSummary


@dataclass(frozen=True)
class Imported:
    results: int
    new: int
    notes: list[str]


def write_job(work: Workload, path: Path) -> JobHeader | None:
    """Write prompts and model settings to a file, with no participant data, key or secret.

    Where nothing is pending, it writes none and gives None.
    """
    study = work.study
    backend = backend_of(work.model, study.folder, study.env)
    passes = measures.missing(work, with_key=False) if backend.can_measure else []
    if not work.requests and not passes:
        return None
    if path.exists():
        raise StudyError(f"{path} exists, and a cluster may be working on it. Choose another name.")
    backend.check_job(work.requests)
    header = JobHeader(
        kind="thinkcost job",
        format=2,
        study=study_mark(study),
        name=work.name,
        versions=work.versions,
        hashes={name: version.hash for name, version in work.versions.items()},
        model=work.model,
        requests=len(work.requests),
        passes=passes,
    )
    path.touch(exist_ok=False)
    jobfiles.append(path, [header, *work.requests])
    return header


class Shard:
    """Every `shards`th request of a job from number `shard` on, less those that have results."""

    def __init__(
        self,
        path: Path,
        shard: int,
        shards: int,
        folder: Path,
        changes: dict[str, str],
        max_cost: float | None = None,
    ) -> None:
        job, requests = jobfiles.read_job(path)
        try:
            model = Model.model_validate(job.model.model_dump() | changes)
        except ValidationError as error:
            raise StudyError(explain(error)) from error
        # A job written again under the same name may ask for other things.
        asked = job.model_dump(mode="json", exclude={"model", "passes"})
        self._job, self._folder, self._stem = job, folder, f"{job.name}-{panel.digest(asked)[:8]}"
        self._results = folder / f"{self._stem}.{shard}-of-{shards}.jsonl"
        self._passes = job.passes[shard - 1 :: shards]
        own, shared = requests[shard - 1 :: shards], Shared(Budget(max_cost))
        self._runner = Runner(job.name, model, own, shared, Path(), os.environ.get)
        self._drop_finished()

    def describe_price(self) -> str | None:
        return describe_job_price(self._job.name, self._runner.requests, self._runner.backend)

    def run(self, progress: OnProgress | None = None) -> RunSummary:
        self._folder.mkdir(parents=True, exist_ok=True)
        return run_together({self._runner: self._work}, self._runner.shared, progress)

    def _work(self) -> None:
        with self._runner.locked(self._results.with_name(f".{self._results.stem}.lock")):
            self._drop_finished()  # another runner may have done some
            measured = {
                item.item_version
                for earlier in self._folder.glob(f"{self._stem}-measures-*.jsonl")
                for item in jobfiles.read_results_header(earlier).measures
            }
            destination = Destination(
                self._runner.requests,
                partial(_results_saver, self._job, self._results),
                [item for item in self._passes if item.item_version not in measured],
                partial(_write_measures, self._job, self._folder, self._stem),
            )
            self._runner.drive([destination])

    def _drop_finished(self) -> None:
        done = {
            result.key
            for earlier in self._folder.glob(f"{self._stem}.*.jsonl")  # however it was cut up then
            for result in jobfiles.read_results(earlier)
            if result.reading.status != SampleStatus.ERROR
        }
        self._runner.requests = [asked for asked in self._runner.requests if asked.key not in done]


def _results_saver(job: JobHeader, path: Path) -> Saver:
    with path.open("a+b") as file:
        file.seek(0)
        whole = sum(len(line) for line in file if line.endswith(b"\n"))
        file.truncate(whole)  # a killed job may have left half a line
    if not whole:
        jobfiles.append(path, [ResultsHeader.model_validate(dict(job, kind="thinkcost results"))])
    return Saver(partial(jobfiles.append, path))


def _write_measures(job: JobHeader, folder: Path, stem: str, new: Iterable[Measured]) -> None:
    """Write a file of results that holds only measures. It appears whole or not at all."""
    header = ResultsHeader.model_validate(dict(job, kind="thinkcost results", measures=list(new)))
    if header.measures:
        draft = folder / f"{stem}-measures-{header.measures[0].item_version}.unfinished"
        draft.write_bytes(b"")
        jobfiles.append(draft, [header])
        draft.replace(draft.with_suffix(".jsonl"))


def own_results(study: Study, folder: Path) -> list[Path]:
    """List a study's result files in a folder, which other studies' jobs may write to as well."""
    mark, files = study_mark(study), sorted(folder.glob("*.jsonl"))
    if own := [path for path in files if jobfiles.read_results_header(path).study == mark]:
        return own
    if files:
        raise StudyError(f"{folder} holds only the results of another study.")
    raise StudyError(f"{folder} holds no result files.")


def import_results(study: Study, path: Path) -> Imported:
    """Store a file of results. A faulty one is refused before any of it is stored."""
    header = jobfiles.read_results_header(path)
    if header.study != study_mark(study):
        raise StudyError(f"{path} holds the results of another study.")
    known, total = item_version_ids(study), 0
    finished = set()
    for result in jobfiles.read_results(path):
        total += 1
        if result.reading.status != SampleStatus.ERROR:
            finished.add(result.key)
        if known.get(result.item_version) != result.item_id:
            raise StudyError(f"{path} has a result for `{result.item_id}`, which the study lacks.")
        if result.condition not in header.versions:
            raise StudyError(f"{path} has a result for `{result.condition}`, which its job lacks.")
    for item in header.measures:
        if item.item_version not in known or item.condition not in header.versions:
            raise StudyError(f"{path} has measures that its job didn't ask for.")
    results = (
        result
        for result in islice(jobfiles.read_results(path), total)  # its job may be adding to it
        if result.reading.status != SampleStatus.ERROR or result.key not in finished
    )
    if new := saving.save(study, header.versions, results):
        saving.record(study, "jobs import", header.name, samples=new)
    total += len(header.measures)
    new += measures.save(study, header.versions, header.measures)
    notes = stored.update_readings(study, header.name)
    if header.name in study.settings.models:
        work = samples.missing(study, header.name)
        notes += [
            f"{header.name}, {condition}: study.toml has changed, so these are an old version."
            for condition, version in header.versions.items()
            if condition in work.versions and version.hash != work.versions[condition].hash
        ]
        notes += stored.warnings(work)
    return Imported(total, new, notes)
