"""The transformers back end against llama.cpp's server, plain torch and `generate`.

A rate is the tokens generated a second, by greedy decoding. Loading is never timed.

\b
cpu       SmolLM3-3B goes on from two-token prompts: 64 at once, which is the default batch, and
          then one alone. Real replies are hundreds of tokens long, so this leaves out reading the
          prompts. Each side has a process of its own. "AVX2" switches off all newer instructions.
generate  SmolLM2-135M against padded `generate` calls of the same batch size, on a GPU if there is
          one. First all replies have one length, which suits `generate` best. Then their lengths
          are spread about it, as those of traces are. The two sides take turns, and their medians
          are compared.
"""

import os
import random
import resource
import shlex
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import httpx

from benchmarks.targets import Target, conclude
from studydb.models.panel import Request
from studydb.settings.models import Model
from thinkcost.harness.parsing.tokenizer import Tokenizer

SMOLLM2, SMOLLM3 = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B"
ONLY_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
}
SPREAD = 0.6  # the SD of the logarithm of a reply's length

Work = dict[str, int]  # prompts, and the most tokens to write for each
SHORT_WORK = {f"{number}:": 6 for number in range(10, 74)}


class Rates(NamedTuple):
    together: float
    alone: float
    peak_gb: float = 0


def rate(generate: Callable[[], int]) -> float:
    began = time.perf_counter()
    return generate() / (time.perf_counter() - began)


def rates(generate: Callable[[Work], int]) -> Rates:
    alone = dict([next(iter(SHORT_WORK.items()))])
    generate(alone)  # reads the weights from the disk
    return Rates(rate(partial(generate, SHORT_WORK)), rate(partial(generate, alone)))


def open_engine(name: str) -> tuple[Any, Callable[[Work], int]]:
    """Load a model with the default settings, and give a function that has it reply."""
    model = Model(backend="transformers", model=name, trace="none")
    tokenizer = Tokenizer(model, Path())

    from thinkcost.harness.backends.transformers import Transformers

    engine = Transformers(model, name, tokenizer)
    key = {"condition": "greedy", "item_id": "", "item_version": 1, "run": 1, "rotation": 0}
    ask = partial(Request, **key, options=(), seed=0)

    def generate(work: Work) -> int:
        waiting, replies = deque(work.items()), []
        while len(replies) < len(work):
            while waiting and len(work) - len(waiting) - len(replies) < engine.capacity:
                prompt, length = waiting.popleft()
                sampling = model.sampling("greedy").model_copy(update={"max_tokens": length})
                engine.submit(ask(prompt=prompt, sampling=sampling))
            replies += [outcome.reply for outcome in engine.collect()]
        return sum(len(reply.ids) for reply in replies)

    return engine, generate


def ours(name: str, env: dict[str, str], has_own_layers: bool) -> Rates:
    os.environ.update(env, OMP_WAIT_POLICY="PASSIVE")  # before torch is imported
    from thinkcost.harness.backends.transformers import linear

    layers = linear.replace_layers if has_own_layers else lambda *_, **__: None
    with patch.object(linear, "replace_layers", layers):
        engine, generate = open_engine(name)
    engine.drafts.tokenizer.render = lambda prompt, *_: prompt
    found = rates(generate)
    return found._replace(peak_gb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)


def llama_server(command: str) -> Rates:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --parallel 64 --ctx-size 16384 --threads-http 72"
    server = subprocess.Popen(shlex.split(f"{command} {flags} --log-disable"))
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False)

    def complete(prompt: str, length: int) -> int:
        body = {"prompt": prompt, "n_predict": length, "temperature": 0, "cache_prompt": False}
        return int(client.post("/completion", json=body).json()["tokens_predicted"])

    try:
        while server.poll() is None:
            with suppress(httpx.TransportError), ThreadPoolExecutor(len(SHORT_WORK)) as pool:
                if client.get("/health").is_success:
                    return rates(lambda work: sum(pool.map(complete, work, work.values())))
            time.sleep(0.2)
        raise click.ClickException(f"`{command}` ended before it served.")
    finally:
        server.terminate()
        server.wait()


