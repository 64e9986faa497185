"""A batch padded to one length, with the model's own cache and masks.

It is right for any architecture, and an accelerator computes all its rows in one go. It takes in
new rows only once it is empty.
"""

import inspect
from collections import deque
from typing import Any

import torch
import transformers

from thinkcost.harness.backends.local import Draft, shared_length
from thinkcost.harness.backends.transformers.loading import Network

_PAD = -1


class PaddedBatch:
    def __init__(self, network: Network, cache_tokens: int) -> None:
        self.network, self.cache_tokens = network, cache_tokens
        self.rows: dict[Draft, int] = {}  # each with its place in the cache
        # Models differ in what they call the cache.
        takes = inspect.signature(network.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"
        # Padding goes after a shared prefix, where a sliding window or a recurrence would feel it.
        layers = transformers.DynamicCache(config=network.config.get_text_config()).layers
        self._may_share = all(type(layer) is transformers.DynamicLayer for layer in layers)
        self._cache: Any = None
        self._mask = torch.empty(0)

    def step(self, waiting: deque[Draft]) -> tuple[list[Draft], torch.Tensor]:
        """Give the rows that are due a token, and their logits."""
        logits = self._go_on(waiting) if self.rows else self._start(waiting)
        return list(self.rows), logits

    def remove(self, draft: Draft) -> None:
        del self.rows[draft]

    def logits(self, ids: list[int], first: int) -> torch.Tensor:
        """Give one text's logits from position `first` on."""
        inputs, kept = torch.tensor([ids], device=self.network.device), len(ids) - first
        return self.network(inputs, use_cache=False, logits_to_keep=kept).logits[0, -kept:]

    def trial_step(self, rows: int, length: int) -> None:
        """Do the work of one step, but for attending to `length` tokens, so it can be timed."""
        self.logits([0] * rows, 0)

    def _start(self, waiting: deque[Draft]) -> torch.Tensor:
        """Take the rows that fit with room to grow. What their prompts share is computed once."""
        width = 0
        while waiting:
            wider = max(width, len(waiting[0]))
            if self.rows and (len(self.rows) + 1) * wider > 0.75 * self.cache_tokens:
                break
            self.rows[waiting.popleft()], width = 0, wider
        rows = [draft.prompt_ids + draft.ids for draft in self.rows]
        # Every row keeps one token at least, to predict the next from.
        shared = shared_length(*(ids[:-1] for ids in rows)) if self._may_share else 0
        self._cache, self._mask = None, torch.empty(1, 0, dtype=torch.long).to(self.network.device)
        if shared:
            self._forward([rows[0][:shared]])
        self._rearrange()
        return self._forward([[_PAD] * (width - len(ids)) + ids[shared:] for ids in rows])

    def _go_on(self, waiting: deque[Draft]) -> torch.Tensor:
        """Take a step. Rows that have outgrown the memory wait, and later go on."""
        while len(self.rows) > max(1, self.cache_tokens // self._mask.shape[1]):
            waiting.appendleft(self.rows.popitem()[0])
        if len(self.rows) < len(self._mask):
            self._rearrange()
        return self._forward([draft.ids[-1:] for draft in self.rows])

    def _rearrange(self) -> None:
        """Make the cache hold just the rows, in their order."""
        places = torch.tensor(list(self.rows.values()), device=self._mask.device)
        self.rows = {draft: place for place, draft in enumerate(self.rows)}
        self._mask = self._mask[places]
        if self._cache is not None:
            self._cache.reorder_cache(places)

    def _forward(self, rows: list[list[int]]) -> torch.Tensor:
        ids = torch.tensor(rows, device=self.network.device)
        self._mask = torch.cat([self._mask, (ids != _PAD).long()], dim=1)
        output = self.network(
            input_ids=ids.clamp(min=0),
            attention_mask=self._mask,
            position_ids=(self._mask.cumsum(1)[:, -ids.shape[1] :] - 1).clamp(min=0),
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: self._cache},
        )
        self._cache = output[self._cache_name]
        return output.logits[:, -1]
