import pytest

from studydb.design.blocks import open_blocks
from tests.support.prolific import StandIn
from tests.support.studies import configure
from tests.webexp.prolific.lab import Lab
from thinkcost.webexp.prolific import arrivals, client, publishing


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(client, "BACK_OFF_S", (0, 0))
    monkeypatch.setattr(publishing, "PUBLISHING_WAITS_S", (0, 0, 0))
    monkeypatch.setattr(arrivals, "PATIENCE_S", 60)  # however busy the machine


@pytest.fixture
def prolific(monkeypatch):
    """The stand-in, with the study's token. No test may break the OpenAPI file's rules."""
    with StandIn() as stand_in:
        for name, value in stand_in.env.items():
            monkeypatch.setenv(name, value)
        yield stand_in
    assert stand_in.faults == []


@pytest.fixture
def make_lab(make_study, cli, prolific):
    def make(**options):
        """Two open blocks of ten items, each wanting two participants."""
        study = make_study(**{"blocks": 2, "block_size": 10} | options)
        configure(
            study,
            design={"people_per_block": 2},
            server={"public_url": "https://study.example.org"},
        )
        open_blocks(study, [1, 2])
        return Lab(study, cli, prolific)

    return make


@pytest.fixture
def lab(make_lab):
    return make_lab()


@pytest.fixture
def live(lab):
    """Published on the stand-in, with room for more participants than the blocks need."""
    return lab.launch(12)


@pytest.fixture
def by_hand(lab, monkeypatch):
    """With no token, and nothing published yet."""
    monkeypatch.delenv("PROLIFIC_TOKEN")
    return lab
