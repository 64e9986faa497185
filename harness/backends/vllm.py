"""vLLM in this process. Its scheduler batches continuously, and replies leave as they finish."""

import gc
from itertools import count

from vllm import LLM, SamplingParams
from vllm.inputs import tokens_input
from vllm.outputs import CompletionOutput
from vllm.sampling_params import RequestOutputKind

from studydb.models.panel import Request
from studydb.settings.models import Model
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.local import Draft, Drafts, explained, precision_name
from thinkcost.harness.parsing.tokenizer import Tokenizer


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
        self.tokens, self._end_id = 0, tokenizer.end_id
        config = self.llm.llm_engine.model_config
        self._drafts = Drafts(tokenizer, config.max_model_len, precision_name(config.dtype))
        self._names = map("sample-{}".format, count())
        self._running: dict[str, Draft] = {}

    def submit(self, request: Request) -> None:
        if (draft := self._drafts.begin(request)) is not None:
            self._start(draft)

    def collect(self) -> list[Outcome]:
        with explained("vLLM failed"):
            for output in self.llm.llm_engine.step() if self._running else []:
                if output.request_id in self._running:
                    self._extend(output.request_id, output.outputs[0])
        return self._drafts.take_ended()

    def close(self) -> None:
        """The panel's next model needs the memory."""
        self.llm.llm_engine.engine_core.shutdown()
        del self.llm
        gc.collect()

    def _start(self, draft: Draft) -> None:
        name = next(self._names)
        self._running[name] = draft
        with explained("vLLM refused a request"):
            prompt = tokens_input(draft.prompt_ids + draft.ids)
            self.llm.llm_engine.add_request(name, prompt, params(draft))

    def _extend(self, name: str, written: CompletionOutput) -> None:
        draft = self._running[name]
        for token in written.token_ids:
            self.tokens += 1
            if (added := draft.add(token)) != token:
                # The budget has stepped in. A new request goes on from its token, and finds what
                # came before in vLLM's prefix cache.
                self.llm.llm_engine.abort_request([name])
                del self._running[name]
                if added == self._end_id or not draft.room:
                    self._drafts.end(draft, "stop" if added == self._end_id else "length")
                else:
                    self._start(draft)
                return
        if written.finish_reason:
            self._drafts.end(self._running.pop(name), written.finish_reason)


def params(draft: Draft) -> SamplingParams:
    return SamplingParams(
        **draft.request.sampling.fields() | {"max_tokens": draft.room},
        seed=draft.request.seed + len(draft.ids),  # going on, it must not repeat its first draws
        detokenize=False,
        output_kind=RequestOutputKind.DELTA,
    )
