"""Setting up the panel."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from thinkcost.cli import main, open_study

if TYPE_CHECKING:
    from studydb.settings.presets import Trace


@main.group()
def models() -> None:
    """Set up the models in study.toml."""


@models.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--paper", is_flag=True, help="The paper's eight models, with its conditions.")
@click.option(
    "--via",
    required=True,
    metavar="WHERE",
    help="openrouter, vllm, transformers, or the address of an OpenAI-style server.",
)
@click.option(
    "--trace",
    type=click.Choice(["think", "harmony", "none"]),
    help="How a model with no preset marks its thinking.",
)
def add(ids: tuple[str, ...], paper: bool, via: str, trace: Trace | None) -> None:
    """Write models into study.toml, keeping its comments.

    ID is a Hugging Face or OpenRouter id, a folder, or a served name. On OpenRouter, each model
    gets the most precise endpoint that can run all its conditions and has room for long traces.
    Nothing is spent.
    """
    from thinkcost.cli.progress import say
    from thinkcost.harness.adding import add_models, describe_plan

    if not ids and not paper:
        raise click.UsageError("Name a model, or give --paper.")
    study = open_study()
    added = add_models(study, ids, via=via, paper=paper, trace=trace)
    for model in added:
        say(f"{model.name}: {model.how}")
    say(describe_plan(study, [model.name for model in added]))
    if via == "openrouter":
        say("The first figure guesses 1,000 tokens a reply; the second has every reply at its cap.")
        if not study.env("OPENROUTER_API_KEY"):
            say("Put your key in .env, as OPENROUTER_API_KEY=...")
    say("Next: `thinkcost run --dry-run`, and then `thinkcost run`.")
