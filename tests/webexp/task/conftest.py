from contextlib import ExitStack

import pytest

from tests.support.participant import Player
from tests.support.worker import serving_here
from tests.webexp.task.lab import Lab


def sections_and_draw(options):
    """Dict arguments are sections of study.toml, and the rest is the draw."""
    sections = {name: value for name, value in options.items() if isinstance(value, dict)}
    return sections, {name: options[name] for name in options.keys() - sections}


@pytest.fixture
def make_lab(make_study, database_url):
    """On both databases."""

    def make(**options):
        sections, draw = sections_and_draw({"blocks": 2, "block_size": 4} | options)
        return Lab(make_study(database_url=database_url, **draw), **sections)

    return make


@pytest.fixture
def lab(make_lab):
    """Two blocks. A person has 2 practice trials, then 4 items and 2 attention trials."""
    return make_lab()


@pytest.fixture
def make_site(make_study, monkeypatch):
    """A lab with a `url`, served from a thread, which starts faster than gunicorn."""
    monkeypatch.setattr("thinkcost.webexp.task.page.FIXATION_MS", 20)
    with ExitStack() as stack:

        def make(*items, **options):
            small = {"blocks": 1, "block_size": 2, "practice": 0}
            sections, draw = sections_and_draw(small | options)
            lab = Lab(make_study(*items, **draw), **sections)
            lab.url = stack.enter_context(serving_here(lab.app))
            return lab

        yield make


@pytest.fixture
def site(make_site):
    """One block. A person has 2 items and 2 attention trials."""
    return make_site()


@pytest.fixture
def player(page, site):
    """Fails the test if the page throws, or breaks its own security policy."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield Player(page, site.url)
    assert faults == []


@pytest.fixture
def elsewhere(browser):
    """Call it for a page in another browser. It takes Playwright's options for a context."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(browser.new_context(**options)).new_page()
