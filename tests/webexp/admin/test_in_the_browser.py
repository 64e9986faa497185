"""Chromium against the real server."""

import re
import zipfile
from dataclasses import replace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from sqlalchemy import update

from studydb.db.tables import samples
from studydb.design.blocks import open_blocks
from studydb.design.items import main_items
from studydb.operations import password
from studydb.operations.create import Draw, create_study
from studydb.participants.record import by_label
from studydb.payments import pay
from tests.support.participant import Player
from tests.support.proxy import proxying
from tests.support.server import free_port, serving
from tests.support.studies import configure, filler_items
from tests.webexp.admin.lab import import_samples
from tests.webexp.admin.test_access import routes
from tests.webexp.prolific.lab import Lab, Recruit

MARKUP = '"></textarea><b id=planted>bold</b><script>alert(1)</script>{{7*7}}'

expect.set_options(timeout=120_000)


class Experimenter:
    """Someone with a browser and a keyboard, and no mouse."""

    def __init__(self, page, url, secret):
        self.page, self.url, self.secret = page, url, secret
        page.set_default_timeout(120_000)
        page.goto(f"{url}/admin")
        page.get_by_label("Password").fill(secret)
        self.press("Sign in")

    def press(self, name, role="button"):
        with self.page.expect_navigation():
            self.page.get_by_role(role, name=name, exact=True).press("Enter")

    def go(self, name):
        self.press(name, "link")

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def next_step_is(self, title):
        self.go("Launch")
        expect(self.page.locator(".next h2")).to_have_text(title)

    def spend(self, action, total):
        self.press(f"{action}…")
        self.page.get_by_label("Dashboard password").fill(self.secret)
        self.press(f"{action} for {total}")

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.get_by_role("link", name=name).press("Enter")
        return started.value.path()


@pytest.fixture
def deployed(tmp_path, cli, prolific, monkeypatch):
    """A study as `init`, `deploy` and `password` leave it, behind Caddy, with a model's samples."""
    draw, port, home = Draw(block_size=4), free_port(), tmp_path / "caddy"
    home.mkdir()
    monkeypatch.delenv("PROLIFIC_TOKEN")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", f"{home}/.local/share/caddy/pki/authorities/local/root.crt")
    with create_study(tmp_path / "study", filler_items(26), draw, task="art", source={}) as study:
        import_samples(study, cli)
        cli("-C", study.folder, "deploy", f"localhost:{free_port()}", "--port", port)
        secret = cli("-C", study.folder, "password").output.split()[-1]
        study.refresh()
        with (
            serving(study.folder, port=port) as server,
            proxying(study, home) as proxy,
            proxy.client() as client,
        ):
            yield study, proxy.url, secret, client
            assert "Traceback" not in server.log.read_text()


