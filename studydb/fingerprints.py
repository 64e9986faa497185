"""Tells whether something that was made from the study still matches it.

A draft, a price, a list, a report or a form is made at one time and used at another. Its maker
names its sources, as in `{"the reward": 2.5}`, and keeps their fingerprint with it: in a column,
a file or a hidden field. Whoever uses it compares that with the sources as they then are.
"""

import hashlib
import json
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode

from pydantic_core import to_jsonable_python

from studydb.errors import StudyError

# Each name is in the user's words, to fit "a change to ...". The values are only hashed.
Sources = Mapping[str, object]


class OutOfDate(StudyError):
    """What something was made from has changed since."""


def fingerprint(sources: Sources) -> str:
    """Give one line of text that is the same whenever the sources are."""
    return urlencode(sorted((name, _digest(value)) for name, value in sources.items()))


def why_out_of_date(made_from: str, sources: Sources) -> str | None:
    """Give a clause such as "there was a change to the reward", or None if nothing has."""
    then, now = dict(parse_qsl(made_from)), {name: _digest(v) for name, v in sources.items()}
    match [name for name in now | then if then.get(name) != now.get(name)]:
        case []:
            return None
        case [name]:
            return f"there was a change to {name}"
        case names:
            return f"there were changes to {', '.join(names[:-1])} and {names[-1]}"


def require_current(made_from: str, sources: Sources, what: str, advice: str) -> None:
    """Raise `OutOfDate` if a source has changed. `what` and `advice` begin and end the message."""
    if why := why_out_of_date(made_from, sources):
        raise OutOfDate(f"{what} is out of date, because {why}. {advice}")


def _digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _as_json(value: object) -> object:
    """A set is sorted, because its order differs from one process to the next."""
    return sorted(value) if isinstance(value, set | frozenset) else to_jsonable_python(value)
