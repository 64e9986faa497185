"""Reads a task's items, trials and settings, and the reference model's counts."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from studydb.design.formats import LETTERS
from studydb.design.items import Item
from studydb.suite import CONDITION, ITEMS, OTHER_WORDS, REFERENCE, VERSION
from studydb.suite.items import OPTION_CODES, WRITERS, shuffled


def folder(task: str) -> Path:
    return Path(__file__).parent / "tasks" / task


def in_order(item_ids: list[str]) -> list[str]:
    """Put items in the protocol's random order. A run on fewer items takes the first ones."""
    return shuffled(item_ids, VERSION)


def items(task: str) -> list[Item]:
    """Give the task's items. Their ids alone decide which are chosen, never their outcome."""
    rows = _read(task, "items").set_index("item_id", drop=False)
    chosen = rows.loc[in_order(list(rows.index))[:ITEMS]]
    return [replace(WRITERS[task](row), block=1) for row in chosen.to_dict("records")]


def settings(task: str) -> dict[str, Any]:
    """Give the `[exclusions]` and `[analysis]` of the task's study.toml."""
    given = tomllib.loads((folder(task) / "settings.toml").read_text(encoding="utf-8"))
    given["analysis"]["materials"] += f" {OTHER_WORDS}"
    given["analysis"]["count_truncated"] = True  # dropping such traces would drop the hardest items
    return given


def trials(task: str, chosen: list[Item]) -> pd.DataFrame:
    """Give the participants' trials on the chosen items, in the shape that is stored."""
    keys = {item.item_id: item.answer for item in chosen}
    rows = _read(task, "trials")
    rows = rows[rows["item_id"].isin(keys)].astype({"rt_ms": float}).assign(choice="")
    if "participant_id" not in rows:
        return rows.assign(participant_id="means", kind="means")
    rows["participant_id"] = "p" + rows["participant_id"].str.zfill(3)
    if "said" in rows:
        letters = dict(zip(OPTION_CODES[task], LETTERS, strict=False))
        return rows.assign(choice=rows["said"].map(letters))
    rows["correct"] = rows["correct"].eq("1").astype("boolean")
    if chosen[0].options:  # of two options, the score tells which was chosen
        right = rows["item_id"].map(keys)
        rows["choice"] = right.where(rows["correct"], right.map({"A": "B", "B": "A"}))
    return rows


def reference_samples(task: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Give the reference model's real counts and answers, and the settings that it ran with."""
    ran = tomllib.loads((folder(task).parent / "reference.toml").read_text(encoding="utf-8"))
    counts = dict.fromkeys(("run", "prompt_tokens", "thinking_tokens"), "Int64")
    samples = _read(task, "reference").replace({"thinking_tokens": {"": None}}).astype(counts)
    named = samples.assign(model=REFERENCE, condition=CONDITION, main=True)
    return named.assign(count_source="ids"), ran


def _read(task: str, name: str) -> pd.DataFrame:
    return pd.read_csv(folder(task) / f"{name}.csv", dtype=str, keep_default_na=False)
