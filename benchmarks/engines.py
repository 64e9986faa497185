"""The engines in this process, against each other and against their own libraries.

Our side is the chat template, the back end and reading each reply. Loading is never timed. A rate
is the tokens generated, up to each reply's end, a second. Decoding is greedy.

\b
long          SmolLM3-3B's whole replies in bfloat16: our transformers back end, then vLLM, each in
              a process of its own, on the same prompts.
transformers  SmolLM2-135M's replies cut at 24 tokens: ours against one padded `generate` call.
              After a warm-up the two take turns, four passes each, and the medians are compared.
vllm          The same against `LLM.generate`, on one engine, each pass from an empty prefix cache.

vLLM runs in the Python that BENCH_VLLM_PYTHON names, which needs thinkcost's dependencies too.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import click

from benchmarks.targets import Target, conclude
from studydb.models import samples
from studydb.study import Study
from tests.support.studies import configure
from thinkcost.harness.parsing.reader import Asked, Reader
from thinkcost.harness.parsing.tokenizer import Tokenizer

SMOLLM3 = {"model": "HuggingFaceTB/SmolLM3-3B", "max_tokens": 1536}
SMOLLM2 = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "max_tokens": 24}
OPTIONS: dict[str, dict[str, Any]] = {
    "transformers": {"dtype": "bfloat16"},
    "vllm": {
        "dtype": "bfloat16",
        "max_model_len": 2048,
        "enforce_eager": True,
        "enable_chunked_prefill": False,
        "max_num_batched_tokens": 4096,
    },
}


class Bench:
    """A study's requests to one model, with its engine loaded."""

    def __init__(self, folder: Path, backend: str, model: dict[str, Any]) -> None:
        with Study(folder) as study:
            settings = model | {"backend": backend, "options": OPTIONS[backend]}
            configure(study, models={"m": settings})
            work = samples.missing(study, "m")
        self.model, self.requests = work.model, work.requests
        self.tokenizer = Tokenizer(self.model, folder)
        self.prompts = [
            self.tokenizer.encode(self.tokenizer.render(r.prompt)) for r in work.requests
        ]
        engine: Any
        if backend == "vllm":
            from thinkcost.harness.backends.vllm import VLLM as engine
        else:
            from thinkcost.harness.backends.transformers import Transformers as engine
        self.backend = engine(self.model, self.model.hub_id, self.tokenizer)
        self.reader = Reader(self.model, self.tokenizer)

    def ours(self) -> int:
        waiting, in_flight, before = deque(self.requests), 0, self.backend.tokens
        while waiting or in_flight:
            while waiting and in_flight < self.backend.capacity:
                self.backend.submit(waiting.popleft())
                in_flight += 1
            for request, reply in self.backend.collect():
                self.reader.read(reply, Asked.of(request))
                in_flight -= 1
        return int(self.backend.tokens - before)


def rate(label: str, generate: Callable[[], int]) -> float:
    started = time.perf_counter()
    tokens = generate()
    seconds = time.perf_counter() - started
    print(f"{label}: {tokens:,} tokens in {seconds:.1f} s, {tokens / seconds:,.1f} a second")
    return tokens / seconds


def ratio_in_turns(
    sides: dict[str, Callable[[], int]], reset: Callable[[], object] = lambda: None
) -> float:
    """The first side's median rate over the second's."""
    for generate in sides.values():
        generate()
    rates: dict[str, list[float]] = {side: [] for side in sides}
    for side in [*sides, *reversed(sides)] * 2:
        reset()
        rates[side].append(rate(f"SmolLM2, {side}", sides[side]))
    ours, theirs = map(median, rates.values())
    return ours / theirs


def long_transformers(folder: Path) -> float:
    return rate("SmolLM3, transformers", Bench(folder, "transformers", SMOLLM3).ours)


