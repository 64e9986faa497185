from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.design.draw import draw_blocks
from studydb.design.items import Item
from studydb.errors import StudyError
from studydb.settings.design import Design
from tests.support.studies import filler_items

ART = Design(max_length_gap=1, distinct_openings=True)


@given(seed=st.integers(0, 10**6))
def test_blocks_are_disjoint_and_balanced_in_key_and_length(seed):
    drawn = draw_blocks(filler_items(400), ART, seed, blocks=4, practice=2)
    assert len({item.item_id for item in drawn}) == 162
    keys = Counter((item.block, item.answer) for item in drawn)
    assert keys == {(block, key): 20 if block else 1 for block in range(5) for key in "AB"}
    words = [sum(item.word_count for item in drawn if item.block == n) for n in (1, 2, 3, 4)]
    assert max(words) - min(words) <= 12


def test_the_seed_alone_decides_the_draw():
    pool = filler_items(300)
    assert draw_blocks(pool, ART, 7, 4) == draw_blocks(pool[::-1], ART, 7, 4)
    assert draw_blocks(pool, ART, 7, 4) != draw_blocks(pool, ART, 8, 4)


def test_uneven_options_and_repeated_openings_are_left_out():
    pool = [
        Item("used", ("It rained.", "Wet."), ("one two", "three four"), "A", block=1),
        Item("echo", ("it  rained", "Dry."), ("one two", "three four"), "A"),
        Item("uneven", ("It snowed.", "Cold."), ("one", "two three four"), "A"),
        Item("twin1", ("It hailed.", "Loud."), ("one two", "three"), "B"),
        Item("twin2", ("It hailed!", "Soft."), ("one two", "three"), "B"),
    ]
    (drawn,) = draw_blocks(pool, ART.model_copy(update={"block_size": 1}), 1, blocks=1)
    assert drawn.item_id.startswith("twin")
    assert drawn.block == 2
    with pytest.raises(StudyError, match="need 2 items, but only 1 unused"):
        draw_blocks(pool, ART.model_copy(update={"block_size": 2}), 1, blocks=1)


def test_a_pool_with_one_key_still_fills_its_blocks():
    pool = [replace(item, answer="A") for item in filler_items(80)]
    assert Counter(item.block for item in draw_blocks(pool, ART, 1, 2)) == {1: 40, 2: 40}
