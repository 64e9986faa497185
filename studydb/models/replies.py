"""Reads a provider's reply, for the harness and for imports alike."""

import json
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from studydb.models.samples import Count

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]

# Finish reasons by which a server says that it gave up, whatever the model had written by then.
_BROKEN_OFF = re.compile("abort|cancel|error|fail|insufficient|interrupt|overload|time_?out", re.I)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# How OpenRouter labels thinking that its maker has summarised or encrypted.
_NOT_THE_TRACE = re.compile(r"\.(summary|encrypted)$|^anthropic-|^google-|-responses-v\d+$")
# The Responses API's words for how a reply ended, in those of chat completions.
_FINISHES = {"completed": "stop", "max_output_tokens": "length"}


class _ReasoningDetail(BaseModel):
    type: str | None = None
    format: str | None = None


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[_ReasoningDetail] | None = None

    @model_validator(mode="before")
    @classmethod
    def _join_parts(cls, given: Any) -> Any:
        """Join a `content` that came as a list of parts, of which the trace is one kind."""
        if not isinstance(given, dict) or not isinstance(parts := given.get("content"), list):
            return given
        thoughts = [p for p in parts if isinstance(p, dict) and _is_thought(p)]
        said = _text([part for part in parts if not (isinstance(part, dict) and _is_thought(part))])
        trace = given.get("reasoning") or (_text(thoughts) if thoughts else None)
        return given | {"content": said, "reasoning": trace}


def _is_thought(part: dict[str, Any]) -> bool:
    return str(part.get("type")).startswith(("thinking", "reasoning"))


def _text(part: object) -> str:
    if isinstance(part, list):
        return "".join(map(_text, part))
    if isinstance(part, dict):
        return _text(part.get("text") or part.get("thinking") or part.get("reasoning"))
    return part if isinstance(part, str) else ""


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None
    token_ids: list[Count] | None = None
    error: Any = None


class _Details(BaseModel):
    reasoning_tokens: Annotated[int, Field(gt=-(2**31), lt=2**31)] | None = None


class _CostDetails(BaseModel):
    upstream_inference_cost: Dollars | None = None


class Usage(BaseModel):
    """What a provider says that a reply used."""

    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None
    cost: Dollars | None = None
    cost_details: _CostDetails | None = None
    is_byok: bool | None = None

    @field_validator("cost", mode="before")
    @classmethod
    def _total_cost(cls, given: Any) -> Any:
        """Take the total of an itemised price, such as Perplexity's."""
        return given.get("total_cost") if isinstance(given, dict) else given

    @property
    def dollars(self) -> float | None:
        """The whole price. With the user's own provider key, `cost` is only OpenRouter's fee."""
        upstream = self.cost_details and self.cost_details.upstream_inference_cost
        if not upstream:
            return self.cost
        fee = self.cost or 0
        is_own_key = fee < upstream / 2 if self.is_byok is None else self.is_byok
        return fee + upstream if is_own_key else self.cost

    @property
    def generated_tokens(self) -> int | None:
        """All that the model wrote, and so all that is paid for at the output price."""
        if self.completion_tokens is None:
            return None
        return self.completion_tokens + self._unlisted_tokens

    @property
    def reasoning_tokens(self) -> int | None:
        """The provider's own count of the thinking."""
        stated = (self.completion_tokens_details or _Details()).reasoning_tokens
        return stated or self._unlisted_tokens or stated

    @property
    def _unlisted_tokens(self) -> int:
        """Gemini and Grok leave the thinking out of `completion_tokens`, but not of the total."""
        if not self.prompt_tokens or self.completion_tokens is None:
            return 0
        total = self.total_tokens or 0
        return max(0, total - self.prompt_tokens - self.completion_tokens) if total < 2**31 else 0


class Completion(BaseModel):
    """A chat completion from any of the servers. Fields that aren't read are ignored."""

    id: str | int | None = None
    model: Any = None
    choices: list[_Choice] | None = None
    prompt_token_ids: list[Count] | None = None
    usage: Usage | None = None
    provider: str | None = None
    system_fingerprint: str | None = None
    error: Any = None

    @classmethod
    def read(cls, body: str) -> Self:
        """Read a chat completion from its JSON. Raises `ValueError` for anything else."""
        try:
            return cls.model_validate_json(body)
        except ValueError:
            # A token may end half-way through a character, which Python's reader lets pass.
            try:
                text = json.dumps(json.loads(body), ensure_ascii=False)
            except RecursionError as error:
                raise ValueError("nested too deeply") from error
            return cls.model_validate_json(whole_characters(text))

    @classmethod
    def of(cls, body: Any) -> Self:
        """Read a parsed chat completion, or a reply of OpenAI's Responses API."""
        if isinstance(body, dict) and isinstance(body.get("output"), list):
            body = _as_chat_completion(body)
        return cls.model_validate(body)

    @property
    def choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()

    @property
    def finish(self) -> str | None:
        return self.choice.finish_reason

    @property
    def answer(self) -> str:
        return self.choice.message.content or ""

    @property
    def reasoning(self) -> str | None:
        """The thinking that came in a field of its own, if there is such a field."""
        fields = (self.choice.message.reasoning, self.choice.message.reasoning_content)
        return max((text for text in fields if text is not None), key=len, default=None)

    @property
    def is_summary(self) -> bool:
        """Whether the reply itself says that `reasoning` is not what the model thought."""
        details = self.choice.message.reasoning_details or []
        return any(_NOT_THE_TRACE.search(s or "") for d in details for s in (d.type, d.format))

    @property
    def fault(self) -> Any:
        """Why this is no whole reply, though it came in an HTTP 200."""
        finish = self.choice.finish_reason
        gave_up = finish and _BROKEN_OFF.search(finish) and f"The server broke off ({finish})."
        return self.error or self.choice.error or gave_up


def _as_chat_completion(response: dict[str, Any]) -> dict[str, Any]:
    """Restate a reply of the Responses API. Its summaries are no trace, and are left out."""

    def text_of(kind: str) -> str | None:
        parts = [p for p in response["output"] if _field(p, "type") == kind and p.get("content")]
        return "\n".join(_text(part["content"]) for part in parts) or None

    usage = response.get("usage")
    ending = _field(response.get("incomplete_details"), "reason") or response.get("status")
    message = {"content": text_of("message"), "reasoning": text_of("reasoning")}
    return response | {
        "choices": [{"message": message, "finish_reason": _FINISHES.get(str(ending), ending)}],
        "usage": {
            "prompt_tokens": _field(usage, "input_tokens"),
            "completion_tokens": _field(usage, "output_tokens"),
            "completion_tokens_details": _field(usage, "output_tokens_details"),
        },
    }


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def whole_characters(text: str) -> str:
    """Join surrogates that make a pair, and replace the rest, which UTF-8 can't hold."""
    if not _LONE_SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def one_line(text: object) -> str:
    """Shorten a text to one line, with nothing in it that a terminal would act on."""
    return "".join(filter(str.isprintable, " ".join(str(text)[:2000].split())))[:300]


def fault_message(fault: object) -> str:
    return one_line(fault.get("message", fault) if isinstance(fault, dict) else fault)
