"""`thinkcost analyze` and `thinkcost compare`."""

import atexit
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from thinkcost.cli import main, open_study, study_folder


def _pause_garbage_collection() -> None:
    """Save a quarter of a report's time: its many objects all live until the command ends."""

    def resume() -> None:
        # Thawed objects count as old, so the next collection doesn't go through them all.
        gc.freeze()
        gc.unfreeze()
        gc.enable()

    gc.disable()
    click.get_current_context().call_on_close(resume)
    atexit.register(gc.freeze)


def _selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that choose between versions of samples and items."""
    options = (
        click.option(
            "--use-version",
            "versions",
            metavar="HASH",
            multiple=True,
            help="Where a condition has samples of several versions, the one to use. Repeat as "
            "needed.",
        ),
        click.option("--pool-versions", is_flag=True, help="Pool samples of different versions."),
        click.option(
            "--old-trials",
            type=click.Choice(["pool", "drop"]),
            help="What to do with trials that saw an item before it was corrected.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@main.command()
@click.option("--variant", metavar="NAME", help="A variant of study.toml, written to report-NAME/.")
@click.option(
    "--by",
    metavar="COLUMN",
    help="An attribute of items, participants or trials: align within each of its groups.",
)
@click.option(
    "--covariate",
    "covariates",
    metavar="COLUMN",
    multiple=True,
    help="An item attribute to hold constant, in place of those in study.toml. Repeat as needed. "
    "This is a variant, written to report-with-COLUMN/.",
)
@click.option(
    "--predictor",
    "predictors",
    metavar="NAME",
    multiple=True,
    help="A measure or an item attribute to set against thinking tokens. Repeat as needed.",
)
@_selection_options
def analyze(
    variant: str | None,
    by: str | None,
    covariates: tuple[str, ...],
    predictors: tuple[str, ...],
    **selection: Any,
) -> None:
    """Write report/: one self-contained page, with its tables and figures as files."""
    _pause_garbage_collection()
    from studydb.operations import outputs
    from thinkcost import analysis

    study = open_study()
    begun = outputs.begin(study)
    results = analysis.analyze(
        study,
        analysis.Selection(**selection),
        variant=variant,
        covariates=covariates or None,
        by=by,
        predictors=predictors or None,
    )
    page = results.write(
        study.folder / (f"report-{results.variant}" if results.variant else "report")
    )
    if not results.variant:
        outputs.note_made(study, outputs.REPORT, begun)
    click.echo(f"{results}\nReport: {page}")


@main.command()
@click.argument(
    "folders", metavar="STUDY...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="comparison",
    show_default=True,
    help="Where the report goes.",
)
@_selection_options
def compare(folders: tuple[Path, ...], out: Path, **selection: Any) -> None:
    """Write one report on several studies: alignment within each, and across them."""
    _pause_garbage_collection()
    from studydb.study import Study
    from thinkcost import analysis

    here, keep = study_folder(), click.get_current_context().with_resource
    studies = [keep(Study.open(here / name)) for name in folders]
    results = analysis.compare(studies, analysis.Selection(**selection))
    page = results.write(here / out)
    click.echo(f"{results}\nReport: {page}")
