"""An import is one transaction, and keeps out of a running study's way."""

from sqlalchemy import make_url

from studydb import frames
from studydb.db import database, schema
from studydb.design.blocks import open_blocks
from studydb.io.imports import import_trials, storing
from studydb.participants.places import places

TRIALS = "participant_id,item_id,choice,rt_ms\n" + "".join(
    f"p{n},{item},A,{900 + n}\n" for item in ("001", "002") for n in range(6)
)


def test_an_import_that_another_overtook_stores_nothing(importer, save, monkeypatch):
    store = storing.store_trials

    def overtaken(*args):
        monkeypatch.setattr(storing, "store_trials", store)
        import_trials(importer.study, [save(TRIALS)])
        store(*args)

    monkeypatch.setattr(storing, "store_trials", overtaken)
    assert "Run this import again" in importer("humans", TRIALS, fails=True)
    assert len(importer.trials()) == 12


def test_a_large_import_waits_until_nobody_can_be_taking_part(importer, monkeypatch):
    monkeypatch.setattr(storing, "MAX_SIZE_WHILE_RUNNING", 10)
    importer("humans", TRIALS)
    marked = TRIALS.replace("\n", ",{}\n").replace("rt_ms,{}", "rt_ms,excluded")
    assert "12 stored trials" in importer("humans", marked.replace("{}", "manual"))
    open_blocks(importer.study, [1])
    assert "saves would have to wait" in importer.refusal("humans", marked.replace("{}", "no"))
    importer("humans", marked.replace("{}", "no"), "--where=participant_id=p1")
    # Places and the analysis agree on a mark that was changed.
    assert (places(importer.study)[0].usable, places(importer.study)[0].excluded) == (1, 5)
    assert frames.load_participants(importer.study)["excluded"].eq("").sum() == 1


def test_an_upgrade_clears_what_a_killed_import_of_0_2_0_left(tmp_path):
    engine = database.connect(make_url(f"sqlite:///{tmp_path / 'old.db'}"))
    with database.writing(engine) as db:
        schema.upgrade(db, "0006")
        for name in ("staged", "imported"):
            db.exec_driver_sql(
                "INSERT INTO sample_versions (model, condition, hash, source, spec, created_at) "
                f"VALUES ('m', 'c', '{name}', '{name}', '{{}}', '2026-01-01')"
            )
        schema.upgrade(db, "0008")
        assert db.exec_driver_sql("SELECT source FROM sample_versions").all() == [("imported",)]
    engine.dispose()
