"""Checks and opens an engine in this process."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from studydb.errors import StudyError, missing_extra
from studydb.models.panel import Request, samplings_of
from studydb.settings.models import Model, TransformersModel
from thinkcost.harness.backends import Backend, local
from thinkcost.harness.parsing.tokenizer import Tokenizer, locate


class NoTokenizer(StudyError):
    """The model's files are out of reach, as they are when only a cluster has them."""


def check_engine(model: Model, folder: Path, requests: Sequence[Request]) -> None:
    """Raises if the requests couldn't be run here as they are recorded. It loads no weights."""
    package, extra = ("vllm", "vllm") if model.backend == "vllm" else ("torch", "local")
    if requests and find_spec(package) is None:
        raise missing_extra(extra, f"The `{model.backend}` back end")
    check_conditions(model, folder, requests)


def check_conditions(model: Model, folder: Path, requests: Sequence[Request]) -> None:
    samplings = samplings_of(requests)
    if any(s.effort or s.thinking is False or s.thinking_budget for s in samplings.values()):
        try:
            tokenizer = Tokenizer(model, folder)
        except StudyError as error:
            raise NoTokenizer(str(error)) from error
        local.check_conditions(model, tokenizer, samplings)


def open_engine(model: Model, folder: Path, tokenizer: Tokenizer) -> Backend:
    """Imports late: each engine is an extra, and takes seconds to load."""
    source = locate(folder, model.weights or model.hub_id)
    if isinstance(model, TransformersModel):
        from thinkcost.harness.backends.transformers import Transformers

        return Transformers(model, source, tokenizer)
    from thinkcost.harness.backends.vllm import VLLM

    return VLLM(model, source, tokenizer)
