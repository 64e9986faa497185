import re

import pytest

from studydb.design.blocks import add_blocks, close_blocks, open_blocks
from studydb.design.freeze import frozen_design
from studydb.design.items import Item, block_items, find_item
from studydb.operations import password
from studydb.participants.places import places
from tests.webexp.admin.lab import Dashboard, upload, words
from thinkcost.webexp.app import create_app

FILE = """item_id,context,option_a,option_b,option_c,answer,source
n1,Pick one.,red,green,blue,C,fresh
n2,Pick again.,up,down,,A,fresh
"""


def dashboard(study):
    return Dashboard(create_app(study)).signed_in(password.renew(study))


def states(study):
    return [block.state for block in places(study)]


def test_only_the_opening_that_freezes_the_design_asks(make_study):
    study = make_study(blocks=2, block_size=2)
    admin = dashboard(study)
    admin.post("/blocks", action="pilot", block=2)
    page = admin.post("/blocks", action="open", block=[1])
    assert "It can't be undone" in words(page)
    assert (states(study), frozen_design(study)) == (["closed", "pilot"], None)
    assert admin.get("/admin/results/frozen-design.json").status_code == 404
    admin.submit(page, "/blocks")
    assert states(study) == ["open", "closed"]
    downloaded = admin.get("/admin/results/frozen-design.json").text
    assert downloaded == (study.folder / "frozen-design.json").read_text()
    admin.post("/blocks", action="open", block=2)
    admin.post("/blocks", action="close", block=1)
    assert states(study) == ["closed", "open"]
    (study.folder / "consent.md").write_text("Contact [[YOUR NAME]].")
    assert "placeholders" in words(admin.post("/blocks", action="open", block=1))


def test_a_pilots_row_counts_its_participants(live, admin):
    close_blocks(live.study, [1, 2])
    open_blocks(live.study, [2], pilot=True)
    live.recruit().complete()
    live.recruit().arrive()
    assert "Block 2 pilot 0 0 0 2 1 finished, 1 under way" in words(admin.get("/admin"))


def test_a_drawn_block_is_the_one_that_was_shown_and_is_added_once(lab, admin):
    page = admin.get("/admin/blocks/new")
    assert "Block 3 new 10" in words(page)
    assert "5 A, 5 B" in words(page)
    assert len(places(lab.study)) == 2
    assert "Block 3 was added, with 10 items." in words(admin.submit(page, "/blocks/add"))
    with lab.study.read() as db:
        added = [item.item_id for item in block_items(db, 3)]
    assert sorted(re.findall(r"<code>(i\d+)</code>", page.text)) == added
    assert admin.submit(page, "/blocks/add").status_code == 400
    assert states(lab.study) == ["open", "open", "closed"]


def test_an_uploaded_file_is_shown_before_it_is_added(lab, admin):
    bad = words(admin.post("/blocks/upload", file=upload(FILE.replace(",C,", ",F,"), "new.csv")))
    assert "failed (just now). new.csv" in bad
    stale = admin.post("/blocks/upload", file=upload(FILE.replace("red", "rde"), "new.csv"))
    file = upload(FILE.replace("item_id", "my name"), "新しい.csv")
    page = admin.post("/blocks/upload", file=file, columns="item_id = my name\r\n")
    assert "Before it can open: Item n1 has 3 options" in words(page)
    assert "red green blue (correct answer)" in words(page)
    assert "uploaded since" in words(admin.submit(stale, "/blocks/add"))
    admin.submit(page, "/blocks/add")
    assert admin.submit(page, "/blocks/add").status_code == 400
    assert "source fresh" in words(admin.get("/admin/item?id=n1"))
    typed = upload("item_id,context,answer\nt1,Six times seven?,42\n", "typed.csv")
    assert "all chosen or all typed" in words(admin.post("/blocks/upload", file=typed))
    assert "name a key for each" in words(admin.post("/blocks", action="open", block=3)).lower()


def test_a_proposal_that_was_overtaken_is_refused(make_study):
    study = make_study(blocks=1, block_size=2)
    admin = dashboard(study)
    page = admin.get("/admin/blocks/new")
    add_blocks(study, [Item("x", ("Other.",), ("y", "z"), "A")])
    assert "out of date" in words(admin.submit(page, "/blocks/add"))


@pytest.mark.parametrize(
    ("item", "typed", "lines"),
    [
        (Item("x", ("Teh",), ("a", "b", "c"), "A", 1), "C", ["The", "a", "b", "c"]),
        (Item("x", ("6 x 7",), (), "41", 1), "42|forty-two", ["6 × 7"]),
        (Item("x", (), (), "", 1), "B", []),
    ],
)
def test_correcting_shows_the_change_and_asks(make_study, item, typed, lines):
    study = make_study([item])
    admin = dashboard(study)
    form = admin.get("/admin/item?id=x")
    assert "changes nothing" in words(admin.submit(form, "/item/correct"))
    page = admin.submit(form, "/item/correct", line=lines, answer=typed)
    assert f"Now Correct answer: {typed}" in words(page)
    assert "now at version 2" in words(admin.submit(page, "/item/correct"))
    assert "changed meanwhile" in words(admin.submit(page, "/item/correct"))
    with study.read() as db:
        stored = find_item(db, "x")
    assert (list(stored.lines), stored.answer, stored.version) == (lines, typed, 2)
