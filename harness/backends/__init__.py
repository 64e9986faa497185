"""The engines, behind one interface."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Protocol

from studydb.errors import StudyError, missing_extra
from studydb.models.panel import Request
from studydb.settings.models import Model
from thinkcost.harness.parsing.replies import Reply
from thinkcost.harness.tokenizer import Tokenizer, locate


class Outcome(NamedTuple):
    request: Request
    reply: Reply | StudyError  # an error here would befall every request, so it ends the run


class Backend(Protocol):
    capacity: int  # how many requests it should hold at once
    tokens: int  # generated since it opened, those of unfinished replies too

    def submit(self, request: Request) -> None:
        """Take a request, without waiting for it."""

    def collect(self) -> list[Outcome]:
        """Work or wait for a moment, and give whatever has finished."""

    def close(self) -> None:
        """Drop whatever has not finished."""


def check_installed(model: Model) -> None:
    for backend, package, extra in (("transformers", "torch", "local"), ("vllm", "vllm", "vllm")):
        if model.backend == backend and find_spec(package) is None:
            raise missing_extra(extra, f"The `{backend}` back end")


def open_backend(
    model: Model, folder: Path, tokenizer: Tokenizer | None, key: str | None
) -> Backend:
    """Imports late: each engine takes seconds to load, and two are extras."""
    if model.backend == "openai":
        from thinkcost.harness.backends.openai import OpenAI

        return OpenAI(model, key)
    assert tokenizer is not None
    source = locate(folder, model.weights or model.hub_id)
    if model.backend == "vllm":
        from thinkcost.harness.backends.vllm import VLLM

        return VLLM(model, source, tokenizer)
    from thinkcost.harness.backends.transformers import Transformers

    return Transformers(model, source, tokenizer)
