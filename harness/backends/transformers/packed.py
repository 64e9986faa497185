"""A batch without padding, for long traces on a CPU.

The rows' new tokens pass through the weights as one sequence, and each then attends to its own
row's cache. So a row can join or leave at any step, and a cache is written in place. A token's
attention comes out the same whatever else is in the batch.
"""

from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

from thinkcost.harness.backends.local import Draft, shared_length
from thinkcost.harness.backends.transformers.loading import Network
from thinkcost.harness.backends.transformers.threads import run_all

# In these, only plain attention (with or without a window) mixes tokens. Each one is tested.
ARCHITECTURES = ("gemma3_text", "llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "smollm3")
BLOCK = 16  # tokens; a prompt is always cut at the same places, so its sums always round alike
STEP_TOKENS = 16 * BLOCK  # about the most that a step takes in, which bounds its time and memory
GROWTH = 128  # tokens by which a row's cache grows


def suits(network: Network) -> bool:
    """Say whether to pack. On a GPU, a call for each row would take longer than padding does."""
    is_on_cpu = all(weight.device.type == "cpu" for weight in network.parameters())
    return is_on_cpu and network.config.model_type in ARCHITECTURES


@dataclass
class _Cache:
    """One row's keys and values. This step computes those of the positions `start` to `end`."""

    prompt_length: int
    start: int = 0
    end: int = 0
    donor: "_Cache | None" = None  # in its first step, the row to copy what precedes `start` from
    layers: dict[int, torch.Tensor] = field(default_factory=dict)  # (2, 1, heads, positions, size)

    def write(self, layer: int, new: torch.Tensor) -> torch.Tensor:
        """Store this step's keys and values, and give all of the layer's."""
        held = (self.donor or self).layers.get(layer)
        if held is None or self.donor or held.shape[3] < self.end:
            grown = new.new_zeros(*new.shape[:3], self.end + GROWTH, new.shape[4])
            if held is not None:
                grown[..., : self.start, :] = held[..., : self.start, :]
            held = self.layers[layer] = grown
        held.narrow(3, self.start, self.end - self.start).copy_(new)
        return held

    def stretches(self) -> list[tuple[int, int]]:
        """Cut this step's positions into calls: the prompt by blocks, the reply by tokens."""
        prompt_end = min(self.end, self.prompt_length)
        later = range(max(self.start, prompt_end), self.end + 1)
        return list(pairwise([*range(self.start, prompt_end, BLOCK), *later]))


class PackedBatch:
    def __init__(self, network: Network, cache_tokens: int) -> None:
        self.network, self.cache_tokens = network, cache_tokens
        self.rows: dict[Draft, _Cache] = {}
        transformers.AttentionInterface.register("thinkcost_packed", _attend)
        network.set_attn_implementation("thinkcost_packed")
        self._last_read: tuple[list[int], _Cache | None] = [], None

    def step(self, waiting: deque[Draft]) -> tuple[list[Draft], torch.Tensor]:
        """Give the rows that are due a token, and their logits."""
        # Rows that have outgrown the memory wait, and later go on from where they were.
        while len(self.rows) > 1 and sum(map(len, self.rows)) > self.cache_tokens:
            waiting.appendleft(self.rows.popitem()[0])
        for draft, cache in self.rows.items():
            cache.start, cache.end = cache.end, min(len(draft), cache.end + STEP_TOKENS)
        while waiting and (not self.rows or self._has_room(waiting[0])):
            self._admit(waiting.popleft())
        due, taken = {}, 0  # the rows that reach their last token, and where it stands
        for draft, cache in self.rows.items():
            taken += cache.end - cache.start
            if cache.end == len(draft):
                due[draft] = taken - 1
        rows = [(cache, draft.prompt_ids + draft.ids) for draft, cache in self.rows.items()]
        return list(due), self._forward(rows, list(due.values()))

    def remove(self, draft: Draft) -> None:
        del self.rows[draft]

    def logits(self, ids: list[int], first: int) -> torch.Tensor:
        """Give one text's logits from position `first` on. It reuses the start of the last text."""
        last_ids, donor = self._last_read
        start = shared_length(ids[:first], last_ids)
        cache = _Cache(len(ids), start - start % BLOCK, len(ids), donor)
        wanted = range(first - cache.start, len(ids) - cache.start)
        logits = self._forward([(cache, ids)], list(wanted))
        self._last_read = ids, cache
        return logits

    def trial_step(self, rows: int, length: int) -> None:
        """Do the work of one step, so that it can be timed. Its rows share one blank cache."""
        row = _Cache(0, length, length + 1), [0] * (length + 1)
        self._forward([row] * rows, list(range(rows)))

    def _has_room(self, draft: Draft) -> bool:
        prompt_tokens = sum(cache.end - cache.start - 1 for cache in self.rows.values())
        is_busy = prompt_tokens >= STEP_TOKENS - 1
        return not is_busy and sum(map(len, self.rows)) + len(draft) <= 0.75 * self.cache_tokens

    def _admit(self, draft: Draft) -> None:
        """Begin from the row whose prompt starts most like this one, as instructions are shared."""
        start, donor = 0, None
        for other, cache in self.rows.items():
            # One token at least is left, to predict the next from.
            shared = shared_length(draft.prompt_ids[:-1], other.prompt_ids[: cache.end])
            if shared > start:
                start, donor = shared, cache
        start -= start % BLOCK
        end = min(len(draft), start + STEP_TOKENS)
        self.rows[draft] = _Cache(len(draft.prompt_ids), start, end, donor)

    def _forward(self, rows: list[tuple[_Cache, list[int]]], wanted: list[int]) -> torch.Tensor:
        """Run the rows' new tokens as one sequence, and give the logits at its `wanted` places."""
        ids: list[int] = []
        positions: list[int] = []
        for cache, own_ids in rows:
            ids += own_ids[cache.start : cache.end]
            positions += range(cache.start, cache.end)
        output = self.network(
            input_ids=torch.tensor([ids]),
            position_ids=torch.tensor([positions]),
            use_cache=False,
            logits_to_keep=torch.tensor(wanted, dtype=torch.long),
            rows=[(cache, cache.stretches()) for cache, _ in rows],
        )
        for cache, _ in rows:
            cache.donor = None
        return output.logits[0]


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    rows: list[tuple[_Cache, list[tuple[int, int]]]],
    scaling: float,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[torch.Tensor, None]:
    """Let each row attend to its own cache. transformers gives (1, heads, tokens, size) tensors."""
    _one, heads, tokens, size = query.shape
    group = heads // key.shape[1]
    # Heads that share keys go as one head's several queries, so that keys are read once.
    grouped = query.unflatten(1, (-1, group)).transpose(2, 3).flatten(2, 3)
    sizes = [group * (end - start) for _, stretches in rows for start, end in stretches]
    queries = iter(grouped.split(sizes, dim=2))
    news = torch.stack([key, value]).split([cache.end - cache.start for cache, _ in rows], dim=3)
    calls = []
    attention = partial(scaled_dot_product_attention, scale=scaling)
    for (cache, stretches), new in zip(rows, news, strict=True):
        held = cache.write(module.layer_idx, new)
        for start, end in stretches:
            first = max(0, start + 1 - sliding_window) if sliding_window else 0
            keys, values = held.narrow(3, first, end - first).unbind()
            mask = _mask(end - start, end - first, group, sliding_window)
            calls.append(partial(attention, next(queries), keys, values, mask))
    by_token = torch.cat(run_all(calls), dim=2)[0].unflatten(1, (tokens, -1)).transpose(0, 1)
    return by_token.reshape(1, tokens, heads, size), None


@lru_cache(128)
def _mask(tokens: int, keys: int, group: int, window: int | None) -> torch.Tensor | None:
    """Mark the keys that each of the last `tokens` may see."""
    if tokens == 1:
        return None
    positions = torch.arange(keys - tokens, keys).repeat_interleave(group)
    distance = positions[:, None] - torch.arange(keys)
    return (distance >= 0) & (distance < (window or keys))
