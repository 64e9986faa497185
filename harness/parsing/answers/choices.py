"""Weighs all that a reply says for one option or another.

The last answer that is stated outright replaces whatever came before it. Everything after it must
agree with it; without one, everything must agree.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from thinkcost.harness.parsing.answers.naming import BETTER, WINS, Options
from thinkcost.harness.parsing.answers.statements import (
    LONGEST_PHRASE,
    is_supposed,
    lead_up_to,
    phrase_at,
    retractions,
    statements,
)

_WINNER = re.compile(rf"\b(?P<label>\w+ )?(?P<option>\(?\b[A-I]\b\)?) {WINS}")
_PICKED = re.compile(
    rf"\b(?:{BETTER}(?: \w{{1,20}})? is:?|I (?:choose|pick|select)"
    rf"|(?i:the) {BETTER}(?: \w{{1,20}}){{2,6}} is(?= (?i:option|choice) ))\s"
)
_CONCLUDED = re.compile(
    r"(?i:\b(?:it is|it's|so|thus|therefore|hence|no|go with)\b,?|(?<=^)(?:[-=]>|→)) "
    r"(?:[A-Za-z]{3,20} )??\(?(?P<letter>[A-I])\)?(?:[.!](?!\w)|$)",
    re.MULTILINE,
)
_CONCEDED = re.compile(
    r"(?i)\b(?:at first|initially|on the surface|if|unless|until|but|yet|although|though|while)\b"
)
_AGAINST = re.compile(
    r"(?i)\b(?:not|wrong|incorrect|other|less|least|out|eliminated?|rejected)\b|n't"
)


@dataclass(frozen=True)
class _Claim:
    at: int
    letters: set[str | None]  # None stands for a hedge, or for no option of the item's
    replaces: bool = False
    is_doubt: bool = False  # too unclear to stand, but it may take an earlier answer back


def read_choice(text: str, shown: Sequence[str]) -> str | None:
    options = Options(shown)
    kinds = _stated, _verdicts, _conclusions, _headings, _retractions
    claims = chain.from_iterable(kind(text, options) for kind in kinds)
    standing: set[str | None] = set()
    for claim in sorted(claims, key=lambda claim: claim.at):
        if claim.replaces:
            standing = set(claim.letters)
        elif standing or not claim.is_doubt:
            standing |= claim.letters
    return standing.pop() if len(standing) == 1 else None


def _stated(text: str, options: Options) -> Iterator[_Claim]:
    """Find statements such as "Answer: B" and "the answer is B"."""
    for statement in statements(text):
        at, phrase = statement.at, statement.phrase
        named = options.named(phrase)
        if named and not _heads_a_list(text, at, options):
            # "The answer is valid" needn't mean an option called Valid.
            replaces = statement.is_formal if named.by_words else statement.is_outright
            yield _Claim(at, {named.letter}, replaces)
        elif not named and statement.is_outright:
            doubts = options.mentioned(phrase) | options.resembling(phrase)
            is_another_answer = not doubts and len(phrase.split()) <= 3
            yield _Claim(at, {None} if is_another_answer else doubts, is_doubt=True)


def _heads_a_list(text: str, at: int, options: Options) -> bool:
    """Say whether this is "Answer:" above a line on each option."""
    if text[at - 1] != "\n":
        return False
    first, *later = text[at : at + 2 * LONGEST_PHRASE].split("\n")
    named = options.named(first)
    # An option that stands alone heads a list only if another comes straight after it.
    later = later if named and named.rest.strip(".!") else later[:1]
    return bool({_heading(line, options) for line in later} - {None, _heading(first, options)})


def _verdicts(text: str, options: Options) -> Iterator[_Claim]:
    """Find "B is more plausible" and "the best is B", unless that is supposed or conceded."""
    winners = (
        match.start("option")
        for match in _WINNER.finditer(text)
        if not (match["label"] and options.is_in_an_option(f"{match['label']}{match['option']} "))
    )
    for at in chain(winners, (match.end() for match in _PICKED.finditer(text))):
        lead, phrase = lead_up_to(text, at - text.endswith(": ", 0, at) * 2), phrase_at(text, at)
        is_conceded = _CONCEDED.search(lead + phrase.partition(". ")[0])
        if not is_supposed(lead) and not is_conceded and (named := options.named(phrase)):
            yield _Claim(at, {named.letter})


def _conclusions(text: str, options: Options) -> Iterator[_Claim]:
    """Find a sentence that ends in a letter, as in "so it is B."."""
    for match in _CONCLUDED.finditer(text):
        words = match[0].rstrip(".!")
        is_sure = not is_supposed(lead_up_to(text, match.start()) + words)
        is_a_name = options.is_in_an_option(" ".join(words.split()[-2:]) + " ")
        if is_sure and not is_a_name and match["letter"] in options.words:
            yield _Claim(match.end(), {match["letter"]})


def _headings(text: str, options: Options) -> Iterator[_Claim]:
    """Find an option as the first or the last line, as in "B" and "B. She walked home"."""
    lines = text.split("\n")
    headed = Counter(_heading(line, options) for line in lines)
    del headed[None]
    lead = lines[-2] if len(lines) > 1 and lines[-2].endswith(":") else ""
    for at, line, announcement in ((0, lines[0], ""), (len(text), lines[-1], lead)):
        letter, named = _heading(line, options), options.named(line[:LONGEST_PHRASE])
        if not letter or not named or _AGAINST.search(announcement):
            continue
        # In a list of the options, none heads more lines than the others do.
        is_listed = any(n >= headed[letter] for other, n in headed.items() if other != letter)
        is_alone = not named.rest.strip(".!")
        may_go_on = announcement or (len(lines) == 1 and not _AGAINST.search(named.rest))
        if not is_listed and (is_alone or (may_go_on and options.mentioned(line) == {letter})):
            yield _Claim(at, {letter})


def _heading(line: str, options: Options) -> str | None:
    """Give the option that a line sets out to be about."""
    named = options.named(line[:LONGEST_PHRASE].removeprefix("- ").removeprefix("* "))
    return named.letter if named and not re.match(rf",| {WINS}", named.rest) else None


def _retractions(text: str, options: Options) -> Iterator[_Claim]:
    """Find second thoughts, as in "Answer: A. No wait, B"."""
    for at, words in retractions(text):
        yield _Claim(at, options.mentioned(words), is_doubt=True)
