"""A study of 1,200 participants on the real `thinkcost serve`, with its dashboard signed in."""

import random
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import httpx
import pandas as pd
from sqlalchemy import insert, select

from studydb.db import tables as t
from studydb.design.blocks import open_blocks
from studydb.design.items import main_items
from studydb.io.imports import bulk
from studydb.operations import password
from studydb.participants import state
from studydb.participants.record import by_label
from studydb.participants.tokens import token_for
from studydb.study import Study
from tests.support.participant import Participant
from tests.support.server import Server, free_port, serving
from tests.support.studies import configure, new_study
from thinkcost.webexp.app import create_app

STORED, MODELS, RUNS = 1200, 8, 16  # which make 20,480 samples


@dataclass
class Site:
    study: Study
    server: Server
    admin: httpx.Client

    def megabytes(self) -> float:
        """Give the memory that the server's processes hold."""
        listed = subprocess.check_output(["ps", "-A", "-o", "pgid=,rss="], text=True)
        rows = (map(int, line.split()) for line in listed.splitlines())
        return sum(size for group, size in rows if group == self.server.process.pid) / 1024


def store_copies(study: Study, count: int, trials: int | None, status: str) -> list[str]:
    """Store copies of a real participant who answered so many trials, and give their tokens."""
    person = Participant(create_app(study).test_client()).arrive().answer(trials)
    yesterday = t.now() - timedelta(days=1)
    with state.writing(study) as writer:
        db = writer.db
        first = by_label(db, person.label)
        assert first
        same = vars(writer.change(first.id, started_at=yesterday)).copy()
        del same["id"]
        ids = writer.add_many(
            [same | {"label": f"{first.label}{n}", "block": n % 4 + 1} for n in range(1, count)]
        )
        entered = db.execute(select(t.submissions).filter_by(participant=first.id)).one()._asdict()
        del entered["id"]
        own = ("person_hash", "submission_hash", "prolific_pid", "submission_id")
        rows = [
            entered
            | {"participant": n, "status": status}
            | dict.fromkeys(own, secrets.token_hex(12))
            for n in ids.values()
        ]
        db.execute(insert(t.submissions), rows)
        answers = db.execute(select(t.trials).filter_by(participant=first.id)).mappings().all()
        writer.add_trials(
            [
                {**answer, "participant": n, "rt_ms": random.uniform(6000, 12_000)}
                for n in ids.values()
                for answer in answers
            ]
        )
    return [token_for(study, label) for label in (first.label, *ids)]


def store_samples(study: Study) -> None:
    with study.write() as db:
        samples = [
            {"model": f"model-{m}", "condition": "sampled", "item_id": item.item_id, "run": run}
            | {"prompt_tokens": 50 + item.word_count, "status": "answered", "trace": "Hmm. " * 400}
            | {"thinking_tokens": random.randint(100, 900), "choice": random.choice("AB")}
            for item in main_items(db)
            for m in range(MODELS)
            for run in range(1, RUNS + 1)
        ]
        bulk.store_samples(db, pd.DataFrame(samples), "imported")


@contextmanager
def site(folder: Path, database_url: str | None) -> Iterator[Site]:
    """Of the participants, 45% are approved, 45% await review and 10% gave up."""
    with new_study(folder, database_url=database_url) as study:
        port = free_port()
        settings = {"arrivals_per_minute": 10**4, "public_url": f"http://127.0.0.1:{port}"}
        configure(study, design={"people_per_block": 10**4}, server=settings)
        open_blocks(study, [1, 2, 3, 4])
        for status in ("APPROVED", "AWAITING REVIEW"):
            store_copies(study, STORED * 45 // 100, None, status)
        store_copies(study, STORED // 10, 20, "RETURNED")
        store_samples(study)
        with (
            serving(folder, port=port) as server,
            httpx.Client(base_url=f"{server.url}/admin/", trust_env=False, timeout=60) as admin,
        ):
            token = re.findall(r'name="csrf_token" value="(.*?)"', admin.get("sign-in").text)[0]
            admin.post("sign-in", data={"csrf_token": token, "password": password.renew(study)})
            yield Site(study, server, admin)
