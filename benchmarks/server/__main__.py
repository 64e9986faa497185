"""Loads the real `thinkcost serve` (two workers, SQLite) on loopback.

- Throughput: 100 people save 44 trials each, one a request and as fast as they are answered, the
  last of which completes them. Rounds alternate with the floor; the ratio is the rounds' median.
- Human pace: 1,000 people, each at a random point of their block and on their own connection,
  answer about every 11 s for 30 s. A save is timed from when it was due.
- A rush: 120 people at once load the page and all its files, and consent.
- Growth: one person at a time arrives and saves, turn about in a study that holds 100 finishers
  and one that holds 10,000. The ratio is of median times.

The client runs on the same cores as the server.
"""

import asyncio
import random
import resource
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

from sqlalchemy import func, insert, select, true, update

from benchmarks.server.client import connect
from benchmarks.targets import Target, conclude
from studydb import resources
from studydb.db import tables as t
from studydb.participants import state
from studydb.study import Study
from tests.support.participant import Participant
from tests.support.server import free_port, serving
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


async def p99_at_human_pace(port: int, people: int = 1000, seconds: float = 30) -> float:
    reached = {token: random.randrange(TRIALS) for token in await start_people(port, people)}
    async with connect(port) as client:
        for token, position in reached.items():
            await client.save(token, *range(position))
    waits: list[float] = []
    start = perf_counter() + 1  # time for everyone to connect

    async def work(token: str) -> None:
        due = start + random.uniform(0, 11)
        async with connect(port) as client:
            await client.request("/healthz")
            for position in range(reached[token], TRIALS):
                if due > start + seconds:
                    return
                await asyncio.sleep(due - perf_counter())
                await client.save(token, position)
                waits.append(1000 * (perf_counter() - due))
                due += 10.8 * random.lognormvariate(0, 0.45)

    await asyncio.gather(*map(work, reached))
    p99 = quantiles(waits, n=100)[98]
    print(f"Human pace: {len(waits)} saves, median {median(waits):.1f} ms, p99 {p99:.1f} ms")
    return p99


async def slowest_of_a_rush(port: int) -> float:
    async def work() -> None:
        async with connect(port) as client:
            await client.arrive(FILES)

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


def store_finishers(study: Study, count: int) -> None:
    """Copies of one real finisher, who came yesterday."""
    Participant(create_app(study).test_client()).take_part()
    with study.write() as db:
        yesterday = t.now() - timedelta(days=1)
        db.execute(update(t.participants).values(started_at=yesterday, last_seen_at=yesterday))
        first = db.execute(select(t.participants)).one()._asdict()
        others = range(2, count + 1)
        people = [first | {"id": n, "label": f"p{n}", "block": n % 4 + 1} for n in others]
        db.execute(insert(t.participants), people)
        hashes = ("person_hash", "submission_hash")
        ids = [{"participant": n} | dict.fromkeys(hashes, secrets.token_hex()) for n in others]
        db.execute(insert(t.submissions), ids)
        rest = [column for column in t.trials.c if column.name != "participant"]
        copies = select(t.participants.c.id, *rest).join(t.trials, true())
        copies = copies.where(t.trials.c.participant == 1, t.participants.c.id > 1)
        db.execute(insert(t.trials).from_select(["participant", *rest], copies))
        state._rebuild(db, study.settings.exclusions)
        assert db.scalar(select(func.count()).select_from(t.trials)) == count * TRIALS


@contextmanager
def our_server(folder: Path, finishers: int) -> Iterator[int]:
    with new_study(folder) as study:
        configure(study, design={"people_per_block": 10**4}, server={"arrivals_per_minute": 10**4})
        with study.write() as db:
            db.execute(update(t.blocks).values(state="open"))
        store_finishers(study, finishers)
    with serving(folder) as server:
        yield server.port


@contextmanager
def floor_server(database: Path) -> Iterator[int]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.server.floor", str(database), str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            process.stdout.readline()
            yield port
        finally:
            process.terminate()


def main(folder: Path) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, most_files), most_files))
    with our_server(folder / "busy", 100) as port, floor_server(folder / "floor.db") as floor_port:
        rush = asyncio.run(slowest_of_a_rush(port))
        share = asyncio.run(share_of_floor(port, floor_port))
        p99 = asyncio.run(p99_at_human_pace(port))
    with our_server(folder / "small", 100) as small, our_server(folder / "large", 10_000) as large:
        arrival, save = asyncio.run(growth(small, large))
    conclude(
        [
            Target("Saves a second, as a share of the floor", share, at_least=0.6),
            Target("p99 save with 1,000 people at human pace, ms", p99, at_most=100),
            Target("Slowest of 120 simultaneous arrivals, s", rush, at_most=3),
            # The same, to within what two runs of one study differ by.
            Target("An arrival with 10,000 stored over one with 100", arrival, at_most=1.15),
            Target("A save with 10,000 stored over one with 100", save, at_most=1.15),
        ]
    )


if __name__ == "__main__":
    # Here and not under /tmp, which may be memory: a commit has to reach a disk.
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        main(Path(scratch).resolve())
