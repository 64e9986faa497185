"""A real result and a whole small study, through the commands that a user would type."""

import shlex
import shutil
import sys
from pathlib import Path

import click

from studydb.errors import StudyError
from thinkcost.cli import main

MODEL = """
[models.smollm2]  # real, but too small to reason: it checks the harness, not the finding
backend = "transformers"
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
trace = "none"
step_by_step = false  # asked to, it copies the item back without end
max_tokens = 96
"""


@main.command()
@click.argument(
    "folder", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default="demo"
)
def demo(folder: Path) -> None:
    """Show a real result, and then run a whole small study in DIR (default: demo).

    The result is SmolLM3-3B's against real participants, from counts that come with thinkcost. In
    the small study, the participants and the panel are simulated, and SmolLM2 really answers.
    """
    is_new = not _is_demo(folder)
    _step("score", "--out", str(folder / "scores"))
    click.echo("\nThat result is real. What follows is a simulated study, to show how one is run.")
    if is_new:
        _step("init", str(folder), "--example", "abduction")
        with (folder / "study.toml").open("a", encoding="utf-8") as settings:
            settings.write(MODEL)
    here = ("-C", str(folder))
    _step(*here, "simulate")
    try:
        _step(*here, "run", "smollm2")
    except click.ClickException as error:
        click.echo(f"SmolLM2 did not run, so the report goes without it. {error.message}")
    _step(*here, "analyze")
    program = "thinkcost" if shutil.which("thinkcost") else sys.argv[0]
    start = shlex.join([program, *here])
    click.echo(
        f"\nTo take the task yourself: {start} serve\n"
        f"The real result's report: {folder / 'scores' / 'report' / 'index.html'}\n"
        "To score a model of your own choice, with OPENROUTER_API_KEY set:\n"
        f"  {shlex.quote(program)} score openai/gpt-oss-20b --via openrouter"
    )


def _is_demo(folder: Path) -> bool:
    from studydb.db import meta
    from studydb.study import Study

    if not (folder / "study.toml").exists():
        return False
    with Study.open(folder) as study, study.read() as db:
        if meta.is_simulated(db) and "smollm2" in study.settings.models:
            return True
    raise StudyError(f"{folder} holds a study that is not a demo. Choose another folder.")


def _step(*args: str) -> None:
    click.secho(f"\n$ thinkcost {shlex.join(args)}", bold=True)
    main(args, standalone_mode=False)
