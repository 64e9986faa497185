import itertools
import signal
import socket
import threading
from contextlib import ExitStack
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from tests.support.browser import chromium
from tests.support.postgres import cluster
from tests.support.studies import new_study
from thinkcost.cli import main

# A shell's background job ignores Ctrl+C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dead_url():
    """An address where nothing listens, since the port is held here."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture(autouse=True)
def _no_real_settings(monkeypatch, dead_url):
    """No test may use a developer's own database or tokens, or reach a real service."""
    for name in (
        "THINKCOST_DATABASE_URL",
        "THINKCOST_SECRET",
        "PROLIFIC_TOKEN",
        "OPENROUTER_API_KEY",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in ("PROLIFIC_API_URL", "OPENROUTER_API_URL", "THINKCOST_ART_URL"):
        monkeypatch.setenv(name, dead_url)


@pytest.fixture(scope="session")
def new_database():
    """Call it for the URL of an empty PostgreSQL database."""
    with cluster() as make:
        yield make


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Runs a test on both databases: pass it to `make_study`."""
    return request.getfixturevalue("new_database")() if request.param == "postgresql" else None


@pytest.fixture
def make_study(tmp_path):
    """Takes the arguments of `new_study`, less the folder."""
    folders = (tmp_path / f"study{n}" for n in itertools.count(1))
    with ExitStack() as stack:
        yield lambda *args, **kw: stack.enter_context(new_study(next(folders), *args, **kw))


@pytest.fixture
def study(make_study):
    """Four closed blocks of 40, 2 practice items and a pool of 40, on SQLite."""
    return make_study()


@pytest.fixture
def cli():
    """`cli("-C", folder, "status")` gives Click's result, having checked the exit code."""

    def run(*args, fails=False, input=None):
        result = CliRunner().invoke(main, list(map(str, args)), input, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result

    return run


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves bytes as ART's archive."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("THINKCOST_ART_URL", f"http://127.0.0.1:{server.server_port}/anli.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield (tmp_path / "anli.zip").write_bytes
        server.shutdown()


# Playwright keeps an event loop running, which would break later tests that start their own.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        yield context.new_page()
