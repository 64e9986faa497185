"""Shares many small calls of torch between the cores.

torch would split each call, and waking its threads takes about as long as a small one does.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import torch

Call = Callable[[], torch.Tensor]


def run_all(calls: Sequence[Call]) -> list[torch.Tensor]:
    """Give the calls' results in order. Each gets one thread, as several would round otherwise."""
    threads = torch.get_num_threads()
    count = min(threads, len(calls))
    shares = list(_pool(threads).map(_run, (calls[first::count] for first in range(count))))
    return [shares[index % count][index // count] for index in range(len(calls))]


def _run(calls: Sequence[Call]) -> list[torch.Tensor]:
    with torch.inference_mode():
        return [call() for call in calls]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    everyone = Barrier(threads)

    def keep_to_one_core(_: int) -> None:
        torch.get_num_threads()  # or this thread's first call would undo the next line
        torch.set_num_threads(1)
        everyone.wait()

    pool = ThreadPoolExecutor(threads, "torch")
    list(pool.map(keep_to_one_core, range(threads)))
    torch.set_num_threads(threads)  # a new thread takes whatever was set last
    return pool
