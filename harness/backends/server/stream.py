"""A reply as it arrives, streamed or whole."""

import json
from typing import Any

from studydb.models.replies import one_line, whole_characters
from thinkcost.harness.parsing.traces import CHANNEL, OPENER

MAX_BYTES = 8 * 2**20  # of text in one reply
_OPENERS = (OPENER, CHANNEL)
_TEXT_FIELDS = ("content", "reasoning", "reasoning_content")


class Garbled(Exception):
    """What a server sent can't be part of a reply."""


class WholeBody:
    """Collects an error, or the reply of a server that doesn't stream."""

    tokens, shows_trace = 0, False

    def __init__(self) -> None:
        self._data = bytearray()

    def feed(self, data: bytes) -> bool:
        """Take more bytes. Gives whether they were part of the reply, and not a keep-alive."""
        self._data += data if self._data else data.lstrip()
        if len(self._data) > MAX_BYTES:
            raise Garbled(f"The reply is over {MAX_BYTES >> 20} MiB long.")
        return bool(data.strip())

    def text(self) -> str:
        return self._data.decode(errors="replace")


class Stream:
    """Joins server-sent chunks into the one completion that the server would have sent whole."""

    def __init__(self) -> None:
        self.tokens = 0  # about: a chunk may hold several
        self.shows_trace = False  # it begins with thinking, in a field or after a usual marker
        self._unended = b""
        self._size = 0
        self._top: dict[str, Any] = {}
        self._choice: dict[str, Any] = {}
        self._pieces: dict[str, list[Any]] = {}
        self._ids: list[Any] = []
        self._labels: list[dict[str, Any]] = []  # which tell a summary from a trace

    def feed(self, data: bytes) -> bool:
        """Take more bytes. Gives whether they were part of the reply, and not a keep-alive."""
        # Split as bytes: text would also break at the line separators that a model may write.
        *lines, self._unended = (self._unended + data).split(b"\n")
        before = self.tokens
        for line in lines:
            if line.startswith(b"data:") and (payload := line[5:].strip()) not in (b"", b"[DONE]"):
                try:
                    self._add(json.loads(payload.decode(errors="replace")))
                except (ValueError, AttributeError, LookupError, TypeError, RecursionError) as e:
                    raise Garbled(f"Not a chunk of a reply: {one_line(payload)}") from e
        if self._size + len(self._unended) > MAX_BYTES:
            raise Garbled(f"The reply is over {MAX_BYTES >> 20} MiB long.")
        return self.tokens > before

    def text(self) -> str:
        message = {field: _joined(pieces) for field, pieces in self._pieces.items()}
        if self._labels:
            message["reasoning_details"] = self._labels
        choice = self._choice | {"message": message}
        if self._ids:
            choice["token_ids"] = self._ids
        return whole_characters(json.dumps(self._top | {"choices": [choice]}, ensure_ascii=False))

    def _add(self, chunk: dict[str, Any]) -> None:
        choice = (chunk.pop("choices", None) or [{}])[0]
        delta, ids = choice.pop("delta", None) or {}, choice.pop("token_ids", None) or []
        self._top.update(item for item in chunk.items() if item[1] is not None)
        self._choice.update(item for item in choice.items() if item[1] is not None)
        details = delta.get("reasoning_details") or []
        for detail in details:
            label = {key: detail.get(key) for key in ("type", "format")}
            if label not in self._labels and len(self._labels) < 10:
                self._labels.append(label)
        if details and not delta.get("reasoning"):
            delta["reasoning"] = "".join(detail.get("text") or "" for detail in details)
        size = 0
        for field in _TEXT_FIELDS:
            if (piece := delta.get(field)) is not None:
                self._pieces.setdefault(field, []).append(piece)
                size += len(str(piece))
                if piece and not self.tokens:
                    self.shows_trace |= field != "content" or str(piece).startswith(_OPENERS)
        self._ids += ids
        self._size += size + len(ids)
        if ids or size:
            self.tokens += len(ids) or 1


def _joined(pieces: list[Any]) -> object:
    """Join pieces into one text, or into one list if any of them is a list of parts."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    return [part for piece in pieces for part in (piece if isinstance(piece, list) else [piece])]
