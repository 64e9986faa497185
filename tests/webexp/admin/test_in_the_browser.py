"""Chromium against the real server."""

from dataclasses import replace

import httpx
import pandas as pd
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from sqlalchemy import update

from studydb.db.tables import samples
from studydb.design.items import main_items
from studydb.io import bulk
from studydb.operations import password
from tests.support.participant import Participant, Player
from tests.support.server import serving
from tests.support.studies import configure, filler_items
from tests.webexp.admin.lab import Lab, Recruit, link_of

MARKUP = '"></textarea><b id=planted>bold</b><script>alert(1)</script>{{7*7}}'

expect.set_options(timeout=60_000)


def sign_in(page, server, secret):
    page.goto(f"{server.url}/admin")
    page.get_by_label("Password").fill(secret)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_selector("#live")


def counts(page):
    """Each block's usable, under-way, excluded and open places."""
    rows = page.locator("tr[id^=block-]").all()
    return [[int(cell) for cell in row.locator(".number").all_inner_texts()] for row in rows]


def test_a_whole_study(make_study, cli, prolific, page, browser):
    study = make_study(block_size=4)
    lab = Lab(study, cli, prolific)
    with (
        serving(study.folder) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client,
        browser.new_context(viewport={"width": 1280, "height": 800}) as elsewhere,
    ):
        configure(study, server={"public_url": server.url})
        sign_in(page, server, lab.run("password").split()[-1])
        assert "120 places at $2.00 cost $320.00" in lab.run("prolific", "draft")
        page.get_by_role("button", name="Open all").click()
        expect(page.get_by_role("status")).to_have_text("Opened.")
        lab.run("prolific", "publish", input="y\n")

        # One person plays the real page, and is sent back to Prolific with the code.
        visit = prolific.start()
        player = Player(elsewhere.new_page(), server.url, link_of(visit))
        code = player.take_part(think_ms=lambda trial: 1600 * ("Story" in str(trial)))
        player.page.get_by_role("link", name="Prolific").click()
        assert player.redirects[0].endswith(f"cc={code}")
        prolific.submit(visit.submission, code)

        # Five return, two time out, one of whom finishes anyway, and seven are excluded.
        owed = [Recruit(client, prolific).arrive().answer(3).end("RETURNED") for _ in range(3)]
        owed += [Recruit(client, prolific).complete().end("RETURNED")]
        owed += [Recruit(client, prolific).arrive().answer(5).end("TIMED-OUT") for _ in range(2)]
        owed[-1].answer().finish()
        Recruit(client, prolific).end("RETURNED")
        Participant(client).take_part()  # with ids that Prolific never gave out
        lab.run("prolific", "sync")
        faults = [{"rt_ms": 400}] * 4 + [{"rt_ms": 130_000}] * 2 + [{"attentive": False}]
        people = [
            Recruit(client, prolific).complete(**(faults.pop() if n % 17 == 16 else {}))
            for n in range(119)
        ]
        assert (faults, prolific.start()) == ([], None)

        page.goto(f"{server.url}/admin/prolific")
        page.get_by_role("button", name="Sync now").click()
        expect(page.get_by_role("status")).to_contain_text("120 awaiting review, 5 returned")
        expect(page.locator("main")).to_contain_text("raise places to 126.")
        assert "Wave 1 has 126 places" in lab.run("prolific", "top-up", input="y\n")
        people += [Recruit(client, prolific).complete() for _ in range(6)]
        assert "No open block needs more people" in lab.run("prolific", "top-up")
        page.goto(f"{server.url}/admin")
        assert [row[:2] + row[3:] for row in counts(page)] == [[30, 0, 0]] * 4
        assert sum(row[2] for row in counts(page)) == 7 + 2  # with the returned and the unknown

        assert "Approved 126." in lab.run("prolific", "approve", input="y\n")
        assert prolific.payments == [visit.submission] + [p.visit.submission for p in people]
        page.goto(f"{server.url}/admin/prolific")
        lines = page.get_by_label("Bonus list").input_value().split()
        assert [line.split(",")[0] for line in lines] == [person.pid for person in owed]
        page.get_by_role("button", name="I have paid these").click()
        expect(page.get_by_role("status")).to_contain_text("Noted 6")
        assert [route for route, _ in lab.debts().values()] == ["unknown"]

        # A fifth block is closed to all of them: on Prolific, and here whatever Prolific does.
        lab.run("blocks", "add")
        lab.run("blocks", "open", 5)
        assert "30 places" in lab.run("prolific", "draft", "--new-wave")
        lab.run("prolific", "publish", input="y\n")
        newcomer = Recruit(client, prolific).complete()
        assert lab.row(newcomer).block == 5
        for person in people + owed:
            assert prolific.start(person.pid) is None
            again = newcomer.link | {"PROLIFIC_PID": person.pid, "SESSION_ID": person.pid[::-1]}
            assert Participant(client, again).open().status_code == 403
            joining = {"link": again, "agreed_to": "", "device": newcomer.device}
            assert Participant(client).send("join", **joining).status_code == 403
        Player(player.page, server.url, again).open()
        expect(player.page.locator("main")).to_contain_text("only once")
        assert "block 5 needs 29 more. prolific's 30 places" in lab.run("prolific", "sync").lower()
        page.goto(f"{server.url}/admin")
        assert counts(page)[4] == [1, 0, 0, 29]
        assert "Traceback" not in server.log.read_text()


