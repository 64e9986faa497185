"""The files that put a study behind Caddy and systemd, filled in from templates/deploy."""

import os
import re
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from studydb.editing import editing_settings
from studydb.errors import StudyError
from studydb.resources import resource
from studydb.study import Study, read_env

_ADDRESS = re.compile(r"https://([a-z0-9][a-z0-9.-]*(:[0-9]{1,5})?)/?")


def public_host(study: Study) -> str:
    """Give the host, and any port, of the study's public address."""
    if found := _ADDRESS.fullmatch((study.settings.server.public_url or "").lower()):
        return found[1]
    raise StudyError(
        "The study needs a `public_url` such as https://study.example.org. "
        "`thinkcost deploy study.example.org` sets it."
    )


def set_address(study: Study, address: str) -> None:
    """Set `public_url` from a domain name, with or without https:// before it."""
    url = "https://" + address.strip().lower().removeprefix("https://").rstrip("/")
    if not _ADDRESS.fullmatch(url):
        raise StudyError(f"{address!r} is not a domain name such as study.example.org.")
    with editing_settings(study) as settings:
        settings.setdefault("server", {})["public_url"] = url


def write_recipe(study: Study, ports: Sequence[int]) -> Path:
    """Write the files into deploy/, and give the script that installs them."""
    saved = read_env(study.folder / ".env")
    for key in ("THINKCOST_SECRET", "THINKCOST_DATABASE_URL"):
        if os.environ.get(key) not in (None, "", saved.get(key)):
            raise StudyError(
                f"{key} is set in this shell, which systemd won't see. Put it in .env."
            )
    name = re.sub(r"[^a-z0-9]+", "-", study.settings.name.lower())[:50].strip("-") or "study"
    unit = f"thinkcost-{name}"
    values = {
        "name": name,
        "unit": unit,
        "host": public_host(study),
        "ports": sorted(set(ports)),
        "folder": _plain(study.folder),
        "program": _plain(Path(sysconfig.get_path("scripts"), "thinkcost")),
        "user": study.folder.owner(),
    }
    templates = Environment(
        loader=FileSystemLoader(resource("templates/deploy")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    files = {
        "Caddyfile": "Caddyfile",
        "site.caddy": f"sites/{unit}.caddy",
        "server.service": f"{unit}@.service",
        "backup.service": f"{unit}-backup.service",
        "backup.timer": f"{unit}-backup.timer",
        "install.sh": "install.sh",
    }
    folder = study.folder / "deploy"
    (folder / "sites").mkdir(parents=True, exist_ok=True)
    for template, file in files.items():
        text = templates.get_template(f"{template}.jinja").render(values)
        (folder / file).write_text(text, encoding="utf-8")
    return folder / "install.sh"


def _plain(path: Path) -> str:
    if not str(path).isprintable() or re.search(r"""["'\\$%]""", str(path)):
        raise StudyError(f"systemd would misread {path}. Use a path without quotes, \\, $ or %.")
    return str(path)
