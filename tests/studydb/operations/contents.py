"""What a study holds, to compare or to search."""

from sqlalchemy import select

from studydb.db import tables
from studydb.study import Study


def rows(folder, *, without=("actions",)):
    with Study.open(folder) as study, study.read() as db:
        return {
            name: sorted(map(repr, db.execute(select(table))))
            for name, table in tables.metadata.tables.items()
            if name not in without
        }


def saved(folder):
    """Each stored trial, as its participant's label and its position."""
    query = select(tables.participants.c.label, tables.trials.c.position).join(tables.trials)
    with Study.open(folder) as study, study.read() as db:
        return set(map(tuple, db.execute(query)))
