"""Works out a sample's status, choice and count from its raw reply."""

import json
from dataclasses import dataclass
from typing import Self

from studydb.design.formats import response_format
from studydb.models.panel import Request, digest
from studydb.models.replies import Completion, fault_message, one_line
from studydb.models.samples import Reading, Reply
from studydb.models.status import SampleStatus
from studydb.settings.models import Model
from thinkcost.harness.parsing import traces
from thinkcost.harness.parsing.answers import read_answer
from thinkcost.harness.parsing.thoughts import Output, Splitter, Thought
from thinkcost.harness.parsing.tokenizer import Tokenizer

# Raise it whenever a stored reply would now be read differently: all are then read again.
PARSER = 3
# How far a count may be over the true one. Text may be tokenised otherwise than it was written,
# and a provider may count the markers and the line breaks beside them.
_SLACK = {"ids": 0, "tokenizer": 1, "provider": 4}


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


class Reader:
    def __init__(self, model: Model, tokenizer: Tokenizer | None) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.name = reader_name(model, with_tokenizer=tokenizer is not None)
        self._splitter = Splitter(model, tokenizer)

    def read(self, reply: Reply, asked: Asked) -> Reading:
        reading = Reading(reader=self.name, status=SampleStatus.ERROR, answer_text=reply.error)
        reading.address = reply.address
        if reply.error is not None:
            return reading
        try:
            served = Completion.read("{}" if reply.body is None else reply.body)
        except ValueError:
            reading.answer_text = f"Not a chat completion: {one_line(reply.body)}"
            return reading
        output = Output.of(reply, served)
        self._note_usage(reading, output)
        reading.provider = one_line(served.provider or served.system_fingerprint or "") or None
        has_trace = self.model.trace != "none" and asked.thinking
        thought = self._splitter.thought(output) if has_trace else self._splitter.whole(output)
        if fault := served.fault or _broken_off(output) or _breach(thought, output, asked):
            reading.answer_text = fault_message(fault)
        else:
            _note_result(reading, thought, output.finish, asked)
        return reading

    def _note_usage(self, reading: Reading, output: Output) -> None:
        usage = output.usage
        reading.prompt_tokens = len(output.prompt_ids or ()) or usage.prompt_tokens
        reading.generated_tokens = len(output.ids or ()) or usage.generated_tokens
        reading.provider_tokens = usage.reasoning_tokens
        priced = self.model.price(reading.prompt_tokens, reading.generated_tokens)
        reading.cost = priced if usage.dollars is None else usage.dollars


def reader_name(model: Model, *, with_tokenizer: bool) -> str:
    """Name all that a reading depends on, besides the reply: "TRACE/PARSER TOKENIZER"."""
    markers = f"-{digest(model.trace_markers)[:8]}" if model.trace_markers else ""
    name = f"{model.trace}{markers}/{PARSER}"
    return f"{name} {model.tokenizer or model.hub_id}" if with_tokenizer else name


def tokenizer_of(reader: str) -> str:
    """Give the tokenizer in a reader's name, of whatever release. It is empty if it had none."""
    _trace, _, tokenizer = reader.partition(" ")
    return tokenizer


def read_choice(reading: Reading, answer: str, asked: Asked) -> None:
    """Set the choice and status of a reply that came to its end, from what follows its trace."""
    form = response_format(asked.options)
    said = read_answer(traces.outside_traces(traces.own_turn(answer)), form.shown(asked.rotation))
    reading.choice = form.stored(said, asked.rotation) if said else None
    reading.status = SampleStatus.ANSWERED if said else SampleStatus.UNPARSED


def why_no_count(reader: Reader, reading: Reading) -> str:
    """Say why a whole reply has no count, and what to do about it."""
    model, kept = reader.model, "The stored replies are then counted at no cost."
    if reading.status == SampleStatus.UNFINISHED:
        return (
            "They stop inside the trace, or are filtered: read one with `thinkcost traces show "
            "--raw`. Check `trace_markers`, and how the server splits the trace from the answer."
        )
    if model.hides_trace:
        return (
            "Its thinking is hidden, and the server's own count is missing or doesn't add up to "
            "what it bills. Reach the model another way, such as through OpenRouter."
        )
    if markers := traces.markers_in(reading.answer_text or "")[:2]:
        named = f"trace_markers = {json.dumps(markers, ensure_ascii=False)}"
        hint = f"set {named}" if len(markers) == 2 else "name its markers in `trace_markers`"
        return f"They mark it in another way: {hint} in study.toml. {kept}"
    if reader.tokenizer is None and (reading.trace or model.trace == "none"):
        return f"Set `tokenizer` in study.toml to the model's Hugging Face id. {kept}"
    return (
        "They show no trace: read one with `thinkcost traces show`. Then name its markers in "
        f'`trace_markers`, or set `trace = "none"` if it has none. {kept}'
    )


def _broken_off(output: Output) -> str | None:
    has_words = output.ids or output.reasoning or output.content or output.finish == "length"
    if has_words and output.finish not in (None, "abort", "error"):
        return None
    return f"The reply is empty or broken off (ending: {output.finish})."


def _breach(thought: Thought, output: Output, asked: Asked) -> str | None:
    """Say how the reply shows that its condition didn't happen, if it does."""
    if not asked.thinking:
        is_hidden = (output.usage.reasoning_tokens or 0) > _SLACK["provider"]
        if thought.trace.strip() or is_hidden or traces.has_trace(thought.answer):
            return "Thinking was switched off, but the reply has a trace."
    elif budget := asked.thinking_budget:
        count = thought.count or len(thought.trace.split())  # a word is a token at least
        if count > budget + _SLACK[thought.source] * (1 + budget // 200):
            return f"The trace has {count} tokens or so, over its budget of {budget}."
    return None


def _note_result(reading: Reading, thought: Thought, finish: str | None, asked: Asked) -> None:
    # PostgreSQL's text can't hold NUL.
    trace, answer = (text.replace("\0", "\ufffd") for text in (thought.trace, thought.answer))
    reading.trace, reading.answer_text = trace, answer
    if finish == "repetition" or (finish == "length" and traces.ends_in_loop(trace + answer)):
        reading.status = SampleStatus.LOOPED
    elif finish == "length":
        reading.status = SampleStatus.TRUNCATED
    elif thought.inside or finish == "content_filter":
        reading.status = SampleStatus.UNFINISHED
    else:
        read_choice(reading, answer, asked)
    if reading.status != SampleStatus.UNFINISHED and thought.count is not None:
        reading.thinking_tokens, reading.count_source = thought.count, thought.source
