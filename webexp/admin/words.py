"""How the dashboard and its commands word things."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from markupsafe import Markup, escape

URGENT_WITHIN = timedelta(days=7)

FLAGS = {
    "webdriver": "the browser said that it was automated",
    "scripted_keys": "key presses came from a script",
    "copied": "an item's text was copied",
    "pasted": "text was pasted into a typed answer",
    "uniform_rts": "response times hardly vary",
    "unlike_others": "their accuracy is at chance, and their times are unrelated to the others'",
}

# A command's options, and the controls that stand for them on the dashboard.
_CONTROLS = {
    r"Give `--old-trials pool` or `--old-trials drop`": "Choose “Keep them” or “Leave them out”",
    r"`--use-version": "`thinkcost analyze --use-version",
    r"give `--pool-versions`": "tick “Pool a model's samples”",
    r"--column,? (?:as in --column )?(\S+=[^\s.,]*(?:\.\w+)*)": r"`\1` under “Columns and labels”",
    r"--column": "“Columns and labels”",
    r"--labels": "the labels field under “Columns and labels”",
    r"`thinkcost backup`": "“Back up now”",
}


def moment(at: datetime) -> str:
    return at.strftime("%Y-%m-%d %H:%M UTC")


def ago(at: datetime) -> str:
    minutes = max(0, int((datetime.now(UTC) - at).total_seconds() // 60))
    if minutes < 120:
        return f"{minutes} min ago" if minutes else "just now"
    return f"{minutes // 60} hours ago" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days ago"


def is_near(deadline: datetime | None) -> bool:
    return deadline is not None and deadline < datetime.now(UTC) + URGENT_WITHIN


def blocks(numbers: Sequence[int]) -> str:
    *most, last = map(str, numbers)
    return f"blocks {', '.join(most)} and {last}" if most else f"block {last}"


def with_controls(message: str) -> str:
    """Reword a command's message for the dashboard."""
    for option, control in _CONTROLS.items():
        message = re.sub(option, control, message)
    return message


def with_code(message: object) -> Markup:
    """Escape a message, and set what stands between backticks as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(str(message)))))
