"""What keeps the real server answering."""

import shutil

import httpx
import pytest

from studydb.design.blocks import open_blocks
from studydb.errors import StudyError
from studydb.study import Study
from tests.support.participant import Participant
from tests.support.proxy import proxying
from tests.support.server import free_port, serving
from tests.support.stalls import stalled_uploads
from tests.support.studies import configure
from thinkcost.webexp.app import HEADERS, create_app
from thinkcost.webexp.server import STALL_S


@pytest.fixture
def study(make_study):
    study = make_study(blocks=1, block_size=2)
    open_blocks(study, [1])
    return study


def test_stalled_uploads_hold_up_nobody_and_every_route_has_the_headers(study, cli, tmp_path):
    port, public = free_port(), free_port()
    cli("-C", study.folder, "deploy", f"localhost:{public}", "--port", port)
    study.refresh()
    with (
        serving(study.folder, port=port) as server,
        proxying(study, tmp_path) as proxy,
        stalled_uploads(public, 100, proxy.root),
        stalled_uploads(port, 100),
        proxy.client() as client,
    ):
        client.timeout = STALL_S / 2  # so that waiting them out doesn't pass
        assert Participant(client).take_part()
        replies = [
            *map(client.get, ("/", "/healthz", "/admin/", "/nowhere", "/static/task/main.js")),
            *(client.post(f"/api/{action}", json={}) for action in ("save", "join")),
            client.post("/api/save", content=iter([b" " * 600_000] * 2)),
        ]
        assert replies[-1].status_code == 413
        for reply in replies:
            assert {name.lower() for name in HEADERS} <= set(reply.headers), reply.url
        assert "Traceback" not in server.log.read_text()


def test_a_restart_after_a_typo_serves_the_last_good_settings(study):
    settings = study.folder / "study.toml"
    with Study.open_to_serve(study.folder) as served:
        configure(study, task={"question": "Which is odder?"})
        person = Participant(create_app(served).test_client()).arrive().answer(2)
    good = settings.read_text()
    settings.write_text(good.replace("people_per_block", "poeple_per_block"))
    with serving(study.folder) as server, httpx.Client(base_url=server.url) as client:
        assert "unknown key `design.poeple_per_block`" in server.log.read_text()
        person.client = client
        assert person.answer().finish()
        assert Participant(client).arrive().session["trials"][0]["question"] == "Which is odder?"
    with Study.open_to_serve(study.folder) as served:
        assert "poeple" in served.settings_error
        settings.write_text(good)
        served.follow_edits()
        assert served.settings_error is None


def test_a_study_that_was_never_served_does_not_start_with_a_typo(study):
    (study.folder / "study.toml").write_text("nmae = 1")
    with pytest.raises(StudyError, match="unknown key `nmae`"):
        Study.open_to_serve(study.folder)


def test_a_full_disk_is_unhealthy(study, monkeypatch):
    client = create_app(study).test_client()
    assert client.get("/healthz").status_code == 200
    full = shutil.disk_usage(study.folder)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert client.get("/healthz").status_code == 503
