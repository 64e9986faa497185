import pytest

from studydb import frames
from studydb.db import tables as t
from studydb.design.items import Item

ITEMS = [
    Item("001", ("Which is larger?",), ("Mars", "Venus"), "B", 1),
    Item("002", ("Which is colder?",), ("Ice", "Steam"), "A", 1),
    Item("Q3", ("1 + 1 =",), ("2", "1"), "A", 2),
    Item("warm-up", ("Which is red?",), ("Blood", "Grass"), "A", 0),
    Item("spare", ("Which is wet?",), ("Sand", "Rain"), "B"),
]
FOUR = [
    Item("a", ("Which is a metal?",), ("Oak", "Wool", "Tin", "Clay"), "C", 1),
    Item("b", ("Which is a tree?",), ("Oak", "Wool", "Tin"), "A", 1),
]
TYPED = [
    Item("a", ("What is 700 + 500?",), (), "1200", 1),
    Item("b", ("How many legs has a snake?",), (), "0|none", 1),
]


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


class Importer:
    """A study of ITEMS, and the import command."""

    def __init__(self, study, cli, save):
        self.study, self._cli, self._save = study, cli, save

    def __call__(self, what, content, *options, fails=False):
        files = [self._save(content)] if isinstance(content, str | bytes) else content
        return self._cli(
            "-C", self.study.folder, "import", what, *files, *options, fails=fails
        ).output

    def refusal(self, what, content, *options):
        """The message, having checked that nothing was stored."""
        before = self.rows()
        output = self(what, content, *options, fails=True)
        assert self.rows() == before
        return output

    def rows(self):
        with self.study.read() as db:
            held = t.participants, t.trials, t.sample_versions, t.samples, t.items
            return [db.execute(table.select()).all() for table in held]

    def trials(self, *columns):
        columns = columns or ("participant_id", "item_id", "choice", "rt_ms")
        return _tuples(frames.load_trials(self.study), columns)

    def samples(self, *columns):
        return _tuples(frames.load_samples(self.study), columns or ("item_id", "run", "status"))


def _tuples(frame, columns):
    return list(frame[list(columns)].itertuples(index=False, name=None))


@pytest.fixture
def make_importer(make_study, cli, save):
    def make(items=ITEMS, **options):
        return Importer(make_study(items, task="plain", **options), cli, save)

    return make


@pytest.fixture
def importer(make_importer):
    return make_importer()
