"""OpenRouter's list of a model's endpoints: choosing one, and finding what one can do."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from studydb.errors import StudyError
from studydb.settings.models import Sampling, ServerModel
from studydb.settings.presets import Trace
from thinkcost.harness.backends.server.connection import Address, json_object
from thinkcost.harness.backends.server.dialect import NEWER_CAP, OFF, Dialect, why_not

ROOM_FOR_LONG_TRACES = 16_000  # tokens; the longest traces in Arthur (2026) are well under it
THINKING_ON = {"reasoning": {"enabled": True}}
_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class NoListing(StudyError):
    pass


class _Pricing(BaseModel):
    prompt: _Price
    completion: _Price


class Endpoint(BaseModel):
    tag: str
    provider_name: str
    quantization: str | None = None
    context_length: int
    max_completion_tokens: int | None = None
    pricing: _Pricing  # dollars a token
    supported_parameters: frozenset[str]

    @property
    def bits(self) -> int:
        """The bits of its weights' precision, or 0 if it doesn't say."""
        return int("".join(filter(str.isdecimal, self.quantization or "")) or 0)

    def room(self, prompt_tokens: int) -> int:
        """Give the highest cap that it takes."""
        left = self.context_length - prompt_tokens
        return min(self.max_completion_tokens or left, left)

    def is_called(self, provider: str) -> bool:
        """Say whether `provider` names it. A provider's own name stands for all its endpoints."""
        names = self.tag, self.tag.partition("/")[0], self.provider_name
        return provider.lower() in map(str.lower, names)

    @property
    def dialect(self) -> Dialect:
        listed = self.supported_parameters
        renamed = {
            old: new for old, new in NEWER_CAP.items() if old not in listed and new in listed
        }
        return Dialect(
            self.tag,
            lacks=frozenset({*OFF, "seed", "reasoning"}) - listed - renamed.keys(),
            renamed=renamed,
            remedy="",
            no_thinking_off=None,
            prices=(self.pricing.prompt, self.pricing.completion),
        )


class _Reasoning(BaseModel):
    mandatory: bool
    default_enabled: bool | None = None
    supported_efforts: list[str | None] | None = None


class About(BaseModel):
    """What OpenRouter says of a model. It has no `id` if OpenRouter said nothing."""

    id: str | None = None
    hugging_face_id: str | None = None
    reasoning: _Reasoning | None = None

    @property
    def trace(self) -> Trace | None:
        if self.reasoning is None:
            return "none" if self.id else None
        return "think" if self.hugging_face_id else "hidden"  # a closed model has no such id


def endpoints(address: Address, model_id: str) -> list[Endpoint]:
    response = address.ask(f"{address.url}/models/{quote(model_id, '/:')}/endpoints")
    if response.status_code == 404:
        raise NoListing(f"OpenRouter has no model `{model_id}`. See https://openrouter.ai/models.")
    try:
        return [Endpoint.model_validate(e) for e in json_object(response)["data"]["endpoints"]]
    except (LookupError, TypeError, ValidationError) as error:
        said = f"HTTP {response.status_code}"
        raise NoListing(f"{address.url} gave no list of endpoints ({said}).") from error


def about(address: Address, model_id: str) -> About:
    response = address.ask(f"{address.url}/model/{quote(model_id, '/:')}")
    try:
        return About.model_validate(json_object(response).get("data"))
    except ValidationError:
        return About()


def choose(
    model: ServerModel, listed: list[Endpoint], samplings: Mapping[str, Sampling], prompt: int
) -> Endpoint | None:
    """Choose an endpoint that can run every condition: by room for long traces, then precision."""

    def merit(endpoint: Endpoint) -> tuple[float, ...]:
        room = min(endpoint.room(prompt), model.max_tokens)
        has_seed = "seed" in endpoint.supported_parameters
        price = endpoint.pricing.completion
        return min(room, ROOM_FOR_LONG_TRACES), endpoint.bits, has_seed, room, -price

    able = (e for e in listed if not any(why_not(model, e.dialect, s) for s in samplings.values()))
    return max((e for e in able if e.room(prompt) > 0), key=merit, default=None)


def find_dialect(
    model: ServerModel, address: Address, samplings: Mapping[str, Sampling], prompt: int
) -> Dialect:
    """Find what the endpoint that `provider` names can do. `prompt` is the longest, in tokens."""
    assert model.provider
    try:
        listed = endpoints(address, model.served_id)
    except NoListing:
        if not model.base_url:
            raise
        # A gateway may pass on only the requests. OpenRouter then refuses what it can't honour.
        return Dialect(model.base_url, thinking_on=THINKING_ON if model.hides_trace else {})
    best = choose(model, listed, samplings, prompt)
    remedy = ""
    if best:
        cap = min(best.room(prompt), model.max_tokens)
        remedy = f'provider = "{best.tag}" with max_tokens = {cap} would do.'
    named = [endpoint for endpoint in listed if endpoint.is_called(model.provider)]
    if not named:
        raise StudyError(f"`{model.provider}` doesn't serve {model.served_id} today. {remedy}")
    roomy = [e for e in named if "max_tokens" in model.omit or e.room(prompt) >= model.max_tokens]
    if not roomy:
        most = max(endpoint.room(prompt) for endpoint in named)
        raise StudyError(
            f"{model.provider} writes at most {most} tokens a reply, and `max_tokens` is "
            f"{model.max_tokens}. {remedy}"
        )
    dialect = replace((choose(model, roomy, samplings, prompt) or roomy[0]).dialect, remedy=remedy)
    if "max_tokens" in dialect.lacks and "max_tokens" not in model.omit:
        raise StudyError(f"{dialect.name} takes no `max_tokens`. {remedy}")
    return _with_thinking(model, dialect, about(address, model.served_id).reasoning)


def _with_thinking(model: ServerModel, dialect: Dialect, listed: _Reasoning | None) -> Dialect:
    """Add how the model's thinking is switched on and off, and its levels of effort."""
    if listed is None or listed.mandatory:
        dialect = replace(dialect, no_thinking_off="OpenRouter doesn't list that for this model")
    must_be_asked = model.hides_trace or (listed and listed.default_enabled is False)
    if must_be_asked and model.trace != "none":
        dialect = replace(dialect, thinking_on=THINKING_ON)
    if listed and listed.supported_efforts is not None:  # it would round any other to one of these
        dialect = replace(dialect, efforts=list(filter(None, listed.supported_efforts)))
    return dialect
