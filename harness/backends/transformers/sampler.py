"""Chooses each reply's next token, by its own sampling settings and its own seed."""

from weakref import WeakKeyDictionary

import torch
import transformers

from studydb.settings.models import Sampling
from thinkcost.harness.backends.local import Draft


class Sampler:
    def __init__(self) -> None:
        self._generators: WeakKeyDictionary[Draft, torch.Generator] = WeakKeyDictionary()

    def choose(self, drafts: list[Draft], logits: torch.Tensor) -> list[int]:
        tokens = logits.max(dim=1).indices
        samplings = [draft.request.sampling for draft in drafts]
        for sampling in {sampling for sampling in samplings if sampling.temperature > 0}:
            rows = [row for row, own in enumerate(samplings) if own == sampling]
            for row, own in zip(rows, _probabilities(logits[rows], sampling), strict=True):
                generator = self._generator(drafts[row], logits.device)
                tokens[row] = torch.multinomial(own, 1, generator=generator)
        return list(tokens.tolist())

    def _generator(self, draft: Draft, device: torch.device) -> torch.Generator:
        if draft not in self._generators:
            self._generators[draft] = torch.Generator(device).manual_seed(draft.request.seed)
        return self._generators[draft]


def _probabilities(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """Give the probabilities, filtered in vLLM's order so that both engines sample alike."""
    logits = logits.float() / sampling.temperature
    if sampling.min_p > 0:
        logits = transformers.MinPLogitsWarper(sampling.min_p)(None, logits)
    if sampling.top_k > 0:
        logits = transformers.TopKLogitsWarper(sampling.top_k)(None, logits)
    probabilities = logits.softmax(dim=1)
    return _nucleus(probabilities, sampling.top_p) if sampling.top_p < 1 else probabilities


def _nucleus(probabilities: torch.Tensor, top_p: float) -> torch.Tensor:
    """Keep the likeliest tokens that together reach `top_p`, without sorting the vocabulary."""
    # Tokens under this floor add up to less than 1 - top_p, so none of them can be needed.
    floor = (1 - top_p) / probabilities.shape[1]
    likeliest, tokens = probabilities.topk(int((probabilities >= floor).sum(dim=1).max()))
    likeliest[likeliest.cumsum(dim=1) - likeliest >= top_p] = 0
    kept = likeliest / likeliest.sum(dim=1, keepdim=True)
    return torch.zeros_like(probabilities).scatter_(1, tokens, kept)
