import pytest
from flask import Flask
from jinja2 import FileSystemBytecodeCache

from studydb.operations import password, preflight
from studydb.operations.preflight import Finding, Level
from tests.webexp.admin.lab import Dashboard, run_commands_here, settle
from tests.webexp.prolific.conftest import _no_waiting, by_hand, lab, live, make_lab, prolific  # noqa: F401


@pytest.fixture(autouse=True)
def _commands_in_this_process(monkeypatch):
    """The real server still starts its own."""
    run_commands_here(monkeypatch)
    yield
    settle()


@pytest.fixture(autouse=True)
def _no_visit_to_the_made_up_address(monkeypatch):
    monkeypatch.setattr(preflight, "address", lambda _: Finding(Level.OK, "It answers."))


@pytest.fixture(autouse=True)
def _templates_compiled_once(monkeypatch, tmp_path_factory):
    cache = FileSystemBytecodeCache(str(tmp_path_factory.getbasetemp()))
    monkeypatch.setattr(Flask, "jinja_options", {"bytecode_cache": cache})


@pytest.fixture
def admin(lab):  # noqa: F811
    """The dashboard, signed in."""
    return Dashboard(lab.app).signed_in(password.renew(lab.study))
