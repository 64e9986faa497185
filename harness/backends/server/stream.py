"""A reply as it arrives, streamed or whole."""

import json
from typing import Any

from thinkcost.harness.parsing.replies import one_line, whole_characters

MAX_BYTES = 8 * 2**20  # of text in one reply
_TEXT_FIELDS = ("content", "reasoning", "reasoning_content")


class Garbled(Exception):
    """What a server sent can't be part of a reply."""


class WholeBody:
    """From a server that doesn't stream, or an error's."""

    tokens = 0

    def __init__(self) -> None:
        self._data = bytearray()

    def feed(self, data: bytes) -> bool:
        """Gives whether any of the reply came, rather than what keeps the connection alive."""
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
        self._unended = b""
        self._size = 0
        self._top: dict[str, Any] = {}
        self._choice: dict[str, Any] = {}
        self._pieces: dict[str, list[Any]] = {}
        self._ids: list[Any] = []

    def feed(self, data: bytes) -> bool:
        """Gives whether any of the reply came, rather than what keeps the connection alive."""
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
        choice = self._choice | {"message": message}
        if self._ids:
            choice["token_ids"] = self._ids
        return whole_characters(json.dumps(self._top | {"choices": [choice]}, ensure_ascii=False))

    def _add(self, chunk: dict[str, Any]) -> None:
        choice = (chunk.pop("choices", None) or [{}])[0]
        delta, ids = choice.pop("delta", None) or {}, choice.pop("token_ids", None) or []
        self._top.update(item for item in chunk.items() if item[1] is not None)
        self._choice.update(item for item in choice.items() if item[1] is not None)
        if not delta.get("reasoning") and (details := delta.get("reasoning_details")):
            delta["reasoning"] = "".join(detail.get("text") or "" for detail in details)
        size = 0
        for field in _TEXT_FIELDS:
            if (piece := delta.get(field)) is not None:
                self._pieces.setdefault(field, []).append(piece)
                size += len(str(piece))
        self._ids += ids
        self._size += size + len(ids)
        self.tokens += len(ids) or bool(size)


def _joined(pieces: list[Any]) -> object:
    """Text, unless some piece is a list of parts."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    return [part for piece in pieces for part in (piece if isinstance(piece, list) else [piece])]