def long_vllm(folder: Path) -> float:
    return rate("SmolLM3, vLLM", Bench(folder, "vllm", SMOLLM3).ours)


def over_generate(folder: Path) -> float:
    bench = Bench(folder, "transformers", SMOLLM2)

    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(bench.model.hub_id, **OPTIONS["transformers"])
    network.to(bench.backend.batch.network.device)
    prompts = [torch.tensor(ids, device=network.device) for ids in bench.prompts]
    ids = torch.nn.utils.rnn.pad_sequence(prompts, True, -1, "left")

    def bare() -> int:
        settings = {"do_sample": False, "max_new_tokens": bench.model.max_tokens}
        written = network.generate(ids.clamp(min=0), attention_mask=(ids >= 0).long(), **settings)
        end, rows = bench.tokenizer.end_id, written[:, ids.shape[1] :].tolist()
        return sum(row.index(end) + 1 if end in row else len(row) for row in rows)

    return ratio_in_turns({"transformers": bench.ours, "bare generate": bare})


def over_llm_generate(folder: Path) -> float:
    from vllm import SamplingParams

    bench = Bench(folder, "vllm", SMOLLM2)
    params = SamplingParams(temperature=0, max_tokens=bench.model.max_tokens)
    prompts = [{"prompt_token_ids": ids} for ids in bench.prompts]

    def bare() -> int:
        outputs = bench.backend.llm.generate(prompts, params, use_tqdm=False)
        return sum(len(output.outputs[0].token_ids) for output in outputs)

    sides = {"vLLM": bench.ours, "bare LLM.generate": bare}
    return ratio_in_turns(sides, bench.backend.llm.reset_prefix_cache)


def in_process_of_its_own(python: str, measure: Callable[[Path], float], folder: Path) -> float:
    """So that each engine has the memory to itself, and vLLM its own packages."""
    code = (
        f"import pathlib, sys; from benchmarks.engines import {measure.__name__} as measure; "
        "folder = pathlib.Path(sys.argv[1]); (folder / 'figure').write_text(str(measure(folder)))"
    )
    quiet = {"VLLM_LOGGING_LEVEL": "WARNING", **os.environ}
    subprocess.run([python, "-c", code, folder], env=quiet, check=True)
    return float((folder / "figure").read_text())


def make_study(folder: Path, items: Path | None, count: int) -> Path:
    example = ["--example", "abduction", "--blocks", "1", "--block-size", str(count)]
    source = ["--items", str(items)] if items else example
    command = [sys.executable, "-m", "thinkcost", "init", str(folder), *source]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(["long", "transformers", "vllm"]))
@click.option(
    "--items",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Items for `long`, in place of four of the abduction example.",
)
def main(rows: tuple[str, ...], items: Path | None) -> None:
    rows, targets = rows or ("long", "transformers", "vllm"), []
    if not (vllm_python := os.environ.get("BENCH_VLLM_PYTHON")):
        print("vLLM is not measured: BENCH_VLLM_PYTHON names no Python.")
    with tempfile.TemporaryDirectory() as scratch:
        if "long" in rows:
            long = make_study(Path(scratch, "long"), items, 4)
            ours = in_process_of_its_own(sys.executable, long_transformers, long)
            if vllm_python:
                ratio = ours / in_process_of_its_own(vllm_python, long_vllm, long)
                targets.append(Target("long replies: transformers / vLLM", ratio, at_least=0.9))
        short = make_study(Path(scratch, "short"), None, 32)
        if "transformers" in rows:
            ratio = in_process_of_its_own(sys.executable, over_generate, short)
            targets.append(Target("transformers / bare generate", ratio, at_least=0.95))
        if "vllm" in rows and vllm_python:
            ratio = in_process_of_its_own(vllm_python, over_llm_generate, short)
            targets.append(Target("vLLM / bare LLM.generate", ratio, at_least=0.95))
    if targets:
        conclude(targets)


if __name__ == "__main__":
    main()
