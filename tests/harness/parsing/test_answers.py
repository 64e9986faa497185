import json
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from studydb.design.formats import LETTERS
from studydb.design.scoring import canonical, is_correct
from tests.support.needs import shared_data
from thinkcost.harness.parsing.answers import read_answer

STORIES = ("It rained.", "It stayed dry during the night.")
CITIES = ("Sydney", "Brasilia", "New York", "New York City", "St. Louis", "Washington, D.C.")
NINE = (*CITIES, "Oslo", "Lima", "Nothing follows.")


def read_choice(text):
    return read_answer(text, STORIES)


@pytest.mark.parametrize(
    "text",
    [
        "B",
        "(b)",
        "ANSWER: **B**",
        "Answer: $B$",
        "Answer: (b)",
        "answer: b.",
        r"\boxed{\text{B}}",
        r"The final answer is $\boxed{B}$.",
        r"Answer: \(\mathrm{B}\)",
        "Hypothesis B",
        "**Answer:** Hypothesis B",
        "### Final Answer\n**B**",
        "Answer:\n\nB",
        "Answer：B",
        '{"answer": "B"}',
        "<answer>B</answer>",
        "Answer: Conclusion B",
        "Answer: option (b)",
        "The correct answer is B, because A ignores the rain.",
        "Answer: B (A is too vague)",
        "Answer: B, not A.",
        "Answer: B\n\nIf the answer is A, the seat would be dry.",
        "Answer: A\nWait, the seat was soaked. So the answer is B.",
        "Answer: a neighbour's hose fits.\nAnswer: B",
        "Answer: B\nAnswer: A neighbour's hose fits.",
        'I must finish with "Answer: A" or "Answer: B".\nAnswer: B',
        "Hypothesis B: It stayed dry during the night.",
        "Hypothesis A: Rain.\nHypothesis B: A hose.\nSo Hypothesis B better explains both.",
        "The most plausible hypothesis is Hypothesis B: It stayed dry.",
        "To see whether A is more plausible, think. Hypothesis B is the more plausible one.",
        "Answer: <B>",
        "答案：B",
        "Antwort: B",
        "La respuesta correcta es la B.",
        "Therefore, the correct answer is B: 0.5 m/a.",
        "**Therefore, the correct sequence of steps is option B.**",
        "The closest answer choice is (B) 12.6.",
        "<|begin_of_box|>B<|end_of_box|>",
        "Answer: B, and I am sure.",
        "Answer: (B) she missed the bus",
        "The best answer is: (B) little purple shoe.",
        "A seems more plausible at first, but it leaves the coat.\n\nAnswer: (B) she walked",
        "A seems more plausible at first, but it leaves the coat.\n\n**B**",
        "Rain explains it. The likelier event is therefore:\n\n**B. She walked home.**",
        "A. Rain: unlikely\nB. A hose: fits\n\n**B**",
        "B\n\nA. Rain is unlikely.\nB. A hose fits.",
        "Answer: It stayed dry during the night.",
        "Answer: B) It stayed dry during the night, and A does not fit.",
        "Answer: B\n\nA seems more plausible at first, but it fails.",
        "Answer: B\n\nA would actually leave the seat dry.",
        "Answer: B - A is too vague",
        "Answer: B, because neither A nor anything else fits.",
        r"Answer: $$\boxed{B}$$",
        "Answer: *B*",
        "Answer: __B__",
        "Answer: <b>B</b>",
        "**Answer**: B",
        "Answer - B",
        'Answer: "B"',
        "> Answer: B",
        "I choose B.",
        "I'd go with B.",
        "The answer is not A. It is B.",
        "## Answer\n\nB. A hose was on.\n\nIt fits.",
        "Correct option: B",
        "The answer is most likely B.",
        "Answer: B\nOption A is right about the rain.",
        "Answer: B\nMany people say the answer is A.",
        "The likelier event is therefore:\n\n**B. It did not rain.**",
        "Hypothesis B is more plausible. Hypothesis A is more likely to leave the seat dry.",
        "Answer: A\nAnswer: B seems right after all.",
        "Answer: B (Invalid)",
        "Answer: Invalid (B)",
        "Answer: B is more plausible than A.",
        "Based on both observations the answer is B.",
        "Answer: A\nWait A does not fit so the answer is B.",
        "Answer: B\n\nThe tempting answer is A, but it ignores the rain.",
        "Answer: B\n\nOne might think the answer is A, but it fails.",
        "Answer: B\n\nThis answer is a better fit than A.",
        "**Answer: B**\n\n**Why this answer:** A is less likely.",
        "Answer: B\n\nThe reason for this answer is that A contradicts it.",
        "Answer:\nHypothesis A: Rain.\nHypothesis B: A hose.\nSo Hypothesis B is more plausible.",
        "To find the answer:\nHypothesis A says it rained. B is more plausible.",
    ],
)
def test_a_stated_answer_is_read(text):
    assert read_choice(text) == "B"


