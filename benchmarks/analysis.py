"""The analysis against release 0.2.0, and its mixed models against lme4, in one run.

0.2.0 is taken from this repository's history and runs on this environment's libraries. It simulates
the usual study: 160 items, 120 usable participants (4,800 trials) and 20,800 samples of eight
models, each given a trace of 2,000 characters. A migrated copy gives this release the same data.

Each command is a fresh process held to two cores, so its wall time includes Python's start and
imports, from compiled bytecode on both sides. The two sides take turns, and the median of three
counts. Then come ten times the items, blocks and participants. The mixed models are timed within
their processes, on the plan and on a sparse design, if R and lme4 are installed.
"""

import csv
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.targets import Target, conclude

RELEASE = "f5140cc"
HERE = Path(__file__).resolve().parents[1]
ROUNDS = 3
TABLES = "import sys, thinkcost; thinkcost.open(sys.argv[1]).analyze().tables['alignment']"


class Run(NamedTuple):
    seconds: float
    gigabytes: float


class Side(NamedTuple):
    source: Path
    bytecode: Path

    def python(self, *arguments: object) -> Run:
        env = os.environ | {"PYTHONPATH": str(self.source), "PYTHONDONTWRITEBYTECODE": ""}
        env |= {"PYTHONPYCACHEPREFIX": str(self.bytecode), "THINKCOST_DATABASE_URL": ""}
        command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
        process = subprocess.Popen(command, cwd=self.source, env=env, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"Failed: {' '.join(command)}")
        return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)

    def thinkcost(self, study: Path, *arguments: object) -> Run:
        return self.python("-m", "thinkcost", "-C", study, *arguments)


def unpack_release(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE, capture_output=True)
    if archive.returncode:
        sys.exit(f"This needs a clone with its history, for commit {RELEASE}.")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def prepare(study: Path, blocks: int, old: Side) -> Path:
    items = study.with_suffix(".csv")
    with items.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["item_id", "block", "context", "option_a", "option_b", "answer"])
        for n in range(40 * blocks):
            context = f"Story {n} goes {'on and ' * (6 + n % 13)}on."
            rows.writerow([f"i{n}", n // 40 + 1, context, "It rained.", "It snowed.", "AB"[n % 2]])
    old.python("-m", "thinkcost", "init", study, "--items", items, "--seed", 1)
    old.thinkcost(study, "simulate")
    with closing(sqlite3.connect(study / "study.db")) as db, db:
        db.execute("UPDATE samples SET trace = ?", ["Let me think again. " * 100])
    return study


def against_lme4(study: Path, folder: Path, new: Side) -> list[Target]:
    has_r = shutil.which("Rscript")
    if not has_r or subprocess.run([has_r, "-e", "library(lme4)"], capture_output=True).returncode:
        print("R with lme4 is not installed, so the mixed models are not compared.")
        return []
    new.python("-m", "benchmarks.mixed_models", study, folder / "mixed.csv")
    targets = []
    with (folder / "mixed.csv").open() as file:
        for row in csv.DictReader(file):
            name, ours, theirs = row["design"], float(row["ours_s"]), float(row["lme4_s"])
            print(f"mixed models, {name}: {ours:.3f} s; lme4 {theirs:.3f} s")
            targets += [
                Target(f"mixed models, {name}, time over lme4's", ours / theirs, at_most=0.5),
                Target(
                    "  their largest difference, times 1,000", 1e3 * float(row["gap"]), at_most=0.1
                ),
            ]
    return targets


def measure(folder: Path) -> list[Target]:
    old = Side(unpack_release(folder / "release"), folder / "bytecode")
    new = Side(HERE, folder / "bytecode")
    before = prepare(folder / "before", 4, old)
    plan = shutil.copytree(before, folder / "plan")
    large = prepare(folder / "large", 40, old)
    for study in (plan, large):
        new.thinkcost(study, "migrate")
    jobs = {
        "0.2.0 analyze": lambda: old.thinkcost(before, "analyze"),
        "analyze": lambda: new.thinkcost(plan, "analyze"),
        "tables": lambda: new.python("-c", TABLES, plan),
    }
    # The first round only compiles bytecode and fills the caches.
    _, *rounds = [{name: job() for name, job in jobs.items()} for _ in range(ROUNDS + 1)]
    seconds = {name: median(one[name].seconds for one in rounds) for name in jobs}
    memory = {name: max(one[name].gigabytes for one in rounds) for name in jobs}
    seconds["ten times"], memory["ten times"] = new.thinkcost(large, "analyze")
    for name in seconds:
        print(f"{name}: {seconds[name]:.2f} s, {memory[name]:.2f} GB", flush=True)

    def over(name: str, other: str) -> float:
        return seconds[name] / seconds[other]

    page = (large / "report" / "index.html").stat().st_size / 1e6
    return [
        Target("the report, time over 0.2.0's", over("analyze", "0.2.0 analyze"), at_most=1.2),
        *against_lme4(plan, folder, new),
        Target("the report, GB", memory["analyze"], at_most=1),
        Target("ten times the items, time ratio", over("ten times", "analyze"), at_most=12),
        Target(
            "ten times the items, memory ratio", memory["ten times"] / memory["analyze"], at_most=12
        ),
        Target("ten times the items, page in MB", page, at_most=10),
    ]


def main() -> None:
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        targets = measure(Path(folder))
    conclude(targets)


if __name__ == "__main__":
    main()
