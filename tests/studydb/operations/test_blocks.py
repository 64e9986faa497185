import csv
import hashlib
import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb import frames
from studydb.db import log, meta
from studydb.design import blocks, corrections
from studydb.design.freeze import FROZEN_FILE, deviations, frozen_design
from studydb.design.items import Item, all_items, block_items, find_item, main_items
from studydb.design.wording import prompt
from studydb.errors import StudyError
from studydb.fingerprints import fingerprint
from tests.support.studies import configure, filler_items


def states(study):
    with study.read() as db:
        return list(blocks.states(db).values())


def items_of(study, block):
    with study.read() as db:
        return block_items(db, block)


def items_file(path, items):
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        named = ["block"] * any(item.block is not None for item in items)
        table.writerow(["item_id", "obs1", "obs2", "hyp1", "hyp2", "answer", *named])
        for i in items:
            row = [i.item_id, *i.context, i.options[0], i.options[1], i.answer]
            table.writerow(row + [i.block] * len(named))
    return path


def test_opening_and_closing_decide_who_gets_in_and_are_logged(small, cli, newcomer):
    assert newcomer(small).open().status_code != 200
    cli("-C", small.folder, "blocks", "open", "--all")
    under_way = newcomer(small).arrive()
    cli("-C", small.folder, "blocks", "close", 1, 2)

    assert newcomer(small).open().status_code != 200
    assert under_way.answer().finish()
    listed = cli("-C", small.folder, "blocks", "list").output.splitlines()
    assert ["1", "closed", "1", "0", "0", "29"] in [line.split() for line in listed]
    with small.read() as db:
        assert [e.action for e in log.entries(db)] == ["init", "freeze", "open", "close"]


@pytest.mark.parametrize("pilot", [[], ["--pilot"]])
def test_opening_refuses_while_consent_has_placeholders(small, cli, pilot):
    (small.folder / "consent.md").write_text("Run by [[RESEARCHER]].")
    refusal = cli("-C", small.folder, "blocks", "open", "--all", *pilot, fails=True)
    assert "[[RESEARCHER]]" in refusal.output
    assert states(small) == ["closed", "closed"]
    assert frozen_design(small) is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["1", "7"], "no block 7"), (["0"], "no block 0"), (["9" * 30], "no block"), ([], "--all")],
)
def test_a_wrong_block_number_opens_nothing(small, cli, arguments, cause):
    assert cause in cli("-C", small.folder, "blocks", "open", *arguments, fails=True).output
    assert states(small) == ["closed", "closed"]


def test_simulated_and_textless_studies_cannot_open(small, make_study):
    with small.write() as db:
        meta.put(db, "simulated", True)
    with pytest.raises(StudyError, match="simulated"):
        blocks.open_blocks(small, [1])
    bare = make_study([Item("x", (), (), "A", block=1, word_count=9)])
    with pytest.raises(StudyError, match="no text"):
        blocks.open_blocks(bare, [1])


def test_a_pilot_freezes_nothing_and_stays_out_of_the_analysis(small, newcomer):
    blocks.open_blocks(small, [1], pilot=True)
    newcomer(small).take_part()
    configure(small, exclusions={"min_rt_ms": 250})
    assert frozen_design(small) is None

    blocks.open_blocks(small, [2])
    real = newcomer(small)
    real.take_part()
    assert states(small) == ["closed", "open"]
    assert set(frames.load(small).trials["participant_id"]) == {real.label}
    assert deviations(small) == []
    with pytest.raises(StudyError, match="Block 2 is open"):
        blocks.open_blocks(small, [1], pilot=True)


def test_the_frozen_file_matches_its_hash_and_quotes_no_item(live):
    text = (live.folder / FROZEN_FILE).read_text()
    frozen = json.loads(text)
    design = frozen["design"]
    assert (
        hashlib.sha256(json.dumps(design, sort_keys=True).encode()).hexdigest() == frozen["sha256"]
    )
    assert len(design["items"]) == 10
    assert design["wording"]["instructions"] == live.wording.instructions
    assert "Apples" not in text

    configure(live, exclusions={"min_rt_ms": 250})
    blocks.open_blocks(live, [1])
    assert (live.folder / FROZEN_FILE).read_text() == text


