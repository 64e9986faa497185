"""Alembic, configured in code: an ini file would put the study folder on `sys.path`."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from studydb.errors import StudyError
from studydb.resources import resource


def alembic_config(db: Connection) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(resource("migrations")).replace("%", "%%"))
    return config


def revision(db: Connection) -> str | None:
    """None for a database that holds no study."""
    return MigrationContext.configure(db).get_current_revision()


def migrations_due(db: Connection) -> bool:
    scripts = ScriptDirectory.from_config(alembic_config(db))
    current = revision(db)
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise StudyError("A later thinkcost made this database. Upgrade thinkcost to open it.")
    return current != scripts.get_current_head()


def upgrade(db: Connection) -> None:
    command.upgrade(alembic_config(db), "head")