@pytest.mark.parametrize(
    "text",
    ["Answer: A", "answer: a", "Answer: A because it rained", "Answer: A.\nB is odd.", "A) Rain."],
)
def test_a_is_told_from_the_article(text):
    assert read_choice(text) == "A"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Answer: A or B",
        "You suggested that the answer is (A), but that cannot be right. Only the rain fits.",
        "According to my friend the answer is A.",
        "The answer is A, but that is wrong.",
        "Let us take each step.\n\n1. sugar + yeast ---> A\n   In this step the sugar is split",
        "sugar + yeast → A",
        "Answer: A/B",
        "Answer: A, B",
        "Answer: (A) or (B)",
        "Answer: **A** or **B**",
        "Answer: both A and B",
        "Answer: Hypothesis A and Hypothesis B",
        "Answer: A (or maybe B)",
        "Answer: neither",
        "Answer: not B",
        "Answer: B\nOn second thought, the answer is neither.",
        'Finish with "Answer: A" or "Answer: B".',
        "Answer: a neighbour's hose fits.",
        "Answer: A neighbour's hose fits.",
        "Answer: Bob",
        "Answer: C",
        "Hypothesis A: It rained.\nHypothesis B: It stayed dry.",
        "Hypothesis A: It rained. Hypothesis B: It stayed dry.",
        "Hypothesis A\nfits the rain\nHypothesis B",
        "Not B",
        "I can't say whether hypothesis A is more plausible.",
        "Neither A nor B is correct.",
        "I don't think the answer is A.",
        "It is unlikely that A is correct.",
        "Answer: Valid",
        "Answer: A. No wait, B.",
        "Answer: A\n\nActually, I meant option B.",
        "Answer: A\nAnswer: the second one",
        "Answer: A\nAnswer: C",
        "Answer: A\nAnswer: most likely it stayed dry all night",
        "Answer: A\n\nHowever, B is more plausible.",
        "Answer: (A) is less likely.",
        "Answer: (A) leaves the coat unexplained.",
        "Answer: (A) rain or (B) a hose",
        "Answer: A. It stayed dry during the night.",
        "Answer: A?",
        "Answer: A... no, B",
        "Answer: A\n\nThat was a mistake; it is B.",
        "Answer: A (incorrect)",
        "Answer: (A) sounds odd, so (B)",
        "Answer:\nA) Rain - doubtful.\nIt is dry.\nB) A hose - likely.",
        "At first I thought the answer is A, but no.",
        "The least plausible answer is A.",
        "Eliminated:\nA",
        "Answer: e.g. rain",
        "Answer: A Hose Was On",
        "Answer: Eliminate A",
        r"\boxed{A} or \boxed{B}",
        r"\boxed{A} is wrong.",
        "Hypothesis A seems more plausible at first, but she walked.",
        "While A is more plausible for the seat, it fails on the coat.",
        "Why not the other:\nA. Rain would soak the coat.",
        "B fits well.\nHypothesis A: rain fails to explain the coat.",
        "Hypothesis A: this does not fit.",
        "If A is correct, the seat is dry.",
        "Answer: Invalid, as some A are not B.",
        "Answer: All A are B, so invalid.",
        "Answer: Although B is tempting, it fails.",
        "Answer: Hypothesis A is less plausible than Hypothesis B.",
        "Answer: A\n\nActually, no.\n\n**B**",
    ],
)
def test_what_names_no_one_option_is_no_choice(text):
    assert read_choice(text) is None


