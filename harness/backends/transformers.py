"""transformers on CPU, CUDA or MPS.

The decoding loop is ours because `generate` has no seed for each row, returns nothing until the
longest row ends, goes on computing the rows that have ended, and mixes in the model's defaults.
"""

import inspect
import os
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

from studydb.models.panel import Request
from studydb.settings.models import Model, Sampling
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.local import Prompt, Prompter, explained
from thinkcost.harness.tokenizer import Tokenizer

CACHE_SHARE = 0.25  # of the device's memory
_PAD = -1


@dataclass
class _Row:
    prompt: Prompt
    generator: torch.Generator
    ids: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.prompt.ids) + len(self.ids)


class Transformers:
    def __init__(self, model: Model, source: str, tokenizer: Tokenizer) -> None:
        self.capacity = model.batch_size
        self.network = _load(model, source)
        config = self.network.config.get_text_config()
        self._prompter = Prompter(tokenizer, getattr(config, "max_position_embeddings", 2**31))
        ends = self.network.generation_config.eos_token_id
        self._end_ids = {tokenizer.end_id, *(ends if isinstance(ends, list) else [ends])}
        # Models differ in what they call it.
        takes = inspect.signature(self.network.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"
        # Padding goes after a shared prefix, where a sliding window or a recurrence would feel it.
        layers = transformers.DynamicCache(config=config).layers
        self._may_share = all(type(layer) is transformers.DynamicLayer for layer in layers)
        self.cache_tokens = _cache_tokens(self.network)
        self._waiting: deque[_Row] = deque()
        self._refused: list[Outcome] = []
        self._batch: list[_Row] = []
        self._cache: Any = None
        self._mask = torch.empty(0)

    def submit(self, request: Request) -> None:
        prompt = self._prompter(request)
        if prompt.room < 1:
            self._refused.append(prompt.too_long())
        else:
            generator = torch.Generator(self.network.device).manual_seed(request.seed)
            self._waiting.append(_Row(prompt, generator))

    def collect(self) -> list[Outcome]:
        """Add one token to every row of the batch."""
        done, self._refused = self._refused, []
        if not self._batch and not self._waiting:
            return done
        with torch.inference_mode(), explained("transformers failed"):
            tokens = _choose(self._step() if self._batch else self._start(), self._batch)
            going = []
            for index, (row, token) in enumerate(zip(self._batch, tokens, strict=True)):
                row.ids.append(token)
                if token in self._end_ids:
                    done.append(row.prompt.outcome(row.ids, "stop"))
                elif len(row.ids) == row.prompt.room:
                    done.append(row.prompt.outcome(row.ids, "length"))
                else:
                    going.append(index)
            self._keep(going)
        return done

    def close(self) -> None:
        del self.network, self._cache
        torch.cuda.empty_cache()

    def _step(self) -> torch.Tensor:
        return self._forward([row.ids[-1:] for row in self._batch])

    def _start(self) -> torch.Tensor:
        """Begin a batch. The instructions, which its prompts share, are computed once."""
        width = self._fill_batch()
        rows = [row.prompt.ids + row.ids for row in self._batch]
        shared = _shared_length(rows) if self._may_share else 0
        self._cache, self._mask = None, torch.empty(1, 0, dtype=torch.long).to(self.network.device)
        if shared:
            self._forward([rows[0][:shared]])
        self._select([0] * len(rows))
        return self._forward([[_PAD] * (width - len(ids)) + ids[shared:] for ids in rows])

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
        return output.logits[:, -1].float()

    def _select(self, rows: list[int]) -> None:
        index = torch.tensor(rows, device=self._mask.device)
        self._mask = self._mask[index]
        if self._cache is not None:
            self._cache.reorder_cache(index)

    def _fill_batch(self) -> int:
        """Take the waiting rows that fit with room to grow, and give the longest one's length."""
        width = 0
        while self._waiting and len(self._batch) < self.capacity:
            wider = max(width, len(self._waiting[0]))
            if self._batch and (len(self._batch) + 1) * wider > 0.75 * self.cache_tokens:
                break
            self._batch.append(self._waiting.popleft())
            width = wider
        return width

    def _keep(self, going: list[int]) -> None:
        """Rows that have outgrown the memory wait, and later go on from where they were."""
        fit = max(1, self.cache_tokens // self._mask.shape[1])
        self._waiting.extendleft(self._batch[index] for index in going[fit:])
        going = going[:fit]
        if going and len(going) < len(self._batch):
            self._select(going)
        self._batch = [self._batch[index] for index in going]


def _load(model: Model, source: str) -> Any:
    transformers.logging.disable_progress_bar()
    # In half precision, a reply depends on which other prompts share its batch.
    options = {"dtype": "float32", **model.options}
    device = options.pop("device", torch.accelerator.current_accelerator(check_available=True))
    with explained(f"transformers can't load {source}"):
        network = transformers.AutoModelForCausalLM.from_pretrained(
            source,
            revision=model.revision,
            trust_remote_code=model.trust_remote_code,
            **options,
        )
        return network.to(device) if device and "device_map" not in options else network


def _cache_tokens(network: Any) -> int:
    """How many tokens' keys and values a batch may hold."""
    config = network.config.get_text_config()
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    token_bytes = 2 * config.num_hidden_layers * heads * size * network.dtype.itemsize
    if network.device.type == "cuda":
        memory = torch.cuda.get_device_properties(network.device).total_memory
    else:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return int(memory * CACHE_SHARE / token_bytes)


def _shared_length(rows: list[list[int]]) -> int:
    """Leaves every row one token at least, to predict the next from."""
    differ = (at for at, column in enumerate(zip(*rows, strict=False)) if len(set(column)) > 1)
    most = min(map(len, rows)) - 1
    return min(next(differ, most), most)


def _choose(logits: torch.Tensor, batch: list[_Row]) -> list[int]:
    tokens = logits.argmax(dim=1)
    samplings = [row.prompt.request.sampling for row in batch]
    for sampling in {sampling for sampling in samplings if sampling.temperature > 0}:
        rows = [index for index, own in enumerate(samplings) if own == sampling]
        for index, chances in zip(rows, _chances(logits[rows], sampling), strict=True):
            tokens[index] = torch.multinomial(chances, 1, generator=batch[index].generator)
    return list(tokens.tolist())


def _chances(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """Filters in vLLM's order, so that a condition means the same on both engines."""
    logits = logits / sampling.temperature
    if sampling.min_p > 0:
        logits = transformers.MinPLogitsWarper(sampling.min_p)(None, logits)
    if sampling.top_k > 0:
        logits = transformers.TopKLogitsWarper(sampling.top_k)(None, logits)
    if sampling.top_p < 1:
        logits = transformers.TopPLogitsWarper(sampling.top_p)(None, logits)
    return logits.softmax(dim=1)
