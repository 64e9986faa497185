"""Writes models into study.toml: the panel of Arthur (2026), or any others."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import tomlkit
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from pydantic import ValidationError
from tomlkit.items import Table

from studydb import suite
from studydb.editing import editing_settings
from studydb.errors import StudyError
from studydb.models import panel, services
from studydb.models.replies import one_line
from studydb.settings import explain
from studydb.settings.models import DEFAULT, GREEDY, Model, ServerModel
from studydb.settings.presets import Trace, closed_maker, find_preset, has_fixed_sampling
from studydb.study import Study
from thinkcost.harness.backends.server import openrouter, probe
from thinkcost.harness.backends.server.connection import Address
from thinkcost.harness.paper import PAPER, Candidate
from thinkcost.harness.parsing.tokenizer import locate
from thinkcost.harness.run import changed_conditions, plan

PROMPT_ROOM = 2048  # tokens of an endpoint's context that the cap leaves to the prompt

Entry = dict[str, Any]  # a model's table in study.toml


def add_models(
    study: Study, ids: Sequence[str], via: str, settings: Entry, *, paper: bool = False
) -> dict[str, str]:
    """Add models to study.toml, all or none. One that is there already keeps its entry.

    Parameters
    ----------
    study : Study
    ids : sequence of str
        Ids on Hugging Face or OpenRouter, folders, or the names that a server has for them.
    via : str
        "openrouter", "vllm", "transformers", or the address of an OpenAI-style server.
    settings : dict
        Further lines for each new entry, such as `trace`. An endpoint may lower `max_tokens`.
    paper : bool
        Add the eight models of Arthur (2026) too, with that study's conditions.

    Returns
    -------
    dict of str to str
        Each model's name in study.toml, and where it runs in a few words.
    """
    _check_settings(settings)
    added, tables = {}, {}
    for candidate in _candidates(ids, paper):
        if _existing(study, candidate):
            added[candidate.name] = "there already"
        else:
            entry, added[candidate.name] = _new_entry([study], candidate, via, settings)
            tables[candidate.name] = _table(entry, candidate)
    with editing_settings(study) as document:
        _models_in(document).update(tables)
    return added


def add_to_suite(
    studies: Sequence[Study], ids: Sequence[str], via: str, settings: Entry, runs: int
) -> list[str]:
    """Give each study these models under the suite's condition, and list their names.

    `via` and `settings` also change an entry that is there. If that would make stored samples an
    old version, it raises, and no study is changed.
    """
    _check_settings(settings)
    entries = {c: _suite_entry(studies, c, via, settings) for c in _candidates(ids, paper=False)}
    names = [candidate.name for candidate in entries]
    with ExitStack() as stack:
        for study in sorted(studies, key=lambda study: study.folder):  # or two might deadlock
            document = stack.enter_context(editing_settings(study))
            models = _models_in(document)
            for candidate, shared in entries.items():
                own = models.unwrap().get(candidate.name, {})
                if (entry := _updated(own, shared, has_settings=bool(settings))) != own:
                    models[candidate.name] = _table(entry, candidate)
                condition = models[candidate.name]["conditions"][suite.CONDITION]
                condition["runs"] = max(runs, condition.get("runs", 1))
            edited = study.with_file("study.toml", tomlkit.dumps(document))
            if changes := changed_conditions(plan(edited, names)):
                raise StudyError(f"{changes[0]} Ask as before, or score into another folder.")
    return names


def _suite_entry(
    studies: Sequence[Study], candidate: Candidate, via: str, settings: Entry
) -> Entry:
    """Give the entry that the tasks share. A provider is asked only if it is new or changed."""
    existing = [entry for study in studies if (entry := _existing(study, candidate))]
    if there := next((entry for entry in existing if _suits(entry, via)), None):
        # A task's further conditions are its own, and may need files that only it has.
        entry = there | _only(there["conditions"][suite.CONDITION])
    else:
        entry = {"max_tokens": suite.MAX_TOKENS} | _only({"runs": 1})
    if settings or not there:
        entry, _ = _new_entry(studies, candidate, via, entry | settings)
    return entry


def _only(condition: Entry) -> Entry:
    """Give the lines of an entry whose one condition is the suite's."""
    return {"main_condition": suite.CONDITION, "conditions": {suite.CONDITION: condition}}


def _suits(entry: Entry, via: str) -> bool:
    return _via(entry) == via and suite.CONDITION in entry.get("conditions", {})


