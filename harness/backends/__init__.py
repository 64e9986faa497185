"""The engines, behind one interface."""

from typing import NamedTuple, Protocol

from studydb.errors import StudyError
from studydb.models.panel import Request
from studydb.models.samples import Reply


class Outcome(NamedTuple):
    request: Request
    # None asks for the request to be submitted again. An error would befall every request, so it
    # ends this model's run.
    reply: Reply | StudyError | None


class Backend(Protocol):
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
