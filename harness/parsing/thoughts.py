"""Finds the trace in what a model wrote, and counts it: from ids, or else from text."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from studydb.models.samples import CountSource, Reply
from studydb.settings.models import Model
from thinkcost.harness.parsing import traces
from thinkcost.harness.parsing.replies import Completion, Usage
from thinkcost.harness.parsing.tokenizer import Tokenizer
from thinkcost.harness.parsing.traces import CLOSER, OPENER, Parts, Piece


@dataclass(frozen=True)
class Output:
    """What a model wrote, in the same terms for an engine and for a server."""

    prompt_ids: list[int] | None
    ids: list[int] | None
    reasoning: str | None  # none where the server didn't take the trace out of the content
    content: str
    finish: str | None
    usage: Usage

    @classmethod
    def of(cls, reply: Reply, served: Completion) -> Self:
        message = served.choice.message
        fields = (message.reasoning, message.reasoning_content)
        return cls(
            prompt_ids=reply.prompt_ids or served.prompt_token_ids,
            ids=reply.ids or served.choice.token_ids,
            reasoning=max((text for text in fields if text is not None), key=len, default=None),
            content=message.content or "",
            finish=reply.finish or served.choice.finish_reason,
            usage=served.usage or Usage(),
        )


@dataclass(frozen=True)
class Thought:
    trace: str
    answer: str
    inside: bool  # the reply ended before the trace did
    count: int | None
    source: CountSource


class Splitter:
    def __init__(self, model: Model, tokenizer: Tokenizer | None) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._markers = traces.MARKERS[model.trace]
        self._marker_ids = tokenizer.marker_ids(self._markers) if tokenizer else {}

    def thought(self, output: Output) -> Thought:
        """Counts the trace."""
        if (ids := self._own_ids(output)) is None or self._tokenizer is None:
            return self._from_text(output)
        decode = self._tokenizer.decode
        if len(self._marker_ids) < len(self._markers):
            # Markers of several tokens merge with their neighbours, so only the text can be split.
            return self._from_text(replace(output, reasoning=None, content=decode(ids)))
        parts = self._split(ids, self._marker_ids, decode, output)
        trace = "\n".join(map(decode, parts.trace))
        count = sum(map(len, parts.trace)) if trace.strip() else 0
        return Thought(trace, decode(parts.answer), parts.inside, count, "ids")

    def whole(self, output: Output) -> Thought:
        """Counts all that was written, but for markers and the end token."""
        tokenizer, trace, answer, inside = (
            self._tokenizer,
            output.reasoning or "",
            output.content,
            False,
        )
        if self._markers:
            thought = self.thought(output)
            trace, answer, inside = thought.trace.strip(), thought.answer, thought.inside
        if output.ids:
            ids = [token for token in self._unended(output) if token not in self._marker_ids]
            answer = answer or (tokenizer.decode(ids) if tokenizer and not self._markers else "")
            return Thought(trace, answer, inside, len(ids), "ids")
        if tokenizer and (trace or answer):
            return Thought(
                trace, answer, inside, len(tokenizer.encode(trace + answer)), "tokenizer"
            )
        generated = output.usage.completion_tokens
        guess = generated - (output.finish == "stop") if generated else None
        return Thought(trace, answer, inside, guess, "provider")

    def _unended(self, output: Output) -> list[int]:
        """The ids without the end token."""
        ids = output.ids or []
        if not ids or output.finish != "stop" or ids[-1] in self._marker_ids:
            return ids
        return ids[:-1] if not self._tokenizer or ids[-1] in self._tokenizer.special_ids else ids

    def _own_ids(self, output: Output) -> list[int] | None:
        """None without ids, or without the tokenizer that they are of."""
        ids, text = self._unended(output), output.content or output.reasoning or ""
        return ids if output.ids and self._tokenizer and self._tokenizer.spells(ids, text) else None

    def _from_text(self, output: Output) -> Thought:
        parts = self._split_text(output.content, output)
        stretches = ["".join(stretch) for stretch in parts.trace]
        if field := self._unmarked(output.reasoning or ""):
            # Some servers leave the trace in the content as well.
            stretches = [field, *(text for text in stretches if text.strip() not in field)]
        trace, answer = "\n".join(stretches), "".join(parts.answer)
        inside = parts.inside or (_was_taken_out(output) and not output.content.strip())
        if self._tokenizer and trace.strip():
            # Servers differ in whether they keep the line breaks next to the markers.
            count = sum(len(self._tokenizer.encode(stretch.strip())) for stretch in stretches)
            return Thought(trace, answer, inside, count, "tokenizer")
        if stretches and not trace.strip():
            return Thought(trace, answer, inside, 0, "tokenizer")
        said = output.usage.reasoning_tokens or 0
        is_possible = 0 < said <= (output.usage.completion_tokens or said)
        return Thought(trace, answer, inside, said if is_possible else None, "provider")

    def _unmarked(self, field: str) -> str:
        """All of a server's reasoning field is trace, whatever marker stands inside it."""
        bare = field.strip()
        if bare.startswith(OPENER) or bare.endswith(CLOSER):
            field = bare.removeprefix(OPENER).removesuffix(CLOSER)
        elif self._model.trace == "harmony" and bare.startswith(traces.CHANNEL):
            field = "\n".join(map("".join, self._split_text(field, None).trace))
        return field if field.strip() else ""

    def _split_text(self, text: str, output: Output | None) -> Parts[str]:
        markers = {marker: marker for marker in self._markers}
        return self._split(traces.text_pieces(text, markers), markers, "".join, output)

    def _split(
        self,
        pieces: list[Piece],
        markers: dict[Piece, str],
        decode: Callable[[list[Piece]], str],
        output: Output | None,
    ) -> Parts[Piece]:
        if self._model.trace == "harmony" or output is None:
            return traces.split_harmony(pieces, markers, decode)
        first = next((markers[piece] for piece in pieces if piece in markers), None)
        is_text = OPENER in markers
        if is_text and (output.reasoning or "").strip():
            opened = False  # the trace is in its own field, so a closer here is a stray one
        elif first is not None:
            opened = first == CLOSER
        else:
            opened = not (is_text and _was_taken_out(output)) and self._prompt_opens(output)
        return traces.split_think(pieces, markers, opened)

    def _prompt_opens(self, output: Output) -> bool:
        """Whether the prompt ends with the opener, from the best witness that there is."""
        if self._tokenizer and output.prompt_ids:
            return self._tokenizer.ends_with_opener(output.prompt_ids)
        if self._tokenizer and self._tokenizer.opens_trace is not None:
            return self._tokenizer.opens_trace
        return bool(self._model.preset and self._model.preset.opens_trace)


def _was_taken_out(output: Output) -> bool:
    """A server that took the trace out has closed it, whether it passes the trace on or not."""
    return output.reasoning is not None or bool(output.usage.reasoning_tokens)
