"""What the server accepts, and what it makes of it. Every test runs on both databases."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.db import tables as t
from studydb.design.items import all_items
from studydb.participants.answers import MAX_BODY_BYTES
from studydb.participants.places import places
from studydb.participants.recruiters import PROLIFIC_PARAMETERS
from tests.support.participant import DEVICE, answer

LINK_PARAMETERS = (*PROLIFIC_PARAMETERS, "key", "resume", "preview", "browser")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def test_the_server_scores_the_side_as_the_items_own_choice(lab):
    person = lab.newcomer().arrive()
    person.post("save", answers=[answer(n, "left", 1234.567) for n in range(8)])
    with lab.study.read() as db:
        items = {item.version_id: item for item in all_items(db)}
    for trial, shown in zip(lab.trials(), person.session["trials"], strict=True):
        assert trial.rt_ms == 1234.567
        if item := items.get(trial.item_version):
            assert shown["options"][0] == {"A": item.options[0], "B": item.options[1]}[trial.choice]
            assert trial.correct == (trial.choice == item.answer)


def test_no_answer_but_practice_reaches_the_browser(lab):
    person = lab.newcomer().arrive()
    shown = {"position", "context", "question", "options"}
    practice = {"solution"}
    assert [set(trial) - shown for trial in person.session["trials"]] == [practice] * 2 + [
        set()
    ] * 6
    assert person.post("save", answers=[answer(3)]) == {"visit": 1}


def test_a_save_or_a_finish_sent_twice_counts_once(lab):
    person = lab.newcomer().arrive()

    def send(action, rt_ms, **more):
        body = {
            "token": person.session["token"],
            "answers": [answer(n, rt_ms=rt_ms) for n in range(8)],
        }
        return lab.app.test_client().post(f"/api/{action}", json=body | more).status_code

    person.post("save", answers=[answer(0, rt_ms=1111), answer(0, rt_ms=2222)])
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(send, ["save", "finish"] * 3, [5000] * 6)) == {200}
    finished = lab.person(person).finished_at
    assert [send("finish", 9999, comment=text) for text in ("First\0", "Second")] == [200, 200]

    assert [trial.rt_ms for trial in lab.trials()] == [1111] + [5000] * 7
    assert (lab.person(person).comment, lab.person(person).finished_at) == ("First", finished)
    assert sum(block.usable + block.excluded for block in places(lab.study)) == 1


def test_there_is_no_code_while_a_trial_is_missing(lab):
    person = lab.newcomer().arrive()
    person.post("save", answers=[answer(n) for n in range(8) if n != 4])
    assert person.send("finish", answers=[]).json["error"] == "incomplete"
    assert person.join().session["ending"] is None
    assert person.post("finish", answers=[answer(4)])["code"]


def test_a_comprehension_try_sent_twice_counts_once(lab):
    person = lab.newcomer().join()
    assert person.send("save", answers=[answer(0)]).json["error"] == "not_started"
    for _ in range(2):
        assert person.post("check", attempt=1, choice=1) == {"passed": False, "ending": None}
    assert person.post("check", attempt=2, choice=2)["passed"]


def test_insane_values_and_other_peoples_trials_are_refused_whole(lab):
    person, other = lab.newcomer().arrive(), lab.newcomer().arrive()
    faults = [{"rt_ms": rt} for rt in (0, -1, 1e15, float("nan"), "500", None)]
    faults += [{"position": n} for n in (-1, 8, 10**30, 1.5)]
    faults += [{"place": 2}, {"place": None}, {"text": "7"}, {"side": "up"}]
    faults += [{"key": "q" * 33}, {"hidden_ms": -1}, {"correct": True}]
    for fault in faults:
        assert person.send("save", answers=[answer(0), answer(1) | fault]).status_code == 400, fault
    forged = person.session["token"].replace(person.label, other.label)
    assert person.send("save", token=forged, answers=[answer(0)]).status_code == 403
    assert lab.trials() == []


def test_times_with_almost_no_spread_are_flagged_and_reject_nobody(make_lab):
    lab = make_lab(block_size=10)
    assert lab.newcomer().take_part(rt_ms=lambda trial: 5000 + trial["position"])
    assert lab.newcomer().take_part()
    assert [(p.flags, p.verdict) for p in lab.people()] == [(["uniform_rts"], None), ([], None)]


def test_oversized_and_deeply_nested_bodies_are_refused(lab):
    for action in ("join", "leave", "check", "save", "finish", "withdraw"):
        assert (
            lab.client.post(f"/api/{action}", data=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
        )
        assert lab.client.post(f"/api/{action}", data=b"[" * 100_000).status_code == 400


def test_no_body_or_link_gives_a_500(lab):
    person = lab.newcomer().arrive()
    token = {"token": person.session["token"]}
    bodies = {
        "join": {"link": person.link, "agreed_to": None, "device": DEVICE},
        "check": token | {"attempt": 1, "choice": 2},
        "save": token | {"answers": [answer(0)]},
        "finish": token | {"answers": [answer(1)], "comment": ""},
        "leave": {"link": {"preview": "any"}, "outcome": "no_consent"},
        "withdraw": {"token": "nobody"},
    }

    @given(
        JSON, st.binary(), st.dictionaries(st.sampled_from(LINK_PARAMETERS), st.text()), st.data()
    )
    def survives(value, raw, link, data):
        replies = [lab.client.get("/", query_string=link)]
        replies.append(person.send("join", **bodies["join"] | {"link": link}))
        odd_answer = answer(2) | {data.draw(st.sampled_from(list(answer(2)))): value}
        replies.append(person.send("save", answers=[odd_answer]))
        for action, body in bodies.items():
            odd = body | {data.draw(st.sampled_from(list(body))): value}
            replies += [lab.client.post(f"/api/{action}", data=b) for b in (json.dumps(odd), raw)]
        assert all(reply.status_code < 500 for reply in replies)

    survives()


class TestRecover:
    @pytest.fixture
    def recover(self, lab, cli, tmp_path):
        def run(content, fails=False):
            path = tmp_path / "answers.json"
            path.write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
            return cli("-C", lab.study.folder, "recover", path, fails=fails).output

        return run

    @staticmethod
    def file_of(person, positions):
        answers = [answer(n) for n in positions]
        head = {"format": "thinkcost-answers", "version": 1}
        return head | {"token": person.session["token"], "answers": answers}

    def test_it_says_what_is_missing_and_may_be_repeated(self, lab, recover):
        person = lab.newcomer().arrive().answer(2)
        assert "3 are still missing" in recover(self.file_of(person, range(5)))
        assert "Added 3 trials" in recover(self.file_of(person, range(8)))
        assert "Added 0 trials" in recover(self.file_of(person, range(8)))
        assert lab.person(person).status == "completed"

    def test_a_faulty_file_gets_one_line_and_stores_nothing(self, lab, recover):
        good = self.file_of(lab.newcomer().arrive(), range(8))
        assert "no participant of this study" in recover(good | {"token": "p1.abc"}, fails=True)
        assert "not in its participant's block" in recover(
            good | {"answers": [answer(8)]}, fails=True
        )
        assert "`version`" in recover(good | {"version": 2}, fails=True)
        assert "too large" in recover(b" " * (MAX_BODY_BYTES + 1), fails=True)

        @given(st.binary() | JSON)
        def refused(content):
            assert recover(content, fails=True).startswith("Error: ")

        refused()
        assert lab.rows(t.trials) == []
