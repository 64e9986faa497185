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
from thinkcost.harness.backends.transformers.loading import Network, cpu_has_bfloat16
from thinkcost.harness.backends.transformers.threads import run_all

# Their tokens meet only in plain attention, with or without a window. Each is tested.
ARCHITECTURES = ("gemma3_text", "llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "smollm3")
BLOCK = 16  # a prompt is cut only into these, so that its sums round alike wherever it is cut
STEP_TOKENS = 16 * BLOCK  # about the most that a step takes in, which bounds its time and memory
GROWTH = 256  # tokens by which a row's cache grows


def suits(network: Network) -> bool:
    """On an accelerator, a call for each row would cost more than padding does."""
    is_on_cpu = all(weight.device.type == "cpu" for weight in network.parameters())
    return is_on_cpu and network.config.model_type in ARCHITECTURES


@dataclass
class _Cache:
    """One row's keys and values. This step computes those of the positions `start` to `end`."""

    prompt_length: int
    start: int = 0
    end: int = 0
    donor: "_Cache | None" = None  # in its first step, the row that has what precedes `start`
    layers: dict[int, torch.Tensor] = field(default_factory=dict)  # (2, 1, heads, positions, size)

    def write(self, layer: int, new: torch.Tensor) -> torch.Tensor:
        held = (self.donor or self).layers.get(layer)
        if held is None or self.donor or held.shape[3] < self.end:
            grown = new.new_empty(*new.shape[:3], self.end + GROWTH, new.shape[4])
            if held is not None:
                grown[..., : self.start, :] = held[..., : self.start, :]
            held = self.layers[layer] = grown
        held.narrow(3, self.start, self.end - self.start).copy_(new)
        return held

    def stretches(self) -> list[tuple[int, int]]:
        """This step's positions, a stretch a call: by blocks, and after the prompt singly."""
        prompt_end = min(self.end, self.prompt_length)
        later = range(max(self.start, prompt_end), self.end + 1)
        return list(pairwise([*range(self.start, prompt_end, BLOCK), *later]))


class PackedBatch:
    def __init__(self, network: Network, cache_tokens: int) -> None:
        self.network, self.cache_tokens = network, cache_tokens
        self.rows: dict[Draft, _Cache] = {}
        transformers.AttentionInterface.register("thinkcost_packed", _attend)
        network.set_attn_implementation("thinkcost_packed")
        if network.dtype == torch.bfloat16 and cpu_has_bfloat16():
            _reorder_weights(network)

    def step(self, waiting: deque[Draft]) -> tuple[list[Draft], torch.Tensor]:
        """Give the rows that are due a token, and their logits."""
        # Rows that have outgrown the memory wait, and later go on from where they were.
        while len(self.rows) > 1 and sum(map(len, self.rows)) > self.cache_tokens:
            waiting.appendleft(self.rows.popitem()[0])
        for draft, cache in self.rows.items():
            cache.start, cache.end = cache.end, min(len(draft), cache.end + STEP_TOKENS)
        while waiting and (not self.rows or self._has_room(waiting[0])):
            self._admit(waiting.popleft())
        return self._forward()

    def remove(self, draft: Draft) -> None:
        del self.rows[draft]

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

    def _forward(self) -> tuple[list[Draft], torch.Tensor]:
        ids: list[int] = []
        positions: list[int] = []
        due = {}  # rows that reach their last token, and where it stands
        for draft, cache in self.rows.items():
            ids += (draft.prompt_ids + draft.ids)[cache.start : cache.end]
            positions += range(cache.start, cache.end)
            if cache.end == len(draft):
                due[draft] = len(ids) - 1
        output = self.network(
            input_ids=torch.tensor([ids]),
            position_ids=torch.tensor([positions]),
            use_cache=False,
            logits_to_keep=torch.tensor(list(due.values()), dtype=torch.long),
            rows=[(cache, cache.stretches()) for cache in self.rows.values()],
        )
        for cache in self.rows.values():
            cache.donor = None
        return list(due), output.logits[0]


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
    """transformers' attention interface. Tensors come as (1, heads, tokens, size)."""
    _one, heads, tokens, size = query.shape
    group = heads // key.shape[1]
    # Heads that share keys go as one head's several queries, so that keys are read once.
    grouped = query.unflatten(1, (-1, group)).transpose(2, 3).flatten(2, 3)
    sizes = [group * (end - start) for _, stretches in rows for start, end in stretches]
    queries = iter(grouped.split(sizes, dim=2))
    news = torch.stack([key, value]).split([cache.end - cache.start for cache, _ in rows], dim=3)
    calls = []
    attention = partial(scaled_dot_product_attention, scale=scaling)
    # This runs for each row in each layer, where even a slice has its cost.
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
    """Which keys each of the last `tokens` may see."""
    if tokens == 1:
        return None
    distance = torch.arange(keys - tokens, keys).repeat_interleave(group)[:, None] - torch.arange(
        keys
    )
    return (distance >= 0) & (distance < (window or keys))


def _reorder_weights(network: Network) -> None:
    """Lay each matrix out for oneDNN once, which torch would otherwise do at every step."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear:
                weight = torch.ops.mkldnn._reorder_linear_weight(child.weight.detach(), 64)
                setattr(parent, name, _ReorderedLinear(weight, child.bias))
                del child.weight


class _ReorderedLinear(torch.nn.Module):  # type: ignore[misc]  # torch's types aren't read
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._operands = weight, bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(end_dim=-2)
        # A single row has a kernel of its own, which rounds differently.
        padded = rows.repeat(2, 1) if len(rows) == 1 else rows
        outputs = torch.ops.mkldnn._linear_pointwise(padded, *self._operands, "none", [], "")
        return outputs[: len(rows)].unflatten(0, inputs.shape[:-1])