@pytest.mark.parametrize(
    ("options", "text", "letter"),
    [
        (("Valid", "Invalid"), "Answer: Valid", "A"),
        (("Valid", "Invalid"), "**Answer: invalid**, as some A are not B.", "B"),
        (("Valid", "Invalid"), "Answer: B (Invalid)", "B"),
        (("Valid", "Invalid"), "Answer: Invalid (B)", "B"),
        (("Valid", "Invalid"), "Invalid.", "B"),
        (("Valid", "Invalid"), "The answer is valid.", "A"),
        (("Valid", "Invalid"), "Answer: Valid (B)", None),
        (("Valid", "Invalid"), "Answer: B (Valid)", None),
        (("Valid", "Invalid"), "Answer: not valid", None),
        (("Valid", "Invalid"), "Answer: Valid or invalid", None),
        (("Valid", "Invalid"), "Answer: Valid arguments need more.", None),
        (("Valid", "Invalid"), "Answer: B\nThe answer is valid because of that.", None),
        (("Yes", "No"), "Answer: A. No other option fits.", "A"),
        (("Yes", "No"), "Answer: No, she did not.", "B"),
        (("Yes", "No"), "Answer: No one knows.", None),
        (("Yes", "No"), "Answer: Yes and no", None),
        (("Yes", "No"), "Answer: No. Wait, yes.", None),
        (("Vitamin C", "Vitamin A"), "Answer: Vitamin A", "B"),
        (("Vitamin C", "Vitamin A pills"), "Answer: Vitamin A", None),
        (("Vitamin C", "Vitamin A"), "Vitamin A is the best.", None),
        (("Emma", "A Christmas Carol"), "Answer: A Christmas Carol", "B"),
        (("B. F. Skinner", "Jung"), "Answer: B. F. Skinner", "A"),
        (("B", "A"), "Answer: B", "B"),
        (("Same", "same"), "Answer: Same", None),
        (("5", "-5", "5.5", "50"), "Answer: -5", "B"),
        (("5", "-5", "5.5", "50"), "Answer: 5.5.", "C"),
        (("5", "-5", "5.5", "50"), "Answer: 5,000", None),
        (("C", "C++", "C#"), "Answer: C++", "B"),
        (("north", "north-east"), "Answer: North\u2011east", "B"),
        (("north", "north-east"), "Answer: North–east", "B"),
        (CITIES, "Answer: Brasília", "B"),
        (CITIES, "Answer: New York City", "D"),
        (CITIES, "Answer: St. Louis.", "E"),
        (CITIES, "Answer: Washington, D.C.", "F"),
        (CITIES, "Answer: F. Washington, D.C.", "F"),
        (CITIES, "Answer: Option E: St. Louis", "E"),
        (CITIES, "answer: (f)", "F"),
        (CITIES, "Answer: D.C.", None),
        (CITIES, "Answer: C, D and F", None),
        (CITIES, "Answer: G", None),
        (NINE, "Answer: I", "I"),
        (NINE, "**Answer: I** (Nothing follows.)", "I"),
        (NINE, "Option I: Nothing follows.", "I"),
        (NINE, "Answer: H. I think so.", "H"),
        (NINE, "Answer: I think that nothing is sure.", None),
        (NINE, "Answer: I don't know", None),
        (NINE, "Answer: I'm not sure", None),
        (NINE, "Answer: G or I", None),
        (CITIES, "Sydney is the largest city.", None),
        (CITIES[:3], 'Finish with "Answer: A", "Answer: B" or "Answer: C".', None),
    ],
)
def test_an_option_is_named_by_its_letter_or_its_own_words(options, text, letter):
    assert read_answer(text, options) == letter


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("Answer: 42", "42"),
        ("42", "42"),
        ("**Answer:** 42.", "42"),
        ("Answer:\n42", "42"),
        ("The answer is 42, which is even.", "42"),
        ("Answer: 12 + 30 = 42", "12 + 30 = 42"),
        ("Answer: (1 + 1) * (3)*(4) = 24 (each is used once)", "(1 + 1) * (3)*(4) = 24"),
        ("Answer: 12 - 6 + 9 (1 + 1)", "12 - 6 + 9 (1 + 1)"),
        ("Answer: 2**3", "2**3"),
        ("答案：42", "42"),
        ("Antwort: 3,5", "3,5"),
        ("Válasz: 42", None),
        ("<|begin_of_box|>7<|end_of_box|>", "7"),
        (r"\boxed{\text{Answer: 42}}", "42"),
        (r"So it is $\boxed{\sqrt{5}}$.", r"\sqrt{5}"),
        ("Answer: The sum is 42.", "42"),
        ("Answer: 42 (forty-two)", "42"),
        ("Answer: 42. I added the tens first.", "42"),
        ("Answer: 41\nWait, that is off.\nAnswer: 42", "42"),
        ("Answer: 42\nThe answer is correct.", "42"),
        ('Finish with "Answer: " and then your answer alone.\nAnswer: 42', "42"),
        ('"Answer: 42"', "42"),
        ('Answer: "42"', "42"),
        ('{"answer": 42}', "42"),
        (r"So $\boxed{42}$ is the sum.", "42"),
        (r"Answer: \boxed{1{,}042}", "1{,}042"),
        (r"Answer: $\frac{1}{2}$", "1/2"),
        ("Answer: -3.5", "-3.5"),
        ("Answer: 1 1/2", "1 1/2"),
        ("Answer: forty-two", "forty-two"),
        ("Answer: C#", "C#"),
        ("Answer: $5", "$5"),
        ("Answer: the U.S.", "the U.S."),
        ("Answer: St. Louis, because it lies on the river.", "St. Louis"),
        ("The answer is Paris.", "Paris"),
        ("Answer: St. Louis", "St. Louis"),
        ("Answer: listen (to pay attention)", "listen"),
        ("Answer: listen - to hear", "listen"),
        ("Answer: listen. It uses all six letters.", "listen"),
        ('Answer: The word is "listen".', "listen"),
        ("Answer: The expression is (6 + 1 - 1) * 4.", "(6 + 1 - 1) * 4"),
        ("Answer: 1010 (10 in decimal)", "1010"),
        ("Answer: approximately 3.5.", "3.5"),
        ("Answer: 2 - sqrt(3)", "2 - sqrt(3)"),
        ("Answer: answer", "answer"),
        ("Answer:\nwait", "wait"),
        ("Final answer:\nAnswer\n42", "42"),
        ("Answer: 42 ✅", "42"),
        ("Answer: [42]", "42"),
        ("Answer:\n```text\n42\n```", "42"),
        ("", None),
        ("Answer:", None),
        ("Answer: 41 or 42", None),
        ("Answer: 41. Wait, 42.", None),
        ("Answer: 41\nActually, it is 42.", None),
        (r"\boxed{41} or \boxed{42}", None),
        ("Answer: 42\nOn checking the answer is 41.", None),
        ("If the answer is 41, the sum is odd.", None),
        ("I added 12 and 30.", None),
        ("Answer: " + "9" * 300, None),
        ('Finish with "Answer: " and then your answer alone.', None),
    ],
)
def test_a_typed_answer_is_read_without_what_surrounds_it(text, typed):
    assert read_answer(text, ()) == typed


