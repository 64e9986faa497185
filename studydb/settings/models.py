"""The panel: each model, how it is reached, and the conditions that it runs under."""

import json
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    StringConstraints,
    model_validator,
)

from studydb.settings.base import Section
from studydb.settings.presets import (
    Effort,
    Preset,
    Trace,
    closed_maker,
    find_preset,
    has_fixed_sampling,
)

GREEDY = "greedy"
DEFAULT = "default"  # the main condition of a closed model: its provider's own sampling
THINK_TAGS = ("<think>", "</think>")
OPENROUTER = "https://openrouter.ai/api/v1"
# Fields that are sent at the value which switches them off.
_PENALTIES = {"repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
_RANDOMNESS = ("temperature", "top_p", "top_k", "min_p")
_SET_BY_US = {"model", "messages", "seed", "n", "stream", "tokenizer", "revision", "provider"}
# Of an engine's options, those that change what it writes rather than how fast.
_OPTIONS_THAT_MATTER = {
    "dtype",
    "quantization",
    "quantization_config",
    "kv_cache_dtype",
    "max_model_len",
    "hf_overrides",
    "gguf_file",
    "subfolder",
    "logits_processors",
}


def _not_ensemble(name: str) -> str:
    if name == "ensemble":
        raise ValueError("the report keeps the name `ensemble` for the panel as a whole")
    return name


Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$", max_length=80)]
ModelName = Annotated[Name, AfterValidator(_not_ensemble)]
Marker = Annotated[str, StringConstraints(pattern=r"^\S(.*\S)?$", max_length=80)]


class Sampling(Section):
    """A condition with every blank filled in."""

    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    max_tokens: int
    effort: Effort | None = None
    thinking: Literal[False] | None = None  # on, where the model has a trace, unless switched off
    thinking_budget: int | None = None
    default_sampling: Literal[True] | None = None  # the provider picks temperature and filters

    def recorded(self) -> dict[str, Any]:
        """Give the settings that are really in force, as a version records them."""
        unused = set(_RANDOMNESS) if self.default_sampling else set()
        return self.model_dump(exclude=unused, exclude_none=True)

    def fields(self) -> dict[str, Any]:
        """Give the fields of a request, under the names that vLLM and the servers share."""
        if self.default_sampling:
            return {"max_tokens": self.max_tokens}
        return self.model_dump(include={*_RANDOMNESS, "max_tokens"}) | _PENALTIES


class Condition(Section):
    temperature: float | None = Field(
        None,
        ge=0,
        le=2,
        description="Left out: the preset's sampling, or else the provider's default. Where "
        "wording or thinking is changed: the main condition's.",
    )
    top_p: float | None = Field(None, gt=0, le=1, description="1 is off.")
    top_k: int | None = Field(None, ge=0, le=10**6, description="0 is off.")
    min_p: float | None = Field(None, ge=0, le=1, description="0 is off.")
    effort: Effort | None = Field(None, description="Reasoning effort, where it has levels.")
    runs: int = Field(
        1,
        ge=1,
        le=1000,
        description="Samples of each item; 8 suits sampling. Raising it adds runs.",
    )
    both_orders: bool = Field(False, description="Ask each item in every option order.")
    instructions: str | None = Field(
        None,
        pattern=r"^\w[\w .+-]*\.(md|txt)$",
        description="A file in the study's folder, which models read in place of instructions.md.",
    )
    thinking: bool = Field(True, description="False asks for no trace. All that it writes counts.")
    thinking_budget: int | None = Field(
        None, ge=1, lt=2**31, description="Close the trace after at most this many tokens."
    )

    @property
    def changes_thinking(self) -> bool:
        """Whether it is an experiment: another wording, thinking off, or a thinking budget."""
        return bool(self.instructions or not self.thinking or self.thinking_budget)


class Model(Section):
    """What every back end's settings have. Making one gives the class that `backend` names."""

    has_provider: ClassVar[bool] = False  # who may choose the sampling, or hide the trace

    backend: Literal["vllm", "transformers", "openai"] = Field(
        description="An engine in this process, or `openai` for any OpenAI-style server."
    )
    model: str = Field(min_length=1, description="A Hugging Face id, a folder or a served name.")
    trace: Trace = Field(
        description="How it marks its thinking; `hidden` if only the provider can count it. "
        "A preset knows its own."
    )
    trace_markers: tuple[Marker, Marker] | None = Field(
        None, description="What opens and closes a trace, if not `<think>` and `</think>`."
    )
    tokenizer: str | None = Field(None, description="An id or a folder. Defaults to the model.")
    revision: str | None = Field(
        None, description="A commit or tag on Hugging Face; for a folder or a server, any label."
    )
    weights: str | None = Field(None, description="A folder that holds the model's files.")
    trust_remote_code: bool = Field(False, description="Run code that comes with the model.")
    parameters: float | None = Field(None, gt=0, description="In billions, for the report.")
    step_by_step: bool | None = Field(
        None, description="Ask it to think step by step. On by default where there is no trace."
    )
    max_tokens: int = Field(
        32_768, ge=1, lt=2**31, description="The cap on a reply. A low one drops the hardest items."
    )
    main_condition: Name | None = Field(
        None,
        description="The condition that stands for the model in the headline and among models: "
        "`greedy`, or `default` where the trace is hidden.",
    )
    conditions: dict[Name, Condition] = Field(
        {}, description="By name. The main condition is always there."
    )
    options: dict[str, JsonValue] = Field(
        {}, description="Passed on to vLLM's `LLM`, to `from_pretrained`, or in each request."
    )

    def __new__(cls, **given: Any) -> Any:
        return super().__new__(BACKENDS.get(given.get("backend", ""), cls))

    @model_validator(mode="wrap")
    @classmethod
    def _choose_class(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Any:
        if not isinstance(given, dict):
            return validate(given)
        own = BACKENDS.get(str(given.get("backend")), cls)
        if own is not cls:
            return own.model_validate(given)
        if preset := find_preset(str(given.get("model"))):
            given = {"trace": preset.trace, "parameters": preset.parameters} | given
        if given.get("trace_markers"):
            given = {"trace": "think"} | given
        # An entry may keep another back end's settings, so that one line switches between them.
        others = {key for kind in BACKENDS.values() for key in kind.model_fields}
        others -= cls.model_fields.keys()
        return validate({key: value for key, value in given.items() if key not in others})

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        for name, condition in self.all_conditions.items():
            if name in (GREEDY, self.main) and condition.changes_thinking:
                raise ValueError(f"`{name}` keeps the wording and the thinking. Use another name")
            if condition.thinking_budget and not condition.thinking:
                raise ValueError(f"`{name}` has a thinking budget, but its thinking is off")
            sampling = self.sampling(name)
            temperature = sampling.temperature
            has_filters = condition.model_dump(include=set(_RANDOMNESS), exclude_none=True)
            if sampling.default_sampling and (has_filters or not self.has_provider):
                raise ValueError(f"`{name}` needs a temperature: no preset recommends one")
            if name == GREEDY and temperature > 0:
                raise ValueError("`greedy` has temperature 0. Give this condition another name")
            if temperature == 0 and condition.runs > 1:
                raise ValueError(f"`{name}` has temperature 0, so its runs would all be the same")
        return self

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        json.dumps(self.options, allow_nan=False)
        if clash := self.options.keys() & {*_SET_BY_US, *Sampling.model_fields}:
            raise ValueError(f"`{min(clash)}` can't be set through `options`")
        if self.trace == "hidden" and not self.has_provider:
            raise ValueError("only a model behind a server can have a hidden trace")
        if self.trace_markers and (self.trace != "think" or len(set(self.trace_markers)) < 2):
            raise ValueError('`trace_markers` must be two different marks, with `trace = "think"`')
        return self

    @property
    def preset(self) -> Preset | None:
        return find_preset(self.model)

    @property
    def hub_id(self) -> str:
        return self.preset.hub_id if self.preset else self.model

    @property
    def key_name(self) -> str | None:
        """The name in .env of the key that it needs, if it needs one."""
        return None

    @property
    def thinks_aloud(self) -> bool:
        return self.trace == "none" if self.step_by_step is None else self.step_by_step

    @property
    def hides_trace(self) -> bool:
        """Whether any thinking that it shows is only a summary, whatever `trace` says."""
        is_closed = self.has_provider and closed_maker(self.model) is not None
        return self.trace == "hidden" or (is_closed and self.trace != "none")

    @property
    def think_tags(self) -> tuple[str, str]:
        return self.trace_markers or THINK_TAGS

    @property
    def main(self) -> str:
        """The name of the condition that stands for the model."""
        if self.main_condition:
            return self.main_condition
        # A model that can't be greedy runs at temperature 1. An entry may have named that itself.
        warm = {n: c for n, c in self.conditions.items() if c.temperature == 1}
        named = next((n for n, c in warm.items() if not c.changes_thinking), None)
        if self.trace == "hidden":
            return named or DEFAULT
        if named and warm == self.conditions and has_fixed_sampling(self.model):
            return named
        return GREEDY

    @property
    def all_conditions(self) -> dict[str, Condition]:
        return {self.main: Condition()} | self.conditions

    def sampling(self, name: str) -> Sampling:
        """Fill in the blanks of a condition."""
        own = self.all_conditions[name].model_dump(
            exclude={"runs", "both_orders", "instructions"}, exclude_defaults=True
        )
        usual = {"max_tokens": self.max_tokens, "effort": self.preset and self.preset.effort}
        return Sampling.model_validate(usual | self._inherited(name) | own)

    def _inherited(self, name: str) -> dict[str, Any]:
        """Give the sampling that a condition takes over, unless it names a temperature."""
        condition = self.all_conditions[name]
        if condition.temperature is not None or name == GREEDY:
            return {}
        if condition.changes_thinking:  # so that it differs from the main one in that alone
            is_sampled = self.main not in (GREEDY, name)
            return self.sampling(self.main).model_dump(exclude_none=True) if is_sampled else {}
        if self.preset and self.preset.recommended:
            return self.preset.recommended
        return {"default_sampling": True, "temperature": 1}

    def recorded(self) -> dict[str, Any]:
        """Give the back end's own settings that can change a reply, as a version records them."""
        options = {k: v for k, v in self.options.items() if k in _OPTIONS_THAT_MATTER}
        return {"options": options or None}

    def price(self, prompt_tokens: float | None, generated: float | None) -> float | None:
        """Work out dollars from token counts. None where no prices are set."""
        return None


class VLLMModel(Model):
    backend: Literal["vllm"] = Field("vllm", description="vLLM, in this process.")


class TransformersModel(Model):
    backend: Literal["transformers"] = Field(
        "transformers", description="transformers, in this process."
    )
    batch_size: int = Field(64, ge=1, le=4096, description="Replies made at once.")


class ServerModel(Model):
    has_provider: ClassVar[bool] = True

    backend: Literal["openai"] = Field("openai", description="Any OpenAI-style server.")
    base_url: str | None = Field(None, description="The address, which ends in /v1.")
    provider: str | None = Field(
        None, min_length=1, description="Use OpenRouter, and only this provider of it."
    )
    api_key_env: str | None = Field(
        None, description="The key's name in .env. With a provider, OPENROUTER_API_KEY."
    )
    omit: tuple[str, ...] = Field((), description="Fields to leave out of each request.")
    concurrency: int = Field(32, ge=1, le=1000, description="Requests in flight, at most.")
    retries: int = Field(
        8, ge=0, description="Further tries of a request that fails. A busy server's don't count."
    )
    timeout_s: float = Field(
        1800, gt=0, le=10**6, description="The longest wait for a reply's next token."
    )
    outage_s: float = Field(
        3600, gt=0, le=10**6, description="How long to go on trying while only failures come."
    )
    input_price: float | None = Field(None, ge=0, description="Dollars a million prompt tokens.")
    output_price: float | None = Field(None, ge=0, description="Dollars a million generated.")

    @model_validator(mode="after")
    def _check_server(self) -> Self:
        if not self.base_url and not self.provider:
            raise ValueError("give `base_url` for a server, or `provider` for OpenRouter")
        address = urlsplit(self.base_url or OPENROUTER)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("`base_url` must look like http://127.0.0.1:8000/v1")
        if address.username:
            raise ValueError("a key belongs in .env, under the name that `api_key_env` gives")
        if address.hostname.endswith("openrouter.ai") and not self.provider:
            raise ValueError("OpenRouter needs a `provider`, as each runs a model its own way")
        if clash := {"model", "messages", "temperature", "provider"}.intersection(self.omit):
            raise ValueError(f"`{min(clash)}` can't be omitted")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both `input_price` and `output_price`, or neither")
        return self

    def recorded(self) -> dict[str, Any]:
        omit, options = sorted(self.omit) or None, self.options or None
        return {"provider": self.provider, "omit": omit, "options": options}

    def price(self, prompt_tokens: float | None, generated: float | None) -> float | None:
        if self.input_price is None or self.output_price is None or generated is None:
            return None
        return ((prompt_tokens or 0) * self.input_price + generated * self.output_price) / 1e6

    @property
    def served_id(self) -> str:
        return (self.provider and self.preset and self.preset.openrouter_id) or self.model

    @property
    def request_options(self) -> dict[str, Any]:
        """The `options` to send, less any that an entry has kept from vLLM's split over GPUs."""
        return {k: v for k, v in self.options.items() if not k.endswith("_parallel_size")}

    @property
    def key_name(self) -> str | None:
        return self.api_key_env or (self.provider and "OPENROUTER_API_KEY")


BACKENDS: dict[str, type[Model]] = {
    "vllm": VLLMModel,
    "transformers": TransformersModel,
    "openai": ServerModel,
}
