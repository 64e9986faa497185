import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.design.formats import LETTERS, is_correct
from tests.support.needs import shared_data
from thinkcost.harness.parsing.answers import read_answer

STORIES = ("It rained.", "It stayed dry during the night.")
CITIES = ("Sydney", "Brasilia", "New York", "New York City", "St. Louis", "Washington, D.C.")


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
        ("Answer: 12 + 30 = 42", "42"),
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
        (r"Answer: \boxed{1{,}042}", "1,042"),
        (r"Answer: $\frac{1}{2}$", "1/2"),
        ("Answer: -3.5", "-3.5"),
        ("Answer: 1 1/2", "1 1/2"),
        ("Answer: forty-two", "forty-two"),
        ("Answer: C#", "C#"),
        ("Answer: $5", "$5"),
        ("Answer: the U.S.", "the U.S."),
        ("Answer: St. Louis, because it lies on the river.", "St. Louis"),
        ("The answer is Paris.", "Paris"),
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
    assert read_answer(f"{before}.\nAnswer: {letter}", CITIES) == letter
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
