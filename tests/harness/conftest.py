import time

import pytest
from sqlalchemy import select

from studydb.db import tables
from studydb.settings.models import Model
from tests.harness import tiny
from tests.harness.openrouter import openrouter
from tests.harness.server import stand_in
from tests.support.needs import missing
from tests.support.studies import configure
from thinkcost.harness.parsing.reader import Asked, Reader
from thinkcost.harness.parsing.tokenizer import Tokenizer

TWO = Asked(("Apples did it.", "Berries did it."))


@pytest.fixture(scope="session")
def tokenizers(tmp_path_factory):
    """A folder of tokenizers: plain, opened, harmony, and unmarked (its markers are mere text)."""
    folder = tmp_path_factory.mktemp("tokenizers")
    for template in tiny.TEMPLATES:
        tiny.make_tokenizer(template).save_pretrained(folder / template)
    tiny.make_tokenizer(markers=False).save_pretrained(folder / "unmarked")
    return folder


@pytest.fixture(scope="session")
def make_reader(tokenizers, dead_url):
    def make(trace="think", tokenizer="plain", model="stand-in:1b", **more):
        entry = {"backend": "openai", "base_url": dead_url, **more}
        settings = Model(**entry, model=model, trace=trace, tokenizer=tokenizer)
        return Reader(settings, Tokenizer(settings, tokenizers) if tokenizer else None)

    return make


@pytest.fixture(scope="session")
def one_thread():
    """torch's threads wait on each other for minutes where tests share the cores."""
    try:
        import torch
    except ImportError:
        missing("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, one_thread):
    folder = tmp_path_factory.mktemp("tiny")
    tiny.train_on_filler(folder / "model", folder / "study")
    return folder / "model"


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    """Pauses are a fiftieth of their length."""
    monkeypatch.setattr("thinkcost.harness.backends.server.pacing.FIRST_PAUSE_S", 0.01)
    monkeypatch.setattr("thinkcost.harness.backends.server.pacing.LONGEST_PAUSE_S", 0.4)
    monkeypatch.setattr("thinkcost.harness.saver.RETRY_S", 0.04)


@pytest.fixture
def router(monkeypatch, tokenizers):
    """The stand-in for OpenRouter, with a small tokenizer in place of each model's own."""
    monkeypatch.setattr(
        "thinkcost.harness.parsing.tokenizer.locate", lambda *_: str(tokenizers / "plain")
    )
    with openrouter() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def server():
    with stand_in() as running:
        yield running


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Lab:
    """A study of two blocks of three items, with one model, `m`."""

    def __init__(self, study, cli, **model):
        self.study, self._cli, self._model = study, cli, {}
        self.set(**model)

    def set(self, **changes):
        """None takes a setting out."""
        self._model = {k: v for k, v in (self._model | changes).items() if v is not None}
        configure(self.study, models={"m": self._model})

    def __call__(self, *args, **kw):
        return self._cli("-C", self.study.folder, *args, **kw).output

    def rows(self):
        version = tables.sample_versions.c["condition", "hash"]
        query = select(tables.samples, version, tables.item_versions.c.item_id)
        query = query.join(tables.sample_versions).join(tables.item_versions)
        with self.study.read() as db:
            rows = db.execute(query).all()
        return sorted(rows, key=lambda r: (r.condition, r.item_id, r.run, r.rotation, r.id))


@pytest.fixture
def make_lab(make_study, cli):
    def make(database_url=None, **model):
        return Lab(make_study(blocks=2, block_size=3, database_url=database_url), cli, **model)

    return make


@pytest.fixture
def served(server, tokenizers):
    """The settings of a model on the stand-in. Its name is no hub id, so no test looks it up."""
    return {
        "backend": "openai",
        "model": "stand-in:1b",
        "base_url": server.url,
        "trace": "think",
        "tokenizer": str(tokenizers / "plain"),
        "retries": 0,
    }


@pytest.fixture
def lab(make_lab, served):
    return make_lab(**served)


class Panel(Lab):
    """A study with no model yet."""

    def __init__(self, study, cli):
        self.study, self._cli = study, cli

    def __call__(self, *args, **kw):
        said = super().__call__(*args, **kw)
        self.study.refresh()
        return said

    @property
    def models(self):
        self.study.refresh()
        return self.study.settings.models


@pytest.fixture
def panel_lab(make_study, cli):
    return Panel(make_study(blocks=1, block_size=2), cli)
