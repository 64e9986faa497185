"""Pydantic's findings in plain words."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

# By pydantic's type of error. Each follows the name of what is wrong.
_WORDS = {
    "missing": "is missing",
    "int_type|int_parsing|int_from_float": "must be a whole number",
    "float_type|float_parsing|finite_number": "must be a number, such as 2.5",
    "bool_type|bool_parsing": "must be true or false",
    "string_type": "must be text, in quotes",
    "tuple_type|list_type": "must be a list, in square brackets",
    "dict_type|model_type": "must be a table of settings",
    "greater_than": "must be more than {gt:.10g}",
    "greater_than_equal": "must be at least {ge:.10g}",
    "less_than": "must be less than {lt:.10g}",
    "less_than_equal": "must be at most {le:.10g}",
    "too_short": "must have {min_length} or more entries",
    "too_long": "can have at most {max_length} entries",
    "string_too_short": "can't be empty",
    "string_too_long": "can have at most {max_length} characters",
    "string_pattern_mismatch": "can't be {input!r:.60}",
    "literal_error|enum": "must be {expected}",
}


def explain(error: ValidationError) -> str:
    """Give one line on the first fault. A mistyped key also shows as a missing one, so it leads."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"unknown key `{key}`"
    return describe(f"`{key}`", fault) if key else _own_words(fault)


def describe(name: str, fault: ErrorDetails) -> str:
    """Say what is wrong with the value that the user knows as `name`."""
    for types, words in _WORDS.items():
        if fault["type"] in types.split("|"):
            return f"{name} {words.format(input=fault['input'], **fault.get('ctx', {}))}"
    return f"{name}: {_own_words(fault)}"


def _own_words(fault: ErrorDetails) -> str:
    return fault["msg"].removeprefix("Value error, ")
