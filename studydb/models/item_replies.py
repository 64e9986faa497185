"""What the models wrote for one item, to be read by eye."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from studydb.db.tables import sample_versions, samples
from studydb.design.items import Item

MAX_CHARACTERS = 50_000


@dataclass(frozen=True)
class ItemReply:
    model: str
    condition: str
    run: int
    status: str
    choice: str | None
    trace: str | None
    answer_text: str | None


def first_replies(db: Connection, item: Item, limit: int) -> list[ItemReply]:
    """Give the first replies to the item's current version, with long texts cut."""
    texts = samples.c["trace", "answer_text"]
    query = (
        select(*sample_versions.c["model", "condition"], *samples.c["run", "status", "choice"])
        .add_columns(*(func.substr(text, 1, MAX_CHARACTERS).label(text.name) for text in texts))
        .join(samples)
        .where(samples.c.item_version == item.version_id)
        .order_by(samples.c.run, sample_versions.c.id)
    )
    return [ItemReply(**row._asdict()) for row in db.execute(query.limit(limit))]