def test_every_page_is_accessible_within_the_policy_and_shows_markup_as_text(make_lab, page):
    items = [
        replace(item, context=(MARKUP + item.item_id, "End."), options=(MARKUP, MARKUP[::-1]))
        for item in filler_items(6)
    ]
    lab = make_lab(items, block_size=2).launch(9)
    finisher, quitter = lab.recruit(), lab.recruit().arrive().answer(3).end("RETURNED")
    finisher.take_part(comment=MARKUP)
    finisher.submit(MARKUP)
    lab.recruit().complete()
    lab.run("people", "set-aside", finisher.label, "--reason", MARKUP)
    lab.run("prolific", "sync")
    with lab.study.write() as db:
        item = main_items(db)[0].item_id
        sample = {"model": "m", "condition": "greedy", "item_id": item, "run": 1, "choice": "A"}
        sample |= {"prompt_tokens": 9, "thinking_tokens": 9, "status": "answered"}
        bulk.store_samples(db, pd.DataFrame([sample]), "imported")
        db.execute(update(samples).values(trace=MARKUP, answer_text=MARKUP))

    complaints = []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.clock.install()
    with serving(lab.study.folder, "--workers", "1") as server:
        sign_in(page, server, password.renew(lab.study))
        markups = {
            "/sign-in": 0,
            "/people": 1,
            f"/person?label={finisher.label}": 3,  # their comment and code, and our reason
            f"/person?label={quitter.label}": 0,
            "/items": 2,
            f"/item?id={item}": 6,  # twice in the item and in the prompt, the trace, the answer
            "/prolific": 0,
            "/log": 0,
            "": 0,
        }
        for path, times in markups.items():
            page.goto(f"{server.url}/admin{path}")
            assert page.text_content("main").count(MARKUP) == times, path
            assert page.locator("#planted, [style], style, script:not([src])").count() == 0, path
            audit = Axe().run(page)
            assert audit.violations_count == 0, (path, audit.generate_report())
        assert complaints == []

        # The overview follows the study by itself, and says so when it can't.
        lab.recruit().arrive()
        page.clock.run_for(10_000)
        expect(page.locator(".figures")).to_contain_text("Under way 1", use_inner_text=True)
    page.clock.run_for(10_000)
    expect(page.get_by_role("alert")).to_contain_text("out of date")
