"""What the models wrote."""

import click

from thinkcost.cli import main, open_study


@main.group()
def traces() -> None:
    """Show stored replies, or read them again."""


@traces.command()
@click.argument("model")
@click.argument("item")
@click.option("--condition", help="Which condition.  [default: the model's main one]")
@click.option("--run", type=click.IntRange(1, 10**6), default=1, help="Which run.  [default: 1]")
@click.option("--version", metavar="HASH", help="An older version, by the start of its hash.")
@click.option("--raw", is_flag=True, help="Print the reply as it is stored, in JSON.")
def show(
    model: str, item: str, condition: str | None, run: int, version: str | None, raw: bool
) -> None:
    """Show MODEL's trace and answer for ITEM."""
    from thinkcost.cli.progress import say
    from thinkcost.harness import stored

    say(stored.show(open_study(), model, item, condition, run, version, raw))


@traces.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
def reread(models: tuple[str, ...]) -> None:
    """Work out choices and counts again from the stored replies. No model is called."""
    from thinkcost.harness import stored

    done = None
    for done in stored.reread(open_study(), models):
        click.echo(done)
    if done is None:
        click.echo("No model has run yet.")
