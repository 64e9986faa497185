"""The back end of the engines that run in this process: vLLM and transformers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec

from studydb.errors import StudyError, missing_extra
from studydb.models.panel import Request, samplings_of
from studydb.models.samples import Reading
from studydb.settings.models import TransformersModel
from thinkcost.harness.backends import Backend, Session, Wait, local
from thinkcost.harness.budget import Bill
from thinkcost.harness.parsing.tokenizer import Tokenizer, locate


class LocalBackend(Backend):
    takes_turns = True

    def check(self, requests: Sequence[Request]) -> list[str]:
        samplings = samplings_of(requests)
        if any(s.effort or s.thinking is False or s.thinking_budget for s in samplings.values()):
            try:
                tokenizer = self._tokenizer
            except StudyError as error:  # only a cluster may have the model's files
                return [f"its conditions were not checked. {error}"]
            local.check_conditions(self.model, tokenizer, samplings)
        return []

    def prepare(self, requests: Sequence[Request]) -> None:
        package, extra = ("vllm", "vllm") if self.model.backend == "vllm" else ("torch", "local")
        if find_spec(package) is None:
            raise missing_extra(extra, f"The `{self.model.backend}` back end")
        local.check_conditions(self.model, self._tokenizer, samplings_of(requests))

    def open(self, requests: Sequence[Request], bill: Bill, wait: Wait) -> Session:
        """Load the model. Each engine is imported late: it is an extra, and takes seconds."""
        model = self.model
        bill.ceiling = bill.guess = 0  # no provider bills it, so no limit applies
        source = locate(self.around.folder, model.weights or model.hub_id)
        if isinstance(model, TransformersModel):
            from thinkcost.harness.backends.transformers import Transformers

            return Transformers(model, source, self._tokenizer)
        from thinkcost.harness.backends.vllm import VLLM

        return VLLM(model, source, self._tokenizer)

    def describe(self, request: Request) -> Iterator[str]:
        text, form = request.prompt, "the message, which the chat template then frames"
        with suppress(StudyError):  # only a cluster may have the model's files
            thinking = request.sampling.thinking is not False
            text = self._tokenizer.render(text, request.sampling.effort, thinking)
            form = "as the model reads it"
        yield f"--- item {request.item_id}: {form} ---\n{text}\n---"

    def charge(self, bill: Bill, reading: Reading) -> None:
        bill.add(reading.cost or 0)

    def load_tokenizer(self) -> Tokenizer:
        return Tokenizer(self.model, self.around.folder)

    @property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = self.load_reader().tokenizer
        assert tokenizer
        return tokenizer