def _updated(own: Entry, shared: Entry, *, has_settings: bool) -> Entry:
    """Bring one study's entry into line with the shared one. Its further conditions stay."""
    if own and _suits(own, _via(shared)):
        return own | shared | {"conditions": own["conditions"]} if has_settings else own
    return shared | {"conditions": own.get("conditions", {}) | shared["conditions"]}


def _models_in(document: tomlkit.TOMLDocument) -> Any:
    return document.setdefault("models", tomlkit.table(is_super_table=True))


def _via(entry: Entry) -> str:
    if entry["backend"] != "openai":
        return str(entry["backend"])
    return "openrouter" if entry.get("provider") else str(entry["base_url"])


def _check_settings(settings: Mapping[str, Any]) -> None:
    if taken := settings.keys() & {"backend", "model", "base_url"}:
        raise StudyError(f"`{min(taken)}` can't be set, as it follows from the id and `via`.")
    try:
        ServerModel.model_validate(
            {"model": "any", "trace": "think", "provider": "any", **settings}
        )
    except ValidationError as error:
        raise StudyError(explain(error)) from error


def _candidates(ids: Sequence[str], paper: bool) -> list[Candidate]:
    found = {candidate.name: candidate for candidate in PAPER} if paper else {}
    for candidate in map(_candidate, ids):
        if found.setdefault(candidate.name, candidate).model != candidate.model:
            raise StudyError(f"Two of these models would both be called `{candidate.name}`.")
    if not found:
        raise StudyError("Name a model, or ask for those of Arthur (2026).")
    return list(found.values())


def _candidate(given: str) -> Candidate:
    """Name a model. Those in PAPER go by their short names too, but come without conditions."""
    preset = find_preset(given)
    model = preset.hub_id if preset else given
    for known in PAPER:
        if model == known.model or given.lower() == known.name:
            return Candidate(known.name, known.model, known.gpus)
    name = re.sub(r"\W+", "-", model.rstrip("/").rpartition("/")[2].lower()).strip("-")
    if not name:
        raise StudyError(f"`{given}` names no model.")
    return Candidate(name[:80], model)


def _existing(study: Study, candidate: Candidate) -> Entry | None:
    """Give the entry that the study has for the model already."""
    if (model := study.settings.models.get(candidate.name)) is None:
        return None
    if model.hub_id != candidate.model:
        raise StudyError(
            f"study.toml has another model called `{candidate.name}`. Rename that one."
        )
    return {"backend": model.backend} | model.model_dump(mode="json", exclude_defaults=True)


def _new_entry(
    studies: Sequence[Study], candidate: Candidate, via: str, settings: Entry
) -> tuple[Entry, str]:
    """Work out a model's entry, and say in a few words where it will run."""
    entry: Entry = {"backend": via, "model": candidate.model, "conditions": candidate.conditions}
    entry |= settings
    if find_preset(candidate.model):
        entry.pop("trace", None)
    if via in ("vllm", "transformers"):
        how = _in_process(entry, candidate, studies[0].folder)
    elif via == "openrouter":
        how = _on_openrouter(entry, studies)
    elif via.startswith(("http://", "https://")):
        how = _at_address(entry, via)
    else:
        raise StudyError(f"`{via}` is not openrouter, vllm, transformers or a server's address.")
    if (model := _validated(entry)).hides_trace:
        how += ". Its thinking is hidden, so the count is the provider's own"
    if model.sampling(model.main).default_sampling:
        how += f". Its main condition, `{model.main}`, has the provider's default sampling"
    return entry, how


def _in_process(entry: Entry, candidate: Candidate, folder: Path) -> str:
    preset = find_preset(candidate.model)
    blank = {name for name, c in entry["conditions"].items() if "temperature" not in c} - {GREEDY}
    if blank and not (preset and preset.recommended):
        own = _own_sampling(locate(folder, entry.get("weights") or candidate.model))
        entry["conditions"] = {
            name: {**own, **condition} if name in blank else condition
            for name, condition in entry["conditions"].items()
        }
    if entry["backend"] == "vllm" and (gpus := candidate.gpus):
        if gpus.count > 1:
            entry["options"] = {"tensor_parallel_size": gpus.count} | entry.get("options", {})
        return f"vllm. {gpus}"
    return str(entry["backend"])


def _own_sampling(source: str) -> dict[str, float]:
    """Read the sampling that a model's own generation_config.json recommends, or else plain T 1."""
    name, config = "generation_config.json", {}
    try:
        with suppress(FileNotFoundError, RemoteEntryNotFoundError):
            path = Path(source, name) if Path(source).is_dir() else hf_hub_download(source, name)
            config = dict(json.loads(Path(path).read_bytes()))
    except Exception as error:  # the hub, the disk and the file itself each fail their own way
        raise StudyError(f"The {name} of {source} can't be read: {one_line(error)}") from error
    named = {key: config.get(key) for key in ("temperature", "top_p", "top_k", "min_p")}
    return {"temperature": 1.0} | {key: value for key, value in named.items() if value}


