"""How far a run has come, and how it ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from studydb.errors import StudyError
from studydb.models.status import SampleStatus
from studydb.phrases import counted


@dataclass(frozen=True)
class ModelSummary:
    """One model's part of a run.

    Attributes
    ----------
    name : str
        Its name in study.toml.
    requests : int
        How many were pending when the run began.
    statuses : mapping of Status to int
        The samples of this run.
    tokens : int
        Generated so far, in unfinished replies too.
    dollars : float
        For every attempt that may have been billed, failed ones too.
    assumed_dollars : float
        The part of that which is the worst case of attempts whose price never came.
    seconds : float
        Since its first request.
    activity : str
        What holds it up, such as "loading"; empty while it simply runs.
    is_over : bool
        Whether it has stopped, for whatever reason.
    error : str or None
        Why it stopped short.
    """

    name: str
    requests: int
    statuses: Mapping[SampleStatus, int] = field(default_factory=dict)
    tokens: int = 0
    dollars: float = 0.0
    assumed_dollars: float = 0.0
    seconds: float = 0.0
    activity: str = ""
    is_over: bool = False
    error: str | None = None

    @property
    def done(self) -> int:
        """Samples that won't be asked again."""
        return sum(n for status, n in self.statuses.items() if status != SampleStatus.ERROR)

    @property
    def pending(self) -> int:
        return self.requests - self.done

    def parts(self) -> list[str]:
        """Give the counts in words, with the total first."""
        parts = [f"{sum(self.statuses.values())}/{self.requests}"]
        parts += [f"{self.statuses[s]} {s}" for s in SampleStatus if self.statuses.get(s)]
        if self.dollars:
            parts.append(format_dollars(self.dollars))
        return parts

    def __str__(self) -> str:
        return f"{self.name}: {', '.join(self.parts())}"


@dataclass(frozen=True)
class RunSummary:
    """A run so far, or at its end.

    Attributes
    ----------
    models : tuple of ModelSummary
    notes : tuple of str
        What the counts don't show, oldest first.
    reached_max_cost : bool
        Whether the limit left requests unasked.
    """

    models: tuple[ModelSummary, ...]
    notes: tuple[str, ...] = ()
    reached_max_cost: bool = False

    @property
    def dollars(self) -> float:
        return sum(model.dollars for model in self.models)

    @property
    def pending(self) -> int:
        return sum(model.pending for model in self.models)

    def __repr__(self) -> str:
        total = f"{counted(self.pending, 'request')} pending, {format_dollars(self.dollars)} spent"
        return "\n".join([*map(str, self.models), *self.notes, total])


class RunError(StudyError):
    """Some model stopped short. The others ran to their end, and `summary` says how far all got."""

    def __init__(self, summary: RunSummary) -> None:
        super().__init__("\n".join(f"{m.name}: {m.error}" for m in summary.models if m.error))
        self.summary = summary


def format_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"
