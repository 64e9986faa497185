"""Loads the real `thinkcost serve` (two workers) on loopback, over SQLite and over PostgreSQL.

- Throughput: 100 people save 44 trials each, one a request and as fast as they are answered, the
  last of which completes them. Rounds alternate with the floor; the ratio is the rounds' median.
- Human pace: 5,000 people, each at a random point of their block and on their own connection,
  answer about every 11 s for 20 s. A save is timed from when it was due.
- Stalls: the same with 1,000 people through the recipe's Caddy, which holds 200 stalled uploads.
- A rush: 120 people at once load the page and all its files, and consent.
- Growth: one person at a time arrives and saves, turn about in a study that holds 100 finishers
  and one that holds 10,000. The ratio is of median times.

The client runs on the same cores as the server.
"""

import asyncio
import gc
import random
import resource
import secrets
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

from sqlalchemy import insert, select

from benchmarks.server import dashboard
from benchmarks.server.client import Client, connect
from benchmarks.targets import Target, conclude
from studydb import resources
from studydb.db import tables as t
from studydb.design.blocks import open_blocks
from studydb.operations.deploy import set_address, write_recipe
from studydb.participants import state
from studydb.participants.record import by_label
from studydb.participants.tokens import token_for
from studydb.study import Study
from tests.support.participant import Participant
from tests.support.postgres import cluster
from tests.support.proxy import proxying
from tests.support.server import free_port, serving
from tests.support.stalls import stalled_uploads
from tests.support.studies import configure, new_study
from thinkcost.webexp.app import create_app

TRIALS = 44
ROUNDS = 3
FILES = tuple(f"/static/task/{file.name}" for file in resources.resource("static/task").iterdir())


async def saves_a_second(port: int, tokens: list[str]) -> float:
    async def work(token: str) -> None:
        async with connect(port) as client:
            for position in range(TRIALS):
                await client.save(token, position)

    start = perf_counter()
    await asyncio.gather(*map(work, tokens))
    return len(tokens) * TRIALS / (perf_counter() - start)


async def start_people(port: int, count: int) -> list[str]:
    async with connect(port) as client:
        return [await client.start() for _ in range(count)]


async def share_of_floor(port: int, floor_port: int) -> float:
    ratios = []
    for _ in range(ROUNDS):
        tokens = await start_people(port, 100)
        floor, ours = await saves_a_second(floor_port, tokens), await saves_a_second(port, tokens)
        print(f"Saves a second: {ours:.0f}, beside a floor of {floor:.0f}")
        ratios.append(ours / floor)
    return median(ratios)


async def p99_at_human_pace(
    port: int, tokens: list[str], trust: ssl.SSLContext | None = None, seconds: float = 20
) -> float:
    reached = {token: random.randrange(TRIALS) for token in tokens}

    async def catch_up(some: list[str]) -> None:
        async with connect(port, trust) as client:
            for token in some:
                await client.save(token, *range(reached[token]))

    await asyncio.gather(*(catch_up(tokens[start::8]) for start in range(8)))
    waits: list[float] = []

    async def work(token: str, client: Client, start: float) -> None:
        due = start + random.uniform(0, 11)
        for position in range(reached[token], TRIALS):
            if due > start + seconds:
                return
            await asyncio.sleep(due - perf_counter())
            await client.save(token, position)
            waits.append(1000 * (perf_counter() - due))
            due += 10.8 * random.lognormvariate(0, 0.45)

    async with AsyncExitStack() as stack:
        clients = {}
        for token in tokens:
            clients[token] = await stack.enter_async_context(connect(port, trust))
            await clients[token].save(token)
        gc.freeze()  # the client's own pauses are not the server's
        start = perf_counter() + 0.5
        await asyncio.gather(*(work(*each, start) for each in clients.items()))
    p99 = quantiles(waits, n=100)[98]
    print(f"Human pace: {len(waits)} saves, median {median(waits):.1f} ms, p99 {p99:.1f} ms")
    return p99


async def slowest_of_a_rush(port: int) -> float:
    async def work() -> None:
        async with connect(port) as client:
            await client.arrive(FILES)

    async with connect(port) as client:
        await client.key()  # which a participant has from their link
    start = perf_counter()
    await asyncio.gather(*(work() for _ in range(120)))
    return perf_counter() - start


async def growth(small_port: int, large_port: int) -> tuple[float, float]:
    arrivals: dict[int, list[float]] = {small_port: [], large_port: []}
    saves: dict[int, list[float]] = {small_port: [], large_port: []}
    for port in (small_port, large_port) * 50:
        async with connect(port) as client:
            start = perf_counter()
            token = await client.start()
            arrivals[port].append(perf_counter() - start)
            start = perf_counter()
            for position in range(TRIALS):
                await client.save(token, position)
            saves[port].append((perf_counter() - start) / TRIALS)
    for name, times in (("An arrival", arrivals), ("A save", saves)):
        small, large = (1000 * median(times[port]) for port in times)
        print(f"{name}: {small:.2f} ms with 100 people stored, {large:.2f} ms with 10,000")
    return (
        median(arrivals[large_port]) / median(arrivals[small_port]),
        median(saves[large_port]) / median(saves[small_port]),
    )


