"""Which rows an analysis uses: versions of samples and items, and a variant's subset."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from studydb import frames as study_frames
from studydb.errors import StudyError
from studydb.frames import Frames
from studydb.settings.analysis import Variant
from studydb.study import Study
from thinkcost.analysis.dataset import Dataset

SHORT_HASH = 8


@dataclass(frozen=True)
class Selection:
    """The analyst's answers to what the data leave open. Nothing is mixed without one."""

    versions: tuple[str, ...] = ()  # hashes, or their beginnings
    pool_versions: bool = False
    old_trials: Literal["pool", "drop"] | None = None


def load(study: Study, selection: Selection, variant: Variant | None = None) -> Dataset:
    settings, variant = study.settings, variant or Variant()
    frames = study_frames.load(study, variant.rules(settings.exclusions))
    frames = _subset(_settle_items(_settle_samples(frames, selection), selection), variant)
    stated = {name: model.parameters for name, model in settings.models.items()}
    parameters = {name: size for name, size in stated.items() if size}
    return Dataset(frames, settings.seed, parameters | settings.analysis.parameters)


def find_variant(study: Study, name: str) -> Variant:
    variants = study.settings.variants
    if name not in variants:
        known = f"It has: {', '.join(variants)}." if variants else "It has none yet."
        raise StudyError(f"study.toml has no [variants.{name}]. {known}")
    if not re.fullmatch(r"[\w-]{1,100}", name):
        raise StudyError("A variant names a folder, so use only letters, digits, - and _.")
    return variants[name]


def _settle_samples(frames: Frames, selection: Selection) -> Frames:
    samples, arm = frames.samples, ["model", "condition"]
    for start in selection.versions:
        if not (start and samples["version"].str.startswith(start).any()):
            raise StudyError(f"No sample has the version `{start}`.")
    chosen = samples["version"].str.startswith(selection.versions)
    samples = samples[chosen | ~_any(chosen, samples, arm)]
    # A version that only ever failed, as with a mistyped model, has nothing to be mixed in.
    replied = samples["status"] != "error"
    samples = samples[_any(replied, samples, [*arm, "version"]) | ~_any(replied, samples, arm)]
    frames = _with_samples(frames, samples)
    versions = frames.versions
    mixed = versions[versions.duplicated(arm, keep=False)]
    if len(mixed) and not selection.pool_versions:
        lines = [
            f"  {v.model}, {v.condition}: {v.version[:SHORT_HASH]} "
            f"({v.samples:,} samples, from {v.created_at:%Y-%m-%d %H:%M} UTC)"
            for v in mixed.itertuples()
        ]
        raise StudyError(
            "Samples of different versions would be mixed. Name the one to use of each with "
            "`--use-version HASH`, or give `--pool-versions`.\n" + "\n".join(lines)
        )
    return frames


def _with_samples(frames: Frames, samples: pd.DataFrame) -> Frames:
    """Keep only these samples, and their versions with a count of each."""
    counts = samples.groupby(["model", "condition", "version"]).size().reset_index(name="samples")
    versions = frames.versions.drop(columns="samples", errors="ignore").merge(counts)
    return replace(frames, samples=samples, versions=versions)


def _any(marked: pd.Series, rows: pd.DataFrame, group: list[str]) -> pd.Series:
    """Whether any row of each row's group is marked."""
    return marked.groupby([rows[name] for name in group]).transform("any").astype(bool)


def _settle_items(frames: Frames, selection: Selection) -> Frames:
    trials = frames.trials
    old = trials["old_version"] & (trials["excluded"] == "")
    if old.any() and selection.old_trials is None:
        items = sorted(set(trials["item_id"][old]))
        raise StudyError(
            f"{old.sum():,} trials saw an older version of a mended item "
            f"({', '.join(items[:5])}{', ...' if items[5:] else ''}). "
            "Give `--old-trials pool` or `--old-trials drop`."
        )
    if selection.old_trials == "drop":
        trials = trials.assign(excluded=trials["excluded"].mask(old, "old_version"))
    return replace(frames, trials=trials)


def _subset(frames: Frames, variant: Variant) -> Frames:
    items, trials, samples = frames.items, frames.trials, frames.samples
    if variant.models:
        _require(variant.models, samples["model"], "the model `{}`, which has no samples")
        samples = samples[samples["model"].isin(variant.models)]
    if variant.blocks:
        _require(variant.blocks, items["block"], "block {}, which the study doesn't have")
        items = items[items["block"].isin(variant.blocks)]
        trials, samples = (f[f["item_id"].isin(items["item_id"])] for f in (trials, samples))
    return _with_samples(replace(frames, items=items, trials=trials), samples)


def _require(named: tuple[object, ...], present: pd.Series, fault: str) -> None:
    for name in named:
        if not present.eq(name).any():
            raise StudyError(f"The variant names {fault.format(name)}.")
