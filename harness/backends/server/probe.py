"""Finds out which server is at an address, and whether it can do what the conditions say."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from studydb.errors import StudyError
from studydb.models import services
from studydb.models.panel import Request, samplings_of
from studydb.settings.models import Sampling, ServerModel
from studydb.settings.presets import closed_maker
from thinkcost.harness.backends.server import openrouter
from thinkcost.harness.backends.server.connection import Address, Unreachable, json_object
from thinkcost.harness.backends.server.dialect import (
    EFFORT_FIELDS,
    EXTENSIONS,
    NEWER_CAP,
    Dialect,
    check_conditions,
    needed,
)
from thinkcost.harness.parsing.thoughts import CHARACTERS_A_TOKEN
from thinkcost.harness.parsing.tokenizer import THINKING_OFF

_BEYOND_OPENAI = frozenset(
    {*EXTENSIONS, "top_k", "min_p", "repetition_penalty", "chat_template_kwargs"}
)
# Ollama's name for each field that its OpenAI route drops, and the value that it then applies.
_OLLAMA = {
    "top_k": ("top_k", 40),
    "min_p": ("min_p", 0),
    "repetition_penalty": ("repeat_penalty", 1),
}
_NO_PENALTIES = {"presence_penalty", "frequency_penalty"}
USUAL_EFFORT = "medium"  # asked of a closed model, since some don't think unless an effort is sent


def probe(model: ServerModel, address: Address, requests: Sequence[Request]) -> Dialect:
    """Find the server's dialect, at no cost. Raises if a request wouldn't run as recorded."""
    samplings = samplings_of(requests)
    if model.provider:
        longest = max(len(request.prompt) for request in requests) // CHARACTERS_A_TOKEN
        dialect = openrouter.find_dialect(model, address, samplings, longest)
    else:
        dialect = by_host(model, address.url) or _by_asking(model, address, samplings)
    check_conditions(model, dialect, samplings)
    return dialect


def caveats(model: ServerModel, dialect: Dialect, requests: Sequence[Request]) -> list[str]:
    """List what can't be made sure of, but is no reason to stop."""
    samplings, found = samplings_of(requests).values(), []
    if "seed" in dialect.lacks and any(sampling.temperature for sampling in samplings):
        found.append(f"{dialect.name} takes no seed, so sampled runs can't be repeated.")
    filters = set().union(*map(needed, samplings)) & _BEYOND_OPENAI
    if any(sampling.effort for sampling in samplings):
        filters.add("reasoning_effort")
    if filters and not dialect.is_known:
        found.append(f"{dialect.name} is of no known kind: check that it applies {min(filters)}.")
    return found


def by_host(model: ServerModel, url: str) -> Dialect | None:
    """Give the dialect of a known service, as its documentation has it."""
    match services.address_of(url):
        case services.OPENAI:
            dialect = _closed(model, "openai", "OpenAI")
        case services.GEMINI:
            dialect = _closed(model, "google", "Gemini")
        case services.ANTHROPIC if model.trace != "none":
            raise StudyError(
                "Anthropic's OpenAI-style address gives no count of the thinking. "
                "Add the model with `--via openrouter`."
            )
        case services.GROQ:
            dialect = Dialect("Groq", _BEYOND_OPENAI)
        case services.FIREWORKS:
            dialect = Dialect("Fireworks", frozenset({*EXTENSIONS, "chat_template_kwargs"}))
        case services.DEEPSEEK:
            ignored = () if model.trace == "none" else ("temperature", "top_p")
            dialect = Dialect("DeepSeek's API", _BEYOND_OPENAI | {"seed", *ignored})
        case _:
            return None
    return replace(dialect, may_state_cost=False)


def by_maker(model: ServerModel, url: str) -> Dialect | None:
    """Give the dialect of a closed model at some other address, such as a gateway's."""
    maker = closed_maker(model.model)
    return replace(_closed(model, maker, url), is_known=False) if maker else None


def _closed(model: ServerModel, maker: str, name: str) -> Dialect:
    if maker == "google":  # it thinks unasked, and an effort would cap that
        return Dialect(name, _BEYOND_OPENAI | _NO_PENALTIES | {"seed"})
    thinking_on = {"reasoning_effort": USUAL_EFFORT} if model.hides_trace else {}
    renamed = NEWER_CAP if maker == "openai" else {}
    return Dialect(name, _BEYOND_OPENAI, renamed=renamed, thinking_on=thinking_on)


def _by_asking(model: ServerModel, address: Address, samplings: Mapping[str, Sampling]) -> Dialect:
    """Tell the kind of server from its list of models. One with no list is sent everything."""
    listed = json_object(address.ask(f"{address.url}/models")).get("data")
    entries = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
    if dialect := _own_server(model, address, samplings, entries):
        # Whoever serves a model for money wants a key.
        return dialect if model.key_name else replace(dialect, prices=(0, 0))
    return by_maker(model, address.url) or Dialect(address.url, is_known=False)


def _own_server(
    model: ServerModel,
    address: Address,
    samplings: Mapping[str, Sampling],
    entries: list[dict[str, object]],
) -> Dialect | None:
    """Give the dialect of a server that people run themselves, if it is one."""
    owners = {str(entry.get("owned_by")) for entry in entries}
    wants_off = any(sampling.thinking is False for sampling in samplings.values())
    if "vllm" in owners:
        if model.model not in (served := [str(entry.get("id")) for entry in entries]):
            raise StudyError(f"{address.url} serves {', '.join(served)}, and not {model.model}.")
        off = _no_switch(model, address, "tokenize") if wants_off else None
        return Dialect("vLLM's server", no_thinking_off=off)
    if "llamacpp" in owners:
        off = _no_switch(model, address, "apply-template") if wants_off else None
        return Dialect("llama.cpp's server", no_thinking_off=off)
    if "sglang" in owners:
        return Dialect("SGLang")
    if "organization_owner" in owners:
        lacks, renamed = {*EXTENSIONS, *EFFORT_FIELDS}, {"repetition_penalty": "repeat_penalty"}
        return Dialect("LM Studio", frozenset(lacks), renamed=renamed, efforts=())
    return _ollama(model, address) if entries and _is_ollama(address) else None


def _no_switch(model: ServerModel, address: Address, route: str) -> str | None:
    """Say why thinking can't be switched off, if the server's prompt is the same either way."""
    greeting = {"model": model.model, "messages": [{"role": "user", "content": "Hello"}]}
    on, off = (
        json_object(address.ask(f"{address.root}/{route}", greeting | switch))
        for switch in ({}, {"chat_template_kwargs": THINKING_OFF})
    )
    if not on or not off:
        return f"its /{route} doesn't show the prompt"
    return "its chat template has no such switch" if on == off else None


def _is_ollama(address: Address) -> bool:
    with suppress(Unreachable):
        return address.ask(f"{address.root}/").text.startswith("Ollama")
    return False


def _ollama(model: ServerModel, address: Address) -> Dialect:
    shown = json_object(address.ask(f"{address.root}/api/show", {"model": model.model}))
    if not shown:
        raise StudyError(f"Ollama at {address.url} has no model `{model.model}`.")
    own = dict(re.findall(r"(?m)^(\w+) +(-?\d+(?:\.\d+)?) *$", str(shown.get("parameters"))))
    forced = {ours: float(own.get(name, usual)) for ours, (name, usual) in _OLLAMA.items()}
    remedy = (
        "A request can't change that. Make a model from a Modelfile whose PARAMETER lines set "
        "top_k and min_p as the condition does, and repeat_penalty to 1."
    )
    return Dialect("Ollama", _BEYOND_OPENAI, forced, remedy)
