import shutil
import socket
import threading
from types import SimpleNamespace

import httpx
import pytest
from flask import request
from werkzeug.serving import make_server

from studydb.db import schema
from studydb.operations import backup
from studydb.operations.preflight import findings
from tests.support.proxy import proxying
from tests.support.server import free_port
from tests.support.studies import configure
from thinkcost.webexp.app import create_app

VISITOR = "127.0.0.77"


def failures(study):
    return " ".join(text for level, text in findings(study.folder) if level == "FAIL")


@pytest.fixture
def site(small, cli):
    """The study behind the recipe's site, less the wait for a restart."""
    site = SimpleNamespace(app=create_app(small))
    server = make_server("127.0.0.1", 0, lambda *request: site.app(*request), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,)).start()
    site.stop = lambda: (server.shutdown(), server.server_close())
    configure(small, server={"public_url": f"https://localhost:{free_port()}"})
    cli("-C", small.folder, "deploy", "--port", server.port)
    (config,) = small.folder.glob("deploy/sites/*")
    config.write_text(config.read_text().replace("lb_try_duration 20s", ""))
    yield site
    site.stop()


def test_check_names_each_fault_of_the_public_address(
    small, site, make_study, tmp_path, monkeypatch
):
    backup.back_up(small)
    assert "doesn't answer over HTTPS" in failures(small)
    with proxying(small, tmp_path) as proxy:
        monkeypatch.setenv("SSL_CERT_FILE", str(proxy.root))
        assert failures(small) == ""

        def stripped(environ, start):
            def without(status, headers):
                return start(status, [h for h in headers if "Embedder" not in h[0]])

            return create_app(small)(environ, without)

        site.app = stripped
        assert "loses the Cross-Origin-Embedder-Policy header" in failures(small)
        site.app = create_app(make_study(blocks=1, block_size=2))
        assert "other than this study" in failures(small)
        site.stop()
        assert "status 502" in failures(small)


@pytest.mark.parametrize("recipe", [True, False], ids=["the recipe", "Caddy's default"])
def test_only_the_recipe_keeps_links_and_addresses_out_of_the_error_log(
    small, site, tmp_path, recipe
):
    config = small.folder / "deploy" / "Caddyfile"
    if not recipe:
        config.write_text(config.read_text().replace("include tls", "# include tls"))
    told = []
    site.app.before_request(lambda: told.append(str(request.environ)))
    with proxying(small, tmp_path) as proxy:
        address = ("127.0.0.1", httpx.URL(proxy.url).port)
        with socket.create_connection(address, source_address=(VISITOR, 0)) as plain:
            plain.sendall(b"GET /?resume=SECRET HTTP/1.1\r\n\r\n")  # http:// by mistake
            plain.recv(100)
        transport = httpx.HTTPTransport(verify=False, local_address=VISITOR)
        with httpx.Client(base_url=proxy.url, transport=transport, trust_env=False) as visitor:
            visitor.get("/?PROLIFIC_PID=SECRET")
            site.stop()
            assert visitor.get("/?resume=SECRET").status_code == 502
            referer = {"Referer": f"{proxy.url}/?resume=SECRET"}
            assert visitor.post("/api/save", headers=referer).status_code == 502
    log = proxy.log.read_text()
    assert "certificate obtained" in log
    assert ("SECRET" in log, VISITOR in log) == (not recipe, not recipe)
    assert "SECRET" in told[-1]
    assert VISITOR not in told[-1]


def test_check_names_everything_else_that_would_spoil_a_launch(small, cli, monkeypatch):
    (small.folder / "consent.md").write_text("Run by [[RESEARCHER]].")
    (small.folder / ".env").chmod(0o644)
    configure(small, prolific={"reward": 1.0})
    usage = shutil.disk_usage(small.folder)._replace(free=300_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)

    said = cli("-C", small.folder, "check", fails=True).output
    for cause in (
        "[[RESEARCHER]]",
        "chmod 600",
        "$6.00 an hour",
        "0.3 GB",
        "no backup",
        "public_url",
    ):
        assert cause in failures(small)
    assert "6 things to fix" in said
    assert "note  No block is open" in said

    monkeypatch.setattr(schema, "migrations_due", lambda db: True)
    assert "thinkcost migrate" in failures(small)
