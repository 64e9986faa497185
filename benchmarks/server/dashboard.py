"""The dashboard of a large study, on the real `thinkcost serve` (two workers, SQLite).

- Growth: each page is loaded turn about from a study of 500 participants and one of 5,000, and a
  participant finishes before every load, so that nothing kept from the last can flatter it. The
  ratio is of median times. Of the participants, 45% are approved, 45% await review and 10% gave up.
- Saves beside a report: the larger study makes its report while 90 saves a second come in, the
  pace of 1,000 participants, and its results page is followed. Saves count from when due.
"""

import asyncio
import random
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter, sleep

import httpx
import pandas as pd
from sqlalchemy import func, insert, select, update

from benchmarks.server.client import connect
from benchmarks.targets import Target, conclude
from studydb.db import tables as t
from studydb.design.blocks import open_blocks
from studydb.design.items import main_items
from studydb.io.imports import bulk
from studydb.operations import background, password
from studydb.participants import state
from studydb.payments import listings
from studydb.study import Study
from tests.support.participant import Participant, prolific_link
from tests.support.server import free_port, serving
from tests.support.studies import configure, new_study
from thinkcost.webexp.app import create_app

PAGES = (
    *("", "launch", "blocks", "blocks/new", "items", "item?id={item}", "words", "words?tab=terms"),
    *("people", "people?group=stalled", "people?group=flagged", "person?label=p100", "prolific"),
    *("prolific/request", "pay", "pay/participants", "pay/bonuses", "results", "log"),
)
LOADS, TRIALS, ORIGINALS = 9, 44, 20
SAVES_A_SECOND, SAVERS, LONGEST_S = 90, 60, 120
STUDY_ID = "5" * 24


@dataclass
class Site:
    study: Study
    port: int
    admin: httpx.Client  # signed in
    public: httpx.Client

    def newcomer(self) -> Participant:
        return Participant(self.public, prolific_link(STUDY_ID=STUDY_ID))

    def post(self, path: str, **form: str) -> None:
        token = re.findall(r'name="csrf_token" value="(.*?)"', self.admin.get("sign-in").text)[0]
        assert self.admin.post(path, data=form | {"csrf_token": token}).status_code == 303

    def is_running(self, work: background.Work) -> bool:
        run = background.latest(self.study, work)
        assert not run or run.state != background.WorkState.FAILED, run
        return run is not None and run.state == background.WorkState.RUNNING


def store_participants(study: Study, count: int) -> None:
    """Copies of a few real ones, with response times of their own, and a model's samples."""
    client = create_app(study).test_client()
    for n in range(ORIGINALS):
        original = Participant(client, prolific_link(STUDY_ID=STUDY_ID))
        original.take_part() if n % 10 else original.arrive().answer(20)
    with study.write() as db:
        began = t.now() - timedelta(days=1)
        db.execute(update(t.participants).values(started_at=began, last_seen_at=began))
        people = db.execute(select(t.participants).order_by("id")).mappings().all()
        entered = db.execute(select(t.submissions)).mappings().all()[0]
        copies = {n: people[(n - 1) % ORIGINALS] for n in range(ORIGINALS + 1, count + 1)}
        rows = [{**one, "id": n, "label": f"p{n}"} for n, one in copies.items()]
        db.execute(insert(t.participants), rows)
        ids = ("person_hash", "submission_hash", "prolific_pid", "submission_id")
        rows = [
            {**entered, "id": n, "participant": n, **{name: secrets.token_hex(12) for name in ids}}
            | {"status": ("APPROVED", "AWAITING REVIEW")[n % 2] if one.finished_at else "RETURNED"}
            for n, one in copies.items()
        ]
        db.execute(insert(t.submissions), rows)
        rest = [column for column in t.trials.c if column.name != "participant"]
        copy = t.participants.c.id
        trials = select(copy, *rest).where(copy > ORIGINALS, t.trials.c.participant <= ORIGINALS)
        trials = trials.where(t.trials.c.participant == (copy - 1) % ORIGINALS + 1)
        db.execute(insert(t.trials).from_select(["participant", *rest], trials))
        slower = 300 * func.coalesce(t.trials.c.item_version % 13, 0)
        db.execute(update(t.trials).values(rt_ms=6000 + slower + func.random() % 3000))
        state._rebuild(db, study.settings.exclusions)
        listings.remember(db, listings.Terms(STUDY_ID, "ACTIVE", count, 200), wave=1)
        db.execute(update(t.listings).values(synced_at=t.now()))
        samples = [
            {"model": f"model-{m}", "condition": "greedy", "item_id": item.item_id, "run": 1}
            | {"prompt_tokens": 50 + item.word_count, "status": "answered"}
            | {"thinking_tokens": random.randint(100, 900), "choice": random.choice("AB")}
            for m in range(8)
            for item in main_items(db)
        ]
        bulk.store_samples(db, pd.DataFrame(samples), "imported")


