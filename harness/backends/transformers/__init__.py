"""transformers on CPU, CUDA or MPS.

The decoding loop is ours because `generate` has no seed for each row, returns nothing until the
longest row ends, goes on computing the rows that have ended, and mixes in the model's defaults.
"""

import gc
from collections import deque

import torch

from studydb.models.panel import Request
from studydb.settings.models import TransformersModel
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.local import Draft, Drafts, explained, precision_name
from thinkcost.harness.backends.transformers import loading, packed, padded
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
        context = getattr(network.config.get_text_config(), "max_position_embeddings", 2**31)
        self._drafts = Drafts(tokenizer, context, precision_name(network.dtype))
        ends = network.generation_config.eos_token_id
        self._end_ids = {tokenizer.end_id, *(ends if isinstance(ends, list) else [ends])}
        self._sampler = Sampler()
        self._waiting: deque[Draft] = deque()

    def submit(self, request: Request) -> None:
        if (draft := self._drafts.begin(request)) is not None:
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
                        self._drafts.end(draft, "stop" if has_stopped else "length")
            self.tokens += len(drafts)
        return self._drafts.take_ended()

    def close(self) -> None:
        """The panel's next model needs the memory."""
        del self.batch
        gc.collect()
        torch.cuda.empty_cache()