def test_each_later_change_is_a_deviation(live):
    assert deviations(live) == []
    item = next(item for item in items_of(live, 1) if item.answer == "A")
    corrections.correct(live, replace(item, answer="B"))
    blocks.add_blocks(live)
    configure(live, exclusions={"min_rt_ms": 250}, design={"people_per_block": 35})
    configure(live, task={"question": "Which?"})
    assert deviations(live) == [
        "The number of participants a block changed from 30 to 35.",
        "The exclusion setting min_rt_ms changed from 300 to 250.",
        "The task's question changed.",
        "Block 3 was added, with 4 items.",
        f"Item {item.item_id} was corrected, from version 1 to 2, "
        "and its correct answer changed from A to B.",
    ]


def test_a_wording_that_was_changed_back_is_still_a_deviation(small, newcomer):
    blocks.open_blocks(small, [1])
    question = small.wording.question
    newcomer(small).arrive()
    configure(small, task={"question": "Which?"})
    newcomer(small).arrive()
    configure(small, task={"question": question})
    assert deviations(small) == ["1 participant read a wording other than the frozen one."]


def test_add_draws_unused_items_until_the_pool_runs_out(live, cli, newcomer):
    person = newcomer(live)
    assert "Added block 3, with 4 items" in cli("-C", live.folder, "blocks", "add").output
    assert [len(items_of(live, n)) for n in (1, 2, 3)] == [4, 4, 4]
    assert "only 0 unused" in cli("-C", live.folder, "blocks", "add", fails=True).output

    blocks.close_blocks(live, [1, 2])
    blocks.open_blocks(live, [3])
    person.take_part()
    assert set(frames.load(live).trials["block"]) == {3}


@pytest.mark.parametrize(
    ("named", "sizes"),
    [([None] * 3, [3, 0]), ([None] * 9, [4, 0]), ([3, 3, 4, None], [2, 1])],
    ids=["one block", "a pool", "its own blocks"],
)
def test_add_takes_a_file(small, cli, tmp_path, named, sizes):
    new = [replace(i, block=n) for i, n in zip(filler_items(40)[20:], named, strict=False)]
    cli("-C", small.folder, "blocks", "add", items_file(tmp_path / "new.csv", new))
    assert [len(items_of(small, n)) for n in (3, 4)] == sizes
    assert {i.item_id for i in items_of(small, 3)} <= {i.item_id for i in new}
    assert set(states(small)) == {"closed"}


def test_a_file_may_pick_from_the_pool(small):
    with small.read() as db:
        picked = [item for item in all_items(db) if item.block is None][:2]
    blocks.add_blocks(small, picked)
    assert items_of(small, 3) == [replace(item, block=3) for item in picked]


def test_a_faulty_file_adds_nothing(small):
    used, fresh = replace(items_of(small, 1)[0], block=None), filler_items(30)[-1]
    with small.read() as db:
        before = all_items(db)
    for offered, cause in [
        ([fresh, used], "in use already"),
        ([fresh, replace(used, item_id="renamed")], f"as `{used.item_id}` of block 1"),
        ([fresh, replace(used, options=("Pears.", "Other."))], "a different item"),
        ([replace(fresh, block=2)], "the next one is 3"),
        ([replace(fresh, block=0)], "the next one is 3"),
    ]:
        with pytest.raises(StudyError, match=cause):
            blocks.add_blocks(small, offered)
    with small.read() as db:
        assert all_items(db) == before


def test_show_gives_the_very_prompt_and_obeys_no_control_character(make_study, cli):
    item = Item("x", ("One [bold]\x1b[2J", "Two"), ("Left", "Right"), "B", block=1)
    study = make_study([item])
    shown = cli("-C", study.folder, "items", "show", "x").output
    assert "[B] Right  (correct answer)" in shown
    for line in prompt(study.wording, item).splitlines():
        assert line.replace("\x1b", r"\x1b") in shown
    assert r"1  x  v1  B  One [bold]\x1b[2J" in cli("-C", study.folder, "items", "list").output


