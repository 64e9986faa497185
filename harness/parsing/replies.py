"""A raw reply as it is stored, and the parts of a server's reply that are read."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

Count = Annotated[int, Field(ge=0, lt=2**31)]


class Reply(BaseModel):
    """An engine in this process gives ids, and a server a body. What doesn't apply is none."""

    prompt_ids: list[Count] | None = None
    ids: list[Count] | None = None  # with the end token, where the model wrote one
    finish: str | None = None
    template: str | None = None  # a digest of the chat template that framed the prompt
    body: str | None = None  # exactly as it came
    error: str | None = None


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None
    token_ids: list[Count] | None = None
    error: Any = None


class _Details(BaseModel):
    reasoning_tokens: Annotated[int, Field(gt=-(2**31), lt=2**31)] | None = None


class Usage(BaseModel):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    completion_tokens_details: _Details | None = None
    cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    @property
    def reasoning_tokens(self) -> int | None:
        details = self.completion_tokens_details
        return details.reasoning_tokens if details else None


class Completion(BaseModel):
    """A chat completion from any of the servers. Fields that aren't read are ignored."""

    choices: list[_Choice] | None = None
    prompt_token_ids: list[Count] | None = None
    usage: Usage | None = None
    provider: str | None = None
    system_fingerprint: str | None = None
    error: Any = None

    @property
    def choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()

    @property
    def fault(self) -> Any:
        """OpenRouter reports a provider's failure inside an HTTP 200, at either level."""
        return self.error or self.choice.error


def one_line(text: object) -> str:
    """Short, and with nothing that a terminal would act on."""
    return "".join(filter(str.isprintable, " ".join(str(text)[:2000].split())))[:300]


def fault_message(fault: object) -> str:
    return one_line(fault.get("message", fault) if isinstance(fault, dict) else fault)
