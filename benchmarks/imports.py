"""A million trials must import in under a minute and 1 GB, and keep no save waiting over 2 s.

Each case writes a file of 25,000 participants by 40 trials with distinct RTs, and runs the real
`thinkcost import` on it in a process of its own, into a new SQLite study. The jsPsych case has the
wide rows that jsPsych writes. "again" imports the first file a second time, which must add
nothing. The samples are a twenty-fifth as many, each with a trace of 4,000 characters.

Time is the whole command's, start-up included, and memory is its peak resident size. Meanwhile
this process takes the database's write lock twenty times a second, as a save does, and notes its
longest wait. The ratios are to the budgets: 60 s, 1 GB and 2 s.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.targets import Target, conclude

BUDGET_SECONDS = 60
BUDGET_BYTES = 10**9
BUDGET_WAIT = 2
ITEMS, BLOCK = 160, 40
TRIALS_A_SAMPLE = 25

HEADERS = {
    "tidy.csv": "participant_id,item_id,choice,rt_ms\n",
    "jspsych.csv": "rt_ms,stimulus,response,trial_type,index,participant_id,item_id,correct\n",
    "tidy.jsonl": "",
}
ROWS = {
    "tidy.csv": "p{person},i{item},{choice},{rt}\n",
    "jspsych.csv": '"{rt}","<p class=""story"">Which of these two better explains what happened in '
    'story {item}?</p>","f","html-keyboard-response","{item}","p{person}","i{item}","{score}"\n',
    "tidy.jsonl": '{{"participant_id":"p{person}","item_id":"i{item}","choice":"{choice}",'
    '"rt_ms":{rt}}}\n',
}


def write_trials(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write(HEADERS[path.name])
        for trial in range(count):
            person, right = trial // BLOCK, trial % 7 > 1
            row = ROWS[path.name].format(
                person=person,
                item=trial % ITEMS,
                choice="A" if right else "B",
                score=str(right).lower(),
                rt=round(2000 + trial * 7919 % 1_000_003 / 97, 4),
            )
            file.write(row)


def write_samples(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write("model,condition,item_id,run,thinking_tokens,choice,trace\n")
        for n in range(count):
            trace = f"Step {n:07} follows. " * 182
            file.write(f"m,sampled,i{n % ITEMS},{n // ITEMS + 1},{100 + n % 900},A,{trace}\n")


def longest_wait(database: Path, stop: threading.Event) -> float:
    longest = 0.0
    with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as db:
        while not stop.wait(0.05):
            start = time.perf_counter()
            db.execute("BEGIN IMMEDIATE")
            longest = max(longest, time.perf_counter() - start)
            db.execute("ROLLBACK")
    return longest


def thinkcost(*args: object) -> tuple[float, int]:
    """The command's seconds and peak bytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "thinkcost", *map(str, args)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000)
    trials = parser.parse_args().trials
    os.environ.pop("THINKCOST_DATABASE_URL", None)
    targets = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        items = "".join(f"i{n},{n // BLOCK + 1},A,30\n" for n in range(ITEMS))
        (folder / "items.csv").write_text("item_id,block,answer,word_count\n" + items)
        for case in [*ROWS, "tidy.csv again", "samples.csv"]:
            file = folder / case.removesuffix(" again")
            study = folder / f"{file.name}-study"
            what, table, rows, write = "humans", "trials", trials, write_trials
            if case == "samples.csv":
                what, table, rows, write = (
                    "models",
                    "samples",
                    trials // TRIALS_A_SAMPLE,
                    write_samples,
                )
            if not file.exists():
                write(file, rows)
                thinkcost("init", study, "--items", folder / "items.csv")
            with ThreadPoolExecutor(1) as saves:
                waited = saves.submit(longest_wait, study / "study.db", stop := threading.Event())
                try:
                    seconds, peak = thinkcost("-C", study, "import", what, file)
                finally:
                    stop.set()
            with closing(sqlite3.connect(study / "study.db")) as db:
                (stored,) = db.execute(f"SELECT count(*) FROM {table}").fetchone()
            if stored != rows:
                sys.exit(f"{case}: {stored:,} {table} are stored, not {rows:,}")
            print(
                f"{case:<15} {file.stat().st_size / 1e6:4.0f} MB file  {seconds:5.1f} s  "
                f"{peak / 1e6:4.0f} MB peak  {waited.result():4.2f} s longest wait",
                flush=True,
            )
            targets += [
                Target(f"{case}: time / 60 s", seconds / BUDGET_SECONDS, at_most=1),
                Target(f"{case}: memory / 1 GB", peak / BUDGET_BYTES, at_most=1),
                Target(f"{case}: longest wait / 2 s", waited.result() / BUDGET_WAIT, at_most=1),
            ]
    conclude(targets)


if __name__ == "__main__":
    main()
