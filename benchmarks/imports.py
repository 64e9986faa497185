"""200,000 trials must import within 15 s and 1 GB, and no import may keep a save waiting over 2 s.

Each case writes a file of 5,000 participants by 40 trials with distinct RTs, and runs the real
`thinkcost import` on it in a process of its own, into a new SQLite study. The jsPsych case has the
wide rows that jsPsych writes, and keeps two columns. "again" imports the first file a second time,
which must add nothing. "jspsych files" has a file for each of 1,200 participants. The samples are a
tenth as many as the trials, each with a trace of 4,000 characters. Time is the whole command's,
start-up included, and memory is its peak resident size.

Then a block is opened. The large files must be refused, and the largest that are allowed are
imported. Meanwhile this process takes the database's write lock twenty times a second, as a save
does, and notes its longest wait.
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
from studydb.io.imports.storing import MAX_SIZE_WHILE_RUNNING

BUDGET_SECONDS = 15
BUDGET_GB = 1
BUDGET_WAIT = 2
ITEMS, BLOCK = 160, 40
FILES = 1200
TRIALS_A_SAMPLE = 10
# The size of a trial with its share of a participant, and of a sample with its trace.
SIZES = {"tidy.csv": 1 + 3 / BLOCK, "samples.csv": 2 + 4}

HEADERS = {
    "tidy.csv": "participant_id,item_id,choice,rt_ms\n",
    "jspsych.csv": "rt_ms,stimulus,response,trial_type,index,participant_id,item_id,correct,"
    "group\n",
    "tidy.jsonl": "",
}
ROWS = {
    "tidy.csv": "p{person},i{item},{choice},{rt}\n",
    "jspsych.csv": '"{rt}","<p class=""story"">Which of these two better explains what happened in '
    'story {item}?</p>","f","html-keyboard-response","{item}","p{person}","i{item}","{score}",'
    '"{group}"\n',
    "tidy.jsonl": '{{"participant_id":"p{person}","item_id":"i{item}","choice":"{choice}",'
    '"rt_ms":{rt}}}\n',
}


def write_trials(path: Path, count: int, first: int = 0) -> None:
    with path.open("w") as file:
        file.write(HEADERS[path.name])
        for trial in range(first, first + count):
            person, right = trial // BLOCK, trial % 7 > 1
            row = ROWS[path.name].format(
                person=person,
                item=trial % ITEMS,
                choice="A" if right else "B",
                group=person % 2,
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


def thinkcost(*args: object, refusal: str = "") -> tuple[float, int]:
    """Run a command, which must succeed or give that refusal. Give its seconds and peak bytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "thinkcost", *map(str, args)]
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        if refusal not in (said := errors.read()) or bool(status) != bool(refusal):
            sys.exit(f"{command} ended with {status}: {said}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def write(path: Path, rows: int) -> Path:
    (write_samples if path.name == "samples.csv" else write_trials)(path, rows)
    return path


def run_import(study: Path, files: list[Path], rows: int, refusal: str = "") -> tuple[float, int]:
    """Import files of one kind, and check that the study then holds this many rows."""
    file = files[0]
    what, table = ("models", "samples") if file.name == "samples.csv" else ("humans", "trials")
    keep = ["--keep=index", "--keep=group"] if file.name == "jspsych.csv" else []
    used = thinkcost("-C", study, "import", what, *files, *keep, refusal=refusal)
    with closing(sqlite3.connect(study / "study.db")) as db:
        (stored,) = db.execute(f"SELECT count(*) FROM {table}").fetchone()
    if stored != rows:
        sys.exit(f"{file.name}: {stored:,} {table} are stored, not {rows:,}")
    return used


def at_rest(folder: Path, trials: int) -> list[Target]:
    targets = []
    for case in [*ROWS, "tidy.csv again", "samples.csv"]:
        file = folder / case.removesuffix(" again")
        study = folder / f"{file.name}-study"
        rows = trials // TRIALS_A_SAMPLE if case == "samples.csv" else trials
        if not file.exists():
            thinkcost("init", study, "--items", folder / "items.csv")
        targets += measured(case, study, [write(file, rows)], rows)
    return targets


def many_files(folder: Path, count: int) -> list[Target]:
    files = [folder / "people" / str(person) / "jspsych.csv" for person in range(count)]
    for person, file in enumerate(files):
        file.parent.mkdir(parents=True)
        write_trials(file, BLOCK, first=person * BLOCK)
    thinkcost("init", study := folder / "people-study", "--items", folder / "items.csv")
    return measured("jspsych files", study, files, count * BLOCK)


def measured(case: str, study: Path, files: list[Path], rows: int) -> list[Target]:
    seconds, peak = run_import(study, files, rows)
    size = sum(file.stat().st_size for file in files)
    print(f"{case:<15} {size / 1e6:4.0f} MB read  {seconds:5.1f} s  {peak / 1e6:4.0f} MB peak")
    return [
        Target(f"{case}: seconds", seconds, at_most=BUDGET_SECONDS),
        Target(f"{case}: GB", peak / 1e9, at_most=BUDGET_GB),
    ]


def while_running(folder: Path) -> list[Target]:
    study, targets = folder / "running", []
    thinkcost("init", study, "--items", folder / "items.csv")
    with closing(sqlite3.connect(study / "study.db")) as db, db:
        db.execute("UPDATE blocks SET state = 'open'")  # these items have no text to show
    for name, size in SIZES.items():
        most = int(MAX_SIZE_WHILE_RUNNING / size) - BLOCK
        with ThreadPoolExecutor(1) as saves:
            waited = saves.submit(longest_wait, study / "study.db", stop := threading.Event())
            try:
                run_import(study, [write(folder / name, 2 * most)], 0, "saves would have to wait")
                run_import(study, [write(folder / name, most)], most)
            finally:
                stop.set()
        label = f"{name}, {most:,} rows into a running study: longest wait in seconds"
        targets.append(Target(label, waited.result(), at_most=BUDGET_WAIT))
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200_000)
    parser.add_argument("--files", type=int, default=FILES)
    asked = parser.parse_args()
    os.environ.pop("THINKCOST_DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        items = "".join(f"i{n},{n // BLOCK + 1},A,30\n" for n in range(ITEMS))
        (folder / "items.csv").write_text("item_id,block,answer,word_count\n" + items)
        targets = at_rest(folder, asked.trials) + many_files(folder, asked.files)
        conclude(targets + while_running(folder))


if __name__ == "__main__":
    main()
