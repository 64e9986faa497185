"""Which option a phrase names, by its letter or by its own words."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from studydb.design.formats import LETTERS
from thinkcost.harness.parsing.answers.markup import BOX_END, BOX_START, plain

_OPENING, _CLOSING = f"([{{<\"'{BOX_START}", f")]}}>\"'{BOX_END}"
_OPEN, _CLOSE = (f"[{re.escape(marks)}]{{0,3}}+" for marks in (_OPENING, _CLOSING))
_WORD_END = r"(?![\w+#%]|[-'.]\w|[,/:]\d)"

# Studies choose their own word for an option, so any may stand before its letter but these.
_NO_LABEL = (
    "no|not|never|neither|nor|than|and|or|but|except|unlikely|hardly|although|though|while|unless"
    "|if|all|some|both|either|maybe|perhaps|possibly|reject|eliminate|exclude|against|because|since|as"
)
_LABEL = rf"(?:(?i:the )?(?!(?i:{_NO_LABEL})\b)[A-Za-z]{{2,20}} )?"
_LETTER = re.compile(
    rf"{_OPEN}(?P<label>{_LABEL})(?P<open>{_OPEN})(?P<letter>[A-Ia-i]){_WORD_END}(?P<close>{_CLOSE})"
)

# What may follow an option that is named as the answer.
BETTER = r"(?i:(?:more|most) (?:plausible|likely)|likelier|better|best|correct|right)"
WINS = (
    rf"(?:(?:is|seems) (?:the |much |far |clearly )?{BETTER}\b(?! (?:to|about)\b)"
    r"|is the answer\b|(?:better|best) (?:explains|fits)\b)"
)
_REASON = r"\b(?i:because|since|as|but|not|for|in|which|here|due|given|based|rather|over|than)\b"
_GOES_ON = re.compile(rf"$| ?[^\w ]| (?:{_REASON}|{WINS})")
# In "(A) is less likely" or "(A) ignores the rain", the option is only a remark's subject.
_VERB = re.compile(
    r" (?:(?:is|was|does|has|would|could)(?:n't)?|can(?:not|'t)?|may|might|seems|fails"
    r"|[a-z]+[^su\W]s (?:the|an?|that|no))\b"
)
_REJECTED = re.compile(r"(?i)\W*(?:incorrect|wrong|no|unlikely)(?:[.)]|$)")
_CLAUSE_END = re.compile(rf"{_REASON}|[.!] ")
# "A" and "I" are words too, and the "a" of "m/a" is a unit.
_CAPITAL = r"\b(?:[B-H]\b|[AI]\b(?! [a-z]|'))"
_A_LETTER = rf"(?:{_CAPITAL}|(?<![a-z]/)\b[a-i](?:\)|\.?$))"
_END_OF_WORDS = re.compile(rf"{_WORD_END}(?:\.?{_CLOSE}(?<!\.))?")
# A question mark, or a second option on a par with the first: "... or B", "..., B".
_MENTION = "\0"  # stands for any option's letter or words
_HEDGE = re.compile(
    rf"{_CLOSE} ?\?|.*(?:\b(?i:n?or|and)\b|[/&|]) ?(?:\S+ ){{0,2}}?{_OPEN}(?:{_MENTION}|A is\b)"
    rf"|[,;] ?{_OPEN}{_MENTION}{_CLOSE}(?:[,.;]|$)"
)


@dataclass(frozen=True)
class Named:
    letter: str | None  # none where the phrase hedges, rejects the option or names two
    rest: str  # what follows the name
    by_words: bool = False


class Options:
    """An item's options, in the order in which they were shown."""

    def __init__(self, options: Sequence[str]) -> None:
        self.words = {
            letter: _fold(plain(option)).lstrip(_OPENING).rstrip(".!") or option
            for letter, option in zip(LETTERS, options, strict=False)
        }
        self._longest_first = sorted(self.words.values(), key=len, reverse=True)

    def named(self, phrase: str) -> Named | None:
        """Give the option that `phrase` begins by naming, or None if it is about something else."""
        phrase = _fold(phrase)
        letter = _LETTER.match(phrase)
        # Words come first, as in "Vitamin A", unless the option is itself a mere letter.
        named = self._by_words(phrase, shortest=2 if letter else 1)
        named = named or (self._by_letter(letter) if letter else None)
        return Named(None, named.rest) if named and self._takes_back(named.rest) else named

    def mentioned(self, text: str) -> set[str | None]:
        """Give every option whose letter or words occur."""
        found = (match[0] for match in self._mention.finditer(_fold(text)))
        return {self._whose(words) or words[0].upper() for words in found}

    def resembling(self, phrase: str) -> set[str | None]:
        """Give the options of which `phrase` has most words. That can only raise a doubt."""
        said = set(re.findall(r"\w+", _fold(phrase).lower()))
        owns = {
            letter: set(re.findall(r"\w+", text.lower())) for letter, text in self.words.items()
        }
        return {letter for letter, own in owns.items() if 2 * len(own & said) >= len(own)}

    def is_in_an_option(self, words: str) -> bool:
        return any(words.lower() in f"{own.lower()} " for own in self.words.values())

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """Matches any option. Few replies need it, and compiling it is slow."""
        words = "|".join(map(re.escape, self._longest_first))
        return re.compile(rf"{_A_LETTER}|(?<!\w)(?i:{words}){_WORD_END}")

    def _takes_back(self, rest: str) -> bool:
        clause = _first_clause(rest).rstrip(".! ")
        is_hedged = clause and _HEDGE.match(self._mention.sub(_MENTION, clause))
        return bool(is_hedged or _REJECTED.match(rest))

    def _by_words(self, phrase: str, shortest: int = 1) -> Named | None:
        phrase = phrase.lstrip(f" {_OPENING}")
        for words in self._longest_first:
            is_there = len(words) >= shortest and phrase[: len(words)].lower() == words.lower()
            if is_there and (end := _END_OF_WORDS.match(phrase, len(words))):
                break
        else:
            return None
        if not _GOES_ON.match(rest := phrase[end.end() :]):
            return None
        letter = self._whose(words)
        letters = re.findall(r"\b[A-I]\b(?! [a-z]|')", _first_clause(rest))
        return Named(letter if set(letters) <= {letter} else None, rest, by_words=True)

    def _by_letter(self, match: re.Match[str]) -> Named | None:
        letter, rest = match["letter"].upper(), match.string[match.end() :]
        if match["label"] and self.is_in_an_option(f"{match['label']}{letter} "):
            return None
        restated = self._by_words(rest.lstrip(":.,-–— "))
        if restated and restated.letter == letter:
            return restated
        is_whole = restated and not restated.rest.strip(".!")
        if letter not in self.words or is_whole:  # its letter and its words disagree
            return Named(None, rest)
        if _GOES_ON.match(rest) or re.match(r" (?:or|and)\b", rest):
            return Named(letter, rest)
        # Words follow. After a bracket they restate the option, but a bare "A" may be an article.
        is_set_apart = match["close"] or (match["letter"] in "BCDEFGH" and not rest[1].islower())
        return Named(letter, rest) if is_set_apart and not _VERB.match(rest) else None

    def _whose(self, words: str) -> str | None:
        """Give the option with these words, or None where two options read alike."""
        letters = [letter for letter, own in self.words.items() if own.lower() == words.lower()]
        return letters[0] if len(letters) == 1 else None


def _first_clause(text: str) -> str:
    return _CLAUSE_END.split(text, maxsplit=1)[0]


def _fold(text: str) -> str:
    """Take off accents, as a model may write "Brasília" for "Brasilia"."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
