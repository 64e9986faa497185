import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.design.formats import LETTERS, Choice, canonical, is_correct


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("B", "B"),
        (" new  YORK ", "Albany|New York"),
        ("１２", "12"),
        ("012.50", "12.5"),
        ("2,5", "2.5"),
        ("0,125", "1/8"),
        ("1,200", "1200"),
        ("1 200", "1,200"),
        ("−3", "-3"),
    ],
)
def test_case_spacing_and_the_spelling_of_a_number_do_not_count(typed, answer):
    assert is_correct(typed, answer)


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("A", "B"),
        ("", ""),
        ("1,200", "1.2"),
        ("1 1/2", "11/2"),
        ("-3", "3"),
        ("1/0", "0"),
        ("2,5", "25"),
    ],
)
def test_another_answer_is_wrong(typed, answer):
    assert not is_correct(typed, answer)


@given(st.text(max_size=12) | st.text("0123456789+-.,/ ", max_size=12))
def test_any_text_can_be_scored(text):
    assert canonical(text) == canonical(f" {text} ")


@given(st.integers(2, 6), st.data())
def test_a_choice_is_stored_as_the_option_that_stood_there(count, data):
    choice = Choice(tuple(f"option {letter}" for letter in LETTERS[:count]))
    rotation, place = (data.draw(st.integers(0, count - 1)) for _ in range(2))
    stored = choice.stored(LETTERS[place], rotation)
    assert choice.shown(rotation)[place] == f"option {stored}"
    assert choice.place(stored, rotation) == place
