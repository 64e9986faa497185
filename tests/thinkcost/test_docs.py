import os
import re
import shlex
import subprocess
from pathlib import Path

import click
import pytest

from studydb.io.items.art import TEST_ITEMS
from tests.support import reference
from tests.support.art import archive, art_files
from tests.support.needs import ROOT
from tests.support.participant import Participant
from tests.support.server import THINKCOST, serving
from thinkcost.cli import main

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_reference_is_what_the_code_gives():
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), "run `make reference`"


def test_run_a_study_runs_as_written(tmp_path, publish):
    publish(archive(*art_files(TEST_ITEMS)))
    env = os.environ | {"PATH": f"{THINKCOST.parent}:{os.environ['PATH']}"}
    here = tmp_path
    for block in shell_blocks(ROOT / "docs/run-a-study.md"):
        if block == "thinkcost serve\n":  # which runs until it is stopped
            with serving(here) as server:
                link = re.search(r"\?preview=(\w+)", server.log.read_text())
                assert Participant(server.url, {"preview": link[1]}).arrive().answer().saved
            continue
        script = ["bash", "-ec", f"{block}pwd"]
        done = subprocess.run(script, cwd=here, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        here = Path(done.stdout.splitlines()[-1])
    assert ",greedy" in (tmp_path / "sandbox/report/tables/alignment.csv").read_text()
    assert (tmp_path / "stories/study.db").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_options_exist(page):
    lines = re.findall(r"^\s*thinkcost (.*?)\\?$", "".join(shell_blocks(page)), re.MULTILINE)
    for line in lines + re.findall(r"`thinkcost ([^`…]*)`", page.read_text()):
        words = shlex.split(re.sub(r"^-C \S+|&&.*", "", line), comments=True)
        command = main
        while isinstance(command, click.Group) and words:
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line
