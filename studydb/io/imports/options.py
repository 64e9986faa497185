"""How to read a file that doesn't say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """What every import takes.

    Attributes
    ----------
    columns
        Our column names, each with the file's name for it. "" ignores the file's column.
    where
        Conditions on the rows to read, such as "task=main" and "response!=None".
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    where: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class TrialOptions(ImportOptions):
    """`ImportOptions`, and more for trials.

    Attributes
    ----------
    rt_unit
        The unit of the response times.
    keys
        What each key press means: an option's letter, or "left" or "right".
    repeats
        "first" keeps each participant's first showing of an item, and the first of several presses.
    deadline
        Trials that took this many milliseconds or more are time-outs. `math.inf` says that none is.
    keep
        Columns to keep as attributes, each as "COLUMN", or as "NAME=COLUMN" to rename it.
    """

    rt_unit: Literal["ms", "s"] | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    repeats: Literal["first"] | None = None
    deadline: float | None = None
    keep: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class SampleOptions(ImportOptions):
    """`ImportOptions`, and more for samples.

    Attributes
    ----------
    model, condition
        Their names in the study, for a file that has one of each.
    """

    model: str | None = None
    condition: str | None = None
