"""The studies that earlier releases made, each kept in a zip file beside its script."""

import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

from sqlalchemy import make_url

from studydb.db import database, schema
from studydb.operations import backup


def unpack(home, release):
    """Gives what that release said of the study, as attributes."""
    with zipfile.ZipFile(Path(__file__).with_name(f"{release}.zip")) as archive:
        archive.extractall(home)
    facts = json.loads((home / "facts.json").read_text())
    return SimpleNamespace(home=home, release=release, **facts)


def import_export(cli, export, folder, *options):
    """Make a new study from an export. `options` go to the import of its trials."""
    data = {path.stem.split("-")[-1].removesuffix("_data"): path for path in export.glob("data/*")}
    cli("init", folder, "--items", data["items"])
    said = cli("-C", folder, "import", "humans", data["trials"], *options).output
    cli("-C", folder, "import", "models", data["samples"])
    return said


def move_to_postgresql(folder, url):
    """As the old release would have stored it there."""
    target = database.connect(make_url(url))
    with (
        backup.sqlite_file(folder / "study.db") as file,
        database.reading(file) as source,
        database.writing(target) as db,
    ):
        schema.upgrade(db, schema.revision(source))
        backup.copy_rows(source, db)
    target.dispose()
    (folder / "study.db").unlink()
    with (folder / ".env").open("a") as env:
        env.write(f"THINKCOST_DATABASE_URL={url}\n")
