"""Tells the user how long a run on the CPU will take, before it starts."""

import time
from collections.abc import Callable, Sequence

from studydb.models.panel import Request
from studydb.phrases import counted
from thinkcost.harness.backends.local import shared_length

REPLY_TOKENS = (300, 1000)  # a reasoning model's usual mean, on easy items and on hard ones
LONGEST_REPLY = 3  # times the mean
WORTH_SAYING_S = 300
FASTER_WAYS = (
    "On such a CPU, llama.cpp's server with quantised weights is faster, and a GPU or OpenRouter "
    "much faster: see docs/local-models.md."
)


def time_steps(step: Callable[[int], object], rows: int) -> tuple[float, float]:
    """Give the seconds of a step with one reply under way, and with `rows` of them."""
    seconds = []
    for size in (1, 1, rows):  # the first step also reads the weights from the disk
        began = time.perf_counter()
        step(size)
        seconds.append(time.perf_counter() - began)
    return seconds[1], seconds[2]


def describe(requests: Sequence[Request], rows: int, alone_s: float, batch_s: float) -> str | None:
    """Give a sentence on the time for short replies and for long ones, unless both are brief."""
    prompts = [request.prompt for request in requests]
    shared = shared_length(min(prompts), max(prompts))  # the instructions are computed once
    prompt_tokens = sum(len(prompt) - shared for prompt in prompts) / 4
    cap = max(request.sampling.max_tokens for request in requests)
    seconds = {}
    for length in (min(usual, cap) for usual in REPLY_TOKENS):
        tokens = prompt_tokens + len(requests) * length
        # Each step reads all the weights, and the longest reply ends nearly alone.
        steps = min(cap, length * min(LONGEST_REPLY, len(requests)))
        seconds[length] = tokens * batch_s / rows + steps * alone_s
    if max(seconds.values()) < WORTH_SAYING_S:
        return None
    times = ", or ".join(f"{_roughly(s)} at {n:,} tokens a reply" for n, s in seconds.items())
    return (
        f"this CPU writes up to {rows / batch_s:.0f} tokens a second, so "
        f"{counted(len(requests), 'request')} will take about {times}."
    )


def _roughly(seconds: float) -> str:
    if seconds < 5400:
        return counted(max(1, round(seconds / 60)), "minute")
    return counted(round(seconds / 3600), "hour")
