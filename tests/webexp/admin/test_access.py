import io
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studydb.db.tables import metadata
from studydb.operations import password
from studydb.payments.codes import completion_code
from tests.support.participant import PREVIEW, Participant
from tests.webexp.admin.lab import Dashboard
from thinkcost.webexp.admin.access import MAX_UPLOAD_BYTES


def routes(app, method):
    rules = [rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/admin")]
    assert all(rule.methods <= {"GET", "HEAD", "OPTIONS", "POST"} for rule in rules)
    return sorted(rule.rule for rule in rules if method in rule.methods)


def everything(study):
    with study.read() as db:
        return {name: db.execute(table.select()).all() for name, table in metadata.tables.items()}


@pytest.fixture
def fields(live):
    """Enough for every route to do its work, were it let through."""
    person = live.recruit().arrive().answer(5)
    return {
        "who": person.label,
        "label": person.label,
        "reason": "asleep",
        "sure": "on",
        "action": "close",
        "block": "1",
        "id": "i0001",
        "list": f"{person.pid},1.00",
    }


def test_every_route_refuses_anyone_not_signed_in(lab, admin, fields):
    outsider, before = Dashboard(lab.app), everything(lab.study)
    form = fields | {"csrf_token": outsider.token()}
    walked = [(path, method) for method in ("GET", "POST") for path in routes(lab.app, method)]
    assert len(walked) >= 21
    for path, method in walked:
        if path != "/admin/sign-in":
            reply = outsider.client.open(path, method=method, query_string=fields, data=form)
            assert (reply.status_code, reply.location) == (303, "/admin/sign-in"), path
    assert everything(lab.study) == before
    for path in routes(lab.app, "GET"):
        assert admin.get(path, query_string=fields).status_code in (200, 302), path
    assert everything(lab.study) == before, "reading changes nothing"


def test_every_change_needs_its_own_csrf_token(lab, admin, fields):
    before = everything(lab.study)
    for path in routes(lab.app, "POST"):
        for token in ({}, {"csrf_token": "é"}, {"csrf_token": Dashboard(lab.app).token()}):
            reply = admin.client.post(path, data=fields | token)
            assert reply.status_code == 403, path
            assert "out of date" in reply.text
    assert everything(lab.study) == before
    assert admin.post("/blocks", **fields).status_code == 200
    assert everything(lab.study) != before


def test_nobody_gets_in_before_a_password_is_made(lab):
    reply = Dashboard(lab.app).post("/sign-in", password="")
    assert reply.status_code == 403
    assert "thinkcost password" in reply.text


def test_the_password_is_stored_only_as_a_hash_and_a_new_one_signs_everyone_out(lab, admin):
    made = lab.run("password").split()[-1]
    assert admin.get("/admin").status_code == 303
    assert admin.post("/sign-in", password=made[:-1]).status_code == 403
    admin.signed_in(f" {made}\n")
    stored = b"".join(path.read_bytes() for path in lab.study.folder.iterdir() if path.is_file())
    assert made.encode() not in stored


def test_a_copied_cookie_is_dead_after_signing_out(lab, admin):
    name = lab.app.config["SESSION_COOKIE_NAME"]
    copy = lab.app.test_client()
    copy.set_cookie(name, admin.client.get_cookie(name).value)
    assert copy.get("/admin").status_code == 200
    admin.post("/sign-out")
    assert copy.get("/admin").status_code == 303


def test_a_session_ends_by_itself(admin, monkeypatch):
    later = time.time() + password.SESSION_S + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert admin.get("/admin").status_code == 303


@pytest.mark.parametrize(
    ("address", "secure"),
    [
        ("https://elsewhere.test", True),
        ("http://study.example.org", True),
        ("http://localhost", False),
    ],
)
def test_the_cookie_is_secure_behind_https(lab, address, secure):
    cookie = lab.app.test_client().get("/admin/sign-in", base_url=address).headers["Set-Cookie"]
    assert ("; Secure" in cookie) == secure
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie


def test_only_the_experimenter_gets_a_code_from_a_preview(lab, admin):
    assert admin.get("/admin/preview?block=2").location == "/?preview=2"
    code = Participant(admin.client, PREVIEW).take_part()
    assert code == completion_code(lab.study, "completed")
    assert lab.stranger(PREVIEW).take_part() is None


def test_oversized_bodies_are_refused(lab, admin):
    outsider = Dashboard(lab.app)
    assert outsider.post("/sign-in", password="x" * 2**21).status_code == 413
    file = io.BytesIO(b"x" * (MAX_UPLOAD_BYTES + 1)), "export.csv"
    assert admin.post("/prolific/export", file=file).status_code == 413


TEXT = st.text(st.characters(codec="utf-8"), max_size=30) | st.sampled_from(
    ["", "\0", "-1", "1", "9" * 30, "9" * 5000, "all", "open", "i0001", "%", "../x", "a" * 24]
)
NAMES = ("who", "label", "reason", "action", "block", "id", "list", "skip", "group")


def test_no_input_crashes_a_route(make_lab, database_url):
    lab = make_lab(database_url=database_url).launch(4)
    label = lab.recruit().arrive().answer(5).label
    admin = Dashboard(lab.app).signed_in(password.renew(lab.study))
    token = admin.token()
    forms = [path for path in routes(lab.app, "POST") if "sign" not in path and "sync" not in path]

    @settings(max_examples=12)
    @given(st.fixed_dictionaries(dict.fromkeys(NAMES, TEXT | st.just(label))), st.binary(), TEXT)
    def walk(values, content, name):
        for path in routes(lab.app, "GET"):
            assert admin.get(path, query_string=values).status_code < 500, path
        for path in forms:
            form = values | {"csrf_token": token, "file": (io.BytesIO(content), ascii(name))}
            assert admin.client.post(path, data=form).status_code < 500, path

    walk()
    assert Dashboard(lab.app).post("/sign-in", password="\0é" * 9999).status_code == 403
