import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinkcost.harness.parsing.answers import read_choice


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
        "Answer: Invalid, as some A are not B.",
        "Answer: All A are B, so invalid.",
        "Answer: Although B is tempting, it fails.",
        "Answer: Hypothesis A is less plausible than Hypothesis B.",
        "Hypothesis B is more plausible. Hypothesis A is more likely to leave the seat dry.",
        "Answer: A\n\nActually, no.\n\n**B**",
        "Answer: A\nAnswer: B seems right after all.",
        "Answer: B\nMany people say the answer is A.",
    ],
)
def test_what_names_no_one_option_is_no_choice(text):
    assert read_choice(text) is None


@given(st.text(), st.sampled_from("AB"))
def test_the_last_answer_stands_whatever_came_before(before, letter):
    assert read_choice(f"{before}.\nAnswer: {letter}") == letter


@pytest.mark.parametrize("unit", ["answer: ", "A ", "*", "if ", "(", "best is ", "A: x "])
def test_a_very_long_reply_is_read(unit):
    assert read_choice(unit * 50_000 + ".\nAnswer: B") == "B"
    assert read_choice(unit * 50_000) is None
