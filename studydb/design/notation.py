"""Rewrites LaTeX and Unicode mathematics as one would type it, and works out its value."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from typing import Any

Number = Fraction | float  # a float where the value is not exact

_SYMBOLS = {
    "times": "*", "cdot": "*", "ast": "*", "div": "/", "pi": "π", "infty": "∞", "pm": "±",
    "le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "neq": "≠", "degree": "°", "cup": "∪",
    "quad": " ", "qquad": " ", "displaystyle": "", "left": "", "right": "", "big": "", "Big": "",
    "bigl": "", "bigr": "", "Bigl": "", "Bigr": "",
}  # fmt: skip
_DEEPEST = 10  # nested LaTeX commands
_ARGUMENT = r"(?:\{([^{}]{0,300})\}| ?(\w))"
_STYLED = re.compile(r"\\(?:(?:text|math)[a-z]{0,6}|mbox|operatorname|boxed) ?\{([^{}]{0,300})\}")
_FRACTION = re.compile(rf"(\d ?)?\\[dtc]?frac{_ARGUMENT}{_ARGUMENT}")
_ROOT = re.compile(rf"\\sqrt{_ARGUMENT}")
_SCRIPT = re.compile(r"([_^])\{([^{}]{0,300})\}")
_SIGNS = str.maketrans("−–‐×·⋅∗÷⁄∕٫٬’‘ʼ“”", "---****///.,'''\"\"")
_INVISIBLE = re.compile(
    "[\u00ad\u200b-\u200f\u2060\ufeff]"
)  # soft hyphens, direction marks and such
_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def from_latex(text: str) -> str:
    """Rewrite LaTeX, so that `2\\frac{1}{2}` becomes `2 1/2` and `\\sqrt{5}` becomes `√5`."""
    text = re.sub(r"\^ ?(?:\\circ\b|\{\\circ\})", "°", text.replace("{,}", ","))
    text = re.sub(r"\\([a-zA-Z]+)", lambda command: _SYMBOLS.get(command[1], command[0]), text)
    text = re.sub(r"(?<!\\)\\(?:[()\[\],!;:]|(?=[ $%*]))", "", text)
    for _ in range(_DEEPEST):  # from the innermost braces outwards
        before = text
        text = _STYLED.sub(r"\1", text)
        text = _SCRIPT.sub(lambda found: found[1] + _grouped(found[2]), text)
        text = _ROOT.sub(lambda found: "√" + _grouped(found[1] or found[2] or ""), text)
        text = _FRACTION.sub(_fraction, text)
        if text == before:
            break
    return text


def from_unicode(text: str) -> str:
    """Rewrite special characters, so that `5²` becomes `5^2` and `٠٫٥` becomes `0.5`."""
    # Unicode's own normal form would run these into the digit before them.
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)
    text = re.sub("[₀-₉]+", r"_\g<0>", text)
    text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_SIGNS)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text)


def evaluate(expression: str) -> Number | None:
    """Work out an expression of numbers, + - * / ^, √, π and letters, or give None.

    Each letter stands for a fixed, arbitrary number, so that equal formulas have equal values.
    The expression is parsed and never run.
    """
    if not re.fullmatch(r"[\d.+\-*/^()√πa-z]+", expression):
        return None
    source = re.sub(r"√([\d.]+|[πa-z])", r"√(\1)", expression)
    source = re.sub(r"(?<=[\d.)πa-z])(?=[(√πa-z])|(?<=[)πa-z])(?=\d)", "*", source)
    source = re.sub(r"(?<![\d.])0+(?=\d)", "", source).replace("^", "**").replace("√", "root")
    try:
        value: Number = _value(ast.parse(source, mode="eval").body)
    except (SyntaxError, ArithmeticError, ValueError, RecursionError, MemoryError):
        return None
    return value


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(int() | float() as number):
            return Fraction(str(number))
        case ast.Name(letter) if len(letter) == 1:
            return math.pi if letter == "π" else 1.5 + math.sin(ord(letter) ** 2)
        case ast.Call(ast.Name("root"), [inside]):
            return math.sqrt(_value(inside))
        case ast.BinOp(left, ast.Pow(), right):
            base, exponent = _value(left), _value(right)
            is_small = abs(exponent) * len(str(base)) <= 1000  # 9^9^9 would take hours exactly
            return base**exponent if is_small and exponent % 1 == 0 else math.pow(base, exponent)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
            return _OPERATIONS[type(sign)](_value(left), _value(right))
        case ast.UnaryOp(sign, inside) if type(sign) in _OPERATIONS:
            return _OPERATIONS[type(sign)](_value(inside))
    raise ValueError("This is not arithmetic.")


def _fraction(found: re.Match[str]) -> str:
    whole = (found[1] or "").strip()
    above, below = found[2] or found[3] or "", found[4] or found[5] or ""
    fraction = f"{_grouped(above)}/{_grouped(below)}"
    if whole:
        return f"{whole} {fraction}" if (above + below).isdigit() else f"{whole}({fraction})"
    # As in `8 / \frac{1}{3}` and `\frac{1}{2}^2`, where the fraction must stay together.
    before = found.string[max(0, found.start() - 3) : found.start()].rstrip()
    after = found.string[found.end() : found.end() + 1]
    return f"({fraction})" if before.endswith(("/", "÷", "^")) or after == "^" else fraction


def _grouped(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"-?√?(?:[\d.]+|\w)", text) else f"({text})"
