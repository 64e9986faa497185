"""Running models on a cluster that reaches neither the internet nor the study."""

import re
from pathlib import Path

import click

from thinkcost.cli import EXISTING_FILE, main, open_study
from thinkcost.cli.commands.run import (
    condition_option,
    confirm_new_versions,
    confirm_price,
    max_cost_option,
    yes_option,
)


@main.group()
def jobs() -> None:
    """Run a model on a cluster, by way of files."""


@jobs.command()
@click.argument("model")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@condition_option
@yes_option
def write(model: str, file: Path, conditions: tuple[str, ...], yes: bool) -> None:
    """Write MODEL's pending requests to FILE.

    The file holds prompts and the model's settings, and no participant data.
    """
    from thinkcost.harness.jobs import write_job
    from thinkcost.harness.run import plan

    study = open_study()
    [work] = plan(study, [model], conditions)
    if not yes:
        confirm_new_versions([work])
    if job := write_job(work, file):
        passes = f" and {len(job.passes)} forward passes" if job.passes else ""
        click.echo(f"Wrote {job.requests} requests{passes} to {file}.")
    else:
        click.echo(f"{model}: nothing is pending, so no job was written.")


@jobs.command("run")
@click.argument("file", type=EXISTING_FILE)
@click.option("--shard", default="1/1", metavar="I/N", help="Run part I of N, counting from 1.")
@click.option(
    "--weights",
    type=click.Path(exists=True, file_okay=False),
    help="A folder with the model's files.",
)
@click.option("--tokenizer", type=click.Path(exists=True), help="Its folder, if it has its own.")
@click.option("--base-url", metavar="URL", help="The server, for the `openai` back end.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for results.  [default: results/ beside FILE]",
)
@max_cost_option
@yes_option
def run_job(
    file: Path,
    shard: str,
    out: Path | None,
    max_cost: float | None,
    yes: bool,
    **places: str | None,
) -> None:
    """Run a job file, or one shard of it. It needs no study, and resumes."""
    from thinkcost.cli.progress import Display
    from thinkcost.harness.jobs import Shard

    numbers = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", shard)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise click.BadParameter("must be I/N, with I from 1 to N.", param_hint="--shard")
    changes = {name: place for name, place in places.items() if place}
    folder = out or file.parent / "results"
    work = Shard(file, int(numbers[1]), int(numbers[2]), folder, changes, max_cost)
    if price := work.describe_price():
        confirm_price(price, max_cost, yes=yes)
    with Display() as display:
        work.run(display)
    click.echo(f"Results are in {folder}. Take them in with `thinkcost jobs import`.")


@jobs.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def import_(paths: tuple[Path, ...]) -> None:
    """Take in result files, or this study's files in a folder. Doing so twice adds nothing."""
    from thinkcost.cli.progress import say
    from thinkcost.harness.jobs import import_results, own_results

    study = open_study()
    for path in paths:
        for file in own_results(study, path) if path.is_dir() else [path]:
            imported = import_results(study, file)
            say(f"{file}: {imported.results} results, {imported.new} new")
            for note in imported.notes:
                say(note)
