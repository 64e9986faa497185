"""A large import is written in parts, and is still all or nothing."""

from contextlib import contextmanager

import pytest

from studydb import frames
from studydb.design.blocks import open_blocks
from studydb.errors import StudyError
from studydb.io.imports import import_trials, staging
from studydb.participants.places import places

TRIALS = "participant_id,item_id,choice,rt_ms\n" + "".join(
    f"p{n},{item},A,{900 + n}\n" for item in ("001", "002") for n in range(6)
)
SAMPLES = "model,condition,item_id,run,thinking_tokens,choice\n" + "".join(
    f"m,deep,001,{run},{run}0,A\n" for run in range(1, 7)
)


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(staging, "WORK_AT_ONCE", 11)
    monkeypatch.setattr(staging, "PAUSE_S", 0)


@contextmanager
def dying_in_the_last_step(monkeypatch, *, cleans_up):
    def die(*_args, **_detail):
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(staging.log, "record", die)
        if not cleans_up:
            patch.setattr(staging, "_clear", lambda _: None)
        with pytest.raises(Killed):
            yield


def test_what_a_killed_import_left_is_unseen_and_then_cleared(
    make_importer, database_url, monkeypatch
):
    importer = make_importer(database_url=database_url)
    empty = importer.rows()
    for what, content in ("humans", TRIALS), ("models", SAMPLES):
        with dying_in_the_last_step(monkeypatch, cleans_up=False):
            importer(what, content)
    assert [len(rows) for rows in importer.rows()[:4]] == [6, 12, 1, 6]
    loaded = frames.load(importer.study, everything=True)
    assert all(
        f.empty for f in (loaded.participants, loaded.trials, loaded.samples, loaded.versions)
    )
    assert [block.usable for block in places(importer.study)] == [0, 0]

    with dying_in_the_last_step(monkeypatch, cleans_up=True):
        importer("humans", TRIALS)
    assert importer.rows() == empty
    assert "Added 12; 0" in importer("humans", TRIALS)
    assert "Added 6; 0" in importer("models", SAMPLES)
    assert [block.usable for block in places(importer.study)] == [6, 0]
    assert frames.load(importer.study).versions["source"].tolist() == ["imported"]


def test_others_can_write_between_the_parts(importer, monkeypatch):
    seen = []

    def save(_seconds):
        with importer.study.write():
            seen.append(len(importer.rows()[1]))

    monkeypatch.setattr(staging.time, "sleep", save)
    importer("humans", TRIALS)
    assert seen == [0, 4, 8]


def test_one_import_at_a_time(importer, save):
    with staging.importing(importer.study), pytest.raises(StudyError, match="Another import"):
        import_trials(importer.study, [save(TRIALS)])


def test_a_long_last_step_waits_until_nobody_can_be_taking_part(importer, monkeypatch):
    importer("humans", TRIALS)
    monkeypatch.setattr(staging, "MAX_WORK_WHILE_OPEN", 50)
    marked = TRIALS.replace("\n", ",{}\n").replace("rt_ms,{}", "rt_ms,excluded")
    assert "12 stored trials" in importer("humans", marked.replace("{}", "manual"))
    open_blocks(importer.study, [1])
    assert "saves would have to wait" in importer.refusal("humans", marked.replace("{}", "no"))
    importer("humans", marked.replace("{}", "no"), "--where=participant_id=p1")
    # Places and the analysis agree on a mark that was changed.
    assert (places(importer.study)[0].usable, places(importer.study)[0].excluded) == (1, 5)
    assert frames.load_participants(importer.study)["excluded"].eq("").sum() == 1
