"""Finds the places where a reply says what the answer is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

LONGEST_PHRASE = 1000  # characters

_CUE = re.compile(
    r"""\b(?: answer(?:\ to\ th(?:e|is)\ question)? | (?:final|correct)\ (?:choice|option)
          | ^choice
        )["']?
        (?: \ (?P<verb>is(?:\ most)?|(?:would|should|must)\ be)\b (?:\ ?[:：])?
          | \ ?(?:=>|[:：=–—]) | \ -(?=\ ) | (?<=^answer)$ | (?<=^final\ answer)$
        )\s?""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)

# These judge the lead: the words of a clause that come before its statement.
_CLAUSE_START = re.compile(r"(?i)[.,:;!?\n]|\b(?:so|thus|therefore|hence)\b")
_DISOWNED = re.compile(
    r"(?i)\b(?:wrong|incorrect|other|tempting|intuitive|initial|first|previous|example|why this"
    r"|le(?:ss|ast) \w+) $"
)
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|whether|suppose|assuming|not|neither|nor|or|unlikely|false|might|may|could"
    r"|thought|(?<!I )(?<!I would )(?<!I'd )(?:thinks?|says?))\b|n't\b"
)
_QUOTED_OR_SECOND = re.compile(r"""(?:["']|\b(?:or|and) )$""")
_EMPTY = re.compile(
    r"(?i)(?:\W|(?:the|my|final|corrected|revised|actually|correct|right|best|most|plausible)\b)*+"
)
_RETRACTED = re.compile(
    r"(?i)[.,;!?…—\n] ?(?:(?:but|no|oh|hmm|or) )?(?:wait|actually|on second thoughts?"
    r"|correction|sorry|oops|I mean|scratch that|rather(?! than))\b"
)


@dataclass(frozen=True)
class Statement:
    at: int  # where its phrase begins
    phrase: str  # the rest of the line, or the next line if this one has ended
    is_formal: bool  # in the form that the prompt asks for: "Answer: ..."
    is_outright: bool  # it replaces earlier answers, unlike "some say that the answer is ..."


def statements(text: str) -> Iterator[Statement]:
    """Passes over "if the answer is ...", "the tempting answer is ..." and their like."""
    for cue in _CUE.finditer(text):
        lead, phrase = lead_up_to(text, cue.start()), phrase_at(text, cue.end())
        is_label = not cue["verb"] and (cue[0][0] == "A" or bool(_EMPTY.fullmatch(lead)))
        if not phrase or _CUE.match(phrase) or _DISOWNED.search(lead):
            continue
        if is_label or not is_supposed(lead):
            is_own = not _QUOTED_OR_SECOND.search(lead) or lead.endswith('{"')
            is_outright = is_own and (is_label or bool(_EMPTY.fullmatch(lead)))
            yield Statement(cue.end(), phrase, is_own and is_label, is_outright)


def retractions(text: str) -> Iterator[tuple[int, str]]:
    """Where a reply has second thoughts, as in "No wait, ...", and the words that follow."""
    for match in _RETRACTED.finditer(text):
        yield match.end(), text[match.end() : match.end() + 200]


def lead_up_to(text: str, at: int) -> str:
    return _CLAUSE_START.split(text[max(at - 60, 0) : at])[-1]


def phrase_at(text: str, at: int) -> str:
    return text[at : at + LONGEST_PHRASE].partition("\n")[0]


def is_supposed(lead: str) -> bool:
    return bool(_SUPPOSED.search(lead))
