"""Runs every server's model at once, beside one model at a time in this process."""

import threading
import time
from collections.abc import Callable, Mapping

from studydb.errors import StudyError
from thinkcost.harness.runner import Runner, Shared
from thinkcost.harness.summary import RunError, RunSummary

REPORT_EVERY_S = 0.25
GRACE_S = 8.0  # after Ctrl-C, for saving what has arrived

OnProgress = Callable[[RunSummary], object]


def run_together(
    tasks: Mapping[Runner, Callable[[], object]], shared: Shared, progress: OnProgress | None
) -> RunSummary:
    """Do each runner's task. One model's failure doesn't cost the others their night."""
    crashes: list[Exception] = []
    is_over = threading.Event()

    def summary() -> RunSummary:
        models = tuple(runner.summary() for runner in tasks)
        return RunSummary(models, tuple(shared.notes), shared.budget.is_reached)

    def do(runner: Runner, step: Callable[[], object], is_last: bool = True) -> None:
        try:
            step()
        except (StudyError, OSError) as error:
            runner.error = str(error)
        except KeyboardInterrupt:
            shared.interrupted.set()
        except Exception as error:
            runner.error = repr(error)
            crashes.append(error)
        runner.is_over = is_last or runner.error is not None

    def report() -> None:
        try:
            while progress and not is_over.wait(REPORT_EVERY_S):
                progress(summary())
        except Exception as error:
            crashes.append(error)
            shared.interrupted.set()

    local = [runner for runner in tasks if runner.backend.takes_turns]
    served = [runner for runner in tasks if runner not in local]
    threads = [_start(do, runner, tasks[runner]) for runner in served]
    reporter = _start(report)
    try:
        # The engines get this thread, where Ctrl-C reaches them. All are checked before any loads.
        for runner in local:
            do(runner, runner.prepare, is_last=False)
        for runner in local:
            if not runner.is_over and not shared.interrupted.is_set():
                do(runner, tasks[runner])
        while not all(runner.is_over for runner in served) and not shared.interrupted.wait(0.02):
            pass
    except KeyboardInterrupt:
        shared.interrupted.set()
    is_over.set()
    reporter.join()
    deadline = time.monotonic() + GRACE_S
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if crashes:
        raise crashes[0]
    final = summary()
    if progress:
        progress(final)
    if shared.interrupted.is_set():
        raise KeyboardInterrupt
    if any(model.error for model in final.models):
        raise RunError(final)
    return final


def _start(target: Callable[..., object], *args: object) -> threading.Thread:
    """Start a thread that won't hold up the exit after Ctrl-C."""
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread
