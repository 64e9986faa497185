"""Whether a study has a key for each option."""

from collections.abc import Iterable

from studydb.design.items import Item
from studydb.settings.design import Task


def key_shortfalls(task: Task, items: Iterable[Item]) -> list[str]:
    """Says, in a list of at most one sentence, which item has more options than there are keys."""
    widest = max(items, key=lambda item: len(item.options), default=None)
    if widest is None or len(widest.options) <= len(task.keys):
        return []
    return [
        f"Item `{widest.item_id}` has {len(widest.options)} options, but `keys` under [task] "
        f"in study.toml names only {len(task.keys)}. Name a key for each."
    ]
