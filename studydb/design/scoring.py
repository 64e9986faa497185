"""The one rule by which an answer is right or wrong, for participants and models alike.

An item's key is a letter or a typed answer, several of those between `|`, or a rule such as
`make 24 from 1 1 4 6`. math-verify is not used, because it bounds its time with a signal, which
works neither in a server's threads nor on Windows.
"""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import permutations

from studydb.design.formats import MAX_TYPED
from studydb.design.notation import Number, evaluate, from_latex, from_unicode

_RULE = re.compile(r"make (\d{1,6}) from((?: \d{1,6}){2,4})")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[+-]?(?:\d*,(?:\d\d?|\d{4,})|0?,\d{3})")  # it can't group thousands
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d\d?)?")
_MIXED = re.compile(r"([+-]?)(\d+) (\d+/\d+)")
# One number, written as a fraction or a power. `47+26` is left alone: it may be the question.
_ONE_NUMBER = re.compile(r"[+-]?(?:[\d.()]+/-?[\d.()]+|(?:[\d.]+\*(?=10\^))?[\d./()]+\^[-\d()]+)")
_FORMULA = re.compile(r"(?!.*[a-z]{3})(?:.*[√π]|(?=.*[a-z]).+[-+/^]).*")
_TUPLE = re.compile(r"([(\[])(.+,.+)([)\]])")
_NOT_A_UNIT = (
    r"(?:hundred|thousand|[mb]illion|trillion|dozen|squared|cubed|factorial|hal[fv]|third|quarter"
    r"|(?:four|fif|six|seven|eigh|nin|ten)th|(?:or|and|to|plus|minus)\b)"
)
_WITH_UNIT = re.compile(
    r"(?:[$€£¥]|0b)? ?(?P<number>-?[\d.,/ ]*\d) ?(?:[%€£¢]|°[cf]?|_\d+|[ckm]m|[km]g|min"
    rf"|(?<= )(?!{_NOT_A_UNIT})(?:[mgshl]|[^\W\d_π]{{2,}}(?: [^\W\d_]+)?)"
    r"(?:/[a-z]+)?(?:\^\d)?)?"
)


@lru_cache(4096)
def is_correct(response: str, key: str) -> bool:
    """Say whether a choice or a typed answer is one that the key accepts."""
    if not response:
        return False
    if rule := _RULE.fullmatch(key):
        return _makes(_spelling(response), int(rule[1]), rule[2].split())
    return response == key or any(_is_same(response, accepted) for accepted in key.split("|"))


def canonical(response: str) -> str:
    """Give a form that answers share if they differ only in case, spacing or notation."""
    return _value(_without_unit(_last_side(_spelling(response))))


@lru_cache(4096)
def example_answer(key: str) -> str:
    """Give one answer that the key accepts, or "" for a rule that nothing meets."""
    if rule := _RULE.fullmatch(key):
        made = _expressions([(Fraction(number), number) for number in rule[2].split()])
        return next((text[1:-1] for value, text in made if value == int(rule[1])), "")
    return key.split("|")[0]


def _is_same(response: str, accepted: str) -> bool:
    """Compare two answers. A unit or an `x =` may be left out of one, but must not differ."""
    said, wanted = _spelling(response), _spelling(accepted)
    if not said or not wanted:
        return response.strip() == accepted.strip()
    bare = _without_unit(re.sub(r"^[a-z] ?=", "", wanted))
    result = said if "=" in wanted else _last_side(said)
    return (
        _squeezed(said) == _squeezed(wanted)
        or _value(result) in (_value(wanted), _value(bare))
        or canonical(response) == _value(wanted)
        or (result.endswith("%") and _number(result[:-1]) == 100 * (_number(wanted) or math.nan))
    )


def _last_side(text: str) -> str:
    """Give what an equation ends with. An inequality such as `x >= 5` stays whole."""
    return re.split("(?<![<>!])=", text)[-1]


def _spelling(text: str) -> str:
    """Even out case, quotes, notation and final punctuation."""
    if len(text) <= 2 * MAX_TYPED:
        text = from_unicode(from_latex(re.sub(r"^\$+(.+?)\$+$", r"\1", text.strip())))
    # Turkish has a dotted and a dotless i, which other keyboards lack.
    text = text.casefold().replace("i\u0307", "i").replace("ı", "i")
    text = re.sub(r"(?<=[^\W\d]{3})-(?=[^\W\d]{2})", " ", text)  # north-east, but not x-y
    text = " ".join(text.split()).replace("sqrt", "√").replace("**", "^")
    text = re.sub(r"(?<=[\d ])pi\b|^pi\b", "π", text).rstrip(".。,; ").strip("|")
    return re.sub(r"(?<=[^\W\d]{2})!+$", "", text)  # 5! and n! are factorials


def _without_unit(text: str) -> str:
    found = _WITH_UNIT.fullmatch(text.strip()) if len(text) <= MAX_TYPED else None
    return found["number"] if found else text


def _squeezed(text: str) -> str:
    """Take out spaces, but not between two digits: `1 1/2` is not `11/2`."""
    return re.sub(r"(?<!\d) | (?!\d)", "", text)


def _value(text: str) -> str:
    """Write a number in one fixed way. Any other text only loses its spaces."""
    if len(text) > MAX_TYPED:
        return _squeezed(text)
    if (listed := _TUPLE.fullmatch(text.strip())) and not re.search(r"[(\[].*,", listed[2]):
        return listed[1] + ",".join(map(_value, listed[2].split(","))) + listed[3]
    number = _number(text.strip())
    if number is None:
        return _squeezed(text)
    return f"{number:.12g}" if isinstance(number, float) else str(number)


def _number(text: str) -> Number | None:
    if _GROUPED.fullmatch(text):
        text = re.sub("[, ]", "", text)
    elif _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    text = _squeezed(text)
    if _DECIMAL.fullmatch(text):
        return Fraction(text)
    if mixed := _MIXED.fullmatch(text):
        return evaluate("{}({}+{})".format(*mixed.groups()))
    return evaluate(text) if _ONE_NUMBER.fullmatch(text) or _FORMULA.fullmatch(text) else None


def _makes(response: str, target: int, numbers: list[str]) -> bool:
    """Check that an expression, or a side of an equation, makes the target from each number."""
    typed = _squeezed(response).translate(str.maketrans("x:[]{}", "*/()()"))
    return len(typed) <= MAX_TYPED and any(
        re.fullmatch(r"[\d+\-*/()]+", side)
        and sorted(re.findall(r"\d+", side)) == sorted(numbers)
        and evaluate(side) == target
        for side in typed.split("=")
    )


def _expressions(terms: list[tuple[Fraction, str]]) -> Iterator[tuple[Fraction, str]]:
    """Give every way to join all the terms with + - * and /, each with its value."""
    if len(terms) == 1:
        yield terms[0]
    for first, second in permutations(range(len(terms)), 2):
        (a, left), (b, right) = terms[first], terms[second]
        rest = [term for place, term in enumerate(terms) if place not in (first, second)]
        results = {"+": a + b, "-": a - b, "*": a * b} | ({"/": a / b} if b else {})
        for sign, value in results.items():
            yield from _expressions([(value, f"({left} {sign} {right})"), *rest])
