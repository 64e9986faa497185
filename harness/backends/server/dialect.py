"""What one server can do, and how a request is put to it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from studydb.errors import StudyError
from studydb.models.panel import Request
from studydb.settings.models import Sampling, ServerModel
from studydb.settings.presets import has_fixed_sampling
from thinkcost.harness.parsing.tokenizer import THINKING_OFF

# The value at which a field does nothing.
OFF = Sampling(max_tokens=1).fields() | {"temperature": 1.0, "max_tokens": None}
SAMPLING_FIELDS = frozenset(OFF) - {"max_tokens"}
NEWER_CAP = {"max_tokens": "max_completion_tokens"}  # OpenAI's reasoning models refuse the old name
FILTERS = ("top_p", "top_k", "min_p")  # which do nothing at temperature 0
EFFORT_FIELDS = frozenset({"reasoning", "reasoning_effort", "chat_template_kwargs"})
# What vLLM and llama.cpp take beyond OpenAI's fields. llama.cpp would otherwise apply the
# temperature last, and a repeat penalty of its own.
EXTENSIONS = {"return_token_ids": True, "samplers": ["temperature", "min_p", "top_k", "top_p"]}


@dataclass(frozen=True)
class Dialect:
    """What one kind of server makes of a request."""

    name: str
    lacks: frozenset[str] = frozenset()  # fields that it refuses or ignores
    forced: Mapping[str, float] = field(default_factory=dict)  # what it applies in their place
    remedy: str = "Use another server."
    renamed: Mapping[str, str] = field(default_factory=dict)  # fields that it knows by other names
    thinking_on: Mapping[str, Any] = field(default_factory=dict)  # for a model that must be asked
    efforts: Collection[str] | None = None  # the levels that it really has, where that is known
    no_thinking_off: str | None = "no way to ask for it is known"  # why not, or none if it can
    is_known: bool = True
    may_state_cost: bool = True  # in its replies
    prices: tuple[float, float] | None = None  # dollars a prompt token, and a generated one


def needed(sampling: Sampling) -> set[str]:
    """Name the fields without which a condition would be another."""
    return {name for name, value in _in_effect(sampling).items() if value != OFF[name]}


def _in_effect(sampling: Sampling) -> dict[str, float]:
    idle = {"max_tokens", *(FILTERS if sampling.temperature == 0 else ())}
    return {name: value for name, value in sampling.fields().items() if name not in idle}


def check_conditions(
    model: ServerModel, dialect: Dialect, samplings: Mapping[str, Sampling]
) -> None:
    for name, sampling in samplings.items():
        if reason := why_not(model, dialect, sampling):
            raise StudyError(f"`{name}` can't be run as it stands: {reason}")


def why_not(model: ServerModel, dialect: Dialect, sampling: Sampling) -> str | None:
    """Say why a condition wouldn't run as it is recorded, if it wouldn't."""
    return _why_not_sampling(model, dialect, sampling) or _why_not_thinking(
        model, dialect, sampling
    )


def _why_not_sampling(model: ServerModel, dialect: Dialect, sampling: Sampling) -> str | None:
    values = _in_effect(sampling)
    if has_fixed_sampling(model.model) and needed(sampling):
        return (
            f"{model.model} refuses or ignores a temperature and its filters. Leave them out, and "
            'set `main_condition = "default"` to run it at its own sampling in place of `greedy`.'
        )
    for name, value in values.items():
        if dialect.forced.get(name, value) != value:
            applied = f"{dialect.name} applies {dialect.forced[name]:g}"
            return f"it has {name} {value:g}, and {applied}. {dialect.remedy}"
    for name in sorted(needed(sampling) - dialect.forced.keys()):
        if name in model.omit:
            return f"it has {name} {values[name]:g}, which `omit` leaves out."
        if name in dialect.lacks:
            return f"it has {name} {values[name]:g}, which {dialect.name} lacks. {dialect.remedy}"
    return None


def _why_not_thinking(model: ServerModel, dialect: Dialect, sampling: Sampling) -> str | None:
    if sampling.effort and dialect.efforts is not None and sampling.effort not in dialect.efforts:
        return f"{dialect.name} can't give {model.model} {sampling.effort} effort. {dialect.remedy}"
    if sampling.effort and model.preset and not model.preset.effort:
        return f"{model.hub_id} has no levels of effort."
    if sampling.thinking is False and dialect.no_thinking_off:
        return f"{dialect.name} can't switch thinking off: {dialect.no_thinking_off}."
    if sampling.thinking_budget:
        return (
            "a server can't keep a thinking budget, since the model may reason on after its "
            "trace is closed. Run it with `vllm` or `transformers`."
        )
    asks = _thinking_fields(model, sampling).keys()
    left_out = asks & {*model.omit, *dialect.lacks}
    is_usual_effort = model.preset and sampling.effort == model.preset.effort
    if left_out and sampling.thinking is False:
        return f"it needs `{min(left_out)}`, which is not sent to {dialect.name}."
    if asks and left_out == asks and not is_usual_effort:
        return f"it has {sampling.effort} effort, which is not sent to {dialect.name}."
    if clash := (asks - {"chat_template_kwargs"}) & model.options.keys():
        return f"`options` would replace its `{min(clash)}`."
    return None


def request_body(model: ServerModel, dialect: Dialect, request: Request) -> dict[str, Any]:
    """Write a request, with every field that the server takes: it would fill a gap its own way."""
    sampling, left_out = request.sampling, {*model.omit, *dialect.lacks}
    if has_fixed_sampling(model.model):
        left_out |= SAMPLING_FIELDS
    if sampling.default_sampling:
        left_out.add("samplers")
    body: dict[str, Any] = {
        "model": model.served_id,
        "messages": [{"role": "user", "content": request.prompt}],
        "stream": True,
        "seed": request.seed,
        **sampling.fields(),
        **(_thinking_fields(model, sampling) or dialect.thinking_on),
    }
    if model.provider:
        pin = {"order": [model.provider], "allow_fallbacks": False, "require_parameters": True}
        body["provider"] = pin
    else:
        body |= EXTENSIONS
        if "stream" not in model.omit:
            body["stream_options"] = {"include_usage": True}
    sent = {dialect.renamed.get(k, k): value for k, value in body.items() if k not in left_out}
    options = model.request_options
    if isinstance(theirs := options.get("chat_template_kwargs"), dict):
        options["chat_template_kwargs"] = theirs | sent.get("chat_template_kwargs", {})
    return sent | options


def _thinking_fields(model: ServerModel, sampling: Sampling) -> dict[str, Any]:
    is_off, effort = sampling.thinking is False, sampling.effort
    if model.provider:
        return {"reasoning": {"effort": "none" if is_off else effort}} if is_off or effort else {}
    fields = {
        "reasoning_effort": effort,
        "chat_template_kwargs": ({"reasoning_effort": effort} if effort else {})
        | (THINKING_OFF if is_off else {}),
    }
    return {name: value for name, value in fields.items() if value}
