"""Runs whatever is missing of a study's panel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from studydb.errors import StudyError
from studydb.models import panel, samples
from studydb.models.samples import Sample, Work
from studydb.study import Study
from thinkcost.harness import stored
from thinkcost.harness.backends import check_installed, open_backend
from thinkcost.harness.parsing.reader import load_reader
from thinkcost.harness.runner import Budget, drive
from thinkcost.harness.summary import ModelSummary, RunSummary
from thinkcost.harness.terminal import dollars, say


def plan(study: Study, names: Sequence[str] = (), conditions: Sequence[str] = ()) -> list[Work]:
    """The work of the named models and conditions, or of all."""
    if not study.settings.models:
        raise StudyError("No model is switched on. The end of study.toml lists the paper's panel.")
    chosen = dict.fromkeys(names or study.settings.models)
    works = [samples.missing(study, name, conditions) for name in chosen]
    for condition in conditions:
        if not any(condition in work.versions for work in works):
            raise StudyError(f"No condition of {', '.join(chosen)} is called `{condition}`.")
    return [work for work in works if work.versions]


def run_models(
    study: Study,
    models: Sequence[str] = (),
    *,
    conditions: Sequence[str] = (),
    max_cost: float | None = None,
    new_versions: bool = False,
    progress: Callable[[RunSummary], object] | None = None,
) -> RunSummary:
    works = plan(study, models, conditions)
    budget = Budget() if max_cost is None else Budget(max_cost)
    run_panel(study, works, budget)
    return RunSummary(tuple(ModelSummary(w.name, len(w.requests)) for w in works))


def run_panel(study: Study, works: Sequence[Work], budget: Budget) -> None:
    """One model's failure doesn't cost the others their night."""
    failures = []
    for work in works:
        try:
            run_model(study, work.name, list(work.versions), budget)
        except StudyError as error:
            failures.append(f"{work.name}: {error}")
    if budget.reached:
        say(
            f"Stopped at --max-cost, with {dollars(budget.spent)} spent. A rerun goes on from here."
        )
    if failures:
        raise StudyError("\n".join(failures))


def run_model(study: Study, name: str, conditions: Sequence[str], budget: Budget) -> None:
    with alone(study.folder / f".{panel.digest(name)[:12]}.lock", name):
        work = samples.missing(study, name, conditions)  # another runner may have done some
        if not work.requests:
            stored.update_readings(study, work)
            say(f"{name}: nothing is missing")
            return
        model = work.model
        check_installed(model)
        say(f"{name}: {len(work.requests)} requests to {model.hub_id}, through {model.backend}")
        reader = load_reader(model, study.folder, say)
        stored.update_readings(study, work, reader)
        key = study.env(getattr(model, "key_name", None) or "")
        try:
            with closing(open_backend(model, study.folder, reader.tokenizer, key)) as backend:
                drive(name, backend, reader, work.requests, partial(save, study, work), budget)
        finally:
            stored.warn(study, work)


def save(study: Study, work: Work, finished: list[Sample]) -> None:
    with study.write() as db:
        samples.store(db, work.versions, finished)


@contextmanager
def alone(path: Path, name: str) -> Iterator[None]:
    """Two runners would pay for the same requests. The lock ends with its process."""
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"{name}: waiting for another runner to finish")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
