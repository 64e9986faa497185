import pytest

from studydb import frames
from studydb.design.items import Item

ITEMS = [
    Item("001", ("Which is larger?",), ("Mars", "Venus"), "B", 1),
    Item("002", ("Which is colder?",), ("Ice", "Steam"), "A", 1),
    Item("Q3", ("1 + 1 =",), ("2", "1"), "A", 2),
    Item("warm-up", ("Which is red?",), ("Blood", "Grass"), "A", 0),
    Item("spare", ("Which is wet?",), ("Sand", "Rain"), "B"),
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
        before = self.trials(), self.samples()
        output = self(what, content, *options, fails=True)
        assert (self.trials(), self.samples()) == before
        return output

    def trials(self, *columns):
        columns = columns or ("participant_id", "item_id", "choice", "rt_ms")
        return _tuples(frames.load(self.study).trials, columns)

    def samples(self, *columns):
        return _tuples(frames.load(self.study).samples, columns or ("item_id", "run", "status"))


def _tuples(frame, columns):
    return list(frame[list(columns)].itertuples(index=False, name=None))


@pytest.fixture
def make_importer(make_study, cli, save):
    return lambda **options: Importer(make_study(ITEMS, task="plain", **options), cli, save)


@pytest.fixture
def importer(make_importer):
    return make_importer()
