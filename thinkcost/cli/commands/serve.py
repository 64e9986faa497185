import sys

import click

from studydb.errors import StudyError
from thinkcost.cli import main, study_folder


@main.command()
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=8000,
    show_default=True,
    help="The port on 127.0.0.1.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 64),
    default=2,
    show_default=True,
    help="Server processes.",
)
def serve(port: int, workers: int) -> None:
    """Serve the task and the dashboard, until Ctrl+C."""
    if sys.platform == "win32":
        raise StudyError("The server needs Linux or macOS. On Windows, run it under WSL.")
    from studydb.study import Study
    from thinkcost.webexp import routine
    from thinkcost.webexp.app import create_app
    from thinkcost.webexp.server import WebServer, listen
    from thinkcost.webexp.task.links import preview_link

    study = Study.open_to_serve(study_folder())
    app = create_app(study)
    listener = listen(port)
    here = f"http://127.0.0.1:{port}"
    # Or in a first rush every thread of every worker would compile the same templates and queries.
    app.test_client().get(preview_link(study, here))
    study.close()
    click.echo(f"Take the task yourself: {preview_link(study, here)}")
    click.echo(f"Dashboard:              {here}/admin")
    if study.settings_error:
        click.echo(f"Serving the last good files. {study.settings_error}", err=True)
    WebServer(app, listener, workers, after_fork=lambda: routine.start(study)).run()
