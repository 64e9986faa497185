"""The transformers back end on a CPU, against llama.cpp's server and against plain torch.

A rate is the tokens generated a second, by greedy decoding. Loading is never timed.

\b
cpu       SmolLM3-3B goes on from two-token prompts: 64 at once, which is the default batch, and
          then one alone. Real replies are hundreds of tokens long, so this leaves out reading the
          prompts. Each side has a process of its own. "AVX2" switches off all newer instructions.
generate  32 replies of SmolLM2-135M, cut at 24 tokens, against one padded `generate` call. The two
          take turns, and the medians of four passes are compared.
"""

import os
import resource
import shlex
import socket
import subprocess
import time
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

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
ONLY_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
PROMPTS, TOKENS = [f"{number}:" for number in range(10, 74)], 6


class Rates(NamedTuple):
    together: float
    alone: float
    peak_gb: float = 0


def rate(generate: Callable[[], int]) -> float:
    began = time.perf_counter()
    return generate() / (time.perf_counter() - began)


def rates(generate: Callable[[list[str]], int]) -> Rates:
    generate(PROMPTS[:1])  # reads the weights from the disk
    return Rates(rate(partial(generate, PROMPTS)), rate(partial(generate, PROMPTS[:1])))


def open_engine(name: str, max_tokens: int) -> tuple[Any, Callable[[list[str]], int]]:
    """Load a model with the default settings, and give a function that has it reply."""
    model = Model(backend="transformers", model=name, trace="none", max_tokens=max_tokens)
    tokenizer = Tokenizer(model, Path())

    from thinkcost.harness.backends.transformers import Transformers

    engine = Transformers(model, name, tokenizer)
    key = {"condition": "greedy", "item_id": "", "item_version": 1, "run": 1, "rotation": 0}
    ask = partial(Request, **key, options=(), seed=0, sampling=model.sampling("greedy"))

    def generate(prompts: list[str]) -> int:
        for prompt in prompts:
            engine.submit(ask(prompt=prompt))
        replies = []
        while len(replies) < len(prompts):
            replies += [outcome.reply for outcome in engine.collect()]
        return sum(len(reply.ids) for reply in replies)

    return engine, generate


def ours(name: str, env: dict[str, str], has_own_layers: bool) -> Rates:
    os.environ.update(env, OMP_WAIT_POLICY="PASSIVE")  # before torch is imported
    from thinkcost.harness.backends.transformers import linear

    layers = linear.replace_layers if has_own_layers else lambda *_, **__: None
    with patch.object(linear, "replace_layers", layers):
        engine, generate = open_engine(name, TOKENS)
    engine.drafts.tokenizer.render = lambda prompt, *_: prompt
    found = rates(generate)
    return found._replace(peak_gb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)


def llama_server(command: str) -> Rates:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --parallel 64 --ctx-size 16384 --threads-http 72"
    server = subprocess.Popen(shlex.split(f"{command} {flags} --log-disable"))
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False)

    def complete(prompt: str) -> int:
        body = {"prompt": prompt, "n_predict": TOKENS, "temperature": 0, "cache_prompt": False}
        return int(client.post("/completion", json=body).json()["tokens_predicted"])

    try:
        while server.poll() is None:
            with suppress(httpx.TransportError), ThreadPoolExecutor(len(PROMPTS)) as pool:
                if client.get("/health").is_success:
                    return rates(lambda prompts: sum(pool.map(complete, prompts)))
            time.sleep(0.2)
        raise click.ClickException(f"`{command}` ended before it served.")
    finally:
        server.terminate()
        server.wait()


def over_generate() -> float:
    engine, generate = open_engine(SMOLLM2, 24)

    import torch
    from transformers import AutoModelForCausalLM

    tokenizer, precision = engine.drafts.tokenizer, engine.drafts.precision
    network = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=precision)
    network.to(engine.batch.network.device)
    prompts = [f"Explain how to multiply {number} by {number**3}." for number in range(32)]
    rows = [torch.tensor(tokenizer.encode(tokenizer.render(prompt))) for prompt in prompts]
    ids = torch.nn.utils.rnn.pad_sequence(rows, True, -1, "left").to(network.device)

    def bare() -> int:
        settings = {"attention_mask": (ids >= 0).long(), "do_sample": False, "max_new_tokens": 24}
        written = network.generate(ids.clamp(min=0), **settings)[:, ids.shape[1] :].tolist()
        end = tokenizer.end_id
        return sum(row.index(end) + 1 if end in row else len(row) for row in written)

    passes = [(rate(partial(generate, prompts)), rate(bare)) for _ in range(4)]
    our_rate, bare_rate = map(median, zip(*passes, strict=True))
    print(f"SmolLM2: ours {our_rate:.0f} tokens a second, bare generate {bare_rate:.0f}")
    return our_rate / bare_rate


def in_new_process(function: Callable[..., Any], *args: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def shown(label: str, found: Rates) -> Rates:
    memory = f", {found.peak_gb:.1f} GB" if found.peak_gb else ""
    print(f"{label}: {found.together:.1f} tokens a second, {found.alone:.1f} alone{memory}")
    return found


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(["cpu", "generate"]))
@click.option("--model", default="HuggingFaceTB/SmolLM3-3B", help="The model for `cpu`.")
@click.option(
    "--llama",
    "commands",
    multiple=True,
    metavar="COMMAND",
    help="Such as `llama-server -m SmolLM3-3B-Q8_0.gguf`. Repeatable.",
)
def main(rows: tuple[str, ...], model: str, commands: tuple[str, ...]) -> None:
    rows, targets = rows or ("cpu", "generate"), []
    if "cpu" in rows:
        shown("Ours", in_new_process(ours, model, {}, True))
        avx2 = shown("Ours, AVX2", in_new_process(ours, model, ONLY_AVX2, True))
        plain = shown("torch's layers, AVX2", in_new_process(ours, model, ONLY_AVX2, False))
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
        ratio = in_new_process(over_generate)
        targets.append(Target("ours / bare generate", ratio, at_least=0.95))
    conclude(targets)


if __name__ == "__main__":
    main()
