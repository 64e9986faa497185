"""Lets simultaneous requests share one transaction, and so one wait for the disk."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """Jobs that come while one batch runs form the next. A lone job never waits for company."""

    def __init__(self, run: Callable[[Sequence[Job]], Sequence[Result]]) -> None:
        self._run = run
        self._thread = ThreadPoolExecutor(1, "batches")  # starts on first use, so after the fork
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._runner: asyncio.Task[None] | None = None

    async def __call__(self, job: Job) -> Result:
        """Returns once the job's batch has run, or raises what the batch raised."""
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, result))
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run_waiting())
        return await asyncio.shield(result)  # one caller's cancelling must not stop the rest

    async def _run_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            jobs, futures = zip(*self._waiting, strict=True)
            self._waiting.clear()
            try:
                results = await loop.run_in_executor(self._thread, self._run, jobs)
            except Exception as error:
                for future in futures:
                    future.set_exception(error)
            else:
                for future, result in zip(futures, results, strict=True):
                    future.set_result(result)
