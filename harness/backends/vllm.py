"""vLLM in this process. Its scheduler batches continuously, and replies leave as they finish."""

import gc
import os
from itertools import count

from vllm import LLM, CompletionOutput, SamplingParams, TokensPrompt
from vllm.sampling_params import RequestOutputKind

from studydb.models.panel import Request
from studydb.settings.models import Model
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.local import Draft, Drafts, explained, precision_name
from thinkcost.harness.parsing.tokenizer import Tokenizer


class VLLM:
    capacity = 4096  # more than any scheduler runs at once, so that it never waits for work

    def __init__(self, model: Model, source: str, tokenizer: Tokenizer) -> None:
        # A forked worker would hang on any lock that another thread held, such as the display's.
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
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
        self.drafts = Drafts(tokenizer, config.max_model_len, precision_name(config.dtype))
        self._names = map("sample-{}".format, count())
        self._running: dict[str, Draft] = {}

    def submit(self, request: Request) -> None:
        if (draft := self.drafts.begin(request)) is not None:
            self._start(draft)

    def collect(self) -> list[Outcome]:
        with explained("vLLM failed"):
            for output in self.llm.llm_engine.step() if self._running else []:
                if output.request_id in self._running:
                    self._extend(output.request_id, output.outputs[0])
        return self.drafts.take_ended()

    def log_probs(self, texts: list[list[int]], start: int) -> list[list[float]]:
        """Give the log-probability of each text's tokens, from position `start` on."""
        prompts = [TokensPrompt(prompt_token_ids=ids) for ids in texts]
        reading = SamplingParams(max_tokens=1, prompt_logprobs=0, temperature=0, detokenize=False)
        with explained("vLLM failed"):
            outputs = self.llm.generate(prompts, reading, use_tqdm=False)
        return [
            [output.prompt_logprobs[at][ids[at]].logprob for at in range(start, len(ids))]
            for ids, output in zip(texts, outputs, strict=True)
        ]

    def close(self) -> None:
        """Free the memory for the panel's next model. `LLM` has no method of its own for this."""
        self.llm.llm_engine.engine_core.shutdown()
        del self.llm
        gc.collect()

    def _start(self, draft: Draft) -> None:
        name = next(self._names)
        self._running[name] = draft
        with explained("vLLM refused a request"):
            prompt = TokensPrompt(prompt_token_ids=draft.prompt_ids + draft.ids)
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
                    self.drafts.end(draft, "stop" if added == self._end_id else "length")
                else:
                    self._start(draft)
                return
        if written.finish_reason:
            self.drafts.end(self._running.pop(name), written.finish_reason)


def params(draft: Draft) -> SamplingParams:
    return SamplingParams(
        **draft.request.sampling.fields() | {"max_tokens": draft.room},
        seed=draft.request.seed + len(draft.ids),  # going on, it must not repeat its first draws
        detokenize=False,
        output_kind=RequestOutputKind.DELTA,
    )
