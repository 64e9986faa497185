"""Nested fields, each named by its path, as in `usage.tokens` or `choices.0.text`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any


def steps_of(path: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", path)


def find(value: Any, steps: Sequence[str]) -> Any:
    """Give the field at a path, or None. A list of several takes a position, from 0."""
    for step in steps:
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError):  # jsPsych saves a survey's answers as JSON in one cell
                value = json.loads(value)
        if isinstance(value, list) and step.isdecimal() and len(step) < 10:
            value = value[int(step)] if int(step) < len(value) else None
        elif isinstance(value, list):
            found = [inner for one in value if (inner := find(one, [step])) is not None]
            value = found[0] if len(found) == 1 else found or None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def paths_in(value: object, path: str = "") -> Iterator[str]:
    """Yield the path of each field. A list's first element stands for them all."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from paths_in(inner, f"{path}.{step}" if path else str(step))
    else:
        yield path
