"""Splits a reply into its trace and its answer. The pieces are token ids, or stretches of text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from studydb.settings.models import THINK_TAGS

Piece = TypeVar("Piece", int, str)

OPENER, CLOSER = THINK_TAGS
CHANNEL, MESSAGE = "<|channel|>", "<|message|>"
MARKERS = {
    "think": (OPENER, CLOSER),
    "harmony": (CHANNEL, MESSAGE, "<|start|>", "<|end|>", "<|return|>", "<|call|>"),
    "hidden": (),
    "none": (),
}

# The marks of any model's trace, known to us or not: <mm:think>, [THINK], <reasoning> and so on.
_NAME = r"(?:\w{1,20}:)?(?:think(?:ing)?|thoughts?|reasoning|analysis)"
_ANY_MARKER = re.compile(
    rf"(?P<closer>[<◁]/{_NAME}[>▷]|\[/THINK\]|<\|end_(?:of_)?{_NAME}\|>|<channel\|>"
    r"|<\|channel\|>final<\|message\|>)"
    rf"|[<◁]{_NAME}[>▷]|\[THINK\]|<\|(?:begin_of|start)_{_NAME}\|>|<\|channel\|?>{_NAME}",
    re.IGNORECASE,
)
# A model that has lost its way may go on to write the user's next message, and to answer that.
_NEXT_TURN = re.compile(r"(?:<\|(?:im_start|start_header_id)\|>|<start_of_turn>|<[|｜])[Uu]ser\b")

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
    """Split at think tags. `markers` says which pieces stand for OPENER and CLOSER.

    `opened` says that the trace began in the prompt. A stray closer stays in the answer.
    """
    parts: Parts[Piece] = Parts([[]], inside=True) if opened else Parts()
    for piece in pieces:
        marker = markers.get(piece)
        if marker == OPENER:
            if not parts.inside:
                parts.trace.append([])
            parts.inside = True
        elif marker == CLOSER and parts.inside:
            parts.inside = False
        else:
            (parts.trace[-1] if parts.inside else parts.answer).append(piece)
    return parts


def split_harmony(
    pieces: Sequence[Piece], markers: Mapping[Piece, str], decode: Callable[[list[Piece]], str]
) -> Parts[Piece]:
    """Split GPT-OSS's messages: the `analysis` ones are the trace, and `final` the answer."""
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


def own_turn(answer: str) -> str:
    """Cut an answer where the model goes on to write the user's next message."""
    return _NEXT_TURN.split(answer, maxsplit=1)[0]


def outside_traces(answer: str) -> str:
    """Remove from an answer whatever any model's markers show to be thinking."""
    # A model may repeat its closer after the answer.
    while (trimmed := answer.rstrip()).endswith(CLOSER):
        answer = trimmed.removesuffix(CLOSER)
    kept, start, is_inside = "", 0, False
    for marker in _ANY_MARKER.finditer(answer):
        if not is_inside:  # a closer that has no opener ends a trace which began in the prompt
            kept = "" if marker["closer"] else kept + answer[start : marker.start()]
        start, is_inside = marker.end(), not marker["closer"]
    return kept if is_inside else kept + answer[start:]


def has_trace(answer: str) -> bool:
    words = _ANY_MARKER.sub("", answer).split()
    return "".join(words) != "".join(outside_traces(answer).split())


def markers_in(answer: str) -> list[str]:
    """List the marks in an answer that look like those of a trace, each once."""
    return list(dict.fromkeys(marker[0] for marker in _ANY_MARKER.finditer(answer)))


def text_pieces(text: str, markers: Iterable[str]) -> list[str]:
    return [piece for piece in re.split(f"({'|'.join(map(re.escape, markers))})", text) if piece]


def ends_in_loop(text: str) -> bool:
    text = text.rstrip("\ufffd")  # the cap may have cut a character in two
    return any(
        text.endswith(text[-size:] * max(LOOP_REPEATS, -(-LOOP_SPAN // size)))
        for size in range(1, min(LOOP_PHRASE, len(text) // LOOP_REPEATS) + 1)
    )