def test_correcting_leaves_people_the_version_they_saw(small, cli, newcomer):
    blocks.open_blocks(small, [1])
    early, item = newcomer(small).arrive(), items_of(small, 1)[0]
    mend = ("-C", small.folder, "items", "mend", item.item_id, "--replace", "Apples", "Pears")
    cli(*mend, input="n\n", fails=True)
    assert "+ Pears explain" in cli(*mend, input="y\n").output
    late = newcomer(small).arrive()

    assert "Pears" not in str(early.join().session["trials"])
    assert "Pears" in str(late.session["trials"])
    for person in (early, late):
        person.answer().finish()
    trials = frames.load(small).trials.set_index(["item_id", "participant_id"]).loc[item.item_id]
    assert trials["item_version"].to_dict() == {early.label: 1, late.label: 2}


def test_a_correction_that_is_empty_or_overtaken_is_refused(small):
    item = items_of(small, 1)[0]
    with pytest.raises(StudyError, match="changes nothing"):
        corrections.correct(small, item)
    corrections.correct(small, corrections.reworded(item, "Apples", "Pears"))
    with pytest.raises(StudyError, match="meanwhile"):
        corrections.correct(small, corrections.reworded(item, "Berries", "Plums"))
    with small.read() as db:
        assert find_item(db, item.item_id).version == 2


@given(st.sampled_from(["", " ", "Apples", "Two", "absent"]), st.text() | st.just("Berries"))
def test_any_rewording_is_refused_or_can_be_shown(old, new):
    try:
        item = corrections.reworded(
            Item("x", ("One more", "Two"), ("Apples", "Berries"), "A"), old, new
        )
    except StudyError:
        return
    assert all(line and not re.search(r"[\x00-\x1f\x7f-\x9f]", line) for line in item.lines)
    assert item.options[0] != item.options[1]


def test_consent_debrief_and_pay_are_frozen_too(live):
    (live.folder / "consent.md").write_text("Other terms.")
    configure(live, prolific={"reward": 2.5})
    assert deviations(live) == ["The reward changed from 2 to 2.5.", "The consent form changed."]


def test_a_dry_run_shows_the_block_that_is_then_added(small, cli):
    said = cli("-C", small.folder, "blocks", "add", "--dry-run").output
    assert "Would add block 3, with 4 items" in said
    assert "Correct answers: 2 A, 2 B." in said
    assert len(states(small)) == 2
    with pytest.raises(StudyError, match="out of date"):
        blocks.add_blocks(small, expected="another proposal's")
    added = blocks.add_blocks(small, expected=fingerprint(blocks.propose_blocks(small).sources))
    assert all(item.item_id in said for item in added)


def test_a_correction_keeps_a_grid_and_check_warns_of_one_too_tall_for_a_laptop(make_study, cli):
    grid = "```\n" + "\n".join(["#  .  #"] * 20) + "\n```"
    study = make_study([Item("tall", (grid, "Which way?"), ("Up", "Down"), "A", block=1)])
    cli("-C", study.folder, "items", "mend", "tall", "--replace", "Up", "Left", "--yes")
    with study.read() as db:
        assert main_items(db)[0].lines == (grid, "Which way?", "Left", "Down")
    assert "won't fit a small laptop" in cli("-C", study.folder, "check", fails=True).output


def test_items_of_every_format_are_listed_shown_and_corrected(make_study, cli):
    items = [
        Item("four", ("Pick.",), ("w", "x", "y", "z"), "D", 1, attributes={"surprisal": 2.5}),
        Item("typed", ("Six times sevn?",), (), "42", 1),
        Item("bare", (), (), "", 1),
    ]
    study = make_study(items)

    def run(*args, **options):
        return cli("-C", study.folder, "items", *args, **options).output

    assert len(run("list").splitlines()) == 3
    assert "[D] z  (correct answer)" in run("show", "four")
    assert "surprisal: 2.5" in run("show", "four")
    assert "for analysis only" in run("show", "bare")
    assert "one of A, B, C, D" in run("mend", "four", "--answer", "E", fails=True)
    run("mend", "four", "--answer", "c", "--yes")
    assert "[C] y  (correct answer)" in run("show", "four")
    assert "plain text" in run("mend", "typed", "--answer", "42|", fails=True)
    run("mend", "typed", "--replace", "sevn", "seven", "--answer", "42 | forty-two", "--yes")
    assert "Accepted: 42|forty-two" in run("show", "typed")
    assert "Six times seven?" in run("show", "typed")
