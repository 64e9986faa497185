"""Runs whatever is pending of the panel, in one study or in several at once."""

import heapq
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from studydb.errors import StudyError
from studydb.models import measures, panel, samples, saving, spool
from studydb.models.panel import Request
from studydb.models.samples import Workload
from studydb.phrases import counted
from studydb.settings.models import Model
from studydb.study import Study
from thinkcost.harness import stored
from thinkcost.harness.backends import Backend
from thinkcost.harness.budget import Budget
from thinkcost.harness.parallel import OnProgress, run_together
from thinkcost.harness.parsing.tokenizer import locate
from thinkcost.harness.runner import Destination, Runner, Shared
from thinkcost.harness.saver import Saver
from thinkcost.harness.summary import RunSummary


def run_models(
    study: Study,
    models: Sequence[str] = (),
    *,
    conditions: Sequence[str] = (),
    max_cost: float | None = None,
    new_versions: bool = False,
    progress: OnProgress | None = None,
) -> RunSummary:
    """Ask the models whatever is pending. This is `Study.run`, which describes the arguments."""
    works = plan(study, models, conditions)
    if not new_versions and (changes := changed_conditions(works)):
        raise StudyError(" ".join(changes) + " Pass `new_versions=True` to start again.")
    return run_plan(works, max_cost, progress)


def plan(study: Study, names: Sequence[str] = (), conditions: Sequence[str] = ()) -> list[Workload]:
    """Find the pending work of the named models and conditions, or of all."""
    if not study.settings.models:
        raise StudyError("study.toml has no model. Add some with `thinkcost models add`.")
    chosen = dict.fromkeys(names or study.settings.models)
    works = [samples.missing(study, name, conditions) for name in chosen]
    for condition in conditions:
        if not any(condition in work.versions for work in works):
            raise StudyError(f"No condition of {', '.join(chosen)} is called `{condition}`.")
    return [work for work in works if work.versions]


def changed_conditions(works: Sequence[Workload]) -> list[str]:
    """Give a sentence on each condition that would start again as a new version."""
    return [
        f"{work.name}, {condition} has samples, but with another {', '.join(changes)}."
        for work in works
        for condition, changes in work.redone.items()
    ]


def run_plan(
    works: Sequence[Workload], max_cost: float | None = None, progress: OnProgress | None = None
) -> RunSummary:
    """Do the work of one study or several, loading each model once and under one limit."""
    shared, tasks = Shared(Budget(max_cost)), {}
    for group in by_model(works):
        name, model, study = group[0].name, group[0].model, group[0].study
        runner = Runner(name, model, pending_requests(group), shared, study.folder, study.env)
        tasks[runner] = partial(_run_model, group, runner)
    return run_together(tasks, shared, progress)


def by_model(works: Sequence[Workload]) -> list[list[Workload]]:
    """Group the work that one loading of a model can do. A group's first has the model to load."""
    groups: list[list[Workload]] = []
    for work in works:
        if group := next((g for g in groups if _can_share(g[0], work)), None):
            # A study that holds the model to a precision decides for those that leave it open.
            group.insert(0 if work.model != _entry(work) else len(group), work)
        else:
            groups.append([work])
    return groups


def pending_requests(group: Sequence[Workload]) -> list[Request]:
    """List a group's requests run by run, so that a stop leaves every study about as far on."""
    return list(heapq.merge(*(work.requests for work in group), key=lambda request: request.run))


def _entry(work: Workload) -> Model:
    """Give the model as study.toml has it, without the precision of its stored samples."""
    return work.study.settings.models[work.name]


def _can_share(one: Workload, other: Workload) -> bool:
    def identity(work: Workload) -> object:
        model = _entry(work)
        names = filter(None, (model.model, model.weights, model.tokenizer))
        files = [locate(work.study.folder, name) for name in names]
        return work.name, files, model.model_dump(exclude={"conditions", "main_condition"})

    held = [work.model.options for work in (one, other) if work.model != _entry(work)]
    return identity(one) == identity(other) and all(options == held[0] for options in held)


def _run_model(group: Sequence[Workload], runner: Runner) -> None:
    with ExitStack() as locks:
        for work in sorted(group, key=lambda work: work.study.folder):  # or two runs might deadlock
            locks.enter_context(runner.locked(_own_file(work, ".lock")))
        works = [_catch_up(work, runner) for work in group]
        runner.requests = pending_requests(works)
        # Attempts that gave no sample belong to no one study, so the first with work logs them.
        works.sort(key=lambda work: not work.requests)
        logs = [saving.Spending(runner.name, runner.lost_dollars)]
        logs += [saving.Spending(runner.name) for _ in works[1:]]
        parts = list(zip(works, logs, strict=True))
        try:
            runner.drive([_destination(work, log, runner.backend) for work, log in parts])
        finally:
            for work, log in parts:
                where = f"{work.study.folder.name}: " if len(group) > 1 else ""
                runner.shared.notes.extend(where + warning for warning in _wrap_up(work, log))


def _catch_up(work: Workload, runner: Runner) -> Workload:
    """Store and read what earlier runs left, and give what is then still pending."""
    if kept := spool.recover(work.study, work.name, _own_file(work, ".unsaved")):
        runner.note(f"stored {counted(kept, 'reply', 'replies')} that the last run had kept")
    work = samples.still_pending(work)  # another runner may have done some
    backend = runner.backend if work.requests else None
    runner.shared.notes.extend(stored.update_readings(work.study, work.name, backend))
    return samples.still_pending(work)  # what was an error may now have been read


def _own_file(work: Workload, suffix: str) -> Path:
    return work.study.folder / f".{panel.digest(work.name)[:12]}{suffix}"


def _destination(work: Workload, log: saving.Spending, backend: Backend) -> Destination:
    def new_saver() -> Saver:
        spool.keep_out_of_git(work.study.folder)
        in_flight = min(backend.most_at_once, len(work.requests))
        unsaved = spool.Spool(_own_file(work, ".unsaved"), work.versions, in_flight)
        return Saver(lambda page: saving.save(work.study, work.versions, page, log), unsaved)

    passes = measures.missing(work) if backend.can_measure else []
    store_measures = partial(measures.save, work.study, work.versions)
    return Destination(work.requests, new_saver, passes, store_measures)


def _wrap_up(work: Workload, log: saving.Spending) -> list[str]:
    """Log what was lost since the last sample, and give any warnings about the samples."""
    # A file that is left over shows that the database is in trouble.
    if work.requests and not _own_file(work, ".unsaved").exists():
        with suppress(saving.CannotSaveYet):
            with saving.brief_write(work.study) as db:
                log.record(db)
            return list(stored.warnings(work))
    return []
