"""A race with Inspect: eight models behind a server, each asked the same 160 items.

A stand-in in this process answers each request after 3 s with a trace of 500 tokens, streamed in 20
pieces if that is asked for. With 32 requests in flight a model, nothing can finish in under 15 s.
Each side is a fresh process, timed from start to exit, and they take turns. Ours loads a tokenizer
of 128,000 tokens for each model, counts every trace, and commits every reply to SQLite. Inspect
writes its logs and scores with a pattern; it has no display, and doesn't stream.

Inspect runs in the Python that BENCH_INSPECT_PYTHON names, or is installed into a scratch one.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click
from huggingface_hub import hf_hub_download

from benchmarks.targets import Target, conclude
from studydb.models import samples
from tests.harness.server import DONE, chunks, completion, event, stand_in
from tests.support.studies import configure, new_study

MODELS, ITEMS, IN_FLIGHT, REPLY_S, PIECES = 8, 160, 32, 3.0, 20
LIMIT_S = ITEMS / IN_FLIGHT * REPLY_S
TOKENIZER = "HuggingFaceTB/SmolLM3-3B"  # as large as those in Arthur (2026)
INSPECT = "inspect-ai==0.3.299"

_TOP = {"id": "1", "object": "chat.completion", "created": 0, "model": "stand-in"}
_WHOLE = completion(
    reasoning="The first story fits the ending, but the second fits it better. " * 38,
    role="assistant",
    usage={"completion_tokens": 500, "total_tokens": 600},
    choice={"index": 0},
    top=_TOP,
)
_EVENTS = [event(chunk) for chunk in chunks(_WHOLE, PIECES)]
_INSPECT_SCRIPT = f"""
import json, sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import pattern

url, folder = sys.argv[1:]
prompts = json.load(open(folder + "/prompts.json"))
task = Task([Sample(prompt, target="B") for prompt in prompts], scorer=pattern("Answer: ([AB])"))
models = [f"openai-api/standin/m{{n}}" for n in range({MODELS})]
logs = eval(task, model=models, model_base_url=url, max_connections={IN_FLIGHT},
            max_tasks={MODELS}, log_dir=folder + "/logs", display="none", temperature=0)
assert [log.results.completed_samples for log in logs] == [{ITEMS}] * {MODELS}
"""


def answer(body: dict[str, object]) -> object:
    if body.get("stream"):
        return _stream(time.monotonic())
    time.sleep(REPLY_S)
    return _WHOLE


def _stream(began: float) -> Iterator[bytes]:
    for number, piece in enumerate(_EVENTS, 1):
        time.sleep(max(0, began + REPLY_S * min(number / PIECES, 1) - time.monotonic()))
        yield piece
    yield DONE


def timed(*command: object, **env: str) -> float:
    began, before = time.perf_counter(), os.times()
    subprocess.run(
        list(map(str, command)), env=os.environ | env, check=True, stdout=subprocess.PIPE
    )
    seconds, after = time.perf_counter() - began, os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    print(f"{seconds:.1f} s, with {cpu:.1f} s of CPU", flush=True)
    return seconds


def ours(folder: Path, url: str, tokenizers: list[Path]) -> float:
    entry = {"backend": "openai", "base_url": url, "trace": "think", "concurrency": IN_FLIGHT}
    with new_study(folder / "study", blocks=4, block_size=ITEMS // 4) as study:
        models = {p.name: entry | {"model": p.name, "tokenizer": str(p)} for p in tokenizers}
        configure(study, models=models)
        prompts = [request.prompt for request in samples.missing(study, "m0").requests]
        (folder / "prompts.json").write_text(json.dumps(prompts))
        print("thinkcost: ", end="")
        seconds = timed(sys.executable, "-m", "thinkcost", "-C", study.folder, "run")
        assert [p.statuses for p in samples.progress(study)] == [{"answered": ITEMS}] * MODELS
    return seconds


def inspect(folder: Path, url: str, python: str) -> float:
    print("Inspect:   ", end="")
    return timed(python, "-c", _INSPECT_SCRIPT, url, folder, STANDIN_API_KEY="none")


def inspect_python(scratch: Path) -> str:
    if named := os.environ.get("BENCH_INSPECT_PYTHON"):
        return named
    python = str(scratch / "inspect" / "bin" / "python")
    subprocess.run([sys.executable, "-m", "venv", scratch / "inspect"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", INSPECT, "openai"], check=True)
    return python


@click.command()
@click.option("--rounds", default=3, help="Turns of each side. Their medians are compared.")
def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name, stand_in(answer) as server:
        scratch = Path(name)
        python, tokenizers = inspect_python(scratch), [scratch / f"m{n}" for n in range(MODELS)]
        for folder in tokenizers:
            folder.mkdir()
            shutil.copy(hf_hub_download(TOKENIZER, "tokenizer.json"), folder)
        times = []
        for number in range(rounds):
            (folder := scratch / f"round-{number}").mkdir()
            times.append(
                (ours(folder, server.url, tokenizers), inspect(folder, server.url, python))
            )
        assert len(server.requests) == 2 * rounds * MODELS * ITEMS
    mine, theirs = (median(side) - LIMIT_S for side in zip(*times, strict=True))
    print(f"Over the limit of {LIMIT_S:.0f} s: thinkcost {mine:.1f} s, Inspect {theirs:.1f} s")
    conclude([Target("time over the limit, ours / Inspect's", mine / theirs, at_most=0.5)])


if __name__ == "__main__":
    main()
