"""`thinkcost analyze`."""

from typing import Literal

import click

from thinkcost.cli import main, open_study


@main.command()
@click.option("--variant", metavar="NAME", help="A variant of study.toml, written to report-NAME/.")
@click.option(
    "--use-version",
    "versions",
    metavar="HASH",
    multiple=True,
    help="Where a condition has samples of several versions, the one to use. Repeat as needed.",
)
@click.option("--pool-versions", is_flag=True, help="Pool samples of different versions.")
@click.option(
    "--old-trials",
    type=click.Choice(["pool", "drop"]),
    help="What to do with trials that saw an item before it was mended.",
)
def analyze(
    variant: str | None = None,
    versions: tuple[str, ...] = (),
    pool_versions: bool = False,
    old_trials: Literal["pool", "drop"] | None = None,
) -> None:
    """Write report/: one self-contained page, with its tables and figures as files."""
    from rich.console import Console

    from thinkcost import analysis
    from thinkcost.analysis.report import findings, views
    from thinkcost.analysis.report.view import plain

    study = open_study()
    found = analysis.analyze(
        study,
        variant=variant,
        versions=versions,
        pool_versions=pool_versions,
        old_trials=old_trials,
    )
    page = found.write(study.folder / (f"report-{variant}" if variant else "report"))
    results = found.evidence
    console = Console()
    for view in (
        views.summary(results),
        *([views.changes(results, narrow=True)] if variant else []),
    ):
        if view.rows:
            console.print(view.for_terminal(simulated=results.simulated))
            console.print()
    mark = "SIMULATED: " if results.simulated else ""
    for line in (mark + findings.headline(results), *findings.omissions(results, "alignment")):
        console.print(plain(line), soft_wrap=True)
    click.echo(f"Report: {page}")
