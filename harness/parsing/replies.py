"""The parts of a server's reply that are read."""

import json
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from studydb.models.samples import Count

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]

# Finish reasons by which a server says that it gave up, whatever the model had written by then.
_BROKEN_OFF = re.compile("abort|cancel|error|fail|insufficient|interrupt|overload|time_?out", re.I)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _join_parts(cls, given: Any) -> Any:
        """Some servers give `content` as a list of parts, with the trace as one kind of part."""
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
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    completion_tokens_details: _Details | None = None
    cost: Dollars | None = None
    cost_details: _CostDetails | None = None
    is_byok: bool | None = None

    @property
    def dollars(self) -> float | None:
        """With the user's own provider key, `cost` is only OpenRouter's fee."""
        upstream = self.cost_details and self.cost_details.upstream_inference_cost
        if not upstream:
            return self.cost
        fee = self.cost or 0
        is_own_key = fee < upstream / 2 if self.is_byok is None else self.is_byok
        return fee + upstream if is_own_key else self.cost

    @property
    def reasoning_tokens(self) -> int | None:
        details = self.completion_tokens_details
        return details.reasoning_tokens if details else None


class Completion(BaseModel):
    """A chat completion from any of the servers. Fields that aren't read are ignored."""

    id: str | int | None = None
    choices: list[_Choice] | None = None
    prompt_token_ids: list[Count] | None = None
    usage: Usage | None = None
    provider: str | None = None
    system_fingerprint: str | None = None
    error: Any = None

    @classmethod
    def read(cls, body: str) -> Self:
        """Raises `ValueError` for what is no chat completion."""
        try:
            return cls.model_validate_json(body)
        except ValueError:
            # A token may end half-way through a character, which Python's reader lets pass.
            try:
                text = json.dumps(json.loads(body), ensure_ascii=False)
            except RecursionError as error:
                raise ValueError("nested too deeply") from error
            return cls.model_validate_json(whole_characters(text))

    @property
    def choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()

    @property
    def fault(self) -> Any:
        """Why this is no whole reply, though it came in an HTTP 200."""
        finish = self.choice.finish_reason
        gave_up = finish and _BROKEN_OFF.search(finish) and f"The server broke off ({finish})."
        return self.error or self.choice.error or gave_up


def whole_characters(text: str) -> str:
    """Joins surrogates that make a pair, and replaces the rest, which UTF-8 can't hold."""
    if not _LONE_SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def one_line(text: object) -> str:
    """Short, and with nothing that a terminal would act on."""
    return "".join(filter(str.isprintable, " ".join(str(text)[:2000].split())))[:300]


def fault_message(fault: object) -> str:
    return one_line(fault.get("message", fault) if isinstance(fault, dict) else fault)
