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
_WORD = r"\b(?!sqrt|(?:pi|sin|cos|tan|log|exp)\b)[^\W\d]{2}"  # its start, if it is no function
# What may follow an answer: words in brackets or after a dash, a new sentence, or an emoji.
_REMARK = re.compile(
    rf" \([^()]*{_WORD}| [-–—] {_WORD} ?\w|(?<=[\d)])[.!] \D|(?<=\w{{4}})[.!] \w+ [a-z]"
    r"| [\u2700-\u27bf\U0001f300-\U0001faff]"
)
_LEAD_IN = re.compile(
    r"(?:The|An?|One) (?:[a-z]+ ){0,3}(?:word|anagram|expression|equation|solution|result) is:? "
    rf"|(?:.*?\b(?:is|equals) )?(?:(?i:about|approximately) )?(?=(?:[^=]+= ?)*?{_NUMBER}\.?$)"
)
# Arithmetic that leads up to a box. In the Game of 24 it is the answer, and the box holds only 24.
_WORKING = re.compile(r"(?:^|\n|: |[A-Za-z]{2} )([\d(\[][-−+*×·/÷=\d()\[\] ]+= ?)Answer: $")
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
            at = statement.at
            working = _WORKING.search(text, max(0, at - MAX_TYPED // 2), at)
            answer = working[1] + said if working and re.fullmatch(r"\d{1,6}", said) else said
        elif is_number and canonical(answer or "") != canonical(said):
            answer = ""
    if answer is None and "\n" not in text and "answer" not in text.lower():
        said = _said(text[: 2 * MAX_TYPED], boxes)  # the whole reply, if it is no sentence
        answer = said if len(said.split()) <= 2 and not _LABELLED.match(said) else ""
    # The answer may itself be a word such as "wait".
    is_taken_back = any(end > at and text[at:end] != answer for end, _ in retractions(text))
    return answer if answer and not is_taken_back else None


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
    said = re.sub(r"(?<=[\d)]) equals ", " = ", _REMARK.split(said)[0])
    if lead_in := _LEAD_IN.match(said):
        said = said[lead_in.end() :]
    if not re.search(r"\.[^\W\d]+\.$", said):  # "U.S." keeps its last stop
        said = re.sub(r"(?<!\d)!+$", "", said.rstrip(".。,"))  # and so does 5! its mark
        said = said.removesuffix("}") if said.count("}") > said.count("{") else said  # from JSON
    if re.fullmatch(r"""(["']).*\1|[(\[<]\w+[)\]>]""", said):
        said = said[1:-1].removesuffix(".")
    is_short = len(said) <= MAX_TYPED and len(re.findall(r"[^\W\d]{2,}", said)) <= MOST_WORDS
    return said if is_short and re.search(r"\w", said) else ""
