"""Who gets which place. Every test runs on both databases."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import update

from studydb import frames
from studydb.db import meta, texts
from studydb.db import tables as t
from studydb.design.blocks import close_blocks, open_blocks
from studydb.operations import password
from studydb.participants import admission, state
from studydb.participants.places import places
from studydb.payments.codes import completion_code
from tests.support.participant import PREVIEW, page_settings, prolific_link
from tests.support.studies import configure
from thinkcost.webexp.task.links import preview_link, resume_link


def change(lab, participant, **values):
    with state.writing(lab.study) as writer:
        writer.change_all(t.participants.c.label == participant.label, **values)


def fall_silent(lab, participant):
    change(lab, participant, last_seen_at=t.now() - timedelta(minutes=11))


def test_six_drop_outs_are_replaced_next_and_a_late_finisher_still_gets_the_code(make_lab):
    lab = make_lab(design={"people_per_block": 8})
    people = [lab.newcomer().arrive().answer(3) for _ in range(14)]
    silent = [person for person in people if lab.person(person).block == 2][:6]
    assert lab.taken() == [7, 7]
    for person in silent:
        fall_silent(lab, person)
    assert lab.taken() == [7, 1]
    assert [lab.person(lab.newcomer().join()).block for _ in range(6)] == [2] * 6

    assert silent[0].answer().finish() == completion_code(lab.study, "completed")
    assert [block.usable for block in places(lab.study)] == [0, 1]


def test_an_excluded_finisher_gets_the_code_and_their_place_reopens(make_lab):
    lab = make_lab(design={"people_per_block": 1})
    code = completion_code(lab.study, "completed")
    assert lab.newcomer().take_part() == code
    assert lab.newcomer().take_part(rt_ms=400) == code
    assert lab.newcomer().take_part(attentive=False) == code
    assert [(p.block, p.verdict) for p in lab.people()] == [
        (1, None),
        (2, "too_fast"),
        (2, "attention"),
    ]
    assert [(b.usable, b.excluded, b.open) for b in places(lab.study)] == [(1, 0, 0), (0, 2, 1)]


def test_the_study_ends_full_with_each_item_on_each_side_equally_often(make_lab):
    lab, fate = make_lab(design={"people_per_block": 6}), random.Random(1)
    while any(block.open for block in places(lab.study)):
        person = lab.newcomer().arrive()
        match fate.choice(["drops out", "withdraws", "rushes", "finishes", "finishes"]):
            case "drops out":
                fall_silent(lab, person.answer(3))
            case "withdraws":
                person.answer(fate.choice([3, None])).withdraw()
            case ending:
                person.answer(rt_ms=400 if ending == "rushes" else None)

    trials = frames.load(lab.study).trials
    kept = trials[trials["excluded"] == ""]
    assert list(kept.groupby(["item_id", "swapped"]).size()) == [3] * 16
    assert (
        kept.sort_values("position").groupby("participant_id")["item_id"].agg(tuple).nunique() > 2
    )
    counted = places(lab.study)
    with lab.study.write() as db:
        meta.put(db, "rules_hash", "")
    assert places(lab.study) == counted


def test_a_plan_has_the_answer_on_each_side_alike_and_a_check_in_each_half(make_lab):
    lab = make_lab(block_size=40)
    plan = lab.person(lab.newcomer().join()).plan
    sides = Counter((answer, swapped) for phase, _, swapped, answer in plan if phase == "main")
    assert list(sides.values()) == [10] * 4
    first, second = (position for position, step in enumerate(plan[2:]) if step[0] == "attention")
    assert 0 < first < 21 < second


def test_places_follow_the_rules_and_the_experimenter(lab):
    finisher, worker = lab.newcomer(), lab.newcomer()
    finisher.take_part()
    worker.arrive()
    configure(lab.study, exclusions={"min_ms_per_word": 10_000})
    assert lab.taken() == [0, 1]
    configure(lab.study, exclusions={"min_ms_per_word": 50})
    assert lab.taken() == [1, 1]
    change(lab, finisher, set_aside="Used a translator")
    change(lab, worker, released=True)
    assert lab.taken() == [0, 0]
    change(lab, finisher, set_aside=None)
    worker.answer()
    assert lab.taken() == [1, 1]


def test_a_full_study_takes_its_margin_and_then_asks_for_a_return(make_lab):
    lab = make_lab(design={"people_per_block": 1}, server={"margin": 1})
    late = lab.newcomer()
    version = page_settings(late.open().text)["version"]
    people = [lab.newcomer().arrive() for _ in range(4)]
    assert lab.taken() == [2, 2]
    assert "Please return the study on Prolific" in lab.newcomer().open().text
    assert (
        late.send("join", link=late.link, agreed_to=version, device=late.device).json["error"]
        == "full"
    )

    people[0].withdraw()
    close_blocks(lab.study, [1, 2])
    assert "Please return the study on Prolific" in lab.newcomer().open().text
    assert people[1].join().answer().finish()
    assert len(lab.people()) == 4


def test_a_known_person_with_another_submission_gets_nothing_and_is_noted(lab):
    first = lab.newcomer()
    code = first.take_part()
    second = lab.newcomer(prolific_link(PROLIFIC_PID=first.link["PROLIFIC_PID"].upper()))
    page = second.open().text
    assert "You have opened this study before" in page
    reply = second.send("join", link=second.link, agreed_to=None, device=second.device)
    assert reply.json["error"] == "repeat"
    assert not any(secret in page + reply.text for secret in (code, first.label))

    assert len(lab.people()) == 1
    own, repeat = lab.rows(t.submissions)
    assert (repeat.person_hash, repeat.participant) == (own.person_hash, None)


def test_ten_previews_change_no_count_and_reach_no_export(lab, cli, tmp_path):
    lab.newcomer().take_part()
    before = places(lab.study)
    previews = [lab.newcomer(PREVIEW) for _ in range(5)]
    previews += [lab.newcomer(prolific_link(SESSION_ID="035orbpf1pk3")) for _ in range(5)]
    assert [preview.take_part() for preview in previews] == [None] * 10
    assert places(lab.study) == before
    assert len(lab.rows(t.submissions)) == 1

    cli("-C", lab.study.folder, "export", tmp_path / "out")
    (table,) = tmp_path.glob("out/data/*participants_data.csv")
    assert len(table.read_text().splitlines()) == 2
    exported = "".join(path.read_text() for path in tmp_path.glob("out/data/*.csv"))
    assert not any(preview.label in exported for preview in previews)


def test_a_preview_sees_real_codes_only_when_the_experimenter_is_signed_in(lab):
    preview = lab.newcomer(PREVIEW)
    assert completion_code(lab.study, "no_consent") not in preview.open().text
    with lab.client.session_transaction() as session:
        session["token"] = password.sign_in(lab.study, password.renew(lab.study))
    assert preview.take_part() == completion_code(lab.study, "completed")


def test_a_closed_simulated_study_gives_previews_and_takes_nobody(lab):
    with lab.study.write() as db:
        meta.put(db, "simulated", True)
    assert "only a demonstration" in lab.newcomer().open().text
    close_blocks(lab.study, [1, 2])
    assert preview_link(lab.study, block=2).startswith("http://127.0.0.1:8000/?preview=2&key=")
    lab.newcomer({"preview": "2"}).take_part()
    assert [(person.kind, person.block) for person in lab.people()] == [("preview", 2)]


def test_pilots_are_paid_but_fill_no_place(lab):
    with lab.study.write() as db:
        db.execute(update(t.blocks).values(state="pilot"))
    assert [lab.newcomer().take_part() for _ in "ab"] == [
        completion_code(lab.study, "completed")
    ] * 2
    open_blocks(lab.study, [1])
    lab.newcomer().arrive()
    assert [(p.kind, p.block) for p in lab.people()] == [
        ("pilot", 1),
        ("pilot", 2),
        ("prolific", 1),
    ]
    assert lab.taken() == [1, 0]


def test_a_link_without_usable_ids_makes_no_participant(lab):
    unfilled = [prolific_link(SESSION_ID="{{%SESSION_ID%}}"), prolific_link(SESSION_ID="")]
    for link in ({"x": "1"}, {"PROLIFIC_PID": " "}, *unfilled):
        person = lab.newcomer(link)
        assert "Please open this study from Prolific" in person.open().text
        assert (
            person.send("join", link=link, agreed_to=None, device=person.device).status_code == 400
        )
    assert lab.people() == []


def test_arrivals_past_the_limit_wait_and_previews_use_none_of_it(make_lab):
    lab = make_lab(server={"arrivals_per_minute": 2})
    first, *_ = (lab.newcomer(link).join() for link in (None, PREVIEW, PREVIEW, None))
    with pytest.raises(AssertionError, match="try again in a minute"):
        lab.newcomer().join()
    first.join()
    change(lab, first, started_at=t.now() - timedelta(seconds=61))
    assert lab.newcomer().join().session["trials"]


def test_each_person_keeps_the_consent_and_wording_that_they_read(lab):
    early, reading, consent = lab.newcomer().arrive(), lab.newcomer(), lab.study.consent
    version = page_settings(reading.open().text)["version"]
    (lab.study.folder / "consent.md").write_text("# New terms")
    configure(lab.study, task={"question": "Which is odder?"})

    refusal = reading.send("join", link=reading.link, agreed_to=version, device=reading.device)
    assert refusal.json["error"] == "changed"
    assert reading.join().session["trials"][0]["question"] == "Which is odder?"
    assert "better explains" in early.join().session["trials"][0]["question"]
    with lab.study.read() as db:
        assert [texts.fetch(db, p.consent_hash) for p in lab.people()] == [consent, "# New terms"]


def test_an_edit_during_a_join_leaves_the_plan_in_the_words_that_were_read(lab, monkeypatch):
    lock_places, make_plan, planned_in = state.lock_places, admission.make_plan, []

    def edit_and_lock(*args):
        configure(lab.study, task={"question": "Which is odder?"})
        lock_places(*args)

    def note_and_plan(db, study, *place):
        planned_in.append(study.wording.question)
        return make_plan(db, study, *place)

    lab.newcomer().arrive()
    monkeypatch.setattr(state, "lock_places", edit_and_lock)
    monkeypatch.setattr(admission, "make_plan", note_and_plan)
    assert [lab.newcomer().arrive().session["trials"][0]["question"]] == planned_in
    assert "better explains" in planned_in[0]


def test_a_second_submission_is_noted_though_the_first_joins_as_it_is_checked(lab, monkeypatch):
    first = lab.newcomer()
    second = lab.newcomer(first.link | {"SESSION_ID": "e" * 24})

    def confirm(_study, ids):
        if ids.submission_id == "e" * 24:
            with ThreadPoolExecutor() as pool:
                pool.submit(first.arrive).result()
        return ids

    monkeypatch.setattr("thinkcost.webexp.task.links.confirm", confirm)
    assert second.open().status_code == 403
    assert [row.participant is None for row in lab.rows(t.submissions)] == [False, True]


def test_a_resume_link_uses_the_public_address_and_cannot_be_forged(make_lab):
    lab = make_lab(server={"public_url": "https://study.example.org/"})
    person, other = lab.newcomer().arrive().answer(3), lab.newcomer().arrive()
    address, token = resume_link(lab.study, person.label).split("?resume=")
    assert address == "https://study.example.org/"
    assert lab.newcomer({"resume": token}).join().saved == {0, 1, 2}
    assert (
        lab.newcomer({"resume": token.replace(person.label, other.label)}).open().status_code == 403
    )
