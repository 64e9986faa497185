import io
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from werkzeug.security import generate_password_hash

from studydb.db import meta
from studydb.db.tables import metadata
from studydb.operations import password
from studydb.payments.codes import completion_code
from tests.support.participant import Participant
from tests.webexp.admin.lab import Dashboard, settle, words
from thinkcost.webexp.admin.forms import MAX_UPLOAD_BYTES


def routes(app, method):
    rules = [rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/admin")]
    assert all(rule.methods <= {"GET", "HEAD", "OPTIONS", "POST"} for rule in rules)
    assert not any(rule.arguments for rule in rules), "the walk would miss it"
    return sorted(rule.rule for rule in rules if method in rule.methods)


def everything(study, but=()):
    settle()
    files = {p: p.read_bytes() for p in study.folder.iterdir() if p.suffix in (".md", ".toml")}
    with study.read() as db:
        tables = metadata.tables.items()
        return files | {n: db.execute(table.select()).all() for n, table in tables if n not in but}


@pytest.fixture
def fields(live, admin):
    """Enough for most routes to do their work, were they let through."""
    person = live.recruit().arrive().answer(5)
    return {
        "who": person.label,
        "label": person.label,
        "reason": "asleep",
        "sure": "on",
        "action": "close",
        "block": "1",
        "id": "i0001",
        "receipt": "0A1B2C3D",
        "study": "x",
        "spending": "approve",
        "token": "x",
        "password": admin.password,
    }


def test_every_route_refuses_anyone_not_signed_in(lab, admin, fields):
    outsider, before = Dashboard(lab.app), everything(lab.study)
    form = fields | {"csrf_token": outsider.token()}
    walked = [(path, method) for method in ("GET", "POST") for path in routes(lab.app, method)]
    assert len(walked) >= 50
    for path, method in walked:
        if path != "/admin/sign-in":
            reply = outsider.client.open(path, method=method, query_string=fields, data=form)
            assert (reply.status_code, reply.location) == (303, "/admin/sign-in"), path
    assert everything(lab.study) == before

    before = everything(lab.study, but=["background"])
    absent = ("report.", "export.", "-list", "erased")
    for path in routes(lab.app, "GET"):
        expected = (400, 404) if any(part in path for part in absent) else (200, 302)
        assert admin.get(path, query_string=fields).status_code in expected, path
    assert everything(lab.study, but=["background"]) == before, "reading changes nothing"


def test_every_change_needs_its_own_csrf_token(lab, admin, fields):
    before, anothers = everything(lab.study), Dashboard(lab.app).token()
    for path in routes(lab.app, "POST"):
        for token in ({}, {"csrf_token": "é"}, {"csrf_token": anothers}):
            reply = admin.client.post(path, data=fields | token)
            assert reply.status_code == 403, path
            assert "out of date" in reply.text
    assert everything(lab.study) == before
    assert admin.post("/blocks", **fields).status_code == 200
    assert everything(lab.study) != before


def test_every_route_refuses_an_oversized_body_with_a_page(lab, admin):
    before, body = everything(lab.study), b"x" * (MAX_UPLOAD_BYTES + 1)
    for path in routes(lab.app, "POST"):
        reply = admin.client.post(path, data=body, content_type="multipart/form-data; boundary=b")
        assert reply.status_code == 413, path
        assert "Nothing was changed: that is over the limit of 20 MB. Go back" in words(reply)
    assert everything(lab.study) == before
    assert Dashboard(lab.app).post("/sign-in", password="x" * 2**21).status_code == 413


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


def test_the_right_password_works_amid_wrong_ones_which_write_nothing(make_study, database_url):
    study = make_study(blocks=1, block_size=2, database_url=database_url)
    wrong, right = password.renew(study), password.renew(study)
    assert len(bytes.fromhex(right.replace("-", ""))) * 8 == 96

    def attempt(guess):
        try:
            return bool(password.sign_in(study, guess))
        except password.WrongPassword:
            return False

    before = everything(study)
    with study.write():  # a guess that wrote would wait for this, as saves would wait for it
        assert not any(map(attempt, [wrong] * 20))
    assert everything(study) == before
    with ThreadPoolExecutor(4) as pool:
        guesses = ([wrong] * 15 + [right]) * 4
        assert list(pool.map(attempt, guesses)) == [guess == right for guess in guesses]


def test_a_password_with_a_slow_hash_works_and_is_quick_from_then_on(lab):
    old = "-".join(["abc123"] * 4)
    with lab.study.write() as db:
        stored = {"hash": generate_password_hash(old), "attempts": [time.time()] * 10}
        meta.put(db, "dashboard", stored | {"sessions": {}})
    Dashboard(lab.app).signed_in(old)
    with lab.study.read() as db:
        assert not meta.get(db, "dashboard")["hash"].startswith("scrypt")
    Dashboard(lab.app).signed_in(old)


def test_signing_in_leads_to_the_page_that_was_asked_for(lab):
    visitor, secret = Dashboard(lab.app), password.renew(lab.study)
    visitor.get("/admin/items?block=2")
    assert visitor.post("/sign-in", password=secret).request.full_path == "/admin/items?block=2"
    visitor.post("/sign-out")
    led = visitor.post("/sign-in?next=//elsewhere.test", password=secret)
    assert led.request.path.rstrip("/") == "/admin"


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


def test_the_cookie_is_secure_behind_https(lab):
    secure = {"https://elsewhere.test": 1, "http://study.example.org": 1, "http://localhost": 0}
    for address, times in secure.items():
        cookie = lab.app.test_client().get("/admin/sign-in", base_url=address).headers["Set-Cookie"]
        assert cookie.count("; Secure") == times
        assert "HttpOnly" in cookie
        assert "SameSite=Lax" in cookie


def test_only_the_experimenter_gets_a_code_from_a_preview(lab, admin):
    link = dict(parse_qsl(urlsplit(admin.get("/admin/preview?block=2").location).query))
    assert link["preview"] == "2"
    assert Participant(admin.client, link).take_part() == completion_code(lab.study, "completed")
    assert lab.stranger(link).take_part() is None


TEXT = st.text(st.characters(codec="utf-8"), max_size=30) | st.sampled_from(
    ["", "\0", "-1", "1", "9" * 30, "9" * 5000, "all", "open", "i0001", "%", "../x", "a" * 24]
)
NAMES = (
    *("who", "label", "reason", "action", "block", "id", "list", "skip", "group", "line", "answer"),
    *("version", "content", "fingerprint", "places", "token", "stamp", "study", "receipt", "route"),
)


def test_no_input_crashes_a_route(make_lab, database_url):
    lab = make_lab(database_url=database_url).launch(4)
    label = lab.recruit().arrive().answer(5).label
    admin = Dashboard(lab.app).signed_in(password.renew(lab.study))
    fixed = {"csrf_token": admin.token(), "password": admin.password}
    takes_no_text = ("sign", "sync", "backup", "check", "pause", "results")
    forms = [p for p in routes(lab.app, "POST") if not any(part in p for part in takes_no_text)]

    @settings(max_examples=5, phases=[Phase.generate])
    @given(st.fixed_dictionaries(dict.fromkeys(NAMES, TEXT | st.just(label))), st.binary(), TEXT)
    def walk(values, content, name):
        for path in routes(lab.app, "GET"):
            assert admin.get(path, query_string=values).status_code < 500, path
        for path in forms:
            form = values | fixed | {"file": (io.BytesIO(content), ascii(name))}
            assert admin.client.post(path, data=form).status_code < 500, path
        assert "Something went wrong" not in str(everything(lab.study)["background"])

    walk()
    assert Dashboard(lab.app).post("/sign-in", password="\0é" * 9999).status_code == 403
