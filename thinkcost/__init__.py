"""Do reasoning models think longest where people do?

`score` runs models on the suite, `open` gives a study, `align` analyses plain data frames, and
`compare` sets studies side by side. These names are the public API. Each loads on first use,
which keeps the command line quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from studydb.errors import StudyError

if TYPE_CHECKING:
    from thinkcost.analysis import Results, align
    from thinkcost.analysis.suite import Scores
    from thinkcost.api import Study, compare, open
    from thinkcost.harness.summary import RunSummary
    from thinkcost.suite import score

__all__ = [
    "Results",
    "RunSummary",
    "Scores",
    "Study",
    "StudyError",
    "align",
    "compare",
    "open",
    "score",
]

_HOMES = {
    "Results": "analysis",
    "align": "analysis",
    "RunSummary": "harness.summary",
    "Scores": "analysis.suite",
    "score": "suite",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
