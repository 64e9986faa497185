import io
import json
import re
from datetime import timedelta

import pandas as pd
from sqlalchemy import update

from studydb.db.tables import now, participants
from studydb.design.items import main_items
from studydb.io.imports import bulk
from studydb.participants.roster import Group
from studydb.payments import pay, rates
from tests.support.participant import PREVIEW, answer
from tests.support.studies import configure
from tests.webexp.admin.lab import settle, words
from thinkcost.cli.commands.people import GROUPS


def backdate(study, person, *, began, seen):
    """Minutes ago."""
    start, end = now() - timedelta(minutes=began), now() - timedelta(minutes=seen)
    with study.write() as db:
        this = update(participants).filter_by(label=person.label)
        db.execute(this.values(started_at=start, last_seen_at=end))
        db.execute(this.filter_by(status="completed").values(finished_at=end))


def test_the_overview_shows_where_the_study_stands(live, admin, monkeypatch):
    monkeypatch.setattr("thinkcost.analysis.live.reliability", lambda trials: 0.42)
    assert "once somebody usable has finished" in words(admin.get("/admin"))
    kept = live.recruit().complete(rt_ms=lambda trial: 8000 + 2000 * (trial["position"] % 2))
    rushed = live.recruit()
    rushed.device["webdriver"] = True
    rushed.complete(rt_ms=400)
    live.recruit().arrive().answer(3)
    stalled = live.recruit().arrive().answer(2)
    again = live.prolific.start()
    live.prolific.submissions[again.submission]["participant_id"] = kept.pid
    live.stranger(kept.link | {"SESSION_ID": again.submission}).open()
    for _ in range(3):
        live.stranger(PREVIEW).take_part()
    backdate(live.study, kept, began=20, seen=8)
    backdate(live.study, rushed, began=20, seen=12)
    backdate(live.study, stalled, began=50, seen=45)
    model = {"backend": "transformers", "model": "HuggingFaceTB/SmolLM2-135M-Instruct"}
    configure(live.study, models={"smol": model})

    page = words(admin.get("/admin"))
    assert "being summarized" in page
    assert "Reliability of item means – being worked out" in page
    settle()
    page = words(admin.get("/admin"))
    for said in (
        "Usable participants 1 of 4 1 finisher excluded",
        "Under way 1 ",
        "Median duration 10.0 min",
        "Hourly pay $12.00",
        "Reliability of item means 0.42",
        "Block 1 open 1 0 0 1",
        "Block 2 open 0 1 1 1",
        "10 kept trials",
        "1 stalled 1 flagged 1 with a second submission",
        f"{stalled.label} 2 0 of 10 45 min ago",
        "Previews so far: 3.",
        "smol greedy temperature 0 0 of 20",
    ):
        assert said in page
    bars = re.findall(r"<title>(\d+) from", admin.get("/admin").text)
    assert sum(map(int, bars)) == 10


def test_slow_finishers_show_that_pay_is_too_low(live, admin):
    assert not rates.hourly(live.study).too_low
    backdate(live.study, live.recruit().complete(), began=21, seen=1)
    assert rates.hourly(live.study).too_low
    assert "Pay is $6.00 an hour at the median 20.0 minutes" in words(admin.get("/admin"))


def test_pasting_an_id_answers_it_crashed_pay_me(live, admin):
    person = live.recruit().arrive().answer(2 + 5, copied=True)
    (debt,) = pay.owed(live.study)
    pasted = (person.pid, f" {person.pid.upper()}@email.prolific.com\n", person.visit.submission)
    for who in (*pasted, person.label):
        for said in (words(admin.post("/person/find", who=who)), live.run("people", "show", who)):
            assert re.search(r"Trials saved:? +[345] of 10", said)
            assert "just now" in said
            assert "an item's text was copied" in said
            assert f"Owed ${debt.cents / 100:.2f}" in said
    token = re.search(r"https://study.example.org/\?resume=(\S+)", said)[1]
    assert live.stranger({"resume": token}).join().saved == person.saved

    person.end("RETURNED")
    admin.post("/prolific/sync")
    assert "Go to the bonuses" in words(admin.post("/person/find", who=who))
    assert "Nobody here" in words(admin.post("/person/find", who="f" * 24))


