"""The `thinkcost` group. Each module of `commands` adds its commands to it."""

from __future__ import annotations

import importlib
import io
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from studydb.errors import StudyError
from thinkcost.cli import commands

if TYPE_CHECKING:
    from studydb.study import Study

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
HEADINGS = {
    "Start": ("demo", "score", "init", "status"),
    "Design the study": ("items", "blocks", "messages", "power", "simulate"),
    "Run it with participants": (
        *("serve", "password", "deploy", "check", "prolific", "link", "people", "recover"),
    ),
    "Run it with models": ("models", "run", "jobs", "traces"),
    "Analyse the data": ("import", "analyze", "compare", "export"),
    "Look after the data": ("backup", "restore", "migrate", "log", "erase", "drop-ids", "wipe"),
}


class _Main(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for names in HEADINGS.values() for name in names)
        for heading, names in HEADINGS.items():
            shown = [self.commands[name] for name in names if name in self.commands]
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(200)) for c in shown]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when `| head` closes the pipe
        except (StudyError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except Exception as error:
            from studydb.db.database import OperationalError
            from studydb.study import database_error

            if isinstance(error, OperationalError):  # a full disk, or a server that went away
                raise click.ClickException(str(database_error(error))) from error
            raise


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The study folder.  [default: the current one]",
)
@click.version_option(package_name="thinkcost")
@click.pass_context
def main(ctx: click.Context, folder: Path) -> None:
    """Do reasoning models think longest where people do?"""
    ctx.obj = folder
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives a file or pipe only its code page
        sys.stdout.reconfigure(encoding="utf-8")


def study_folder() -> Path:
    """Give the folder that `-C` names."""
    folder: Path = click.get_current_context().obj
    return folder


def open_study() -> Study:
    """Open the study that `-C` names. It is closed when the command ends."""
    from studydb.study import Study

    return click.get_current_context().with_resource(Study.open(study_folder()))


for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")
