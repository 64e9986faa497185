"""Finds the trace in what a model wrote, and counts it.

The count comes from token ids if there are any, or else from the trace's text. Where the provider
hides or summarises the thinking, or there is no tokenizer, it is the provider's own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from studydb.models.replies import Completion, Usage
from studydb.models.samples import CountSource, Reply
from studydb.settings.models import Model
from studydb.settings.presets import closed_maker
from thinkcost.harness.parsing import traces
from thinkcost.harness.parsing.tokenizer import Tokenizer
from thinkcost.harness.parsing.traces import CLOSER, Parts, Piece

CHARACTERS_A_TOKEN = 4
BARE_ANSWER = 200  # characters; a longer text with no markers may hold thinking that we can't see
OVERHEAD_TOKENS = 128  # that a provider may bill beside thinking and answer, or round away


@dataclass(frozen=True)
class Output:
    """What a model wrote, in the same terms for an engine and for a server."""

    prompt_ids: list[int] | None
    ids: list[int] | None
    reasoning: str | None  # none where the server didn't take the trace out of the content
    is_summary: bool  # by the reply's own word
    content: str
    finish: str | None
    usage: Usage

    @classmethod
    def of(cls, reply: Reply, served: Completion) -> Self:
        return cls(
            prompt_ids=reply.prompt_ids or served.prompt_token_ids,
            ids=reply.ids or served.choice.token_ids,
            reasoning=served.reasoning,
            is_summary=served.is_summary,
            content=served.answer,
            finish=reply.finish or served.finish,
            usage=served.usage or Usage(),
        )

    @property
    def stated_count(self) -> int | None:
        """The provider's count of the thinking, if it is above zero and can be true."""
        stated = self.usage.reasoning_tokens or 0
        return stated if 0 < stated <= (self.usage.generated_tokens or stated) else None

    def is_explained_by(self, thinking_tokens: int) -> bool:
        """Say whether that much thinking, with the answer, accounts for all that was billed."""
        most = thinking_tokens + len(self.content.encode()) + OVERHEAD_TOKENS
        return (self.usage.generated_tokens or 0) <= most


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
        # Each marker as this model writes it, with the name that `traces` knows it by.
        usual = traces.MARKERS[model.trace]
        self._markers = dict(zip(model.trace_markers or usual, usual, strict=True))
        ids = tokenizer.marker_ids(self._markers) if tokenizer else {}
        self._marker_ids = {token: self._markers[marker] for token, marker in ids.items()}

    def thought(self, output: Output) -> Thought:
        """Count the trace."""
        if self._model.hides_trace or (output.is_summary and not self._model.preset):
            return self._from_provider(output)
        if (ids := self._own_ids(output)) is None or self._tokenizer is None:
            return self._from_text(output)
        decode = self._tokenizer.decode
        if len(self._marker_ids) < len(self._markers):
            # Markers of several tokens merge with their neighbours, so only the text can be split.
            decoded = replace(output, reasoning=None, content=decode(ids))
            return self._from_text(decoded, is_all=True)
        parts = self._split(ids, self._marker_ids, decode, output)
        trace, answer = "\n".join(map(decode, parts.trace)), decode(parts.answer)
        count = sum(map(len, parts.trace)) if trace.strip() else 0
        is_counted = parts.trace or _is_bare(answer)
        return Thought(trace, answer, parts.inside, count if is_counted else None, "ids")

    def whole(self, output: Output) -> Thought:
        """Count all that was written, but for markers and the end token."""
        tokenizer = self._tokenizer
        trace, answer, inside = output.reasoning or "", output.content, False
        if self._markers:
            thought = self.thought(output)
            trace, answer, inside = thought.trace.strip(), thought.answer, thought.inside
        if output.ids:
            ids = [token for token in self._unended(output) if token not in self._marker_ids]
            answer = answer or (tokenizer.decode(ids) if tokenizer and not self._markers else "")
            return Thought(trace, answer, inside, len(ids), "ids")
        if tokenizer and (trace or answer):
            shown, count = (len(tokenizer.encode(text)) for text in (trace, trace + answer))
            if not _is_far_shorter(trace, shown, output):
                return Thought(trace, answer, inside, count, "tokenizer")
        generated = output.usage.generated_tokens or None
        if generated and output.finish == "stop":
            generated -= 1
        return Thought(trace, answer, inside, generated, "provider")

    def _unended(self, output: Output) -> list[int]:
        """Give the ids without the end token."""
        ids = output.ids or []
        if not ids or output.finish != "stop" or ids[-1] in self._marker_ids:
            return ids
        return ids[:-1] if not self._tokenizer or ids[-1] in self._tokenizer.special_ids else ids

    def _own_ids(self, output: Output) -> list[int] | None:
        """Give the reply's ids, unless it has none or they are of another tokenizer."""
        ids, text = self._unended(output), output.content or output.reasoning or ""
        if output.ids and self._tokenizer and self._tokenizer.matches_text(ids, text):
            return ids
        return None

    def _from_provider(self, output: Output) -> Thought:
        """Take the provider's count. A summary is no trace, so it stays in the raw reply alone."""
        usage, count = output.usage, output.stated_count
        # Gemini states no count. Its total shows one, and so also shows when that is zero.
        is_gemini = closed_maker(self._model.model) == "google" and usage.total_tokens
        is_zero = usage.reasoning_tokens == 0 or (is_gemini and usage.reasoning_tokens is None)
        if is_zero and not (output.reasoning or "").strip():
            count = 0
        if count is not None and not output.is_explained_by(count):
            count = None  # some gateways count only the summary
        return Thought("", output.content, not output.content.strip(), count, "provider")

    def _from_text(self, output: Output, *, is_all: bool = False) -> Thought:
        """Count by the tokenizer. `is_all` says that the text is surely all that was written."""
        parts = self._split_text(output.content, output)
        stretches = ["".join(stretch) for stretch in parts.trace]
        if field := self._unmarked(output.reasoning or ""):
            # Some servers leave the trace in the content as well.
            stretches = [field, *(text for text in stretches if text.strip() not in field)]
        trace, answer = "\n".join(stretches), "".join(parts.answer)
        inside = parts.inside or (_was_taken_out(output) and not output.content.strip())
        count = None
        if not trace.strip():
            says_none = output.usage.reasoning_tokens == 0 and output.is_explained_by(0)
            if stretches or ((says_none or is_all) and _is_bare(answer)):
                count = 0
        elif self._tokenizer:
            # Servers differ in whether they keep the line breaks next to the markers.
            count = sum(len(self._tokenizer.encode(stretch.strip())) for stretch in stretches)
        if _is_far_shorter(trace, count, output):
            return Thought("", answer, inside, output.stated_count, "provider")
        if count is None:
            return Thought(trace, answer, inside, output.stated_count, "provider")
        return Thought(trace, answer, inside, count, "tokenizer")

    def _unmarked(self, field: str) -> str:
        """Strip the markers around a server's reasoning field. Any inside it are part of it."""
        bare, (opener, closer) = field.strip(), self._model.think_tags
        if bare.startswith(opener) or bare.endswith(closer):
            field = bare.removeprefix(opener).removesuffix(closer)
        elif self._model.trace == "harmony" and bare.startswith(traces.CHANNEL):
            field = "\n".join(map("".join, self._split_text(field, None).trace))
        return field if field.strip() else ""

    def _split_text(self, text: str, output: Output | None) -> Parts[str]:
        return self._split(traces.text_pieces(text, self._markers), self._markers, "".join, output)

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
        is_text = markers is self._markers
        if is_text and (output.reasoning or "").strip():
            opened = False  # the trace is in its own field, so a closer here is a stray one
        elif first is not None:
            opened = first == CLOSER
        else:
            opened = not (is_text and _was_taken_out(output)) and self._prompt_opens(output)
        return traces.split_think(pieces, markers, opened)

    def _prompt_opens(self, output: Output) -> bool:
        """Say whether the prompt ends with the opener: by its ids, the template or the preset."""
        if self._tokenizer and output.prompt_ids:
            return self._tokenizer.ends_with_opener(output.prompt_ids)
        if self._tokenizer and self._tokenizer.opens_trace is not None:
            return self._tokenizer.opens_trace
        return bool(self._model.preset and self._model.preset.opens_trace)


def _is_far_shorter(text: str, tokens: int | None, output: Output) -> bool:
    """Say whether a text is too short to be the thinking that the provider counted.

    Some providers only estimate their count from the characters, so that estimate is allowed too.
    Without a tokenizer, the text is taken to have a token for each byte, which none exceeds.
    """
    most = len(text.encode()) if tokens is None else max(tokens, len(text) / CHARACTERS_A_TOKEN)
    return (output.stated_count or 0) > 1.25 * most + 8


def _is_bare(answer: str) -> bool:
    """Say whether a reply with no trace is plainly just an answer, so that it thought nothing."""
    return len(answer) <= BARE_ANSWER and not traces.markers_in(answer)


def _was_taken_out(output: Output) -> bool:
    """Say whether the server took the trace out, and so closed it, even if it kept it back."""
    return output.reasoning is not None or bool(output.usage.reasoning_tokens)
