"""Reads A or B from what a model wrote after its trace. In doubt it reads no choice."""

import re
from collections.abc import Iterator
from typing import Literal

_DECORATION = re.compile(r"\\(?:text|math)[a-z]{0,6}|\\[()\[\]]|[*_`$#{}]|</?[a-z]{1,9}>")

# Any one word may name the option, as studies choose their own: "Hypothesis B", "option (b)".
_NO_LABEL = "not|never|than|and|or|unlikely|hardly|although|though|while|unless|all|some"
_LABEL = rf"(?!(?i:{_NO_LABEL})\b)[A-Za-z]{{3,20}} "
_OPEN, _CLOSE = r"[(\[<\"'“‘]{0,2}", r"[)\]>\"'”’]{0,2}+"
# "a" and "A" are articles too, so they count only where no noun can follow.
_LINK = "because|since|as|and|or|nor|but|not|for|in|which|here|due|given|based|rather|over"
_AFTER_A = rf"(?:{_LINK}|is|was|seems|fits|explains|makes|better|best)\b"
_LETTER = rf"(?:[Bb]|A(?! (?!{_AFTER_A})[a-z])|a(?! (?!(?:{_LINK})\b)[\w\"'“‘]))(?!\w|[-'’]\w)"
_OPTION = rf"(?:(?:the )?{_LABEL}(?=[AB]\b)|(?:{_LABEL})?{_OPEN}(?={_LETTER}))(?P<letter>[ABab])"
_HEDGE = (
    rf"(?P<hedge>{_CLOSE},? ?\(?(?:(?i:or|nor|and/or|and)\b|[/&|]|,(?= ?[AB]\.?$)) ?"
    rf"{_OPEN}(?i:answer: )?(?:{_LABEL}){{0,2}}{_OPEN}{_LETTER})?"
)
_BETTER = r"(?i:(?:more|most) (?:plausible|likely)|better|best|correct)"
_WINS = rf"(?:(?:is|seems) (?:the |much |far )?{_BETTER}|(?:better|best) (?:explains|fits))\b"
# The option is only the subject of a remark: "Answer: A is less likely".
_REMARK = rf"(?P<remark>(?={_CLOSE} (?!(?:{_LINK}|is the answer)\b|{_WINS})[a-z]))?"

_STATED = re.compile(
    r"(?i:\b(?:answer|final choice)[\"']?(?: (?:is|would be|should be|must be))?"
    r"(?:(?<=is|be)| ?[:：=–—-])[:>\s]{0,6})"
    rf"(?:{_OPTION}{_HEDGE}{_REMARK}|(?i:neither|both|none|either|unclear)\b)",
    re.MULTILINE,
)
_VERDICTS = (
    re.compile(rf"\b(?P<letter>[AB]){_CLOSE} {_WINS}"),
    re.compile(
        rf"\b(?:{_BETTER}(?: \w{{1,20}})? is:?|I choose)\s{_OPTION}{_HEDGE}{_REMARK}", re.MULTILINE
    ),
)
_ALONE = re.compile(rf"(?:{_LABEL})?{_OPEN}(?P<letter>[ABab]){_CLOSE}[.!]?")
_RESTATED = re.compile(rf"(?:{_LABEL})?{_OPEN}(?P<letter>[AB])[:.)] (?!.*\b[AB][:.)]).*")
_LISTED = re.compile(rf"[:.)].*\n(?:- )?(?:{_LABEL})?{_OPEN}[AB][:.)]")

# These judge the words that lead up to a statement, within its clause.
_CLAUSE_START = re.compile(r"(?i)[.,:;!?\n]|\b(?:so|thus|therefore|hence)\b")
_DISOWNED = re.compile(r"(?i)\b(?:wrong|incorrect|other|tempting) $")
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|whether|suppose|assuming|not|neither|nor|or|unlikely|might|may|could)\b|n['’]t\b"
)
_OUTRIGHT = re.compile(rf"(?i)(?:\W|(?:the|my|final|corrected|revised|actually|{_BETTER})\b)*+")


def read_choice(text: str) -> Literal["A", "B"] | None:
    """The last answer that is stated outright, unless what follows states the other."""
    plain = _DECORATION.sub("", text.replace("\\boxed", " Answer: "))
    lines = [" ".join(line.split()) for line in plain.splitlines() if line.strip()]
    if not lines:
        return None
    plain = "\n".join(lines)
    alone = _alone(lines)
    if named := _stated(plain):
        named |= _named(alone[-1])
    else:
        named = _named(*alone) or _verdicts(plain) or _named(_RESTATED.fullmatch(plain))
    return "A" if named == {"A"} else "B" if named == {"B"} else None


def _stated(text: str) -> set[str | None]:
    """What is named from the last outright "the answer is" on, or throughout if there is none."""
    named: set[str | None] = set()
    for match, lead in _asserted(text, _STATED):
        is_outright = _is_formal(match) or _OUTRIGHT.fullmatch(lead)
        heads_a_list = "\n" in match[0] and _LISTED.match(text, match.end())
        if match["remark"] is None and not heads_a_list:
            named = _named(match) if is_outright else named | _named(match)
        elif is_outright and named:  # too unclear to stand, but it may take the answer back
            named |= _named(match)
    return named


def _verdicts(text: str) -> set[str | None]:
    matches = (match for pattern in _VERDICTS for match, _ in _asserted(text, pattern))
    return _named(*(match for match in matches if match.groupdict().get("remark") is None))


def _asserted(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str]]:
    """Each match and what leads up to it. Passes over "if the answer is A" and the like."""
    for match in pattern.finditer(text):
        lead = _CLAUSE_START.split(text[max(match.start() - 60, 0) : match.start()])[-1]
        if not _DISOWNED.search(lead) and (_is_formal(match) or not _SUPPOSED.search(lead)):
            yield match, lead


def _is_formal(match: re.Match[str]) -> bool:
    """In the very form that the prompt asks for."""
    return match[0].startswith(("Answer:", "ANSWER:"))


def _alone(lines: list[str]) -> tuple[re.Match[str] | None, re.Match[str] | None]:
    """An option by itself on the first line and on the last, unless the other has a line too."""
    if len(_named(*map(_ALONE.fullmatch, lines))) > 1:
        return None, None
    return _ALONE.fullmatch(lines[0]), _ALONE.fullmatch(lines[-1])


def _named(*matches: re.Match[str] | None) -> set[str | None]:
    """None stands for both options, or neither."""
    return {
        match["letter"].upper() if match["letter"] and not match.groupdict().get("hedge") else None
        for match in matches
        if match
    }
