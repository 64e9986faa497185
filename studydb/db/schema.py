"""Migrations. Alembic is slow to load, so it is loaded only to run them."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from studydb.errors import StudyError
from studydb.resources import resource


def revision(db: Connection) -> str | None:
    """Give the last migration that was run, or None if the database holds no study."""
    if not inspect(db).has_table("alembic_version"):
        return None
    return db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def migrations_due(db: Connection) -> bool:
    """Tell whether the database is behind the migrations, whose files begin with their numbers."""
    known = sorted(path.name[:4] for path in resource("migrations").glob("versions/[0-9]*.py"))
    current = revision(db)
    if current and current not in known:
        raise StudyError("A later thinkcost made this database. Upgrade thinkcost to open it.")
    return current != known[-1]


def upgrade(db: Connection, to: str = "head", folder: Path | None = None) -> None:
    """Run the migrations. `folder` is the study's, for a migration that needs its settings."""
    from alembic import command
    from alembic.config import Config

    # Configured in code: an ini file would put the study folder on `sys.path`.
    config = Config(attributes={"connection": db, "folder": folder})
    config.set_main_option("script_location", str(resource("migrations")).replace("%", "%%"))
    command.upgrade(config, to)
