"""Parts a reply into its trace and its answer. The pieces are token ids, or stretches of text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Piece = TypeVar("Piece", int, str)

OPENER, CLOSER = "<think>", "</think>"
CHANNEL, MESSAGE = "<|channel|>", "<|message|>"
MARKERS = {
    "think": (OPENER, CLOSER),
    "harmony": (CHANNEL, MESSAGE, "<|start|>", "<|end|>", "<|return|>", "<|call|>"),
    "none": (),
}

# A loop is a stretch of at most LOOP_PHRASE characters, said LOOP_REPEATS times or more in a row,
# that fills the last LOOP_SPAN characters or more.
LOOP_PHRASE, LOOP_REPEATS, LOOP_SPAN = 4000, 4, 100


@dataclass
class Parts(Generic[Piece]):
    trace: list[list[Piece]] = field(default_factory=list)  # one list for each stretch of thought
    answer: list[Piece] = field(default_factory=list)
    inside: bool = False  # the reply ended before the trace did


def split_think(
    pieces: Sequence[Piece], markers: Mapping[Piece, str], opened: bool
) -> Parts[Piece]:
    """`opened` says that the prompt ends with the opener. A closer that comes first says so too."""
    first = next((markers[piece] for piece in pieces if piece in markers), None)
    parts: Parts[Piece] = Parts()
    if opened or first == CLOSER:
        parts.trace, parts.inside = [[]], True
    for piece in pieces:
        if piece not in markers:
            (parts.trace[-1] if parts.inside else parts.answer).append(piece)
        elif markers[piece] == CLOSER:
            parts.inside = False
        elif not parts.inside:
            parts.trace.append([])
            parts.inside = True
    return parts


def split_harmony(
    pieces: Sequence[Piece], markers: Mapping[Piece, str], decode: Callable[[list[Piece]], str]
) -> Parts[Piece]:
    """The trace is the `analysis` messages, and the answer the `final` one."""
    if not any(piece in markers for piece in pieces):
        return Parts(answer=list(pieces))
    parts: Parts[Piece] = Parts(inside=True)
    header: list[Piece] = []
    target = header
    for piece in pieces:
        if piece not in markers:
            target.append(piece)
        elif markers[piece] == MESSAGE:
            channel = decode(header).strip()
            header, target = [], []
            if channel.startswith("analysis"):
                parts.trace.append(target)
            elif channel.startswith("final"):
                target, parts.inside = parts.answer, False
        else:
            target = header = []
    return parts


def text_pieces(text: str, markers: Iterable[str]) -> list[str]:
    return [piece for piece in re.split(f"({'|'.join(map(re.escape, markers))})", text) if piece]


def ends_in_loop(text: str) -> bool:
    text = text.rstrip("\ufffd")  # the cap may have cut a character in two
    return any(
        text.endswith(text[-size:] * max(LOOP_REPEATS, -(-LOOP_SPAN // size)))
        for size in range(1, min(LOOP_PHRASE, len(text) // LOOP_REPEATS) + 1)
    )