@pytest.mark.parametrize(("options", "replies", "most_unparsed"), [(2, 450, 4), (4, 150, 3)])
def test_real_answers_are_never_misread_and_seldom_missed(options, replies, most_unparsed):
    rows = map(json.loads, shared_data("replies/r1-answers.jsonl").read_text().splitlines())
    read = [
        (read_answer(row["text"], CITIES[:options]), row["choice"])
        for row in rows
        if row["options"] == options
    ]
    assert len(read) == replies
    assert all(ours in (theirs, None) for ours, theirs in read)
    assert sum(ours is None for ours, _ in read) <= most_unparsed


@given(st.text(), st.sampled_from(LETTERS), st.integers())
def test_the_last_answer_stands_whatever_came_before(before, letter, number):
    assert read_answer(f"{before}.\nAnswer: {letter}", NINE) == letter
    assert is_correct(read_answer(f"{before}.\nAnswer: {number:,}", ()), str(number))


@given(st.text(), st.lists(st.text(min_size=1), min_size=2, max_size=6))
def test_any_text_and_options_give_one_of_their_letters_or_none(text, options):
    for reply in (text, f"Answer: {text}", f"Answer: {options[1]}{text}"):
        assert read_answer(reply, options) in (None, *LETTERS[: len(options)])


@pytest.mark.parametrize(
    "unit", ["answer: ", "A ", "*", "$", "if ", "(", "best is ", "A: x\n", "1,"]
)
def test_a_very_long_reply_is_read(unit):
    assert read_choice(unit * 5000 + ".\nAnswer: B") == "B"
    assert read_answer(unit * 5000 + ".\nAnswer: 42", ()) == "42"