def test_an_answers_file_completes_a_person(live, admin):
    person = live.recruit().arrive().answer(3)
    answers = [answer(trial["position"]) for trial in person.due]
    file = json.dumps(
        {
            "format": "thinkcost-answers",
            "version": 1,
            "token": person.session["token"],
            "answers": answers,
        }
    )
    page = words(admin.post("/person/recover", file=(io.BytesIO(file.encode()), "answers.json")))
    assert "Added 11 trials" in page
    assert "Owed $2.00" in page


def test_setting_aside_reopens_the_place_keeps_the_pay_and_is_logged(live, admin):
    person = live.recruit().complete()
    admin.get("/admin")
    settle()
    assert "10 kept trials" in words(admin.get("/admin"))
    assert "Give a reason" in words(admin.post("/person/set-aside", who=person.label, reason=" "))
    admin.post("/person/set-aside", who=person.label, reason="used a translator")
    assert (live.total("usable"), live.total("open")) == (0, 4)
    assert "kept trials" not in words(admin.get("/admin"))
    assert "used a translator" in live.run("people", "show", person.pid)
    assert person.label in live.run("people", "list", "excluded")
    assert live.debts()[person.label][1] == 200

    admin.post("/person/reinstate", who=person.label)
    assert live.total("usable") == 1
    live.run("people", "set-aside", person.pid, "--reason", "used a translator")
    live.run("people", "reinstate", person.pid)
    once = [(action, {"participant": person.label}) for action in ("set aside", "reinstate")]
    assert live.logged("set aside", "reinstate") == once * 2
    for said in (words(admin.get("/admin/log")), " ".join(live.run("log").split())):
        assert f"set aside participant {person.label}" in said
        assert person.pid not in said
    assert "is not set aside" in live.run("people", "reinstate", person.pid, fails=True)


def test_the_erase_button_warns_of_pay_asks_and_leaves_a_receipt(live, admin):
    person = live.recruit().complete(comment="please forget me")
    assert "They are owed pay" in words(admin.post("/person/find", who=person.pid))
    assert "Nothing was erased" in words(admin.post("/person/erase", who=person.label))
    receipt = admin.post("/person/erase", who=person.label, sure="on")
    assert "The receipt is" in words(receipt)
    assert words(admin.get(receipt.request.full_path)) == words(receipt)
    assert admin.post("/person/find", who=person.pid).status_code == 400
    assert f"{person.pid}, code" in live.run("prolific", "sync"), "Prolific can still pay them"
    stored = b"".join(path.read_bytes() for path in live.study.folder.glob("study.db*"))
    assert person.pid.encode() not in stored, "and the sync doesn't bring them back"


def test_a_long_list_comes_in_pages_and_any_label_has_a_page(lab, admin):
    with lab.study.write() as db:
        item = main_items(db)[0].item_id
        labels = [f"a/b ?{n}" for n in range(130)]
        trials = {"participant_id": labels, "item_id": item, "choice": "A", "rt_ms": 9000.0}
        bulk.store_trials(db, pd.DataFrame(trials), "imported", lab.study.settings.exclusions)
    assert "1 to 100 of 130 Older" in words(admin.get("/admin/people"))
    last = admin.get("/admin/people?skip=100")
    assert "101 to 130 of 130" in words(last)
    assert "Nothing is owed" in words(
        admin.get(re.search(r'href="(/admin/person.*?)"', last.text)[1])
    )


def test_a_comment_cannot_steer_the_terminal(live):
    person = live.recruit().complete(comment="[red]hi\x1b[2J\x9b0m\nPay: $500")
    shown = live.run("people", "show", person.pid)
    assert "[red]hi" in shown
    assert not re.search("[\x1b\x9b]|\nPay: \\$500", shown)


def test_the_command_offers_the_dashboards_groups():
    assert tuple(Group) == GROUPS
