import pytest

from studydb.design.blocks import open_blocks
from studydb.operations import password
from tests.support.prolific import StandIn
from tests.support.studies import configure
from tests.webexp.admin.lab import Dashboard, Lab
from thinkcost.webexp.prolific import client


@pytest.fixture(autouse=True)
def _no_backing_off(monkeypatch):
    monkeypatch.setattr(client, "BACK_OFF_S", (0, 0))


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
    def make(*items, **options):
        """Two open blocks of ten items, each wanting two people."""
        study = make_study(*items, **{"blocks": 2, "block_size": 10} | options)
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
    """Published on the stand-in, with room for more people than the blocks need."""
    return lab.launch(12)


@pytest.fixture
def admin(lab):
    """The dashboard, signed in."""
    return Dashboard(lab.app).signed_in(password.renew(lab.study))
