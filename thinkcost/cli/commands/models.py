"""Setting up the panel."""

from __future__ import annotations

import tomllib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from thinkcost.cli import main, open_study

if TYPE_CHECKING:
    from studydb.settings.presets import Trace


def _read_settings(_context: object, _option: object, lines: tuple[str, ...]) -> dict[str, Any]:
    """Read each KEY=VALUE as a line of TOML, or else take its value as text."""
    settings: dict[str, Any] = {}
    for line in lines:
        key, equals, value = (part.strip() for part in line.partition("="))
        if not equals or not key.isidentifier():
            raise click.BadParameter(f"`{line}` is not KEY=VALUE.")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value
    return settings


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options `via`, `trace` and `settings`."""
    via = click.option(
        "--via",
        metavar="WHERE",
        help="openrouter, vllm, transformers, or the address of an OpenAI-style server.",
    )
    trace = click.option(
        "--trace",
        type=click.Choice(["think", "harmony", "hidden", "none"]),
        help="How a model marks its thinking, where that can't be worked out.",
    )
    settings = click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_read_settings,
        help="Another line for the model's entry, such as tokenizer=ID. Repeatable.",
    )
    return via(trace(settings(command)))


@main.group()
def models() -> None:
    """Set up the models in study.toml."""


@models.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--paper", is_flag=True, help="The models and conditions of Arthur (2026).")
@model_options
def add(
    ids: tuple[str, ...], paper: bool, via: str, trace: Trace | None, settings: dict[str, Any]
) -> None:
    """Write models into study.toml, keeping its comments.

    ID is a Hugging Face or OpenRouter id, a folder, or a served name. On OpenRouter, each model
    gets the most precise endpoint that can run all its conditions and has room for long traces.
    Nothing is spent.
    """
    from thinkcost.cli.progress import say
    from thinkcost.harness.adding import add_models
    from thinkcost.harness.preview import describe_price
    from thinkcost.harness.run import plan

    if via is None:
        raise click.UsageError("Say where the model runs, as in --via openrouter.")
    if not ids and not paper:
        raise click.UsageError("Name a model, or give --paper.")
    study = open_study()
    added = add_models(study, ids, via, settings | ({"trace": trace} if trace else {}), paper=paper)
    for name, how in added.items():
        say(f"{name}: {how}")
    say(describe_price(plan(study, list(added))))
    entries = [study.settings.models[name] for name in added]
    if any(entry.price(1, 1) for entry in entries):
        say("The first figure guesses 1,000 tokens a reply; the second has every reply at its cap.")
    for key in sorted({entry.key_name for entry in entries if entry.key_name}):
        if not study.env(key):
            say(f"Put your key in .env, as {key}=...")
    say("Next: `thinkcost run --dry-run`, and then `thinkcost run`.")