@contextmanager
def our_server(folder: Path, finishers: int, url: str | None) -> Iterator[tuple[Study, int]]:
    with new_study(folder, database_url=url) as study:
        configure(study, design={"people_per_block": 10**4}, server={"arrivals_per_minute": 10**4})
        open_blocks(study, [1, 2, 3, 4])
        copies(study, finishers, finished=True)
        with serving(folder) as server:
            yield study, server.port


def copies(study: Study, count: int, *, finished: bool) -> list[str]:
    """Store copies of one real participant, who came yesterday. Gives their tokens."""
    person = Participant(create_app(study).test_client()).arrive()
    if finished:
        person.answer()
    yesterday = t.now() - timedelta(days=1)
    with state.writing(study) as writer:
        first = writer.change(by_label(writer.db, person.label).id, started_at=yesterday)
        same = {k: v for k, v in vars(first).items() if k not in ("id", "verdict", "tallied")}
        ids = writer.add_many(
            [same | {"label": f"{first.label}{n}", "block": n % 4 + 1} for n in range(1, count)]
        )
        hashes = ("person_hash", "submission_hash")
        terms = {"offered_cents": 200, "submitted_at": yesterday}
        rows = [
            {"participant": n, **terms} | dict.fromkeys(hashes, secrets.token_hex())
            for n in ids.values()
        ]
        writer.db.execute(insert(t.submissions), rows)
        trials = writer.db.execute(select(t.trials).filter_by(participant=first.id))
        if theirs := [tuple(row[1:]) for row in trials]:
            copied = [(n, *row) for n in ids.values() for row in theirs]
            writer.add_trials_in_bulk(t.trials.c.keys(), copied)
    return [token_for(study, label) for label in (first.label, *ids)]


def p99_beside_stalls(study: Study, port: int, home: Path) -> float:
    public = free_port()
    set_address(study, f"localhost:{public}")
    write_recipe(study, [port])
    tokens = copies(study, 1000, finished=False)
    with proxying(study, home) as proxy, stalled_uploads(public, 200, proxy.root):
        trust = ssl.create_default_context(cafile=proxy.root)
        return asyncio.run(p99_at_human_pace(public, tokens, trust, seconds=12))


@contextmanager
def floor_server(database: str) -> Iterator[int]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.server.floor", database, str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            process.stdout.readline()
            yield port
        finally:
            process.terminate()


def measure(folder: Path, new_database: Callable[[], str | None]) -> list[Target]:
    folder.mkdir()
    url = new_database()
    with (
        our_server(folder / "busy", 100, url) as (study, port),
        floor_server(url or str(folder / "floor.db")) as floor_port,
    ):
        rush = asyncio.run(slowest_of_a_rush(port))
        share = asyncio.run(share_of_floor(port, floor_port))
        stalled = p99_beside_stalls(study, port, folder)
        p99 = asyncio.run(p99_at_human_pace(port, copies(study, 5000, finished=False)))
    with (
        our_server(folder / "small", 100, new_database()) as (_, small),
        our_server(folder / "large", 10_000, new_database()) as (_, large),
    ):
        arrival, save = asyncio.run(growth(small, large))
    targets = [
        Target("saves a second, as a share of the floor", share, at_least=0.6),
        Target("p99 save with 5,000 people at human pace, ms", p99, at_most=50),
        Target("p99 save beside 200 stalled uploads, ms", stalled, at_most=100),
        Target("slowest of 120 simultaneous arrivals, s", rush, at_most=3),
        # The same, to within what two runs of one study differ by.
        Target("an arrival with 10,000 stored over one with 100", arrival, at_most=1.15),
        Target("a save with 10,000 stored over one with 100", save, at_most=1.15),
    ]
    return [replace(target, name=f"{folder.name}: {target.name}") for target in targets]


def main(folder: Path, parts: list[str]) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(2**14, most_files), most_files))
    targets = []
    if "sqlite" in parts:
        targets += measure(folder / "SQLite", lambda: None)
    if "postgresql" in parts:
        with cluster() as new_database:
            targets += measure(folder / "PostgreSQL", new_database)
    if "dashboard" in parts:
        targets += dashboard.measure(folder)
    conclude(targets)


if __name__ == "__main__":
    # Here and not under /tmp, which may be memory: a commit has to reach a disk.
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        main(Path(scratch).resolve(), sys.argv[1:] or ["sqlite", "postgresql", "dashboard"])