def _at_address(entry: Entry, url: str) -> str:
    entry |= {"backend": "openai", "base_url": url}
    if key_name := services.KEY_NAMES.get(services.address_of(url)):
        entry.setdefault("api_key_env", key_name)
    _settle_trace(entry, "hidden" if closed_maker(entry["model"]) else None)
    model = _validated(entry)
    assert isinstance(model, ServerModel)
    dialect = probe.by_host(model, url) or probe.by_maker(model, url)
    if dialect and "temperature" in dialect.lacks:
        entry.setdefault("main_condition", DEFAULT)
    if dialect and (effort := dialect.thinking_on.get("reasoning_effort")):
        # So that the effort which is sent is also recorded.
        conditions: Entry = {model.main: {}, **entry["conditions"]}
        entry["conditions"] = {name: {"effort": effort, **c} for name, c in conditions.items()}
    return url


def _on_openrouter(entry: Entry, studies: Sequence[Study]) -> str:
    entry["backend"] = "openai"
    draft = _validated({"trace": "none", "provider": "any"} | entry)
    assert isinstance(draft, ServerModel)
    address = Address.of(draft, studies[0].env)
    listed = openrouter.endpoints(address, draft.served_id)
    if not draft.preset:
        about = openrouter.about(address, draft.model)
        _settle_trace(entry, about.trace)
        if about.hugging_face_id:
            entry.setdefault("tokenizer", about.hugging_face_id)
    if "provider" in entry:
        listed = [endpoint for endpoint in listed if endpoint.is_called(entry["provider"])]
    model = _validated({"provider": "any"} | entry)
    assert isinstance(model, ServerModel)
    samplings = {name: model.sampling(name) for name in model.all_conditions}
    prompt = max(PROMPT_ROOM, *(panel.longest_prompt(study) // 2 for study in studies))
    if (best := openrouter.choose(model, listed, samplings, prompt)) is None:
        raise StudyError(f"No endpoint of {model.served_id} can run all its conditions today.")
    cap = min(best.room(prompt), model.max_tokens)
    prices = [float(f"{p * 1e6:.6g}") for p in (best.pricing.prompt, best.pricing.completion)]
    entry |= {"provider": best.tag, "max_tokens": cap}
    entry |= {"input_price": prices[0], "output_price": prices[1]}
    precision = best.quantization if best.bits else "precision not stated"
    return (
        f"{best.tag} ({precision}), up to {cap:,} tokens a reply, "
        f"${prices[0]:g} in and ${prices[1]:g} out a million tokens"
    )


def _settle_trace(entry: Entry, found: Trace | None) -> None:
    """Put in the trace that was found. The user's word stands, unless it would count a summary."""
    if found and ("trace" not in entry or (found == "hidden" and entry["trace"] != "none")):
        entry["trace"] = found
    if entry.get("trace") == "hidden" or has_fixed_sampling(entry["model"]):
        entry.setdefault("main_condition", DEFAULT)


def _validated(entry: Entry) -> Model:
    if not (entry.get("trace") or entry.get("trace_markers") or find_preset(entry["model"])):
        raise StudyError(
            f"`{entry['model']}` has no preset, so give --trace: think (between <think> and "
            "</think>), harmony, hidden (only the provider can count it) or none."
        )
    try:
        return Model.model_validate(entry)
    except ValidationError as error:
        raise StudyError(f"{entry['model']}: {explain(error)}") from error


def _table(entry: Entry, candidate: Candidate) -> Table:
    lines = [f"{key} = {_inline(value)}" for key, value in entry.items() if key != "conditions"]
    if candidate.name == "kimi-k2" and "trust_remote_code" not in entry:
        lines.append(
            "trust_remote_code = false  # its tokenizer is code from its repository: read it first"
        )
    for name, condition in entry.get("conditions", {}).items():
        lines.append(f"conditions.{tomlkit.key(name).as_string()} = {_inline(condition)}")
    if entry["backend"] == "vllm" and candidate.gpus:
        lines.append(f"# {candidate.gpus}")
    table = tomlkit.parse("\n[entry]\n" + "\n".join(lines) + "\n")["entry"]
    assert isinstance(table, Table)
    return table


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{tomlkit.key(key).as_string()} = {_inline(v)}" for key, v in value.items())
        return "{ " + ", ".join(pairs) + " }"
    return str(tomlkit.item(value).as_string())
