"""Writes models into study.toml: the paper's panel, or any others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.items import Table

from studydb.editing import editing_settings
from studydb.errors import StudyError
from studydb.models import panel, samples
from studydb.settings import explain
from studydb.settings.models import Model, ServerModel
from studydb.settings.presets import Trace, find_preset
from studydb.study import Study
from thinkcost.harness.backends.server import openrouter
from thinkcost.harness.backends.server.connection import Address
from thinkcost.harness.preview import describe_total, estimate

PROMPT_ROOM = 2048  # tokens of an endpoint's context that the cap leaves to the prompt


@dataclass(frozen=True)
class _Entry:
    name: str
    model: str
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict)
    gpus: int = 1  # of 80 GB, as a start


def _sampled(runs: int) -> dict[str, dict[str, Any]]:
    return {"recommended": {"runs": runs}, "hot": {"temperature": 2, "runs": runs}}


_EFFORTS = {level: {"temperature": 0, "effort": level} for level in ("low", "high")}
PAPER = (
    _Entry("gpt-oss-20b", "openai/gpt-oss-20b", _sampled(25) | _EFFORTS),
    _Entry("gpt-oss-120b", "openai/gpt-oss-120b"),
    _Entry("qwen3-32b", "Qwen/Qwen3-32B", _sampled(25)),
    _Entry("qwen3-235b", "Qwen/Qwen3-235B-A22B-Thinking-2507", gpus=8),
    _Entry("deepseek-r1", "deepseek-ai/DeepSeek-R1", _sampled(10), gpus=8),
    _Entry("glm-4-5-air", "zai-org/GLM-4.5-Air", gpus=4),
    _Entry("kimi-k2", "moonshotai/Kimi-K2-Thinking", gpus=8),
    _Entry("deepseek-v3", "deepseek-ai/DeepSeek-V3", gpus=8),
)


@dataclass(frozen=True)
class Added:
    """A model that is now in study.toml."""

    name: str
    how: str  # where it runs, in a few words


def add_models(
    study: Study,
    ids: Sequence[str] = (),
    *,
    via: str,
    paper: bool = False,
    trace: Trace | None = None,
) -> list[Added]:
    """Add models to study.toml, all or none. One that is there already stays as it is.

    Parameters
    ----------
    study : Study
    ids : sequence of str
        Ids on Hugging Face or OpenRouter, folders, or the names that a server has for them.
    via : str
        "openrouter", "vllm", "transformers", or the address of an OpenAI-style server.
    paper : bool
        Add the paper's eight models too, with its conditions.
    trace : {"think", "harmony", "none"}, optional
        How the models that have no preset mark their thinking.

    Returns
    -------
    list of Added
    """
    entries = {entry.name: entry for entry in (PAPER if paper else ())}
    for entry in map(_entry, ids):
        if entries.setdefault(entry.name, entry).model != entry.model:
            raise StudyError(f"Two of these models would both be called `{entry.name}`.")
    if not entries:
        raise StudyError("Name a model, or ask for the paper's.")
    added, tables = [], {}
    for name, entry in entries.items():
        preset = find_preset(entry.model)
        if there := study.settings.models.get(name):
            if there.hub_id != (preset.hub_id if preset else entry.model):
                raise StudyError(f"study.toml has another model called `{name}`. Rename that one.")
            added.append(Added(name, "there already, and left as it is"))
            continue
        if not preset and not trace:
            raise StudyError(
                f"`{entry.model}` has no preset, so name its trace: think (between <think> and "
                "</think>), harmony or none."
            )
        settings, how = _settings(study, entry, via, {} if preset else {"trace": trace})
        added.append(Added(name, how))
        tables[name] = _table(settings, entry)
    if tables:
        with editing_settings(study) as document:
            models = document.setdefault("models", tomlkit.table(is_super_table=True))
            for name, table in tables.items():
                models[name] = table
    return added


def describe_plan(study: Study, names: Sequence[str]) -> str:
    """How many requests these models have pending, and what those should cost."""
    works = [samples.missing(study, name) for name in names]
    costs = [cost for w in works for c in w.versions if (cost := estimate(study, w, c))]
    return describe_total(sum(len(work.requests) for work in works), costs)


def _entry(given: str) -> _Entry:
    """The paper's models go by their short names too. Alone, one has only `greedy`."""
    preset = find_preset(given)
    model = preset.hub_id if preset else given
    for entry in PAPER:
        if model == entry.model or given.lower() == entry.name:
            return _Entry(entry.name, entry.model, gpus=entry.gpus)
    name = re.sub(r"\W+", "-", model.rstrip("/").rpartition("/")[2].lower()).strip("-")
    if not name:
        raise StudyError(f"`{given}` names no model.")
    return _Entry(name[:80], model)


def _settings(
    study: Study, entry: _Entry, via: str, known: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    if via in ("vllm", "transformers"):
        settings = {"backend": via, "model": entry.model, **known}
        if via == "vllm" and entry.gpus > 1:
            settings["options"] = {"tensor_parallel_size": entry.gpus}
            return settings, f"vllm, on {entry.gpus} GPUs"
        return settings, via
    settings = {"backend": "openai", "model": entry.model, **known}
    if via == "openrouter":
        return _on_openrouter(study, entry, settings)
    if not via.startswith(("http://", "https://")):
        raise StudyError(f"`{via}` is not openrouter, vllm, transformers or a server's address.")
    return settings | {"base_url": via}, via


def _on_openrouter(
    study: Study, entry: _Entry, settings: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    try:
        model = Model.model_validate(settings | {"provider": "any", "conditions": entry.conditions})
    except ValidationError as error:
        raise StudyError(f"{entry.name}: {explain(error)}") from error
    assert isinstance(model, ServerModel)
    address = Address.of(model, study.env)
    samplings = {name: model.sampling(name) for name in model.all_conditions}
    prompt = max(PROMPT_ROOM, panel.longest_prompt(study) // 2)
    best = openrouter.choose(
        model, openrouter.endpoints(address, model.served_id), samplings, prompt
    )
    if best is None:
        raise StudyError(f"No endpoint of {model.served_id} can run all its conditions today.")
    if not model.preset and (hub_id := openrouter.about(address, model.model).hugging_face_id):
        settings["tokenizer"] = hub_id
    cap = min(best.room(prompt), model.max_tokens)
    prices = [float(f"{p * 1e6:.6g}") for p in (best.pricing.prompt, best.pricing.completion)]
    chosen = {"provider": best.tag, "max_tokens": cap}
    chosen |= {"input_price": prices[0], "output_price": prices[1]}
    precision = best.quantization if best.bits else "precision not stated"
    how = (
        f"{best.tag} ({precision}), up to {cap:,} tokens a reply, "
        f"${prices[0]:g} in and ${prices[1]:g} out a million tokens"
    )
    return settings | chosen, how


def _table(settings: dict[str, Any], entry: _Entry) -> Table:
    lines = [f"{key} = {_inline(value)}" for key, value in settings.items()]
    if entry.name == "kimi-k2":
        lines.append(
            "trust_remote_code = false  # its tokenizer is code from its repository: read it first"
        )
    lines += [f"conditions.{name} = {_inline(value)}" for name, value in entry.conditions.items()]
    table = tomlkit.parse("\n[entry]\n" + "\n".join(lines) + "\n")["entry"]
    assert isinstance(table, Table)
    return table


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(v)}" for key, v in value.items()) + " }"
    return str(tomlkit.item(value).as_string())
