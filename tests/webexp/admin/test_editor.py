import socket

import pytest

from studydb.design.blocks import close_blocks
from studydb.design.freeze import deviations
from studydb.operations import hosts, password
from studydb.study import Study
from tests.webexp.admin.lab import Dashboard, form_of, words
from thinkcost.webexp.admin.editor import TABS
from thinkcost.webexp.app import create_app
from thinkcost.webexp.prolific.client import Client


@pytest.fixture
def fresh(make_study):
    """Nothing is frozen."""
    study = make_study(blocks=1, block_size=2)
    return study, Dashboard(create_app(study)).signed_in(password.renew(study))


def edit(admin, tab, **typed):
    return admin.submit(admin.get(f"/admin/words?tab={tab}"), "/words", **typed)


def test_saving_a_form_as_it_was_changes_nothing(fresh):
    study, admin = fresh
    before = (study.folder / "study.toml").read_bytes()
    for tab in TABS:
        assert "Nothing had changed" in words(edit(admin, tab, password=admin.password)), tab
    assert (study.folder / "study.toml").read_bytes() == before


def test_a_change_of_terms_touches_only_its_own_values(fresh):
    study, admin = fresh
    path = study.folder / "study.toml"
    before = path.read_text()
    title = 'A "title" \\ with\nodd # things'
    typed = {
        "prolific.reward": " 2.75",
        "prolific.title": title,
        "prolific.countries": "A\r\n\r\nB",
    }
    page = edit(admin, "terms", **typed, **{"design.people_per_block": "12"})
    assert "$2.75 · $16.50 an hour" in words(page)
    offer = study.settings.prolific
    assert (offer.reward, offer.title, offer.countries) == (2.75, title, ("A", "B"))
    changed = set(path.read_text().splitlines()) - set(before.splitlines())
    assert len(changed) == 4
    assert any(line.startswith("people_per_block = 12  # ") for line in changed)
    assert "edit file study.toml, settings prolific.reward design" in words(admin.get("/admin/log"))


@pytest.mark.parametrize(
    ("tab", "name", "typed", "cause"),
    [
        ("terms", "prolific.reward", "2,50", "Reward must be a number, such as 2.5."),
        ("task", "task.comprehension.options", "One", "Its options must have 2 or more entries."),
        ("task", "task.comprehension.answer", "97", "there are 3 options"),
        ("settings", "content", "name = = 1", "not valid TOML"),
        ("consent", "content", "\x1b[2J words", "can't be shown"),
    ],
)
def test_a_faulty_edit_is_refused_and_stays_in_the_form(fresh, tab, name, typed, cause):
    study, admin = fresh
    before = (study.folder / TABS[tab].file).read_bytes()
    page = edit(admin, tab, **{name: typed}, password=admin.password)
    assert cause in words(page)
    assert form_of(page, "/words")[name] == [typed]
    assert admin.password not in page.text
    assert (study.folder / TABS[tab].file).read_bytes() == before


def test_someone_elses_change_is_never_overwritten(fresh):
    study, admin = fresh
    for tab, typed in ("debrief", {"content": "Mine."}), ("terms", {"prolific.minutes": "7"}):
        page, path = admin.get(f"/admin/words?tab={tab}"), study.folder / TABS[tab].file
        theirs = path.read_text().replace("reward = 2", "reward = 3") + "\n# Theirs.\n"
        path.write_text(theirs)
        for _ in range(2):
            page = admin.submit(page, "/words", **typed)
            assert "This form is out of date" in words(page)
        assert path.read_text() == theirs


def test_the_preview_shows_what_is_typed_and_saves_nothing(fresh):
    study, admin = fresh
    form = form_of(admin.get("/admin/words"), "/words") | {"content": "**Bold** <b>plain</b>"}
    for whole_page in ("", "yes"):
        shown = admin.post("/words/preview", **form, whole_page=whole_page).text
        assert "<strong>Bold</strong> &lt;b&gt;plain" in shown
    assert "Bold" not in (study.folder / "consent.md").read_text()


def test_a_change_after_the_freeze_asks_and_is_a_deviation(lab, admin):
    page = edit(admin, "instructions", content="Be slow.\r\n\r\nVery.")
    assert "The task's instructions changed." in words(page)
    assert deviations(lab.study) == []
    assert "Now a deviation" in words(admin.submit(page, "/words"))
    assert lab.study.wording.instructions == "Be slow.\n\nVery."
    assert "The task's instructions changed." in words(admin.get("/admin/blocks"))

    unfinished = {"content": "Ask [[NAME]].", "sure": "yes"}
    assert "while participants can join" in words(edit(admin, "consent", **unfinished))
    close_blocks(lab.study, [1, 2])
    assert "Saved" in words(edit(admin, "consent", **unfinished))


def test_broken_settings_show_on_every_page_and_are_fixed_with_the_password(make_study):
    study = make_study(blocks=1, block_size=2)
    secret, path = password.renew(study), study.folder / "study.toml"
    Study.open_to_serve(study.folder).close()
    path.write_text((good := path.read_text()).replace("margin", "margn"))
    with Study.open_to_serve(study.folder) as restarted:
        admin = Dashboard(create_app(restarted)).signed_in(secret)
        for page in (
            "",
            "launch",
            "blocks",
            "words",
            "people",
            "prolific",
            "pay",
            "results",
            "log",
        ):
            assert "unknown key server.margn" in words(admin.get(f"/admin/{page}"))
        assert "Fix the study's files" in words(admin.post("/blocks", action="pilot", block=1))
        assert admin.get("/admin/words?tab=terms").location.endswith("tab=settings")
        assert "not the password" in words(edit(admin, "settings", content=good, password="x"))
        assert "margn" not in words(edit(admin, "settings", content=good, password=secret))


def test_an_edit_that_would_miss_another_host_is_refused(make_study, new_database, monkeypatch):
    study = make_study(blocks=1, block_size=2, database_url=new_database())
    admin = Dashboard(create_app(study)).signed_in(password.renew(study))
    hosts.announce(study)
    assert "Saved" in words(edit(admin, "debrief", content="One host."))
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(socket, "gethostname", lambda: "second")
        hosts.announce(study)
    assert "also served from second:" in words(edit(admin, "debrief", content="Two hosts."))
    assert "also served" in words(admin.post("/prolific/token", token="t", password=admin.password))
    assert study.debrief == "One host."
    monkeypatch.setattr(hosts, "REMEMBERED_S", 0)
    assert "Saved" in words(edit(admin, "debrief", content="One again."))


def test_the_token_goes_into_the_private_file_and_is_never_shown(fresh, monkeypatch):
    monkeypatch.setattr(Client, "check_token", lambda client: None)
    study, admin = fresh
    path = study.folder / ".env"
    before = path.read_text()
    for token, secret in ("abc", "wrong"), ("abc\nTHINKCOST_SECRET=x", admin.password):
        assert admin.post("/prolific/token", token=token, password=secret).status_code == 400
    for token in ("first-token", "second-token"):
        assert token not in admin.post("/prolific/token", token=token, password=admin.password).text
    assert path.read_text() == f"{before}PROLIFIC_TOKEN=second-token\n"
    assert path.stat().st_mode & 0o077 == 0
    assert "second-token" not in admin.get("/admin/log").text
