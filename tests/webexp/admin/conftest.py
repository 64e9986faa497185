from functools import partial

import pytest
from click import ClickException
from flask import Flask
from jinja2 import FileSystemBytecodeCache

from studydb.errors import StudyError
from studydb.operations import background, outputs, password, preflight
from studydb.operations.preflight import Finding, Level
from tests.webexp.admin.lab import Dashboard, settle
from tests.webexp.prolific.conftest import _no_waiting, by_hand, lab, live, make_lab, prolific  # noqa: F401
from thinkcost.cli import main


@pytest.fixture(autouse=True)
def _commands_in_this_process(monkeypatch):
    """Which spares each a second of imports. The real server still starts its own."""
    run = partial(main, standalone_mode=False)

    def run_command(study, *arguments):
        try:
            return run(["-C", str(study.folder), *arguments]) or ""
        except ClickException as error:
            raise StudyError(error.message) from error

    for module in (background, outputs):
        monkeypatch.setattr(module, "run_command", run_command)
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
