"""A batch padded to one length, with the model's own cache and masks.

It suits any architecture that uses transformers' usual caches, and an accelerator computes all its
rows in one go. With plain attention, new rows join as others end. Else they wait until it is empty.
"""

import inspect
from collections import deque
from typing import Any

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from thinkcost.harness.backends.local import Draft, shared_length
from thinkcost.harness.backends.transformers.loading import Network

_PAD = -1
JOINING_SHARE = 1 / 8  # of the rows; reading new prompts takes passes of its own, so they gather
# cuDNN's attention plans anew for each length, which makes a step four times as slow.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PaddedBatch:
    def __init__(self, network: Network, cache_tokens: int) -> None:
        self.network, self.cache_tokens = network, cache_tokens
        self.rows: dict[Draft, int] = {}  # each with its place in the cache
        # Models differ in what they call the cache.
        takes = inspect.signature(network.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"
        self._is_plain = _has_plain_attention(network.config.get_text_config())
        self._cache: Any = None
        self._mask = torch.empty(1, 0, dtype=torch.long, device=network.device)

    def step(self, waiting: deque[Draft]) -> tuple[list[Draft], torch.Tensor]:
        """Give the rows that are due a token, and their logits."""
        if not self.rows:
            self._cache = None  # frees the last rows' memory
        logits = [self._go_on(waiting)] if self.rows else []
        may_join = self._is_plain and len(waiting) >= JOINING_SHARE * len(self.rows)
        if (may_join or not self.rows) and (admitted := self._admit(waiting)):
            new = PaddedBatch(self.network, self.cache_tokens)
            logits.append(new._start(admitted))
            self._join(new)
        return list(self.rows), torch.cat(logits)

    def remove(self, draft: Draft) -> None:
        del self.rows[draft]

    def logits(self, ids: list[int], first: int) -> torch.Tensor:
        """Give one text's logits from position `first` on."""
        inputs, kept = torch.tensor([ids], device=self.network.device), len(ids) - first
        return self._call(input_ids=inputs, use_cache=False, logits_to_keep=kept).logits[0, -kept:]

    def trial_step(self, rows: int, length: int) -> None:
        """Do the work of one step, but for attending to `length` tokens, so it can be timed."""
        self.logits([0] * rows, 0)

    def _admit(self, waiting: deque[Draft]) -> list[Draft]:
        """Take the rows that fit with room to grow."""
        admitted: list[Draft] = []
        width = max(map(len, self.rows), default=0)
        while waiting:
            width, others = max(width, len(waiting[0])), len(self.rows) + len(admitted)
            if others and (others + 1) * width > 0.75 * self.cache_tokens:
                break
            admitted.append(waiting.popleft())
        return admitted

    def _start(self, drafts: list[Draft]) -> torch.Tensor:
        """Read the rows' prompts. What they share is computed once."""
        self.rows = dict.fromkeys(drafts, 0)
        rows, width = [draft.prompt_ids + draft.ids for draft in drafts], max(map(len, drafts))
        # Every row keeps one token at least, to predict the next from.
        shared = shared_length(*(ids[:-1] for ids in rows)) if self._is_plain else 0
        if shared:
            self._forward([rows[0][:shared]])
        self._rearrange()
        return self._forward([[_PAD] * (width - len(ids)) + ids[shared:] for ids in rows])

    def _join(self, new: "PaddedBatch") -> None:
        """Put another batch's rows under these, and drop the positions that are all padding."""
        if self.rows:
            mask = _stack(self._mask, new._mask, 1)
            used = mask.any(dim=0).nonzero()[:, 0].cpu()  # as the layers may be on several devices
            new._mask = mask[:, used]
            for upper, lower in zip(self._cache.layers, new._cache.layers, strict=True):
                lower.keys = _stack(upper.keys, lower.keys, 2)[:, :, used]
                lower.values = _stack(upper.values, lower.values, 2)[:, :, used]
                upper.keys = upper.values = None  # so that the cache is never in memory twice
        self.rows = {draft: place for place, draft in enumerate([*self.rows, *new.rows])}
        self._cache, self._mask = new._cache, new._mask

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
        output = self._call(
            input_ids=ids.clamp(min=0),
            attention_mask=self._mask,
            position_ids=(self._mask.cumsum(1)[:, -ids.shape[1] :] - 1).clamp(min=0),
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: self._cache},
        )
        self._cache = output[self._cache_name]
        return output.logits[:, -1]

    def _call(self, **inputs: object) -> Any:
        with sdpa_kernel(ATTENTION):
            return self.network(**inputs)


def _has_plain_attention(config: Any) -> bool:
    """Say whether a row may have padding in its middle, after a start that it shares.

    Rotary positions skip it. A sliding window, a recurrence or a bias by distance would count it.
    """
    layers = transformers.DynamicCache(config=config).layers
    is_rotary = bool(getattr(config, "rope_parameters", None))
    return is_rotary and all(type(layer) is transformers.DynamicLayer for layer in layers)


def _stack(upper: torch.Tensor, lower: torch.Tensor, positions: int) -> torch.Tensor:
    """Join two batches' rows. The shorter get zeros at the start of the dimension `positions`."""
    width = max(upper.shape[positions], lower.shape[positions])
    later = (0, 0) * (upper.dim() - 1 - positions)
    pad = torch.nn.functional.pad
    return torch.cat([pad(t, (*later, width - t.shape[positions], 0)) for t in (upper, lower)])