def over_generate(name: str, replies: int, tokens: int, passes: int) -> dict[str, float]:
    engine, generate = open_engine(name)

    import torch
    from transformers import AutoModelForCausalLM

    tokenizer, device = engine.drafts.tokenizer, engine.batch.network.device
    network = AutoModelForCausalLM.from_pretrained(name, dtype=engine.drafts.precision).to(device)

    def one_call(work: list[tuple[str, int]]) -> int:
        rows = [torch.tensor(tokenizer.encode(tokenizer.render(prompt))) for prompt, _ in work]
        ids = torch.nn.utils.rnn.pad_sequence(rows, True, -1, "left").to(device)
        lengths = [length for _, length in work]
        written = network.generate(
            ids.clamp(min=0),
            attention_mask=(ids >= 0).long(),
            do_sample=False,
            use_cache=True,
            max_new_tokens=max(lengths),
        )[:, ids.shape[1] :].tolist()
        kept, end = [row[:n] for row, n in zip(written, lengths, strict=True)], tokenizer.end_id
        return sum(row.index(end) + 1 if end in row else len(row) for row in kept)

    def bare(work: Work) -> int:
        rows, size = list(work.items()), engine.capacity
        return sum(one_call(rows[first : first + size]) for first in range(0, len(rows), size))

    prompts = [f"Explain how to multiply {number} by {number**3}." for number in range(replies)]
    chance, ratios = random.Random(0), {}
    for label, spread in (("one length", 0), ("spread lengths", SPREAD)):
        work = {prompt: round(tokens * chance.lognormvariate(0, spread)) for prompt in prompts}
        turns = [[rate(partial(side, work)) for side in (generate, bare)] for _ in range(passes)]
        our_rate, bare_rate = map(median, zip(*turns, strict=True))
        print(f"{device}, {label}: ours {our_rate:.0f} tokens a second, generate {bare_rate:.0f}")
        ratios[label] = our_rate / bare_rate
    return ratios


def in_new_process(function: Callable[..., Any], *args: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def shown(label: str, found: Rates) -> Rates:
    memory = f", {found.peak_gb:.1f} GB" if found.peak_gb else ""
    print(f"{label}: {found.together:.1f} tokens a second, {found.alone:.1f} alone{memory}")
    return found


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(["cpu", "generate"]))
@click.option("--model", help="Another model's name or folder.")
@click.option("--replies", default=32, show_default=True, help="Replies for `generate`.")
@click.option("--tokens", default=24, show_default=True, help="Their median length.")
@click.option("--passes", default=5, show_default=True, help="Turns for each side.")
@click.option(
    "--llama",
    "commands",
    multiple=True,
    metavar="COMMAND",
    help="Such as `llama-server -m SmolLM3-3B-Q8_0.gguf`. Repeatable.",
)
def main(rows: tuple[str, ...], model: str | None, commands: tuple[str, ...], **size: int) -> None:
    rows, targets = rows or ("cpu", "generate"), []
    if "cpu" in rows:
        measure = partial(in_new_process, ours, model or SMOLLM3)
        shown("Ours", measure({}, True))
        avx2 = shown("Ours, AVX2", measure(ONLY_AVX2, True))
        plain = shown("torch's layers, AVX2", measure(ONLY_AVX2, False))
        for command in commands:
            theirs = shown(command, llama_server(command))
            print(f"  {theirs.together / avx2.together:.2f} times ours with AVX2, ", end="")
            print(f"{theirs.alone / avx2.alone:.2f} alone")
        if not commands:
            print("llama.cpp is not measured: no --llama names its server.")
        targets += [
            Target("AVX2: ours / torch's layers", avx2.together / plain.together, at_least=3),
            Target("AVX2: peak memory, GB", avx2.peak_gb, at_most=12),
        ]
    if "generate" in rows:
        ratios = in_new_process(partial(over_generate, model or SMOLLM2, **size))
        targets += [Target(f"ours / generate, {k}", v, at_least=0.95) for k, v in ratios.items()]
    conclude(targets)


if __name__ == "__main__":
    main()
