import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from studydb.errors import StudyError
from studydb.operations import background
from studydb.operations.background import Work, WorkState
from tests.support.server import wait_until


def test_work_runs_once_at_a_time_and_its_progress_is_seen(make_study, database_url, monkeypatch):
    monkeypatch.setattr(background, "HEARTBEAT_S", 0.01)
    study, release = (
        make_study(blocks=1, block_size=2, database_url=database_url),
        threading.Event(),
    )

    def job(progress):
        progress("Halfway.")
        release.wait(60)
        return "Done."

    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda _: background.start(study, Work.REPORT, job), range(6)))
    assert len(list(filter(None, runs))) == 1
    wait_until(lambda: background.latest(study, Work.REPORT).message == "Halfway.")
    release.set()
    wait_until(lambda: background.latest(study, Work.REPORT).state == WorkState.DONE)
    assert background.latest(study, Work.REPORT).message == "Done."
    assert background.start(study, Work.REPORT, job, rest=timedelta(hours=1)) is None
    assert background.start(study, Work.REPORT, job, wait_s=60).usual_s > 0


def test_work_whose_server_died_has_failed_and_cannot_overwrite_the_next(small, monkeypatch):
    release = threading.Event()
    background.start(small, Work.SYNC, lambda _: release.wait(60) and "Old.")
    (watcher,) = (thread for thread in threading.enumerate() if thread.name == Work.SYNC)
    monkeypatch.setattr(background, "SILENT_FOR", timedelta(0))
    assert "cut off" in background.latest(small, Work.SYNC).message
    assert background.start(small, Work.SYNC, lambda _: "New.", wait_s=60)
    release.set()
    watcher.join()
    assert background.latest(small, Work.SYNC).message == "New."


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (StudyError(f"No {'a' * 20}1234\0."), r"No …1234\x00."),
        (KeyError("a secret"), "Something went wrong. The server's log has the details."),
    ],
)
def test_a_failure_is_kept_without_ids(small, error, message):
    def job(_progress):
        raise error

    background.start(small, Work.EXPORT, job, wait_s=60)
    run = background.latest(small, Work.EXPORT)
    assert (run.state, run.message) == (WorkState.FAILED, message)


def test_a_command_loads_nothing_from_the_working_folder_and_gives_its_error(small, monkeypatch):
    (small.folder / "click.py").write_text("raise SystemExit('imported')")
    monkeypatch.chdir(small.folder)
    with pytest.raises(StudyError, match=r"^There is no block 9\."):
        background.run_command(small, "blocks", "close", "9")
