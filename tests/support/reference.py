"""Prints docs/reference.md from the commands and settings themselves: `make reference`."""

import json
from typing import get_args, get_origin

import click
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from studydb.settings import Settings
from studydb.settings.models import BACKENDS, Model
from thinkcost.cli import main

OPENING = """# Settings and commands

`make reference` generates this page from the code.

## Environment

Each is read from the environment, or else from the study's `.env`.

| Name | Meaning |
|---|---|
| `THINKCOST_SECRET` | Made by `init`. Completion codes, links and keyed hashes derive from it |
| `THINKCOST_DATABASE_URL` | `postgresql://USER:PASSWORD@HOST/NAME`, in place of `study.db` |
| `PROLIFIC_TOKEN` | For the [Prolific](prolific.md) commands |
| `PROLIFIC_API_URL` | Another address for Prolific's API, to [rehearse](prolific.md#rehearsing) |
| `OPENROUTER_API_KEY` | For [models](models.md#adding-models) on OpenRouter |
| `OPENROUTER_API_URL` | Another address for OpenRouter, to rehearse against a stand-in |
| `THINKCOST_ART_URL` | A mirror of ART's archive, for `init`. From the environment only |

## study.toml
"""


def _sections(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for part in get_args(annotation) for section in _sections(part)]


def _fields(section):
    """A model's own, then those that each back end adds."""
    yield from ((name, field, "") for name, field in section.model_fields.items())
    for backend, own in BACKENDS.items() if section is Model else ():
        for name, field in own.model_fields.items():
            if name not in Model.model_fields:
                yield name, field, f"`{backend}`: "


def _settings(section, path=()):
    rows, below = [], []
    for name, field, only in _fields(section):
        if inner := _sections(field.annotation):
            named = ("NAME",) if get_origin(field.annotation) is dict else ()
            below += _settings(inner[0], (*path, name, *named))
            continue
        assert field.description, f"{'.'.join((*path, name))} has no description"
        default = "required"
        if not field.is_required():
            value = to_jsonable_python(field.get_default(call_default_factory=True))
            default = "" if value is None else f"`{json.dumps(value)}`"
        rows.append(f"| `{name}` | {default} | {only}{field.description} |")
    heading = [f"### `[{'.'.join(path)}]`", ""] if path else []
    return [*heading, "| Key | Default | Meaning |", "|---|---|---|", *rows, "", *below]


def _commands(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=96, help_option_names=[])
    if parent is None or not isinstance(command, click.Group):
        yield f"### `{context.command_path}`\n\n```\n{command.get_help(context)}\n```\n"
    for child_name, child in sorted(getattr(command, "commands", {}).items()):
        if not child.hidden:
            yield from _commands(child, child_name, context)


def page():
    return "\n".join(
        [OPENING, *_settings(Settings), "## Commands\n", *_commands(main, "thinkcost")]
    )


if __name__ == "__main__":
    print(page(), end="")