@pytest.mark.parametrize(
    ("reply", "key", "is_right"),
    [
        (r"So it is $\boxed{\frac{2}{7}}$.", r"\frac{2}{7}", True),
        (r"So it is $\boxed{\text{odd}}$.", r"\text{odd}", True),
        (r"\boxed{2\frac{1}{2}}", "2.5", True),
        (r"Answer: $2\frac{1}{2}$", "2.5", True),
        (r"\boxed{2\frac{1}{2}}", "10.5", False),
        ("Answer: 3, 5", "3.5", False),
        ("Answer: 5²", "52", False),
        (r"Answer: \(\displaystyle 64\).", "64", True),
        (r"Answer: \$18", "18", True),
        (r"\boxed{\tfrac12}", "0.5", True),
        (r"\boxed{45^\circ}", "45", True),
        ("Antwort: 3,5", "3.5", True),
        (r"**Answer:** \(\frac{6}{1 - \frac{3}{4}} = 24\)", "make 24 from 1 3 4 6", True),
        ("Answer: (1 + 3) * (6) * 1 = 4 * 6 = 24.", "make 24 from 1 1 3 6", True),
        (r"So \[(1 + 3) \times 6 \times 1 = \boxed{24}\]", "make 24 from 1 1 3 6", True),
        (r"So \[12 + 30 = \boxed{42}\]", "42", True),
        (r"Answer: (1 + 3) \* 6 ∗ 1 equals 24", "make 24 from 1 1 3 6", True),
        ("Answer: (1 + 3) * 6 * 1 (which equals 24)", "make 24 from 1 1 3 6", True),
    ],
)
def test_a_reply_is_scored_by_the_value_that_it_states(reply, key, is_right):
    assert is_correct(read_answer(reply, ()), key) == is_right


MATHS = st.recursive(
    st.integers(-999, 9999).map(str) | st.sampled_from(["x", "0.25", r"\pi", r"\infty", "i"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [r"\frac{{{}}}{{{}}}", r"\sqrt{{{}}}", "{}^{{{}}}", "({}, {})", "{} + {}", "{}{}",
             r"{} \text{{ cm}}", r"{}^\circ", "y = {}", r"\left[ {}, {} \right)", r"{}\%"]
        ),
        inner,
        inner,
    ),
    max_leaves=4,
)  # fmt: skip
WORDS = st.text(
    st.characters(categories=["L", "N", "P", "S"], exclude_characters="{}\\⟦"),
    min_size=1,
    max_size=20,
)


@settings(max_examples=300)
@given(MATHS | WORDS)
def test_any_key_is_right_when_it_is_boxed_or_typed_back(key):
    assert is_correct(key, key)
    assert is_correct(read_answer(rf"So it is $\boxed{{{key}}}$.", ()), key)


@settings(max_examples=300)
@given(MATHS)
def test_a_key_that_is_stated_back_is_never_wrong(key):
    said = read_answer(f"Answer: ${key}$", ())
    assert said is None or is_correct(said, key)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([*"9^()√/*=, .{}x", "9" * 9, r"\frac", r"\sqrt{"]), max_size=8),
    st.sampled_from([1, 3, 25, 3000]),
)
@example(["9^"], 99)
@example(["("], 199)
def test_no_answer_takes_the_scorer_many_steps_or_makes_a_huge_number(pieces, times):
    """Steps and digits bound the time, and unlike a clock they don't depend on the machine."""
    text, calls = "".join(pieces) * times + "9", []
    sys.setprofile(lambda *_: calls.append(1))
    try:
        for key in ("7", text + "1", "make 24 from 9 9 9 9"):
            is_correct(text, key)
    finally:
        sys.setprofile(None)
    assert len(calls) < 200_000
    assert len(canonical(text)) <= len(text) + 4000
