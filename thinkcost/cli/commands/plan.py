"""`thinkcost simulate` and `thinkcost power`: a study before any money is spent."""

from typing import Any

import click

from thinkcost.cli import main, open_study, study_folder

SEED = click.IntRange(0)


@main.command()
@click.option(
    "--r",
    "alignments",
    type=float,
    multiple=True,
    default=(0.41, 0.23, 0.33, 0.55, 0.36, 0.3, 0.26, 0.2),
    show_default=True,
    help="A simulated model's alignment. Repeat for each model.",
)
@click.option(
    "--runs",
    type=click.IntRange(0, 1000),
    multiple=True,
    default=(25, 25, 10),
    show_default=True,
    help="Runs in the sampled conditions of the first model; repeat for the next. 0 for none.",
)
@click.option(
    "--people", type=click.IntRange(1), help="Usable participants a block.  [default: the study's]"
)
@click.option(
    "--wordings",
    type=click.IntRange(0, 100),
    default=0,
    help="Other wordings to give the first model.",
)
@click.option("--thinking-off", is_flag=True, help="Run the first model with thinking off too.")
@click.option(
    "--budget",
    "budgets",
    type=click.IntRange(1, 32_768),
    multiple=True,
    help="A thinking budget for the first model, in tokens. Repeat for each.",
)
@click.option(
    "--effect/--no-effect",
    default=True,
    show_default=True,
    help="Whether those three matter: the last wording and thinking off lose the alignment, "
    "and slow items need a larger budget.",
)
@click.option("--seed", type=SEED, help="Seeds the simulation.  [default: the study's]")
@click.option("--clear", is_flag=True, help="Only remove the simulated data. Real samples stay.")
def simulate(
    alignments: tuple[float, ...],
    runs: tuple[int, ...],
    people: int | None,
    seed: int | None,
    clear: bool,
    **experiments: Any,
) -> None:
    """Fill the study with simulated participants and models, replacing any from before."""
    from thinkcost.analysis.simulation import simulate as simulation

    study = open_study()
    if clear:
        simulation.clear(study)
        click.echo("The study holds no simulated data, and can take real participants.")
        return
    people = people or study.settings.design.people_per_block
    seed = study.settings.seed if seed is None else seed
    tried = simulation.Experiments(**experiments)
    trials, samples = simulation.simulate(study, alignments, runs, people, seed, tried)
    click.echo(
        f"Simulated {len(trials):,} trials of {trials['participant_id'].nunique():,} participants, "
        f"and {len(samples):,} samples of {', '.join(samples['model'].unique())}.\n"
        "The study takes no real participants until `thinkcost simulate --clear`."
    )


@main.command()
@click.option(
    "--items",
    type=click.IntRange(10, 5000),
    multiple=True,
    default=(80, 160, 320),
    show_default=True,
    help="A number of items. Repeat to compare, as with --people and --runs.",
)
@click.option(
    "--people",
    type=click.IntRange(2, 500),
    multiple=True,
    default=(15, 30, 60),
    show_default=True,
    help="Usable participants a block.",
)
@click.option(
    "--runs",
    type=click.IntRange(2, 500),
    multiple=True,
    default=(10, 25),
    show_default=True,
    help="Runs in a sampled condition.",
)
@click.option(
    "--block-size", type=click.IntRange(5), default=40, show_default=True, help="Items in a block."
)
@click.option("--r", default=0.327, show_default=True, help="The alignment that you expect.")
@click.option(
    "--other-r", default=0.197, show_default=True, help="That of a model to tell it apart from."
)
@click.option(
    "--studies",
    type=click.IntRange(10, 100_000),
    default=500,
    show_default=True,
    help="Simulated studies for each design.",
)
@click.option("--seed", type=SEED, default=1, show_default=True, help="Seeds the simulation.")
def power(seed: int, **design: Any) -> None:
    """Show what items, participants and runs would buy, in power/. Needs no study."""
    from rich.console import Console

    from thinkcost.analysis.report import power as shown
    from thinkcost.analysis.simulation import power as planning
    from thinkcost.analysis.stats import ALPHA

    console, folder = Console(), study_folder().resolve() / "power"
    plan = planning.PowerQuestion(**design)
    with console.status("Simulating studies"):
        table = planning.power(plan, seed)
        shown.write(table, folder)
    for view in shown.views(table):
        console.print(view.for_terminal(simulated=True))
        console.print()
    margin = 98 / plan.studies**0.5  # of a 95% interval, in points, where power is a half
    click.echo(
        f"Models with r = {plan.r} and {plan.other_r}; robust method, α = {ALPHA}.\n"
        f"{plan.studies:,} studies a design, so power is within about {margin:.0f} points.\n"
        f"Table and plot: {folder}"
    )
