"""The back end of the engines that run in this process: vLLM and transformers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from huggingface_hub import try_to_load_from_cache

from studydb.errors import StudyError, missing_extra
from studydb.models.measures import ForwardPass, Measured
from studydb.models.panel import Request, samplings_of
from studydb.settings.models import TransformersModel
from thinkcost.harness.backends import Backend, Session, Wait, forward_pass, local
from thinkcost.harness.budget import Bill
from thinkcost.harness.parsing.tokenizer import Tokenizer, locate

_PACKAGE_AND_EXTRA = {"vllm": ("vllm", "vllm"), "transformers": ("torch", "local")}


class LocalBackend(Backend):
    takes_turns = can_measure = True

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
        package, extra = _PACKAGE_AND_EXTRA[self.model.backend]
        if find_spec(package) is None:
            raise missing_extra(extra, f"The `{self.model.backend}` back end")
        local.check_conditions(self.model, self._tokenizer, samplings_of(requests))

    def open(self, requests: Sequence[Request], bill: Bill, wait: Wait) -> Session:
        """Load the model. Each engine is imported late: it is an extra, and takes seconds."""
        model, source = self.model, self._source
        bill.ceiling = bill.guess = 0  # no provider bills it, so no limit applies
        if isinstance(model, TransformersModel):
            from thinkcost.harness.backends.transformers import Transformers

            engine = Transformers(model, source, self._tokenizer)
            if estimate := engine.estimate(requests):
                self.note(estimate)
            return engine
        from thinkcost.harness.backends.vllm import VLLM

        return VLLM(model, source, self._tokenizer)

    def measure(self, session: Session, item: ForwardPass) -> Measured | None:
        return forward_pass.measure(cast(forward_pass.Engine, session), self.model, item)

    @property
    def is_at_hand(self) -> bool:
        folder = Path(self._source)
        if not folder.is_dir():
            with suppress(ValueError):  # the name of a folder that only a cluster has
                config = try_to_load_from_cache(
                    self._source, "config.json", revision=self.model.revision
                )
                folder = Path(config).parent if isinstance(config, str) else folder
        package, _ = _PACKAGE_AND_EXTRA[self.model.backend]
        has_weights = any(folder.glob("*.safetensors")) or any(folder.glob("*.bin"))
        return has_weights and find_spec(package) is not None

    def describe(self, request: Request) -> Iterator[str]:
        text, form = request.prompt, "the message, which the chat template then frames"
        with suppress(StudyError):  # only a cluster may have the model's files
            thinking = request.sampling.thinking is not False
            text = self._tokenizer.render(text, request.sampling.effort, thinking)
            form = "as the model reads it"
        yield f"--- item {request.item_id}: {form} ---\n{text}\n---"

    def load_tokenizer(self) -> Tokenizer:
        return Tokenizer(self.model, self.folder)

    @property
    def _source(self) -> str:
        return locate(self.folder, self.model.weights or self.model.hub_id)

    @property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = self.load_reader().tokenizer
        assert tokenizer
        return tokenizer
