"""Tells the user how long a run on the CPU will take, before it starts."""

import time
from collections.abc import Callable, Sequence

from studydb.models.panel import Request
from studydb.phrases import counted
from thinkcost.harness.backends.local import shared_length
from thinkcost.harness.backends.transformers.linear import cpu_has_bfloat16
from thinkcost.harness.parsing.thoughts import CHARACTERS_A_TOKEN

REPLY_TOKENS = (300, 1000)  # a reasoning model's usual mean, on easy items and on hard ones
LONGEST_REPLY = 3  # times the mean
WORTH_SAYING_S = 300
FASTER_WAYS = (
    " llama.cpp's server with quantised weights may be faster on this CPU, and a GPU or OpenRouter "
    "is much faster: see docs/local-models.md."
)

TrialStep = Callable[[int, int], object]  # works as a step does, with so many rows of such a length


def describe(requests: Sequence[Request], rows: int, step: TrialStep) -> str | None:
    """Give a sentence on the time for short replies and for long ones, unless both are brief."""
    prompts = [request.prompt for request in requests]
    mean_prompt = sum(map(len, prompts)) / len(prompts) / CHARACTERS_A_TOKEN
    instructions = shared_length(min(prompts), max(prompts)) / CHARACTERS_A_TOKEN  # computed once
    cap = max(request.sampling.max_tokens for request in requests)
    step(1, 0)  # the first step also reads the weights from the disk
    alone_s, seconds = time_step(step, 1, 0), {}
    for length in sorted({min(usual, cap) for usual in REPLY_TOKENS}):
        token_s = time_step(step, rows, round(mean_prompt) + length) / rows
        tokens = len(requests) * (mean_prompt - instructions + length)
        # Each step reads all the weights, and the longest reply ends nearly alone.
        last_steps = min(cap, length * min(LONGEST_REPLY, len(requests))) - length
        seconds[length] = tokens * token_s + last_steps * alone_s
    if max(seconds.values()) < WORTH_SAYING_S:
        return None
    times = ", or ".join(f"{_roughly(s)} at {n:,} tokens a reply" for n, s in seconds.items())
    advice = "" if cpu_has_bfloat16() else FASTER_WAYS
    return f"on this CPU, {counted(len(requests), 'request')} will take about {times}.{advice}"


def time_step(step: TrialStep, rows: int, length: int) -> float:
    began = time.perf_counter()
    step(rows, length)
    return time.perf_counter() - began


def _roughly(seconds: float) -> str:
    if seconds < 5400:
        return counted(max(1, round(seconds / 60)), "minute")
    return counted(round(seconds / 3600), "hour")
