"""How the dashboard and its commands word things."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Row

from studydb.db.tables import now
from studydb.phrases import harmless

FLAGS = {
    "webdriver": "the browser said that it was automated",
    "scripted_keys": "key presses came from a script",
    "copied": "an item's text was copied",
    "uniform_rts": "response times hardly vary",
}


def moment(at: datetime) -> str:
    return at.strftime("%Y-%m-%d %H:%M UTC")


def ago(at: datetime) -> str:
    minutes = max(0, int((now() - at).total_seconds() // 60))
    if minutes < 120:
        return f"{minutes} min ago" if minutes else "just now"
    return f"{minutes // 60} hours ago" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days ago"


def progress(person: Row[Any]) -> str:
    return f"{person.answered} of {person.planned}" if person.planned else str(person.answered)


def standing(person: Row[Any]) -> str:
    return f"excluded: {person.verdict}" if person.state == "excluded" else str(person.state)


def particulars(detail: Mapping[str, object]) -> str:
    """Of a log entry."""
    parts = []
    for name, value in detail.items():
        if isinstance(value, list):
            parts.append(f"{name} {' '.join(map(str, value))}")
        elif value is not False:
            parts.append(name if value is True else f"{name} {value}")
    return harmless(", ".join(parts))
