import re

import pytest

from studydb import frames
from studydb.db import tables
from studydb.participants import state
from studydb.participants.places import places
from tests.support.needs import ROOT
from tests.support.studies import configure

TABLES = r"(?:participants|trials)\b"
WRITES = re.compile(
    rf"\b(?:insert|update|delete|upsert|insert_new)\((?:\w+, )?(?:\w+\.)?{TABLES}"
    rf"|(?:INTO|UPDATE|DELETE FROM) {TABLES}"
)


def test_nothing_else_writes_participants_or_their_trials():
    files = [
        p
        for top in ("studydb", "webexp", "harness", "analysis")
        for p in ROOT.glob(f"{top}/**/*.py")
    ]
    assert [path.name for path in files if WRITES.search(path.read_text())] == ["state.py"]


@pytest.fixture
def study(make_study, database_url):
    return make_study(blocks=1, block_size=2, database_url=database_url)


def test_every_change_leaves_the_places_as_the_rows_give_them(study):
    def counts():
        people = frames.load(study).participants
        (block,) = places(study)
        assert block.usable == people["excluded"].eq("").sum()
        return block.usable, block.excluded

    with state.writing(study) as writer:
        new = [{"label": n, "kind": "imported", "status": "completed", "block": 1} for n in "abcd"]
        ids = writer.add_many(new)
        (version,) = writer.db.execute(
            tables.item_versions.select()
            .join(tables.items)
            .where(tables.items.c.block == 1)
            .limit(1)
        )
        trial = {"position": 0, "phase": "main", "item_version": version.id, "choice": "A"}
        writer.add_trials([trial | {"participant": n, "rt_ms": 9e3} for n in ids.values()])
    assert counts() == (4, 0)
    away = {"whose": ids["b"], "at": 0, "marked": "away"}
    for change, expected in (
        (lambda writer: writer.change(ids["a"], returned=True), (3, 1)),
        (lambda writer: writer.revise_trials([away]), (2, 2)),
        (lambda writer: writer.remove(tables.participants.c.label.in_(["a", "c"])), (1, 1)),
    ):
        with state.writing(study) as writer:
            change(writer)
        assert counts() == expected
    configure(study, exclusions={"min_ms_per_word": 5000})
    assert counts() == (0, 2)
