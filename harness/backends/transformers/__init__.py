"""transformers on CPU, CUDA or MPS.

The decoding loop is ours because `generate` has no seed for each row, returns nothing until the
longest row ends, goes on computing the rows that have ended, and mixes in the model's defaults.
"""

import gc
from collections import deque
from collections.abc import Sequence

import torch

from studydb.models.panel import Request
from studydb.settings.models import TransformersModel
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.local import Draft, Drafts, explained, precision_name
from thinkcost.harness.backends.transformers import estimate, linear, loading, packed, padded
from thinkcost.harness.backends.transformers.sampler import Sampler
from thinkcost.harness.parsing.tokenizer import Tokenizer


class Transformers:
    def __init__(self, model: TransformersModel, source: str, tokenizer: Tokenizer) -> None:
        self.capacity, self.tokens = model.batch_size, 0
        with explained(f"transformers can't load {source}"):
            network = loading.load(model, source)
            packs = packed.suits(network) and "attn_implementation" not in model.options
            kind = packed.PackedBatch if packs else padded.PaddedBatch
            self.batch = kind(network, loading.cache_tokens(network))
            linear.replace_layers(network)
        self._is_on_cpu = network.get_input_embeddings().weight.device.type == "cpu"
        context = getattr(network.config.get_text_config(), "max_position_embeddings", 2**31)
        self.drafts = Drafts(tokenizer, context, precision_name(network.dtype))
        ends = network.generation_config.eos_token_id
        self._end_ids = {tokenizer.end_id, *(ends if isinstance(ends, list) else [ends])}
        self._sampler = Sampler()
        self._waiting: deque[Draft] = deque()

    def submit(self, request: Request) -> None:
        if (draft := self.drafts.begin(request)) is not None:
            self._waiting.append(draft)

    def collect(self) -> list[Outcome]:
        """Add one token to every reply in the batch."""
        if self.batch.rows or self._waiting:
            with torch.inference_mode(), explained("transformers failed"):
                drafts, logits = self.batch.step(self._waiting)
                for draft, token in zip(drafts, self._sampler.choose(drafts, logits), strict=True):
                    has_stopped = draft.add(token) in self._end_ids
                    if has_stopped or not draft.room:
                        self.batch.remove(draft)
                        self.drafts.end(draft, "stop" if has_stopped else "length")
            self.tokens += len(drafts)
        return self.drafts.take_ended()

    def log_probs(self, texts: list[list[int]], start: int) -> list[list[float]]:
        """Give the log-probability of each text's tokens, from position `start` on."""
        found, read = [], None
        with torch.inference_mode(), explained("transformers failed"):
            for ids in texts:
                if ids[:-1] != read:  # texts that differ only in their last token share a pass
                    read = ids[:-1]
                    table = self.batch.logits(read, start - 1).float().log_softmax(dim=1)
                found.append(table[range(len(table)), ids[start:]].tolist())
        return found

    def estimate(self, requests: Sequence[Request]) -> str | None:
        """Say how long the requests will take, where that is long."""
        if not self._is_on_cpu or not requests:
            return None
        rows = min(self.capacity, len(requests), 64)
        with torch.inference_mode(), explained("transformers failed"):
            return estimate.describe(requests, rows, self.batch.trial_step)

    def close(self) -> None:
        """Free the memory for the panel's next model."""
        del self.batch
        gc.collect()  # a model that is spread over several devices refers to itself
        torch.cuda.empty_cache()
