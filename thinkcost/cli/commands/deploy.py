"""Going live."""

import click

from studydb.phrases import counted
from thinkcost.cli import main, open_study, study_folder


@main.command()
@click.argument("address", required=False)
@click.option(
    "--port",
    "ports",
    type=click.IntRange(1024, 65535),
    multiple=True,
    default=[8000],
    show_default=True,
    help="The app server's port on 127.0.0.1. Repeat it for several servers.",
)
def deploy(address: str | None, ports: tuple[int, ...]) -> None:
    """Write this study's Caddy and systemd files into deploy/.

    They give HTTPS, restarts and hourly backups. ADDRESS is the study's domain name, and is kept
    as its `public_url`.
    """
    import shlex

    from studydb.operations.deploy import set_address, write_recipe

    study = open_study()
    if address:
        set_address(study, address)
    script = write_recipe(study, ports)
    click.echo(f"Wrote {script.parent}. Install it with:\n  sudo sh {shlex.quote(str(script))}")


@main.command()
def check() -> None:
    """Look for what would spoil a launch, and fail if anything would."""
    from studydb.operations.preflight import findings

    colours, failures = {"ok": "green", "note": "yellow", "FAIL": "red"}, 0
    for level, text in findings(study_folder()):
        click.echo(f"{click.style(f'{level:4}', fg=colours[level])}  {text}")
        failures += level == "FAIL"
    if failures:
        raise click.ClickException(f"{counted(failures, 'thing')} to fix before you launch.")
