"""Every table. A change here needs a migration."""

from studydb.db.tables.background import background
from studydb.db.tables.base import metadata, now
from studydb.db.tables.design import actions, blocks, item_versions, items, meta, texts
from studydb.db.tables.measures import measures
from studydb.db.tables.models import sample_versions, samples
from studydb.db.tables.people import participants, trials
from studydb.db.tables.prolific import bonus_lists, bonuses, listings, submissions
from studydb.db.tables.visitors import visitors

__all__ = [
    "actions",
    "background",
    "blocks",
    "bonus_lists",
    "bonuses",
    "item_versions",
    "items",
    "listings",
    "measures",
    "meta",
    "metadata",
    "now",
    "participants",
    "sample_versions",
    "samples",
    "submissions",
    "texts",
    "trials",
    "visitors",
]
