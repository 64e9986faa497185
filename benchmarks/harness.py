"""What the harness costs, against the bare engines on the same work.

The work is SmolLM2-135M-Instruct's greedy replies to a study's prompts, cut at a low cap. Our side
is the whole path: templates, the engine, reading each reply and committing it to SQLite. The bare
side is one library call on prompts that are already ids. Loading is timed on neither, and a rate is
the tokens generated, up to each reply's end, a second.

- transformers: ours at half, once and twice the default batch size, and `generate` at the default.
- vLLM: ours and `LLM.generate` take turns on one engine, six passes each from an empty prefix
  cache, and their medians are compared. It runs in the Python that BENCH_VLLM_PYTHON names, which
  needs vLLM, tomlkit and thinkcost's dependencies.
- A server: ten waves of 256 requests to a stand-in, in another process, that answers each after
  two seconds with a trace of 500 tokens. The possible rate is 128 a second.
"""

import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import click

from benchmarks.targets import Target, conclude
from studydb.models import samples
from studydb.models.samples import Sample, Work
from studydb.settings.models import Model
from studydb.study import Study
from tests.harness.server import completion, stand_in
from tests.support.studies import configure, new_study
from thinkcost.harness.backends import open_backend
from thinkcost.harness.parsing.reader import Reader, load_reader
from thinkcost.harness.run import save
from thinkcost.harness.runner import Budget, drive

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH_SIZE = Model.model_fields["batch_size"].default
IN_FLIGHT, WAVES, DELAY_S = 256, 10, 2.0
VLLM_OPTIONS = {
    "dtype": "float32",
    "max_model_len": 1024,
    "enforce_eager": True,
    "enable_chunked_prefill": False,
    "max_num_batched_tokens": 4096,
}


class Bench:
    """A study with one model, loaded."""

    def __init__(self, study: Study, work: Work, reader: Reader, backend: Any) -> None:
        self.study, self.work, self.reader, self.backend = study, work, reader, backend
        self._passes = 0

    def prompt_ids(self) -> list[list[int]]:
        tokenizer = self.reader.tokenizer
        assert tokenizer
        return [tokenizer.encode(tokenizer.render(r.prompt)) for r in self.work.requests]

    def ours(self, label: str, requests: int | None = None) -> float:
        """Tokens a second. Each pass is a new version, so that each one really stores."""
        self._passes += 1
        configure(
            self.study,
            models={
                "m": self.work.model.model_dump(exclude_none=True) | {"revision": str(self._passes)}
            },
        )
        work, counts = samples.missing(self.study, "m"), []

        def keep(finished: list[Sample]) -> None:
            save(self.study, work, finished)
            counts.extend(sample.reading.generated_tokens or 0 for sample in finished)

        started = time.perf_counter()
        drive(label, self.backend, self.reader, work.requests[:requests], keep, Budget())
        return sum(counts) / (time.perf_counter() - started)


@contextmanager
def loaded(items: int, **model: Any) -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as folder,
        new_study(Path(folder) / "study", blocks=1, block_size=items) as study,
    ):
        configure(study, models={"m": {"model": MODEL, **model}})
        work = samples.missing(study, "m")
        reader = load_reader(work.model, study.folder, print)
        with closing(open_backend(work.model, study.folder, reader.tokenizer, None)) as backend:
            yield Bench(study, work, reader, backend)


def bare_generate(bench: Bench) -> float:
    import torch

    network, prompts, tokens = bench.backend.network, bench.prompt_ids(), 0
    end = network.generation_config.eos_token_id
    started = time.perf_counter()
    for start in range(0, len(prompts), BATCH_SIZE):
        batch = [torch.tensor(ids) for ids in prompts[start : start + BATCH_SIZE]]
        ids = torch.nn.utils.rnn.pad_sequence(batch, True, -1, "left").to(network.device)
        written = network.generate(
            ids.clamp(min=0),
            attention_mask=(ids >= 0).long(),
            do_sample=False,
            max_new_tokens=bench.work.model.max_tokens,
        )
        rows = written[:, ids.shape[1] :].tolist()
        tokens += sum(row.index(end) + 1 if end in row else len(row) for row in rows)
    rate = tokens / (time.perf_counter() - started)
    print(f"bare generate: {rate:,.0f} tokens/s")
    return rate


