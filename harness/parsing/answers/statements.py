"""Finds the places where a reply says what the answer is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

LONGEST_PHRASE = 1000  # characters

# A model that is asked in another language often translates the "Answer:" that it was told to use.
_ABROAD = (
    "antwort|antwoord|réponse|respuesta|resposta|risposta|odpowiedź|svar|vastaus|cevap|jawaban"
    "|ответ|відповідь|الإجابة|الجواب|תשובה|उत्तर|정답|답"
)
_CUE = re.compile(
    rf"""(?:答案|答え|回答|正解)(?:[是は为為][:：]?|\ ?[:：])\s?
      | \b(?:{_ABROAD})(?:\ (?:correct[aeo]?|corretta|finale?))?
        (?:\ ?[:：] | \ (?P<foreign_verb>ist|lautet|est|es|é|è)\b:?(?:\ la(?=\ \w\b))?)\s?
      | \b(?: answer(?:\ choice|\ to\ th(?:e|is)\ question)?
          | (?:final|correct)\ (?:choice|option) | ^choice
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
    r"|thought|said|suggest(?:s|ed)|claim(?:s|ed)|stated|believe[sd]|argue[sd]|according|told"
    r"|nicht|(?<!I )(?<!I would )(?<!I'd )(?:thinks?|says?))\b|n't\b"
)
_REFUTED = re.compile(
    r"(?i)^[^.]{1,60}\b(?:but|however,?|which) (?:that |this |it )?"
    r"(?:is(?: not|n't) (?:right|correct)|is (?:wrong|incorrect)|can(?:not|'t) be)"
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
    """Find each statement, but not "if the answer is ..." or "the tempting answer is ..."."""
    for cue in _CUE.finditer(text):
        lead, phrase = lead_up_to(text, cue.start()), phrase_at(text, cue.end())
        is_sentence = cue["verb"] or cue["foreign_verb"]
        is_label = not is_sentence and (cue[0][0] == "A" or bool(_EMPTY.fullmatch(lead)))
        is_another_cue = _CUE.match(phrase) and phrase.lower() != "answer"  # which can be one
        if not phrase or is_another_cue or _DISOWNED.search(lead):
            continue
        if is_label or not (is_supposed(lead) or _REFUTED.search(phrase)):
            is_own = not _QUOTED_OR_SECOND.search(lead) or lead.endswith('{"')
            is_outright = is_own and (is_label or bool(_EMPTY.fullmatch(lead)))
            yield Statement(cue.end(), phrase, is_own and is_label, is_outright)


def retractions(text: str) -> Iterator[tuple[int, str]]:
    """Find where a reply has second thoughts, as in "No wait, ...", and what follows."""
    for match in _RETRACTED.finditer(text):
        yield match.end(), text[match.end() : match.end() + 200]


def lead_up_to(text: str, at: int) -> str:
    return _CLAUSE_START.split(text[max(at - 60, 0) : at])[-1]


def phrase_at(text: str, at: int) -> str:
    return text[at : at + LONGEST_PHRASE].partition("\n")[0]


def is_supposed(lead: str) -> bool:
    return bool(_SUPPOSED.search(lead))