def test_a_whole_study_with_no_command_after_the_password(deployed, prolific, browser):
    study, url, secret, client = deployed
    people = []

    def recruit(count, **how):
        for n in range(count):
            pace = {"rt_ms": lambda trial, n=n: 4000 + 99 * n + len(str(trial)) * 1009 % 3000}
            people.append(Recruit(client, prolific, prolific.start()).complete(**pace | how))

    with browser.new_context(ignore_https_errors=True) as context:
        me = Experimenter(page := context.new_page(), url, secret)

        # Consent, terms, the server and a preview, each as the checklist asks.
        me.next_step_is("Fill in the consent form")
        for box in page.locator("#consent .grid input").all():
            box.fill("the test lab")
        me.press("Fill them in")
        me.go("Texts and settings")
        page.get_by_label("consent.md").fill("# Welcome\n\nYou may **stop** at any time.")
        expect(page.locator("#preview strong")).to_have_text("stop")
        me.press("Save")
        me.go("Pay and places")
        page.get_by_label("Reward").fill("3")
        page.get_by_label("Participants a block").fill("3")
        expect(page.locator("#preview")).to_contain_text("$18.00 an hour")
        me.press("Save")
        me.next_step_is("Check the server")
        me.press("Back up now")
        expect(page.locator(".next h2")).to_have_text("Take the task yourself")
        me.sees("serves this study over HTTPS")
        with context.expect_page() as opened:
            page.get_by_role("link", name="Take the task").press("Enter")
        expect(opened.value.locator("main")).to_contain_text("You may stop at any time.")
        Player(opened.value, url).consent()
        opened.value.close()

        # A pilot of two.
        me.next_step_is("Open the blocks")
        page.get_by_label("API token").fill(prolific.env["PROLIFIC_TOKEN"])
        page.get_by_label("Dashboard password").fill(secret)
        me.press("Save the token")
        me.press("Pilot block 1")
        page.get_by_label("Places").fill("2")
        me.press("Draft the study")
        me.spend("Publish", "$8.00")
        me.sees("Prolific study 1 is published")
        recruit(2)
        me.go("Prolific")
        me.press("Sync now")
        me.sees("2 awaiting review")
        me.next_step_is("Run a pilot")
        me.sees("2 participants finished the pilot")
        me.press("End the pilot")

        # The launch. One participant returns the study, and one is too fast.
        me.press("Open blocks 1, 2, 3 and 4…")
        me.press("Freeze and open")
        me.press("Draft a new study")
        me.spend("Publish", "$48.00")
        me.sees("Prolific study 2 is published")
        quitter = Recruit(client, prolific, prolific.start()).arrive().answer(3).end("RETURNED")
        recruit(11)
        recruit(1, rt_ms=100)
        me.go("Prolific")
        me.press("Sync now")
        me.sees("raise places to 13")
        me.next_step_is("Recruit until the blocks are full")
        me.spend("Top up", "$4.00")
        me.sees("Prolific study 2 has 13 places")
        recruit(1)
        me.next_step_is("Close the blocks")

        # A fifth block.
        me.go("Blocks")
        me.go("Draw 4 of the unused items")
        me.press("Add block 5")
        me.next_step_is("Open the blocks")
        me.press("Open block 5")
        me.spend("Top up", "$12.00")
        me.sees("Prolific study 2 has 16 places")
        recruit(3)
        with study.read() as db:
            assert [by_label(db, person.label).block for person in people[-3:]] == [5] * 3

        # A look while blocks are open. It goes on through a reload, and the report owns up to it.
        me.go("Results")
        me.press("Make the report…")
        me.sees("biases when you stop")
        me.press("Make the report anyway")
        page.reload()
        me.sees("Making the report…")
        with context.expect_page() as opened:
            page.get_by_role("link", name="Read the report").press("Enter")
        report = opened.value
        expect(report.locator("body")).to_contain_text("Block 5 was added")
        expect(report.locator("body")).to_contain_text(re.compile("while (a block|participants)"))
        assert report.evaluate("origin") == "null", "it can't act as the experimenter"
        report.locator("#items tbody button").first.press("Enter")
        expect(report.get_by_role("dialog")).to_be_visible()  # its own script runs
        report.close()

        # Pay.
        me.next_step_is("Close the blocks")
        me.press("Close blocks 1, 2, 3, 4 and 5")
        me.go("Go to pay")
        me.spend("Approve", "$54.00")
        me.sees("Approved 18.")
        assert sorted(prolific.payments) == sorted(person.visit.submission for person in people)
        me.go("Pay")
        me.press("Make a list to pay by hand")
        me.sees(f"{quitter.pid},")
        me.press("I have paid these")
        me.sees("Nobody is owed anything")
        assert pay.owed(study) == []

        # The files.
        me.next_step_is("Make the report and the export")
        me.go("Go to the results")
        me.sees("out of date, because there was a change to the blocks")
        me.press("Make the export")
        me.press("Make the report")
        with zipfile.ZipFile(me.download("Download the export")) as export:
            (listed,) = (name for name in export.namelist() if "table-participants" in name)
            assert people[-1].label in export.read(listed).decode()
        with zipfile.ZipFile(me.download("Download the report")) as files:
            assert any(name.endswith("tables/alignment.csv") for name in files.namelist())
        assert '"reward": 3.0' in me.download("Download the frozen design").read_text()
        me.go("Log")
        for action in ("edit", "backup", "freeze", "publish", "top up", "add", "look", "approve"):
            expect(page.get_by_role("rowheader", name=action, exact=True).first).to_be_visible()


