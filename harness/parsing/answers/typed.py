"""Reads a typed answer: the words of the last "Answer: ...", without what explains them."""

import re

from studydb.design.formats import MAX_TYPED
from studydb.design.scoring import canonical
from thinkcost.harness.parsing.answers.markup import BOX_END, BOX_START, number_boxes, plain
from thinkcost.harness.parsing.answers.statements import retractions, statements

MOST_WORDS = 10  # any longer, it is prose

_NUMBER = r"[-+−]?(?:\d[\d,]*+(?:[./ ]\d+)*+|\.\d+)"
_BOX = re.compile(rf"{BOX_START}(\d+){BOX_END}")
_EXPLANATION = re.compile(r",? (?:because|since)\b|, (?:which|as)\b")
# A number or an equation that ends a sentence, or that only a remark follows.
_RESULT = re.compile(
    rf"(?:.*?\b(?:is|equals) )??((?:[^=]+= ?)*?{_NUMBER})"
    r"(?:\.?$|[.!] \D| \([^\W\d]{2}| [-–—] [^\W\d]{2})"
)
_LABELLED = re.compile(r"\D+[:：]")  # perhaps "Answer:", in a language that is not known here
_HEDGE = re.compile(r"(?i)\bor\b|\?|\byour answer\b")


def read_typed(reply: str) -> str | None:
    numbered, boxes = number_boxes(reply)
    text = plain(numbered)
    answer, at = None, 0  # empty where the reply gives an answer, but no clear one
    for statement in statements(text):
        said = _said(statement.phrase, boxes)
        is_number = bool(re.fullmatch(_NUMBER, said))
        # Among other sentences, "the answer is correct" would be about the answer.
        is_sure = is_number or (statement.at < 25 and "\n" not in text)
        if statement.is_formal or (is_sure and (statement.is_outright or answer is None)):
            answer, at = said, statement.at
        elif is_number and canonical(answer or "") != canonical(said):
            answer = ""
    if answer is None and "\n" not in text and "answer" not in text.lower():
        said = _said(text[: 2 * MAX_TYPED], boxes)  # the whole reply, if it is no sentence
        answer = said if len(said.split()) <= 2 and not _LABELLED.match(said) else ""
    return answer if answer and not any(later > at for later, _ in retractions(text)) else None


def _said(phrase: str, boxes: list[str]) -> str:
    """Give the one short answer that a phrase holds, or else ""."""
    if _HEDGE.search(_EXPLANATION.split(phrase)[0]):
        return ""
    if box := _BOX.search(phrase):
        said = boxes[int(box[1])].strip()
        if inner := next(statements(plain(said)), None):  # as in \boxed{\text{Answer: 42}}
            return _said(inner.phrase.replace(BOX_START, ""), [])
        return said if len(said) <= MAX_TYPED else ""
    said = _EXPLANATION.split(phrase)[0].strip()[: 2 * MAX_TYPED]
    if said.count('"') == 1:  # the whole statement stood in quotes
        said = said.removesuffix(".").removesuffix('"')
    if result := _RESULT.match(said):
        said = result[1].rstrip(",")
    elif not re.search(r"\.\w+\.$", said):  # "U.S." keeps its last stop
        said = re.sub(r"(?<!\d)!+$", "", said.rstrip(".。"))  # and so does 5! its mark
        said = said.removesuffix("}") if said.count("}") > said.count("{") else said  # from JSON
    if len(said) > 1 and said[0] == said[-1] in "\"'":
        said = said[1:-1].removesuffix(".")
    is_short = len(said) <= MAX_TYPED and len(re.findall(r"[^\W\d]{2,}", said)) <= MOST_WORDS
    return said if is_short and re.search(r"\w", said) else ""
