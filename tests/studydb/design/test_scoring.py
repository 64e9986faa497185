import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.design.formats import LETTERS, Choice
from studydb.design.scoring import canonical, example_answer, is_correct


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
        ("C", "A|C"),
        ("50%", "0.5"),
        ("1e3", "1000"),
        ("north east", "north-east"),
        ("istanbul", "İstanbul"),
        ("ISPARTA", "ısparta"),
        ("½", "0.5"),
        ("2½", "2.5"),
        ("٠٫٥", "0.5"),
        (",5", "0.5"),
        ("l’eau", "l'eau"),
        ("Paris.", "Paris"),
        ("5²", "25"),
        ("2/7", r"\frac{2}{7}"),
        ("odd", r"\text{odd}"),
        (r"2\frac{1}{2}", "2.5"),
        (r"-2\frac{1}{2}", "-2.5"),
        (r"\frac{1}{\sqrt2}", r"\dfrac{\sqrt{2}}{2}"),
        ("sqrt(20)", r"2\sqrt{5}"),
        ("pi/2", r"\frac{\pi}{2}"),
        ("1 + x^2", "x^{2}+1"),
        ("(0.5, 3)", r"\left( \frac{1}{2}, 3 \right)"),
        (r"3 \times 10^{4}", "30,000"),
        ("3, 5", "3,5"),
        ("$18", "18"),
        ("18", r"\$18"),
        ("45°", "45"),
        ("42 apples", "42"),
        ("5", r"5\text{ cm}"),
        ("x = 7", "7"),
        ("7", "x=7"),
        ("12 + 30 = 42", "42"),
        ("0110₂", "110"),
        ("0b0110", "110"),
        ("12 + 30 = 42", "42 cm"),
        ("5cm", "5"),
        ("Paris!", "Paris"),
        ("73;", "73"),
        ("\u200f73\u200b", "73"),
        ("\u20115", "-5"),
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
        ("B", "A|C"),
        ("5%", "0.5"),
        ("many%", "few"),
        (r"2\frac{1}{2}", "10.5"),
        ("2½", "21/2"),
        ("5²", "52"),
        ("3, 5", "3.5"),
        ("3 5", "35"),
        ("47 + 26", "73"),
        ("5 m", "5 km"),
        ("5 million", "5"),
        ("5x", "5"),
        ("2 pi", "2"),
        ("5!", "5"),
        ("7", "2x + y = 7"),
        ("(3, 0.5)", "(0.5, 3)"),
        ("[1, 2)", "(1, 2)"),
        ("x - y", "y - x"),
        ("tea", "eat"),
        ("4e", "e4"),
        ("x >= 5", "5"),
        ("x != 5", "5"),
        ("y = 5", "x = 5"),
        ("3 fifths", "3"),
        ("5 or six", "5"),
        ("n!", "n"),
    ],
)
def test_another_answer_is_wrong(typed, answer):
    assert not is_correct(typed, answer)


@given(st.text(max_size=12) | st.text("0123456789+-.,/ ", max_size=12))
def test_any_text_can_be_scored(text):
    assert canonical(text) == canonical(f" {text} ")


@given(st.integers(2, 9), st.data())
def test_a_choice_is_stored_as_the_option_that_stood_there(count, data):
    choice = Choice(tuple(f"option {letter}" for letter in LETTERS[:count]))
    rotation, place = (data.draw(st.integers(0, count - 1)) for _ in range(2))
    stored = choice.stored(LETTERS[place], rotation)
    assert choice.shown(rotation)[place] == f"option {stored}"
    assert choice.place(stored, rotation) == place


@pytest.mark.parametrize(
    ("typed", "is_right"),
    [
        ("8 / (3 - 8/3)", True),
        ("8 ÷ [3 − (8 ÷ 3)] = 24", True),
        (r"24 = \frac{8}{3 - \frac{8}{3}}", True),
        (r"8 \div \left(3 - \frac{8}{3}\right)", True),
        ("8 : (3 - 8:3)", True),
        ("24", False),
        ("8 x 3", False),
        ("8 * 3 + 8 - 8", False),
        ("8 * 3 + 8 - 3 = 24", False),
        ("8 / (3 - 3) + 8", False),
        ("8 // (3 - 8/3)", False),
        ("__import__('os').getpid() * 0 + 8 / (3 - 8/3)", False),
    ],
)
def test_the_game_of_24_is_checked_by_working_the_expression_out(typed, is_right):
    assert is_correct(typed, "make 24 from 3 3 8 8") == is_right


def test_a_key_gives_an_answer_that_it_accepts():
    assert example_answer("silent|listen") == "silent"
    assert example_answer("make 24 from 3 3 8 8") == "8 / (3 - (8 / 3))"
    assert example_answer("make 24 from 1 1 1 1") == ""
