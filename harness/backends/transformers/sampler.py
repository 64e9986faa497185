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
    if sampling.top_p < 1:
        logits = transformers.TopPLogitsWarper(sampling.top_p)(None, logits)
    return logits.softmax(dim=1)
