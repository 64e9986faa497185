"""The commands that use a token, against the stand-in."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.db.tables import now, participants
from studydb.errors import StudyError
from studydb.participants import state
from studydb.participants.admission import link_key
from studydb.payments import prices
from studydb.payments.codes import completion_code
from studydb.payments.facts import pay_facts
from studydb.payments.prices import Expense, StalePrice
from studydb.study import Study
from tests.support import prolific_spec
from tests.support.needs import shared_data
from tests.support.prolific import PROJECT, TOKEN
from tests.support.studies import configure
from thinkcost.webexp.prolific import actions, publishing
from thinkcost.webexp.prolific.client import Client


def the_study(prolific):
    (study,) = prolific.studies.values()
    return study


def test_the_stand_in_notices_what_the_openapi_file_forbids():
    shared_data("prolific/openapi.yml")
    faults = prolific_spec.request_faults
    cost = "POST", "/api/v1/study-cost-calculator/", {}
    assert faults(*cost, {"reward": 1, "total_available_places": 1}) == []
    assert faults(*cost, {"reward": "1", "total_available_places": 1})
    assert faults(*cost, {"reward": 1, "total_available_places": 1, "places": 1})
    assert faults("GET", "/api/v1/submissions/", {"page": "1"}, None) == ["no study"]
    assert faults("GET", "/api/v1/made-up/", {}, None) == ["no such operation"]
    assert prolific_spec.reply_faults("GET", "/api/v1/submissions/", 200, {"results": [{}]})


def test_the_draft_has_the_link_the_people_and_four_codes(lab, prolific):
    prolific.choices["first-language"] = {"7": "English", "19": "Estonian"}
    assert "4 places at $2.00, which cost $10.67 with fees" in lab.run("prolific", "draft")
    draft = the_study(prolific)
    assert draft["external_study_url"] == (
        "https://study.example.org/?PROLIFIC_PID={{%PROLIFIC_PID%}}"
        "&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}&key=" + link_key(lab.study)
    )
    assert (draft["status"], draft["reward"], draft["project"]) == ("UNPUBLISHED", 200, PROJECT)
    assert draft["device_compatibility"] == ["desktop"]
    assert draft["filters"] == [
        {"filter_id": "current-country-of-residence", "selected_values": ["1"]},
        {"filter_id": "first-language", "selected_values": ["7"]},
    ]
    assert [
        (c["code"], c["code_type"], c["actions"][0]["action"]) for c in draft["completion_codes"]
    ] == [
        (completion_code(lab.study, "completed"), "COMPLETED", "MANUALLY_REVIEW"),
        (completion_code(lab.study, "no_consent"), "NO_CONSENT", "REQUEST_RETURN"),
        (
            completion_code(lab.study, "incompatible_device"),
            "INCOMPATIBLE_DEVICE",
            "REQUEST_RETURN",
        ),
        (completion_code(lab.study, "failed_comprehension"), "OTHER", "REQUEST_RETURN"),
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reward": 1.33}, "$7.98 an hour"),
        ({"currency": "GBP"}, "The workspace pays in USD"),
        ({"countries": ["USA"]}, "has no choice 'USA'"),
        ({"project": "c" * 24}, "Not found"),
    ],
)
def test_a_draft_that_would_be_wrong_is_not_made(lab, prolific, settings, cause):
    configure(lab.study, prolific=settings)
    assert cause in lab.run("prolific", "draft", fails=True)
    assert prolific.studies == {}


def test_a_missing_or_wrong_token_is_named_and_never_shown(lab, monkeypatch):
    for token, cause in (("wrong", "refused the token"), ("wröng\n", "Paste it again")):
        monkeypatch.setenv("PROLIFIC_TOKEN", token)
        said = lab.run("prolific", "draft", fails=True)
        assert cause in said
        assert token not in said
    monkeypatch.delenv("PROLIFIC_TOKEN")
    assert "no PROLIFIC_TOKEN" in lab.run("prolific", "draft", fails=True)


def test_drafting_again_updates_the_draft_even_after_a_lost_reply(lab, prolific):
    prolific.fail("POST", "studies/", done=True)
    assert "safe to try again" in lab.run("prolific", "draft", fails=True)
    lab.run("prolific", "draft")
    configure(lab.study, prolific={"reward": 2.3})
    lab.run("prolific", "draft")
    assert the_study(prolific)["reward"] == 230

    prolific.studies.clear()  # deleted on Prolific's site
    lab.launch(4)
    assert the_study(prolific)["status"] == "ACTIVE"
    assert "Top it up" in lab.run("prolific", "draft", fails=True)
    assert "still recruiting" in lab.run("prolific", "draft", "--new-wave", fails=True)


def test_publishing_asks_first_needs_an_open_block_and_is_safe_to_repeat(lab, prolific):
    lab.run("prolific", "draft")
    assert "$10.67" in lab.run("prolific", "publish", input="n\n", fails=True)
    lab.run("blocks", "close", "--all")
    assert "Every block is closed" in lab.run("prolific", "publish", "--yes", fails=True)
    lab.run("blocks", "open", "--all")
    prolific.funds = 0
    assert "Insufficient funds" in lab.run("prolific", "publish", "--yes", fails=True)
    assert the_study(prolific)["status"] == "UNPUBLISHED"

    prolific.funds = 10_000
    prolific.fail("POST", "transition/", done=True)
    lab.run("prolific", "publish", input="y\n", fails=True)
    assert "published already" in lab.run("prolific", "publish")
    lab.run("prolific", "pause")
    assert the_study(prolific)["status"] == "PAUSED"
    assert "Nothing is recruiting" in lab.run("prolific", "pause")
    lab.run("prolific", "publish", input="y\n")
    assert the_study(prolific)["status"] == "ACTIVE"


def test_top_up_counts_each_kind_of_spent_place_once(lab, prolific):
    lab.launch(6)
    lab.recruit().complete()
    lab.recruit().complete(rt_ms=400)  # excluded: spent
    lab.recruit().submit("NOCODE")  # never came: spent
    lab.recruit().complete(rt_ms=400).end("RETURNED")  # given back
    lab.recruit().arrive().end("TIMED-OUT").answer()  # given back, and usable
    working, reading = lab.recruit().arrive().answer(3), lab.recruit()
    assert "the 6 places of Prolific study 1 are enough" in lab.run("prolific", "top-up")

    working.submit(working.answer(rt_ms=400).finish())
    reading.complete(rt_ms=400)
    said = lab.run("prolific", "top-up", input="n\n", fails=True)
    assert "raise places to 7 in Prolific study 1. That costs $2.67 more" in said
    assert the_study(prolific)["total_available_places"] == 6
    prolific.fail("PATCH", "/", done=True)
    lab.run("prolific", "top-up", "--yes", fails=True)
    lab.run("prolific", "top-up", "--yes")
    assert the_study(prolific)["total_available_places"] == 7
    lab.recruit().complete()
    lab.recruit().complete()
    assert (prolific.start(), lab.total("usable")) == (None, 4)


def test_approval_asks_first_and_pays_each_finisher_once(live, prolific):
    due = [live.recruit().complete(), live.recruit().complete(rt_ms=400), live.recruit()]
    due[-1].take_part()
    due[-1].submit("NOCODE")
    live.recruit().submit(completion_code(live.study, "completed"))  # did no work
    live.recruit().arrive().answer(4).submit("NOCODE")
    live.recruit().arrive().answer(4)
    said = live.run("prolific", "approve", input="n\n", fails=True)
    assert "Approve 3 submissions, paying $6.00." in said
    assert prolific.payments == []
    prolific.fail("POST", "bulk-approve/", done=True)
    live.run("prolific", "approve", "--yes", fails=True)
    assert "No finisher is awaiting approval" in live.run("prolific", "approve", "--yes")
    assert prolific.payments == [person.visit.submission for person in due]
    assert sorted(route for route, _ in live.debts().values()) == ["review", "wait"]


def test_a_study_in_review_is_restarted_after_a_return(lab, prolific):
    lab.launch(4)
    first, *_ = [lab.recruit().complete() for _ in range(4)]
    first.end("RETURNED")
    assert (the_study(prolific)["status"], prolific.start()) == ("AWAITING REVIEW", None)
    assert "restart Prolific study 1" in lab.run("prolific", "sync")
    assert "restart Prolific study 1" in lab.run("status")
    assert "costs up to $2.67 more" in lab.run("prolific", "top-up", "--yes")
    lab.recruit().complete()
    assert (lab.total("usable"), the_study(prolific)["total_available_places"]) == (4, 4)


def test_a_completed_study_gets_the_further_place_that_starts_it(lab, prolific):
    lab.launch(4)
    first, *_ = [lab.recruit().complete() for _ in range(4)]
    first.end("RETURNED")
    lab.run("prolific", "approve", "--yes")
    assert the_study(prolific)["status"] == "COMPLETED"
    assert "has 5 places, and is recruiting" in lab.run("prolific", "top-up", "--yes")
    assert lab.recruit().complete()
    assert lab.total("usable") == 4


def test_pausing_waits_until_prolific_has_published(lab, prolific):
    prolific.publishing_reads = 6
    lab.launch(4)
    assert "NOT paused" in lab.run("prolific", "pause", fails=True)
    assert the_study(prolific)["status"] == "PUBLISHING"
    assert "Paused" in lab.run("prolific", "pause")
    assert the_study(prolific)["status"] == "PAUSED"
    the_study(prolific)["status"] = "SCHEDULED"
    lab.run("prolific", "pause")
    assert the_study(prolific)["status"] == "UNPUBLISHED"


@pytest.mark.parametrize("links", [True, False])
def test_every_workspace_and_project_is_seen(lab, prolific, links):
    prolific.links, prolific.checked = links, False
    projects = [f"{n:024x}" for n in range(41)]
    prolific.workspaces = {f"{n:024}": [] for n in range(21)} | {"f" * 24: projects}
    said = lab.run("prolific", "draft", fails=True)
    assert all(project in said for project in projects)


def test_a_price_is_accepted_once_however_many_hosts_try(make_lab, prolific, database_url):
    lab = make_lab(database_url=database_url).launch(4)
    priced = [lab.recruit().complete() for _ in range(2)]
    price = actions.price(lab.study, Expense.APPROVE)
    assert actions.price(lab.study, Expense.APPROVE).token == price.token, "a double click"
    assert price.cents == 400
    lab.recruit().complete()  # since the price, so not in it

    def host(_):
        with Study.open(lab.study.folder) as study:
            try:
                return actions.accept(study, price.token)
            except StalePrice:
                return "stale"

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(host, range(4))) == ["Approved 2.", "stale", "stale", "stale"]
    assert prolific.payments == [person.visit.submission for person in priced]
    assert prolific.requests.count(("POST", "submissions/bulk-approve/")) == 1


def test_a_stale_price_spends_nothing(lab, prolific, monkeypatch):
    def is_stale(price):
        with pytest.raises(StalePrice):
            actions.accept(lab.study, price.token)
        return True

    lab.run("prolific", "draft")
    small = actions.price(lab.study, Expense.PUBLISH)
    lab.run("prolific", "draft", "--places", 3)
    assert is_stale(small)
    assert the_study(prolific)["status"] == "UNPUBLISHED"
    publish = actions.price(lab.study, Expense.PUBLISH)
    actions.accept(lab.study, publish.token)
    publishing.pause(lab.study)
    assert is_stale(publish)
    assert the_study(prolific)["status"] == "PAUSED"

    top_up = actions.price(lab.study, Expense.TOP_UP)
    lab.run("blocks", "close", 2)
    assert is_stale(top_up)
    assert the_study(prolific)["total_available_places"] == 3
    monkeypatch.setattr(prices, "GOOD_FOR", timedelta(0))
    assert is_stale(actions.price(lab.study, Expense.PUBLISH))


@pytest.mark.parametrize("links", [True, False])
def test_every_page_of_submissions_is_read(lab, prolific, links):
    lab.launch(50)
    prolific.links = links
    with Client(lab.study) as client:
        for count in (0, 19, 20, 21, 40):
            while len(prolific.submissions) < count:
                prolific.start()
            found = client.submissions(the_study(prolific)["id"])
            assert [submission.submission_id for submission in found] == list(prolific.submissions)


def test_reads_are_retried_and_a_failed_sync_changes_nothing(live, prolific):
    person = live.recruit().complete()
    prolific.fail("GET", "submissions/", 503, times=3)
    said = live.run("prolific", "sync", fails=True)
    assert "HTTP 503" in said
    assert TOKEN not in said
    assert (live.row(person).set_aside, live.logged("sync")) == (None, [])
    prolific.fail("GET", "submissions/", 429, times=2)
    assert "1 awaiting review" in live.run("prolific", "sync")


KEYS = st.sampled_from(["error", "detail", "results", "_links", "next", "href", "id", "status"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


def test_any_reply_gives_a_result_or_one_plain_line(lab):
    with Client(lab.study) as client:

        @given(st.sampled_from([200, 302, 400, 404, 500]), JSON)
        def ask(status, body):
            transport = httpx.MockTransport(lambda _: httpx.Response(status, json=body))
            client._http = httpx.Client(transport=transport)
            for read in (client.submissions, client.listing, client.currency):
                try:
                    outcome = repr(read("a" * 24))
                except StudyError as error:
                    outcome = str(error)
                assert outcome.isprintable()

        ask()


def test_the_places_of_a_draft_follow_the_blocks_unless_they_were_chosen(lab, prolific):
    def places_priced():
        actions.price(lab.study, Expense.PUBLISH)
        return the_study(prolific)["total_available_places"]

    lab.run("prolific", "draft")
    configure(lab.study, design={"people_per_block": 5})
    assert places_priced() == 10
    lab.run("prolific", "draft", "--places", 12)
    configure(lab.study, prolific={"title": "Another"})
    assert places_priced() == 12
    lab.run("blocks", "close", 2)
    assert places_priced() == 5


def test_a_screener_added_on_prolific_stays_while_the_settings_do(lab, prolific):
    lab.run("prolific", "draft")
    the_study(prolific)["filters"].append({"filter_id": "age", "selected_values": []})
    lab.run("prolific", "publish", "--yes")
    assert len(the_study(prolific)["filters"]) == 3


def test_the_methods_get_the_terms_that_participants_had(live):
    assert pay_facts(live.study) is None
    people = [live.recruit().complete() for _ in range(3)]
    with state.writing(live.study) as writer:
        for person, minutes in zip(people, (5, 8, 30), strict=True):
            times = {"started_at": now(), "finished_at": now() + timedelta(minutes=minutes)}
            writer.change_all(participants.c.label == person.label, **times)
    configure(live.study, prolific={"reward": 9, "currency": "GBP", "countries": ["France"]})
    facts = pay_facts(live.study)
    assert (facts.rewards, round(facts.hourly_cents)) == (((200, "USD"),), 1500)
    assert (facts.countries, facts.first_languages) == (("United States",), ("English",))
