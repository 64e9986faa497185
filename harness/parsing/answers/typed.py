"""Reads a typed answer: the words of the last "Answer: ...", without what explains them."""

import re

from studydb.design.formats import MAX_TYPED, canonical
from thinkcost.harness.parsing.answers.markup import BOX_END, BOX_START
from thinkcost.harness.parsing.answers.statements import retractions, statements

MOST_WORDS = 10  # any longer, it is prose

_NUMBER = r"[-+−]?(?:\d[\d,]*+(?:[./ ]\d+)*+|\.\d+)"
_BOX = re.compile(f"{BOX_START}(.*?){BOX_END}")
_EXPLANATION = re.compile(r",? (?:because|since)\b|, (?:which|as)\b")
# A number that ends a sum or a sentence, or that only a remark follows.
_RESULT = re.compile(
    rf"(?:.*?(?:= ?|\b(?:is|equals) ))??({_NUMBER})(?:[.!]?$|[.!] \D| \(| [-–—] \D)"
)
_HEDGE = re.compile(r"(?i)\bor\b|\?|\byour answer\b")


def read_typed(text: str) -> str | None:
    answer, at = None, 0  # empty where the reply gives an answer, but no clear one
    for statement in statements(text):
        said = _said(statement.phrase)
        is_number = bool(re.fullmatch(_NUMBER, said))
        # Among other sentences, "the answer is correct" would be about the answer.
        is_sure = is_number or (statement.at < 25 and "\n" not in text)
        if statement.is_formal or (is_sure and (statement.is_outright or answer is None)):
            answer, at = said, statement.at
        elif is_number and canonical(answer or "") != canonical(said):
            answer = ""
    if answer is None and "\n" not in text and "answer" not in text.lower():
        said = _said(text[: 2 * MAX_TYPED])  # the whole reply, if it is no sentence
        answer = said if len(said.split()) <= 2 else ""
    return answer if answer and not any(later > at for later, _ in retractions(text)) else None


def _said(phrase: str) -> str:
    """Empty where the phrase holds no one short answer."""
    if _HEDGE.search(_EXPLANATION.split(phrase)[0]):
        return ""
    box = _BOX.search(phrase)
    said = (box[1] if box else _EXPLANATION.split(phrase)[0]).strip()
    if said.count('"') == 1:  # the whole statement stood in quotes
        said = said.removesuffix(".").removesuffix('"')
    if result := _RESULT.match(said):
        said = result[1].rstrip(",")
    elif not re.search(r"\.\w+\.$", said):  # "U.S." keeps its last stop
        said = said.rstrip(".!}")
    if len(said) > 1 and said[0] == said[-1] in "\"'":
        said = said[1:-1].removesuffix(".")
    is_short = len(said) <= MAX_TYPED and len(said.split()) <= MOST_WORDS
    return said if is_short and re.search(r"\w", said) else ""
