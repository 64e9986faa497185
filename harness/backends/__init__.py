"""The ways to reach a model, behind one interface.

A `Backend` knows what its kind can do, and checks it. Opening one gives a `Session`, which takes
requests and gives back replies.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from studydb.errors import StudyError
from studydb.models.measures import ForwardPass, Measured
from studydb.models.panel import Request
from studydb.models.samples import Reply
from studydb.settings.models import Model
from thinkcost.harness.budget import Bill
from thinkcost.harness.parsing.reader import Reader
from thinkcost.harness.parsing.tokenizer import Tokenizer

Env = Callable[[str], str | None]  # gives a secret or an address, by its name in .env
Note = Callable[[str], None]  # tells the user something
Wait = Callable[[str, float], None]  # shows a reason while it sleeps; Ctrl-C ends it


class Outcome(NamedTuple):
    request: Request  # the very object that was submitted
    # None asks for the request to be submitted again. An error would befall every request, so it
    # ends this model's run.
    reply: Reply | StudyError | None


class Session(Protocol):
    @property
    def capacity(self) -> int:
        """How many requests it should hold just now."""

    @property
    def tokens(self) -> int:
        """Generated since it opened, in unfinished replies too."""

    def submit(self, request: Request) -> None:
        """Take a request, without waiting for it."""

    def collect(self) -> list[Outcome]:
        """Work or wait for a moment, and give whatever has finished."""

    def close(self) -> None:
        """Drop whatever has not finished."""


class Backend(ABC):
    """One model's way of being run. Making one loads nothing and asks no server."""

    takes_turns = False  # it needs this machine's memory, so only one such model runs at a time
    can_measure = False  # it gives the measures from one forward pass

    def __init__(self, model: Model, folder: Path, env: Env, note: Note) -> None:
        """`folder` is the one from which the settings name other folders."""
        self.model, self.folder, self.env, self.note = model, folder, env, note
        self._reader: Reader | None = None

    @abstractmethod
    def check(self, requests: Sequence[Request]) -> list[str]:
        """Raise if the requests wouldn't run as they are recorded, and list any doubts.

        It spends nothing. What is out of reach from here is only a doubt, since a job may run
        the requests elsewhere.
        """

    def check_job(self, requests: Sequence[Request]) -> None:
        """Raise if the requests wouldn't run on another machine either."""
        self.check(requests)

    @abstractmethod
    def prepare(self, requests: Sequence[Request]) -> None:
        """Raise if this machine lacks something that a run needs. It loads no weights."""

    @abstractmethod
    def open(self, requests: Sequence[Request], bill: Bill, wait: Wait) -> Session:
        """Load the model or reach its server."""

    @abstractmethod
    def describe(self, request: Request) -> Iterator[str]:
        """Give lines that show a request as the model would get it."""

    @abstractmethod
    def load_tokenizer(self) -> Tokenizer | None:
        """Load what counts the model's tokens. None where the provider's count must serve."""

    def load_reader(self) -> Reader:
        """Give the reader of its replies, loading the tokenizer the first time."""
        self._reader = self._reader or Reader(self.model, self.load_tokenizer())
        return self._reader

    @property
    def most_at_once(self) -> int:
        """How many paid replies may be on their way, which room on the disk is taken for."""
        return 64

    def measure(self, session: Session, item: ForwardPass) -> Measured | None:
        """Take an item's forward-pass measures with an open session, if that can be done."""
        return None

    @property
    def is_at_hand(self) -> bool:
        """Whether the model can be loaded on this machine with nothing to install or download."""
        return False

    @property
    def trouble(self) -> str:
        """What holds its session back, in a few words."""
        return ""

    @property
    def is_paid(self) -> bool:
        """Whether a provider may bill for its replies."""
        return False

    def price(self, prompt_tokens: float, generated: float) -> float | None:
        """Work out the dollars for that many tokens. None where no price is known."""
        return None
