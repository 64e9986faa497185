import pytest

from studydb.design.blocks import open_blocks
from tests.support.participant import Participant
from thinkcost.webexp.app import create_app


@pytest.fixture
def small(make_study):
    """Two closed blocks of 4, and 4 unused items, on SQLite."""
    return make_study(blocks=2, block_size=4)


@pytest.fixture
def live(make_study, database_url):
    """The same with its blocks open, on each database."""
    study = make_study(blocks=2, block_size=4, database_url=database_url)
    open_blocks(study, [1, 2])
    return study


@pytest.fixture
def newcomer():
    return lambda study, link=None: Participant(create_app(study).test_client(), link)
