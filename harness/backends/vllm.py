"""vLLM in this process. Its scheduler batches continuously, and replies leave as they finish."""

import gc
from itertools import count

from vllm import LLM, SamplingParams
from vllm.inputs import tokens_input
from vllm.sampling_params import RequestOutputKind

from studydb.models.panel import Request
from studydb.settings.models import Model
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.local import Prompt, Prompter, explained
from thinkcost.harness.tokenizer import Tokenizer


class VLLM:
    capacity = 4096  # more than any scheduler runs at once, so that none goes short

    def __init__(self, model: Model, source: str, tokenizer: Tokenizer) -> None:
        with explained(f"vLLM can't load {source}"):
            self.llm = LLM(
                source,
                tokenizer=tokenizer.name,
                revision=model.revision,
                trust_remote_code=model.trust_remote_code,
                **{"enable_prefix_caching": True, **model.options},
            )
        self._prompter = Prompter(tokenizer, self.llm.llm_engine.model_config.max_model_len)
        self._names = map("sample-{}".format, count())
        self._running: dict[str, Prompt] = {}
        self._refused: list[Outcome] = []

    def submit(self, request: Request) -> None:
        prompt = self._prompter(request)
        if prompt.room < 1:
            self._refused.append(prompt.too_long())
            return
        name = next(self._names)
        self._running[name] = prompt
        with explained("vLLM refused a request"):
            self.llm.llm_engine.add_request(name, tokens_input(prompt.ids), params(prompt))

    def collect(self) -> list[Outcome]:
        done, self._refused = self._refused, []
        with explained("vLLM failed"):
            outputs = self.llm.llm_engine.step() if self._running else []
        for output in outputs:
            if output.finished:
                prompt, only = self._running.pop(output.request_id), output.outputs[0]
                done.append(prompt.outcome(list(only.token_ids), only.finish_reason))
        return done

    def close(self) -> None:
        """The panel's next model needs the memory."""
        self.llm.llm_engine.engine_core.shutdown()
        del self.llm
        gc.collect()


def params(prompt: Prompt) -> SamplingParams:
    return SamplingParams(
        **prompt.request.sampling.fields() | {"max_tokens": prompt.room},
        seed=prompt.request.seed,
        detokenize=False,
        output_kind=RequestOutputKind.FINAL_ONLY,
    )
