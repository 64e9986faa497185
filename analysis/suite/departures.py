"""How a model's run differs from the protocol, judged by its stored samples."""

from collections.abc import Collection, Mapping

import pandas as pd

from studydb import suite
from studydb.phrases import counted
from studydb.settings.presets import find_preset
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.phrasing import listed, span

# A provider fails now and then. A run that lacks no more than this is still a whole one.
MISSING_SHARE = 0.05


def departures(
    rows: pd.DataFrame, studies: Mapping[str, Dataset], changed: Collection[str]
) -> list[str]:
    """Name each difference, for one model's rows of the table `tasks`."""
    said = []
    standard = [task for task in rows["task"] if task in suite.TASKS]
    if len(standard) < len(suite.TASKS):
        said.append(f"{len(standard)} of the {len(suite.TASKS)} tasks")
    if others := len(rows) - len(standard):
        said.append(counted(others, "other task"))
    if edited := [task for task in standard if task in changed]:
        said.append(f"changed settings in {listed(edited)}")

    ran = pd.DataFrame(_ran(studies[r.task], r.model, r.condition) for r in rows.itertuples())
    if (ran["items"] < (1 - MISSING_SHARE) * ran["wanted"]).any():
        said.append(f"{span(ran['items'])} items a task")
    if ((ran["runs"] - suite.RUNS).abs() > MISSING_SHARE * suite.RUNS).any():
        runs = span(ran["runs"], digits=int((ran["runs"].round(1) % 1).any()))
        said.append(f"{runs} {'run' if runs == '1' else 'runs'} an item")
    if ran["cap"].isna().any():
        said.append("an unknown token cap")
    elif (ran["cap"] != suite.MAX_TOKENS).any():
        said.append(f"a cap of {span(ran['cap'])} tokens")
    if (ran["cut_early"] > MISSING_SHARE).any():
        said.append("replies cut short of the cap")
    if ran["is_changed"].any() or (rows["condition"] != suite.CONDITION).any():
        said.append("other sampling or thinking")
    return said


def _ran(study: Dataset, model: str, condition: str) -> dict[str, object]:
    """Describe what one model ran on one task."""
    key = pd.DataFrame({"model": [model], "condition": [condition]})
    samples = study.frames.samples.merge(key).query("excluded == ''")
    spec = study.frames.versions.merge(key)["spec"].iloc[-1]
    cap, preset = spec.get("max_tokens"), find_preset(str(spec.get("model")))
    usual: dict[str, object] = dict.fromkeys(("thinking", "thinking_budget", "instructions"))
    if preset and not spec.get("default_sampling"):
        usual |= {**preset.recommended, "effort": preset.effort}
    cut_early = samples["status"].eq("truncated") & (samples["thinking_tokens"] < (cap or 0) / 2)
    items = samples["item_id"].nunique()
    return {
        "items": items,
        "wanted": min(len(study.items), suite.ITEMS),
        "runs": len(samples) / max(items, 1),
        "cap": cap,
        "cut_early": cut_early.sum() / max(len(samples), 1),
        "is_changed": any(spec.get(name) != value for name, value in usual.items()),
    }