@contextmanager
def site(folder: Path, count: int) -> Iterator[Site]:
    with new_study(folder) as study:
        port = free_port()
        server = {"arrivals_per_minute": 10**4, "public_url": f"http://127.0.0.1:{port}"}
        configure(study, design={"people_per_block": 10**4}, server=server)
        open_blocks(study, [1, 2, 3, 4])
        store_participants(study, count)
        with (
            serving(folder, port=port) as served,
            httpx.Client(base_url=f"{served.url}/admin/", trust_env=False, timeout=60) as admin,
            httpx.Client(base_url=served.url, trust_env=False, timeout=60) as public,
        ):
            made = Site(study, port, admin, public)
            made.post("sign-in", password=password.renew(study))
            admin.get("")
            while made.is_running(background.Work.RESPONSE_TIMES):
                sleep(0.2)
            yield made


def growth(small: Site, large: Site) -> float:
    with small.study.read() as db:
        item = main_items(db)[0].item_id
    ratios = []
    for page in PAGES:
        times: dict[int, list[float]] = {small.port: [], large.port: []}
        for one in (small, large) * LOADS:
            one.newcomer().take_part()
            start = perf_counter()
            one.admin.get(page.format(item=item)).raise_for_status()
            times[one.port].append(1000 * (perf_counter() - start))
        few, many = map(median, times.values())
        print(f"/admin/{page:<23}{few:6.1f} ms with 500 participants,{many:6.1f} ms with 5,000")
        ratios.append(many / few)
    return max(ratios)


async def p99_beside_a_report(large: Site) -> float:
    tokens = [large.newcomer().arrive().session["token"] for _ in range(SAVERS * 3)]
    waits: list[float] = []
    made = asyncio.Event()
    await asyncio.to_thread(large.post, "results/report", sure="yes")
    start = perf_counter()

    async def save(mine: list[str]) -> None:
        due = start
        saves = [(token, position) for token in mine for position in range(TRIALS)]
        async with connect(large.port) as client:
            for token, position in saves:
                due += random.expovariate(SAVES_A_SECOND / SAVERS)
                await asyncio.sleep(due - perf_counter())
                if made.is_set():
                    return
                await client.save(token, position)
                waits.append(1000 * (perf_counter() - due))

    savers = asyncio.gather(*(save(tokens[n::SAVERS]) for n in range(SAVERS)))
    while "Read the report" not in (await asyncio.to_thread(large.admin.get, "results")).text:
        assert perf_counter() < start + LONGEST_S
        large.is_running(background.Work.REPORT)
        await asyncio.sleep(1)
    made.set()
    seconds = perf_counter() - start
    await savers
    p99 = quantiles(waits, n=100)[98]
    print(
        f"A report in {seconds:.0f} s, beside {len(waits)} saves: "
        f"median {median(waits):.1f} ms, p99 {p99:.1f} ms"
    )
    return p99


def measure(folder: Path) -> list[Target]:
    with site(folder / "few", 500) as small, site(folder / "many", 5000) as large:
        ratio = growth(small, large)
        p99 = asyncio.run(p99_beside_a_report(large))
    return [
        Target("Worst dashboard page, 5,000 participants over 500", ratio, at_most=3),
        Target("p99 save while a report is being made, ms", p99, at_most=100),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        conclude(measure(Path(scratch).resolve()))
