"""What models wrote: the text of stored samples."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Text, case, cast, func, select

from studydb.db.tables import sample_versions, samples
from studydb.design.items import Item

IDS_A_QUERY = 5000
CHARACTERS_BY_EYE = 50_000


class Trace(NamedTuple):
    sample_id: int
    trace: str  # empty where none is stored
    answer_text: str  # what follows the trace; for an error, what went wrong


def read_traces(
    db: Connection, sample_ids: Sequence[int], *, most: int | None = None
) -> Iterator[Trace]:
    """Read these samples' texts. One of over `most` characters loses its middle, and says so."""
    texts = [func.coalesce(text, "") for text in (samples.c.trace, samples.c.answer_text)]
    query = select(samples.c.id, *(_ends(text, most) if most else text for text in texts))
    for at in range(0, len(sample_ids), IDS_A_QUERY):
        wanted = samples.c.id.in_(sample_ids[at : at + IDS_A_QUERY])
        for row in db.execute(query.where(wanted)):
            yield Trace(*row)


def first_replies(db: Connection, item: Item, limit: int) -> Sequence[Row[Any]]:
    """Give the first replies to the item's current version, to be read by eye."""
    texts = samples.c["trace", "answer_text"]
    query = (
        select(*sample_versions.c["model", "condition"], *samples.c["run", "status", "choice"])
        .add_columns(*(_ends(text, CHARACTERS_BY_EYE).label(text.name) for text in texts))
        .join(samples)
        .where(samples.c.item_version == item.version_id)
        .order_by(samples.c.run, sample_versions.c.id)
    )
    return db.execute(query.limit(limit)).all()


def _ends(text: ColumnElement[str], most: int) -> ColumnElement[str]:
    length, tail = func.length(text), most // 4
    ends = (
        func.substr(text, 1, most - tail, type_=Text)
        + "\n\n[… "
        + cast(length - most, Text)
        + " characters left out …]\n\n"
        + func.substr(text, length - tail + 1, type_=Text)
    )
    return case((length > most, ends), else_=text)