def test_every_page_is_accessible_fits_a_phone_and_shows_markup_as_text(
    make_study, cli, prolific, page
):
    items = [
        replace(
            item,
            context=(MARKUP + item.item_id, "End."),
            options=(MARKUP, MARKUP[::-1]),
            attributes={"source": MARKUP},
        )
        for item in filler_items(8)
    ]
    study = make_study(items, blocks=2, block_size=2)
    port = free_port()
    configure(study, server={"public_url": f"http://127.0.0.1:{port}"})
    configure(study, prolific={"title": MARKUP}, task={"question": MARKUP})
    (study.folder / "debrief.md").write_text(MARKUP.replace("*", r"\*"))
    open_blocks(study, [1, 2])
    lab = Lab(study, cli, prolific).launch(9)
    finisher, quitter = lab.recruit(), lab.recruit().arrive().answer(3).end("RETURNED")
    finisher.take_part(comment=MARKUP)
    finisher.submit(MARKUP)
    lab.run("people", "set-aside", finisher.label, "--reason", MARKUP)
    lab.recruit().submit(MARKUP)
    import_samples(study, cli)
    with study.write() as db:
        item = main_items(db)[0].item_id
        db.execute(update(samples).values(trace=MARKUP, answer_text=MARKUP))

    complaints, seen = [], set()
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.set_viewport_size({"width": 360, "height": 740})
    page.clock.install()

    def audit(has_markup=False):
        where = page.url.removeprefix(server.url)
        seen.add(re.split("[?#]", where)[0])
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert (MARKUP in page.text_content("main")) == has_markup, where
        assert page.locator("#planted, [style], style, script:not([src])").count() == 0, where
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, where
        found = Axe().run(page)
        assert found.violations_count == 0, (where, found.generate_report())

    with serving(study.folder, "--workers", "1", port=port) as server:
        page.goto(f"{server.url}/admin")
        audit()
        me = Experimenter(page, server.url, password.renew(study))
        me.go("Prolific")
        me.sees("1 returned")  # the server has synced by itself
        pages = {
            "/prolific": True,
            "/launch": False,
            "/blocks": False,
            "/blocks/new": True,
            "/items": True,
            "/words?tab=debrief": True,
            "/words?tab=task": True,
            "/words?tab=terms": True,
            "/words?tab=settings": True,
            "/people": True,
            f"/person?label={finisher.label}": True,
            "/results": False,
            "/link": False,
            "/log": False,
            "/pay/bonuses": False,
            "/pay/participants": False,
            "/pay": False,
        }
        for path, has_markup in pages.items():
            page.goto(f"{server.url}/admin{path}")
            audit(has_markup)
        me.press("Make a list to pay by hand")
        audit()
        me.go("Pay")
        audit()
        me.press("Approve…")
        me.sees("Approval is final")
        audit()
        me.go("Results")
        me.press("Make the report…")
        audit()
        page.goto(f"{server.url}/admin/item?id={item}")
        audit(has_markup=True)
        page.get_by_label("Option A").fill(f"{MARKUP}!")
        me.press("Review the change")
        audit(has_markup=True)
        page.goto(f"{server.url}/admin/person?label={quitter.label}")
        page.get_by_role("checkbox").press("Space")
        me.press("Erase for good")
        me.sees("The receipt is")
        audit()
        assert complaints == []
        page.goto(f"{server.url}/admin/item?id={MARKUP}")
        audit(has_markup=True)

        # The overview follows the study by itself, and says so when it can't.
        page.goto(f"{server.url}/admin/")
        audit()
        files = re.compile(r"\.(zip|json|html|csv)$|list$|/preview$|/admin$")
        assert {path for path in routes(lab.app, "GET") if not files.search(path)} <= seen
        lab.recruit().arrive()
        page.clock.run_for(10_000)
        expect(page.locator(".figures")).to_contain_text("Under way 1", use_inner_text=True)
    page.clock.run_for(10_000)
    expect(page.get_by_role("alert")).to_contain_text("out of date")
