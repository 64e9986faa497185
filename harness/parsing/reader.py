"""Works out a sample's status, choice and count from its raw reply."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from studydb.design.formats import response_format
from studydb.errors import StudyError
from studydb.models.panel import Request
from studydb.models.samples import CountSource, Reading, Status
from studydb.settings.models import Model
from thinkcost.harness.parsing import traces
from thinkcost.harness.parsing.answers import read_choice
from thinkcost.harness.parsing.replies import Completion, Reply, Usage, fault_message, one_line
from thinkcost.harness.tokenizer import Tokenizer


@dataclass(frozen=True)
class Asked:
    """What a reading needs to know of the request."""

    options: tuple[str, ...]  # in the item's own order; none where the answer is typed
    rotation: int = 0
    thinking: bool = True
    thinking_budget: int | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        thinking, budget = request.sampling.thinking is None, request.sampling.thinking_budget
        return cls(request.options, request.rotation, thinking, budget)


@dataclass(frozen=True)
class _Output:
    """What a model wrote, in the same terms for an engine and for a server."""

    prompt_ids: list[int] | None
    ids: list[int] | None
    reasoning: str | None  # none where the server didn't take the trace out of the content
    content: str
    finish: str | None
    usage: Usage


@dataclass(frozen=True)
class _Thought:
    trace: str
    answer: str
    inside: bool  # the reply ended before the trace did
    count: int | None
    source: CountSource


class Reader:
    def __init__(self, model: Model, tokenizer: Tokenizer | None) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.name = reader_name(model) if tokenizer else model.trace
        self._markers = traces.MARKERS[model.trace]
        known = tokenizer.vocabulary if tokenizer else {}
        self._marker_ids = {known[marker]: marker for marker in self._markers if marker in known}

    def read(self, reply: Reply, asked: Asked) -> Reading:
        reading = Reading(reader=self.name, status="error", answer_text=reply.error)
        if reply.error is not None:
            return reading
        try:
            served = Completion.model_validate_json("{}" if reply.body is None else reply.body)
        except ValidationError:
            reading.answer_text = f"Not a chat completion: {one_line(reply.body)}"
            return reading
        output = _output(reply, served)
        self._note_usage(reading, output)
        reading.provider = one_line(served.provider or served.system_fingerprint or "") or None
        has_words = output.ids or output.reasoning or output.content or output.finish == "length"
        if served.fault or not has_words or output.finish in (None, "abort", "error"):
            fault = served.fault or f"The reply is empty or broken off (ending: {output.finish})."
            reading.answer_text = fault_message(fault)
            return reading

        thought = self._from_ids(output) or self._from_text(output)
        cut_short = _cut_short(thought, output.finish)
        letter = None if cut_short else read_choice(thought.answer)
        reading.status = cut_short or ("answered" if letter else "unparsed")
        reading.choice = (
            response_format(asked.options).stored(letter, asked.rotation) if letter else None
        )
        reading.trace, reading.answer_text = (
            text.replace("\0", "\ufffd")  # PostgreSQL's text can't hold NUL
            for text in (thought.trace, thought.answer)
        )
        if reading.status != "unfinished" and thought.count is not None:
            reading.thinking_tokens, reading.count_source = thought.count, thought.source
        return reading

    def _note_usage(self, reading: Reading, output: _Output) -> None:
        usage = output.usage
        reading.prompt_tokens = len(output.prompt_ids or ()) or usage.prompt_tokens
        reading.generated_tokens = len(output.ids or ()) or usage.completion_tokens
        reading.provider_tokens = usage.reasoning_tokens
        priced = self.model.price(reading.prompt_tokens, reading.generated_tokens)
        reading.cost = priced if usage.cost is None else usage.cost

    def _from_ids(self, output: _Output) -> _Thought | None:
        """None without ids, or without the tokenizer that they are of."""
        tokenizer, ids = self.tokenizer, output.ids
        if not ids:
            return None
        is_special = not tokenizer or ids[-1] in tokenizer.special_ids
        if output.finish == "stop" and is_special and ids[-1] not in self._marker_ids:
            ids = ids[:-1]
        if not self._markers:
            answer = output.content or (tokenizer.decode(ids) if tokenizer else "")
            return _Thought("", answer, False, len(ids), "ids")
        if not tokenizer or not tokenizer.spells(ids, output.content or output.reasoning or ""):
            return None
        if len(self._marker_ids) < len(self._markers):
            # Markers of several tokens merge with their neighbours, so only the text can be split.
            return self._from_text(replace(output, reasoning=None, content=tokenizer.decode(ids)))
        parts = self._split(ids, self._marker_ids, tokenizer.decode, self._is_opened(output))
        trace = "\n".join(map(tokenizer.decode, parts.trace))
        count = sum(map(len, parts.trace)) if trace.strip() else 0
        return _Thought(trace, tokenizer.decode(parts.answer), parts.inside, count, "ids")

    def _from_text(self, output: _Output) -> _Thought:
        reasoning, content = output.reasoning or "", output.content
        if not self._markers:
            if self.tokenizer and (reasoning or content):
                count = len(self.tokenizer.encode(reasoning + content))
                return _Thought(reasoning, content, False, count, "tokenizer")
            generated = output.usage.completion_tokens
            guess = generated - (output.finish == "stop") if generated else None
            return _Thought(reasoning, content, False, guess, "provider")

        # A server that took the trace out has closed it, whether it passes the trace on or not.
        taken_out = output.reasoning is not None or bool(output.usage.reasoning_tokens)
        parts = self._split_text(content, not taken_out and self._is_opened(output))
        inside = parts.inside or (taken_out and not content.strip())
        if reasoning.strip():
            parts.trace = self._split_text(reasoning, opened=True).trace or [[reasoning]]
        stretches = ["".join(stretch) for stretch in parts.trace]
        trace, answer = "\n".join(stretches), "".join(parts.answer)
        if self.tokenizer and trace.strip():
            # Servers differ in whether they keep the line breaks next to the markers.
            count = sum(len(self.tokenizer.encode(stretch.strip())) for stretch in stretches)
            return _Thought(trace, answer, inside, count, "tokenizer")
        if stretches and not trace.strip():
            return _Thought(trace, answer, inside, 0, "tokenizer")
        said = output.usage.reasoning_tokens or 0
        is_possible = 0 < said <= (output.usage.completion_tokens or said)
        return _Thought(trace, answer, inside, said if is_possible else None, "provider")

    def _is_opened(self, output: _Output) -> bool:
        """Whether the prompt ends with the opener, from the best witness that there is."""
        if self.tokenizer and output.prompt_ids:
            return self.tokenizer.decode(output.prompt_ids[-8:]).rstrip().endswith(traces.OPENER)
        if self.tokenizer and self.tokenizer.opens_trace is not None:
            return self.tokenizer.opens_trace
        return bool(self.model.preset and self.model.preset.opens_trace)

    def _split_text(self, text: str, opened: bool) -> traces.Parts[str]:
        markers = {marker: marker for marker in self._markers}
        return self._split(traces.text_pieces(text, markers), markers, "".join, opened)

    def _split(
        self,
        pieces: list[traces.Piece],
        markers: dict[traces.Piece, str],
        decode: Callable[[list[traces.Piece]], str],
        opened: bool,
    ) -> traces.Parts[traces.Piece]:
        if self.model.trace == "think":
            return traces.split_think(pieces, markers, opened)
        return traces.split_harmony(pieces, markers, decode)


def reader_name(model: Model) -> str:
    """All that a reading depends on, besides the reply. Without a tokenizer it is the format."""
    return f"{model.trace} {model.tokenizer or model.hub_id}"


def load_reader(model: Model, folder: Path, say: Callable[[str], None]) -> Reader:
    """Only a server's replies can do without a tokenizer, and only if none was named."""
    try:
        return Reader(model, Tokenizer(model, folder))
    except StudyError as error:
        if model.backend != "openai" or model.tokenizer:
            raise
        say(f"{error}\nWithout one, counts are the provider's own. Set `tokenizer` to mend them.")
        return Reader(model, None)


def _output(reply: Reply, served: Completion) -> _Output:
    message = served.choice.message
    fields = [text for text in (message.reasoning, message.reasoning_content) if text is not None]
    return _Output(
        prompt_ids=reply.prompt_ids or served.prompt_token_ids,
        ids=reply.ids or served.choice.token_ids,
        reasoning=max(fields, key=len, default=None),
        content=message.content or "",
        finish=reply.finish or served.choice.finish_reason,
        usage=served.usage or Usage(),
    )


def _cut_short(thought: _Thought, finish: str | None) -> Status | None:
    if finish == "repetition":
        return "looped"
    if finish == "length":
        return "looped" if traces.ends_in_loop(thought.trace + thought.answer) else "truncated"
    return "unfinished" if thought.inside or finish == "content_filter" else None
