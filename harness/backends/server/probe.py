"""Finds out which server is at an address, and whether it can do what the conditions say."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from studydb.errors import StudyError
from studydb.models.panel import Request, samplings_of
from studydb.settings.models import Sampling, ServerModel
from thinkcost.harness.backends.server import openrouter
from thinkcost.harness.backends.server.connection import Address, Unreachable, json_object
from thinkcost.harness.backends.server.dialect import (
    EXTENSIONS,
    Dialect,
    check_conditions,
    needed,
)
from thinkcost.harness.budget import CHARACTERS_A_TOKEN
from thinkcost.harness.parsing.tokenizer import THINKING_OFF

_BEYOND_OPENAI = frozenset(
    {*EXTENSIONS, "top_k", "min_p", "repetition_penalty", "chat_template_kwargs"}
)
# Ollama's name for each field that its OpenAI route drops, and the value that it then applies.
_OLLAMA = {
    "top_k": ("top_k", 40),
    "min_p": ("min_p", 0),
    "repetition_penalty": ("repeat_penalty", 1.1),
}


def probe(model: ServerModel, address: Address, requests: Sequence[Request]) -> Dialect:
    """Raises if some request wouldn't run as it is recorded. It costs nothing."""
    samplings = samplings_of(requests)
    if model.provider:
        longest = max(len(request.prompt) for request in requests) // CHARACTERS_A_TOKEN
        dialect = openrouter.find_dialect(model, address, samplings, longest)
    else:
        dialect = by_host(model, address.url) or _by_asking(model, address, samplings)
    check_conditions(model, dialect, samplings)
    return dialect


def caveats(model: ServerModel, dialect: Dialect, requests: Sequence[Request]) -> list[str]:
    """What can't be made sure of, but is no reason to stop."""
    samplings, found = samplings_of(requests).values(), []
    if "seed" in dialect.lacks and any(sampling.temperature for sampling in samplings):
        found.append(f"{dialect.name} takes no seed, so sampled runs can't be repeated.")
    filters = set().union(*map(needed, samplings)) & _BEYOND_OPENAI
    if filters and not dialect.is_known:
        found.append(f"{dialect.name} is of no known kind: check that it applies {min(filters)}.")
    return found


def by_host(model: ServerModel, url: str) -> Dialect | None:
    """Services that list no fields, by what their documentation says."""
    match urlsplit(url).hostname:
        case "api.groq.com":
            return Dialect("Groq", _BEYOND_OPENAI)
        case "api.fireworks.ai":
            return Dialect("Fireworks", frozenset({*EXTENSIONS, "chat_template_kwargs"}))
        case "api.deepseek.com":
            ignored = () if model.trace == "none" else ("temperature", "top_p")
            return Dialect("DeepSeek's API", _BEYOND_OPENAI | {"seed", *ignored})
    return None


def _by_asking(model: ServerModel, address: Address, samplings: Mapping[str, Sampling]) -> Dialect:
    """A server need not have /models. One that doesn't is sent everything."""
    listed = json_object(address.ask(f"{address.url}/models")).get("data")
    entries = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
    owners = {str(entry.get("owned_by")) for entry in entries}
    wants_off = any(sampling.thinking is False for sampling in samplings.values())
    if "vllm" in owners:
        if model.model not in (served := [str(entry.get("id")) for entry in entries]):
            raise StudyError(f"{address.url} serves {', '.join(served)}, and not {model.model}.")
        wants_budget = any(sampling.thinking_budget for sampling in samplings.values())
        return Dialect(
            "vLLM's server",
            no_thinking_off=_no_switch(model, address, "tokenize") if wants_off else None,
            no_budget=_no_budget(model, address) if wants_budget else None,
        )
    if "llamacpp" in owners:
        off = _no_switch(model, address, "apply-template") if wants_off else None
        return Dialect("llama.cpp's server", no_thinking_off=off)
    if "sglang" in owners:
        return Dialect("SGLang")
    if entries and _is_ollama(address):
        return _ollama(model, address)
    return Dialect(address.url, is_known=False)


def _no_switch(model: ServerModel, address: Address, route: str) -> str | None:
    """A chat template ignores a switch that it lacks, so this compares what the server's writes."""
    on, off = (
        json_object(address.ask(f"{address.root}/{route}", _greeting(model) | switch))
        for switch in ({}, {"chat_template_kwargs": THINKING_OFF})
    )
    if not on or not off:
        return f"its /{route} doesn't show the prompt"
    return "its chat template has no such switch" if on == off else None


def _no_budget(model: ServerModel, address: Address) -> str | None:
    """An older vLLM ignores the field, and so takes even a budget that makes no sense."""

    def takes(budget: int) -> bool:
        body = _greeting(model) | {"max_tokens": 1, "thinking_token_budget": budget}
        return address.ask(f"{address.url}/chat/completions", body).is_success

    if takes(-2):
        return "this version is too old"
    return None if takes(1) else "start it with --reasoning-parser"


def _greeting(model: ServerModel) -> dict[str, object]:
    return {"model": model.model, "messages": [{"role": "user", "content": "Hello"}]}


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
