"""Runs whatever is pending of a study's panel."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from studydb.errors import StudyError
from studydb.models import panel, samples, saving
from studydb.models.samples import Workload
from studydb.phrases import counted
from studydb.study import Study
from thinkcost.harness import stored
from thinkcost.harness.budget import Budget
from thinkcost.harness.parallel import Progress, run_together
from thinkcost.harness.runner import Runner, Shared
from thinkcost.harness.saver import Saver, Spool, recover
from thinkcost.harness.summary import RunSummary

_SPOOL_ROOM = 256  # replies; an engine in this process may hold thousands, but they cost nothing


def run_models(
    study: Study,
    models: Sequence[str] = (),
    *,
    conditions: Sequence[str] = (),
    max_cost: float | None = None,
    new_versions: bool = False,
    progress: Progress | None = None,
) -> RunSummary:
    """Ask the models whatever is pending, and store each reply.

    Parameters
    ----------
    study : Study
    models, conditions : sequence of str
        By their names in study.toml. Left out, all.
    max_cost : float, optional
        Dollars for all models together. Every attempt that may be billed counts.
    new_versions : bool
        Whether a condition whose settings have changed since its samples may start again.
    progress : callable, optional
        Given the run so far a few times a second, from another thread, and once at the end.

    Returns
    -------
    RunSummary

    Raises
    ------
    RunError
        If a model stopped short, once the others have finished.
    """
    works = plan(study, models, conditions)
    if not new_versions and (changes := changed_conditions(works)):
        raise StudyError(" ".join(changes) + " Pass `new_versions=True` to start again.")
    return run_plan(study, works, max_cost, progress)


def plan(study: Study, names: Sequence[str] = (), conditions: Sequence[str] = ()) -> list[Workload]:
    """The work of the named models and conditions, or of all."""
    if not study.settings.models:
        raise StudyError("study.toml has no model. Add some with `thinkcost models add`.")
    chosen = dict.fromkeys(names or study.settings.models)
    works = [samples.missing(study, name, conditions) for name in chosen]
    for condition in conditions:
        if not any(condition in work.versions for work in works):
            raise StudyError(f"No condition of {', '.join(chosen)} is called `{condition}`.")
    return [work for work in works if work.versions]


def changed_conditions(works: Sequence[Workload]) -> list[str]:
    """A sentence on each condition that would start again as a new version."""
    return [
        f"{work.name}, {condition} has samples, but with another {', '.join(changes)}."
        for work in works
        for condition, changes in work.redone.items()
    ]


def run_plan(
    study: Study, works: Sequence[Workload], max_cost: float | None, progress: Progress | None
) -> RunSummary:
    if max_cost is not None and not max_cost >= 0:
        raise StudyError(f"The limit in dollars must be 0 or more, not {max_cost}.")
    shared = Shared(study.folder, study.env, Budget(max_cost))
    runners = [(Runner(work.name, work.model, work.requests, shared), work) for work in works]
    tasks = {runner: partial(_run_model, study, work, runner) for runner, work in runners}
    return run_together(tasks, shared, progress)


def _run_model(study: Study, work: Workload, runner: Runner) -> None:
    stem = study.folder / f".{panel.digest(work.name)[:12]}"
    spool = stem.with_suffix(".unsaved")
    with runner.locked(stem.with_suffix(".lock")):
        if kept := recover(study, spool):
            runner.note(f"stored {counted(kept, 'reply', 'replies')} that the last run had kept")
        work = samples.still_pending(study, work)  # another runner may have done some
        reader = runner.prepare() if work.requests else None
        runner.shared.notes.extend(stored.update_readings(study, work.name, reader))
        work = samples.still_pending(study, work)  # what was an error may now be read
        runner.requests = work.requests
        if work.requests:
            try:
                runner.drive(partial(_new_saver, study, work, spool))
            finally:
                _wrap_up(study, work, runner, spool)


def _new_saver(study: Study, work: Workload, spool: Path, in_flight: int) -> Saver:
    store = partial(saving.save, study, work.versions)
    return Saver(store, Spool(spool, work.versions, min(in_flight, _SPOOL_ROOM)))


def _wrap_up(study: Study, work: Workload, runner: Runner, spool: Path) -> None:
    """A sample has its own reply's price, so failed attempts are on record only in the log."""
    if spool.exists():  # the database is in trouble
        return
    with suppress(saving.CannotSaveYet):
        if dollars := (summary := runner.summary()).dollars:
            saving.record(study, "run", work.name, samples=summary.done, dollars=round(dollars, 6))
        runner.shared.notes.extend(stored.warnings(study, work))