def transformers(requests: int, cap: int) -> list[Target]:
    with loaded(requests, backend="transformers", max_tokens=cap) as bench:
        bench.ours("warm-up", 2)
        bare, rates = bare_generate(bench), {}
        for size in (BATCH_SIZE, BATCH_SIZE // 2, BATCH_SIZE * 2):
            bench.backend.capacity = size
            rates[size] = bench.ours(f"transformers, batch {size}")
    return [
        Target("transformers / bare generate", rates[BATCH_SIZE] / bare, at_least=0.95),
        Target("default batch size / best", rates[BATCH_SIZE] / max(rates.values()), at_least=0.9),
    ]


def vllm_ratio(requests: int, cap: int) -> float:
    from vllm import SamplingParams

    with loaded(requests, backend="vllm", max_tokens=cap, options=VLLM_OPTIONS) as bench:
        prompts = [{"prompt_token_ids": ids} for ids in bench.prompt_ids()]

        def bare() -> float:
            params, started = SamplingParams(temperature=0, max_tokens=cap), time.perf_counter()
            outputs = bench.backend.llm.generate(prompts, params, use_tqdm=False)
            tokens = sum(len(output.outputs[0].token_ids) for output in outputs)
            rate = tokens / (time.perf_counter() - started)
            print(f"bare LLM.generate: {rate:,.0f} tokens/s")
            return rate

        bench.ours("warm-up", 4)
        ours = partial(bench.ours, "vllm")
        rates: dict[object, list[float]] = {bare: [], ours: []}
        for side in (bare, ours, ours, bare) * 3:
            bench.backend.llm.reset_prefix_cache()
            rates[side].append(side())
    return median(rates[ours]) / median(rates[bare])


def vllm(requests: int, cap: int) -> list[Target]:
    python = os.environ.get("BENCH_VLLM_PYTHON")
    if not python:
        print("vLLM was not measured: BENCH_VLLM_PYTHON names no Python.")
        return []
    with tempfile.NamedTemporaryFile("r") as result:
        code = (
            "import pathlib, sys; from benchmarks.harness import vllm_ratio; "
            f"pathlib.Path(sys.argv[1]).write_text(str(vllm_ratio({max(requests // 8, 4)}, {cap})))"
        )
        quiet = {"VLLM_LOGGING_LEVEL": "WARNING", **os.environ}
        subprocess.run([python, "-c", code, result.name], env=quiet, check=True)
        return [Target("vllm / bare LLM.generate", json.load(result), at_least=0.95)]


def _serve(pipe: Connection) -> None:
    reply = completion(reasoning=" word" * 500, usage={"completion_tokens": 1})

    def slowly(_request: object) -> object:
        time.sleep(DELAY_S)
        return reply

    with stand_in(slowly) as running:
        pipe.send(running.url)
        pipe.recv()


def server(_requests: int, _cap: int) -> list[Target]:
    ours, theirs = multiprocessing.Pipe()
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    settings = {"base_url": ours.recv(), "trace": "think", "concurrency": IN_FLIGHT}
    more = {"warm": {"temperature": 1, "runs": WAVES - 1}}
    with loaded(IN_FLIGHT, backend="openai", conditions=more, **settings) as bench:
        rate = bench.ours("server")  # each reply says that it is one token, so these are requests
    ours.send("stop")
    process.join()
    return [Target("256 in flight / possible", rate / (IN_FLIGHT / DELAY_S), at_least=0.9)]


PARTS = {"server": server, "transformers": transformers, "vllm": vllm}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--requests", default=2 * BATCH_SIZE, help="Prompts in a pass; vLLM takes an eighth.")
@click.option("--cap", default=24, help="Tokens in a reply, at most.")
def main(parts: tuple[str, ...], requests: int, cap: int) -> None:
    if targets := [target for name in parts or PARTS for target in PARTS[name](requests, cap)]:
        conclude(targets)


if __name__ == "__main__":
    main()
