"""Loads the real `thinkcost serve` (two workers) on loopback, over SQLite and over PostgreSQL.

The study starts with 1,200 participants and 20,480 samples.

- Dashboard: each page is loaded five times, and the slowest page's median counts.
- Slow readers: three each take a 100 MB report, as a page and as a zip file, at 1 MB a second.
- A rush: 120 participants at once load the page and all its files, and consent.
- Human pace: 2,000 participants, each at a random point of their block and on their own
  connection, answer about every 11 s. A save is timed from when it was due.
- Stalls: 2,000 more do the same through the recipe's Caddy, which holds 200 stalled uploads.

The client runs on the same cores as the server. Name `sqlite` or `postgresql` to run only that.
"""

import asyncio
import random
import resource
import ssl
import sys
import tempfile
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter, sleep

from benchmarks.server.client import Client, connect
from benchmarks.server.site import Site, site, store_copies
from benchmarks.targets import Target, conclude
from studydb import resources
from studydb.design.items import main_items
from studydb.operations import outputs, response_times
from studydb.operations.deploy import set_address, write_recipe
from studydb.participants import roster
from tests.support.postgres import cluster
from tests.support.proxy import proxying
from tests.support.server import free_port, wait_until
from tests.support.stalls import stalled_uploads

TRIALS, AT_ONCE, LOADS = 44, 2000, 5
FILES = tuple(f"/static/task/{file.name}" for file in resources.resource("static/task").iterdir())
PAGES = (
    *("", "launch", "blocks", "blocks/new", "items", "item?id={item}", "words", "words?tab=terms"),
    *("people", "people?group=stalled", "people?group=flagged", "person?label={label}", "link"),
    *("prolific", "pay", "pay/participants", "pay/bonuses", "results", "log"),
)


def slowest_page(ours: Site) -> float:
    """With a report and an export there, since their pages check that they are current."""
    study = ours.study
    for name in (outputs.REPORT, outputs.EXPORT):
        (study.folder / name).parent.mkdir(parents=True)
        (study.folder / name).write_bytes(random.randbytes(10**8 if "html" in name else 1))
        outputs.note_made(study, name, outputs.begin(study))
    with study.read() as db:
        item = main_items(db)[0].item_id
    label = roster.list_group(study, roster.Group.ALL, 1)[0].participant.label
    wait_until(lambda: response_times.follow(study)[0].counts)
    medians = {}
    for page in PAGES:
        address = page.format(item=item, label=label)
        loads = [ours.admin.get(address).raise_for_status().elapsed for _ in range(LOADS)]
        medians[page] = median(load.total_seconds() for load in loads)
    print("Pages, in ms:", ", ".join(f"/{page} {1000 * s:.0f}" for page, s in medians.items()))
    return max(medians.values())


def memory_for_slow_readers(ours: Site) -> float:
    before, most = ours.megabytes(), 0.0
    for name in ("report.html", "report.zip"):
        with ExitStack() as stack:
            replies = [
                stack.enter_context(ours.admin.stream("GET", f"results/{name}")) for _ in range(3)
            ]
            readers = [reply.raise_for_status().iter_raw(10**5) for reply in replies]
            for _ in range(30):
                for reader in readers:
                    next(reader)
                sleep(0.1)
                most = max(most, ours.megabytes() - before)
    return most


async def slowest_of_a_rush(port: int) -> float:
    async def work() -> None:
        async with connect(port) as client:
            await client.arrive(FILES)

    async with connect(port) as client:
        await client.key()  # which a participant has from their link
    start = perf_counter()
    await asyncio.gather(*(work() for _ in range(120)))
    return perf_counter() - start


async def p99_at_human_pace(
    port: int, tokens: list[str], trust: ssl.SSLContext | None = None, seconds: float = 20
) -> float:
    reached = {token: random.randrange(TRIALS) for token in tokens}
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
            await clients[token].save(token, *range(reached[token]))
        start = perf_counter() + 0.5
        await asyncio.gather(*(work(*each, start) for each in clients.items()))
    p99 = quantiles(waits, n=100)[98]
    print(f"Human pace: {len(waits)} saves, median {median(waits):.1f} ms, p99 {p99:.1f} ms")
    return p99


def p99_beside_stalls(ours: Site, tokens: list[str]) -> float:
    public = free_port()
    set_address(ours.study, f"localhost:{public}")
    write_recipe(ours.study, [ours.server.port])
    with proxying(ours.study, ours.study.folder) as proxy, stalled_uploads(public, 200, proxy.root):
        trust = ssl.create_default_context(cafile=proxy.root)
        return asyncio.run(p99_at_human_pace(public, tokens, trust, seconds=10))


def measure(folder: Path, database_url: str | None) -> list[Target]:
    with site(folder, database_url) as ours:
        page, memory = slowest_page(ours), memory_for_slow_readers(ours)
        rush = asyncio.run(slowest_of_a_rush(ours.server.port))
        tokens = store_copies(ours.study, 2 * AT_ONCE, 0, "ACTIVE")
        p99 = asyncio.run(p99_at_human_pace(ours.server.port, tokens[:AT_ONCE]))
        stalled = p99_beside_stalls(ours, tokens[AT_ONCE:])
    targets = [
        Target("p99 save with 2,000 participants at human pace, ms", p99, at_most=50),
        Target("p99 save beside 200 stalled uploads, ms", stalled, at_most=250),
        Target("slowest of 120 simultaneous arrivals, s", rush, at_most=5),
        Target("slowest dashboard page with 1,200 participants, s", page, at_most=0.3),
        Target("memory added by three slow readers of 100 MB, MB", memory, at_most=50),
    ]
    return [replace(target, name=f"{folder.name}: {target.name}") for target in targets]


def main(folder: Path, parts: list[str]) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(2**14, most_files), most_files))
    targets = []
    if "sqlite" in parts:
        targets += measure(folder / "SQLite", None)
    if "postgresql" in parts:
        with cluster() as new_database:
            targets += measure(folder / "PostgreSQL", new_database())
    conclude(targets)


if __name__ == "__main__":
    # Here and not under /tmp, which may be memory: a commit has to reach a disk.
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        main(Path(scratch).resolve(), sys.argv[1:] or ["sqlite", "postgresql"])
