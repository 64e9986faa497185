"""Three to nine options and typed answers, at the server."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from studydb import frames
from studydb.design.blocks import open_blocks
from studydb.design.formats import LETTERS, MAX_TYPED
from studydb.design.scoring import is_correct
from studydb.errors import StudyError
from studydb.participants.places import places
from tests.support.participant import PREVIEW, Participant, Text, answer, place_of, right_side
from tests.support.studies import configure
from tests.webexp.task.formats import sums, task
from tests.webexp.task.lab import Lab
from thinkcost.webexp.app import create_app


@pytest.mark.parametrize("counts", [(3,), (4,), (2, 3)])
def test_each_option_takes_each_place_equally_often_despite_drop_outs(make_study, counts):
    items = [
        replace(item, item_id=f"{item.item_id}-of-{count}")
        for count in counts
        for item in sums(count, count)[1:]
    ]
    lab = Lab(make_study(items), task=task(max(counts)), design={"people_per_block": 12})
    fate = random.Random(1)
    while open_places := places(lab.study)[0].open:
        for person in [lab.newcomer().arrive() for _ in range(min(open_places, 5))]:
            match fate.choice(["withdraws", "rushes", "finishes", "finishes", "finishes"]):
                case "withdraws":
                    person.answer(1).withdraw()
                case ending:
                    person.answer(rt_ms=1 if ending == "rushes" else None)

    kept = frames.load(lab.study).trials.query("excluded == ''")
    assert len(lab.people()) > 12
    for item in items:
        count = len(item.options)
        rotations = Counter(kept["rotation"][kept["item_id"] == item.item_id])
        assert rotations == dict.fromkeys(range(count), 12 // count)


@pytest.mark.parametrize("options", [3, 4, 6, 9])
def test_a_place_is_stored_as_the_items_own_option_and_answers_take_all_places(make_study, options):
    items = sums(options, options)
    lab = Lab(make_study(items), task=task(options))
    person = lab.newcomer().arrive()
    shown = person.session["trials"]
    person.post("save", answers=[answer(n, options - 1) for n in range(len(shown))])

    by_context, correct_places = {item.context[0]: item for item in items}, []
    for trial, stored in zip(shown, lab.trials(), strict=True):
        assert len(set(trial["options"])) == options
        assert ("solution" in trial) == (stored.phase == "practice")
        if stored.phase == "main":
            item = by_context[trial["context"][0]["text"]]
            assert item.options[LETTERS.index(stored.choice)] == trial["options"][-1]
            assert stored.correct == (stored.choice == item.answer)
            correct_places.append(place_of(right_side(lab.study, trial)))
    assert sorted(correct_places) == list(range(options))
    assert person.send("save", answers=[answer(0, options)]).json["error"] == "not_planned"


def test_a_typed_answer_is_scored_by_the_one_rule(make_study, database_url):
    lab = Lab(make_study(sums(0, 4), database_url=database_url))
    person = lab.newcomer().arrive()
    given = {"13": " 13.0 ", "14": "14 IN  ALL", "15": "１５\0", "16": "61", "green": "Green"}
    answers = [
        answer(position, Text(given.get(expected.split("|")[0], "?")), 4000)
        for position, (*_, expected) in enumerate(lab.person(person).plan)
    ]
    for faulty in (answer(0, "left"), answer(0, Text("9" * (MAX_TYPED + 1)))):
        assert person.send("save", answers=[faulty]).status_code == 400
    person.post("save", answers=answers)

    assert {trial.choice: trial.correct for trial in lab.trials()} == {
        **dict.fromkeys(["13.0", "14 IN ALL", "１５", "Green"], True),
        **dict.fromkeys(["61", "?"], False),
    }
    assert {(trial.first_key_ms, trial.rotation) for trial in lab.trials()} == {(2000, 0)}
    assert [trial.get("solution") for trial in person.due] == [["12", "12 in all"]] + [None] * 6


def test_practice_on_a_rule_shows_an_answer_that_meets_it(make_study):
    practice, *others = sums(0, 4)
    rule = "make 24 from 1 1 4 6"
    lab = Lab(make_study([replace(practice, answer=rule), *others]))
    (shown,) = lab.newcomer().arrive().due[0]["solution"]
    assert is_correct(shown, rule)


def test_a_prolific_id_pasted_as_an_answer_is_not_stored(make_study):
    lab = Lab(make_study(sums(0, 4)))
    person = lab.newcomer().arrive()
    given = ["it is 5f3c2a1b9d8e7f6a5b4c3d2e", "1" * 24]
    person.post("save", answers=[answer(n, Text(text), 4000) for n, text in enumerate(given)])
    assert [trial.choice for trial in lab.trials()] == ["it is [id]", "1" * 24]


def test_a_study_with_more_options_than_keys_cannot_open_or_be_previewed(make_study):
    study = make_study(sums(4))
    configure(study, task={"keys": ["q", "p"]})
    with pytest.raises(StudyError, match=r"has 4 options, but `keys` .* names only 2"):
        open_blocks(study, [1])
    page = Participant(create_app(study).test_client(), PREVIEW).open()
    assert (page.status_code, "more options than it has keys" in page.text) == (403, True)
