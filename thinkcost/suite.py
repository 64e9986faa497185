"""Scores models on the suite: makes its studies, runs the models and compares the results."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from studydb import suite
from studydb.design.items import main_items
from studydb.errors import StudyError
from studydb.models.samples import Workload
from studydb.operations.suite import create_suite_study, follows_protocol
from studydb.settings.presets import Trace
from studydb.study import Study
from studydb.suite import data
from thinkcost.harness.adding import add_to_suite
from thinkcost.harness.run import plan, run_plan
from thinkcost.harness.summary import RunError, RunSummary

if TYPE_CHECKING:
    from thinkcost.analysis.suite import Scores


def score(
    *models: str,
    via: str | None = None,
    out: str | os.PathLike[str] = "scores",
    tasks: str | Sequence[str] = (),
    runs: int = suite.RUNS,
    items: int = suite.ITEMS,
    trace: Trace | None = None,
    settings: Mapping[str, Any] | None = None,
    max_cost: float | None = None,
    progress: Callable[[RunSummary], None] | None = None,
) -> Scores:
    """Score models against real participants on the suite's tasks, and write the report.

    Each reply is stored as it arrives, so calling this again does only what is left.

    Parameters
    ----------
    *models : str
        Ids on Hugging Face or OpenRouter, folders, or a server's names for them. With none, the
        report is made from the models scored so far.
    via : str
        "openrouter", "vllm", "transformers", or the address of an OpenAI-style server.
    out : str or path, default "scores"
        The folder that holds a study for each task, `score.json` and the report.
    tasks : str or sequence of str, optional
        Run only these. A task of your own is a study in `out`, named by its folder.
    runs, items : int
        Runs of each item, and items of each task. Fewer than the protocol's are marked.
    trace : {"think", "harmony", "hidden", "none"}, optional
        How the models mark their thinking, where that can't be worked out.
    settings : mapping, optional
        Further settings for the models, such as `tokenizer`.
    max_cost : float, optional
        Stop at this many dollars, over all models, tasks and attempts.
    progress : callable, optional
        Called with the summary so far, a few times a second and from another thread.

    Returns
    -------
    Scores
        Of every model in `out`, and of the reference model.

    Examples
    --------
    >>> scores = thinkcost.score(tasks="sums")
    >>> scores.tables["tasks"][["model", "task"]].values.tolist()
    [['smollm3-3b-reference', 'sums']]
    """
    folder = Path(out).expanduser()
    with task_studies(folder, [tasks] if isinstance(tasks, str) else tasks) as studies:
        works = pending(studies, models, via, runs, items, trace, settings)
        with reported_if_stopped(folder):
            run_plan(works, max_cost, progress)
    return report(folder)


@contextmanager
def task_studies(folder: Path, tasks: Sequence[str] = ()) -> Iterator[list[Study]]:
    """Open the studies of these tasks, or of all, and make any of the suite's that are missing."""
    if (folder / "study.toml").exists():
        raise StudyError(f"{folder} is a study. Scores need a folder of their own.")
    known = dict.fromkeys([*suite.TASKS, *_tasks_in(folder)])
    if unknown := [task for task in tasks if task not in known]:
        raise StudyError(f"There is no task `{unknown[0]}`. Choose from {', '.join(known)}.")
    with ExitStack() as stack:
        yield [stack.enter_context(_open(folder / task)) for task in dict.fromkeys(tasks or known)]


def pending(
    studies: Sequence[Study],
    models: Sequence[str],
    via: str | None,
    runs: int,
    items: int,
    trace: Trace | None,
    settings: Mapping[str, Any] | None,
) -> list[Workload]:
    """Add the models to the studies under the protocol's condition, and give their pending work."""
    if runs < 1 or items < suite.FEWEST_ITEMS:
        raise StudyError(f"A score needs at least one run of {suite.FEWEST_ITEMS} items a task.")
    if not models:
        return []
    if via is None:
        raise StudyError("Say where the model runs, as in `--via openrouter`.")
    ids = [_absolute(model) if via in ("vllm", "transformers") else model for model in models]
    lines: dict[str, Any] = {"trace": trace} if trace else {}
    for key, value in (settings or {}).items():
        lines[key] = _absolute(value) if key in ("tokenizer", "weights") else value
    names = add_to_suite(studies, ids, via, lines, runs)
    works = [work for study in studies for work in plan(study, names, [suite.CONDITION])]
    return [_within(work, runs, items) for work in works]


def report(folder: Path) -> Scores:
    """Compare all the models in the folder's studies, and write `score.json` and the report."""
    from thinkcost.analysis.suite import Scores  # late, so that the price comes sooner

    with task_studies(folder, _tasks_in(folder)) as studies:
        changed = [study.folder.name for study in studies if not follows_protocol(study)]
        scores = Scores.of(studies, changed)
    scores.write(folder)
    return scores


@contextmanager
def reported_if_stopped(folder: Path) -> Iterator[None]:
    """Write the report even if a model stops short, since what it lacks is marked there."""
    try:
        yield
    except RunError as error:
        with suppress(StudyError):
            report(folder)
            error.args = (f"{error}\nThe scores so far are in {folder / 'report' / 'index.html'}.",)
        raise


def _tasks_in(folder: Path) -> list[str]:
    found = sorted(path.parent.name for path in folder.glob("[!.]*/study.toml"))
    return [task for task in dict.fromkeys([*suite.TASKS, *found]) if task in found]


def _open(folder: Path) -> Study:
    if (folder / "study.toml").exists():
        return Study.open(folder)
    return create_suite_study(folder, folder.name, with_reference=True)


def _within(work: Workload, runs: int, items: int) -> Workload:
    """Keep the first runs and items, in the protocol's order, so that a stop favours no item."""
    with work.study.read() as db:
        order = data.in_order([item.item_id for item in main_items(db)])[:items]
    place = {item_id: number for number, item_id in enumerate(order)}
    kept = [one for one in work.requests if one.run <= runs and one.item_id in place]
    kept.sort(key=lambda one: (one.run, place[one.item_id]))
    return replace(work, requests=kept, only_items=place)


def _absolute(name: str) -> str:
    """Resolve a folder's path, since each study would take it as relative to itself."""
    return str(Path(name).resolve()) if Path(str(name)).is_dir() else name
