"""From studies to a dataset: the versions of samples and items to use, and a variant's subset."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from studydb import frames as study_frames
from studydb.errors import StudyError
from studydb.frames import Frames
from studydb.models.status import SampleStatus
from studydb.phrases import as_text
from studydb.settings.analysis import Analysis, Variant
from studydb.study import Study
from thinkcost.analysis.attributes import attribute
from thinkcost.analysis.dataset import AnalysisOptions, Dataset, only_items

SHORT_HASH = 8


@dataclass(frozen=True)
class Selection:
    """The analyst's answers to what the data leave open. Nothing is mixed without one."""

    versions: tuple[str, ...] = ()  # hashes, or their beginnings
    pool_versions: bool = False
    old_trials: Literal["pool", "drop"] | None = None

    def __post_init__(self) -> None:
        if self.old_trials not in (None, "pool", "drop"):
            raise StudyError(f'`old_trials` is "pool" or "drop", not {self.old_trials!r}.')


NO_ANSWERS = Selection()


def load(
    study: Study,
    selection: Selection = NO_ANSWERS,
    variant: Variant | None = None,
    *,
    by: str | None = None,
    predictors: Sequence[str] | None = None,
) -> Dataset:
    """Read a study. `by` and `predictors` replace the variant's, and those the study's own."""
    settings, variant = study.settings, variant or Variant()
    rules = variant.rules(settings.exclusions)
    frames = _choose_versions(study_frames.load(study, rules), selection)
    frames = _subset(_choose_old_trials(frames, selection), variant)
    analysis = settings.analysis.changed(covariates=variant.covariates, by=variant.by).changed(
        by=by, predictors=predictors, parameters=settings.analysis.sizes(settings.models)
    )
    asked = frozenset(variant.exclusions.model_fields_set)
    return Dataset(frames, AnalysisOptions(settings.seed, rules, analysis, asked))


def combine(studies: Mapping[str, Dataset]) -> Dataset:
    """Make several studies the groups of one. Each keeps its own rules, covariates and fit."""

    def stacked(table: str, *ids: str) -> pd.DataFrame:
        parts = {name: getattr(data.frames, table) for name, data in studies.items()}
        return pd.concat(
            [
                rows.assign(study=name, **{key: f"{name}/" + rows[key].astype(str) for key in ids})
                for name, rows in parts.items()
            ],
            ignore_index=True,
        )

    items = stacked("items", "item_id")
    frames = Frames(
        items=items.fillna(dict.fromkeys(items.filter(regex="^option_[a-i]$"), "")),
        participants=stacked("participants", "participant_id"),
        trials=stacked("trials", "item_id", "participant_id"),
        samples=stacked("samples", "item_id"),
        versions=stacked("versions"),
        simulated=any(data.frames.simulated for data in studies.values()),
        attributes=("study",),
    )
    whole = Dataset(frames, AnalysisOptions(analysis=Analysis(by="study")))
    whole.groups, whole.grouping = dict(studies), whole.grouping._replace(level="studies")
    return whole


def find_variant(
    study: Study, name: str | None, covariates: Sequence[str] | None
) -> tuple[str, Variant | None]:
    """Give the name and the changes of a variant, if any is asked for.

    Covariates other than the study's own can change verdicts, so they make a variant too.
    """
    variant = _named_variant(study, name) if name else None
    usual = study.settings.analysis.changed(covariates=variant and variant.covariates).covariates
    if covariates is None or set(covariates) == set(usual):
        return name or "", variant
    words = re.sub(r"[^\w-]", "_", "-".join(covariates))[:60] or "no-covariates"
    changed = (variant or Variant()).model_copy(update={"covariates": tuple(covariates)})
    return f"{name}-with-{words}" if name else f"with-{words}", changed


def _named_variant(study: Study, name: str) -> Variant:
    variants = study.settings.variants
    if name not in variants:
        known = f"It has: {', '.join(variants)}." if variants else "It has none yet."
        raise StudyError(f"study.toml has no [variants.{name}]. {known}")
    if not re.fullmatch(r"[\w-]{1,100}", name):
        raise StudyError("A variant names a folder, so use only letters, digits, - and _.")
    return variants[name]


def _choose_versions(frames: Frames, selection: Selection) -> Frames:
    """Keep one version of each condition's samples, unless pooling was asked for."""
    samples, key = frames.samples, ["model", "condition"]
    for start in selection.versions:
        if not (start and samples["version"].str.startswith(start).any()):
            raise StudyError(f"No sample has the version `{start}`.")
    if not frames.versions.duplicated(key).any():
        return _with_samples(frames, samples)
    chosen = samples["version"].str.startswith(selection.versions)
    samples = samples[chosen | ~_any(chosen, samples, key)]
    # A version that only ever failed, as with a mistyped model, has nothing to be mixed in.
    replied = samples["status"] != SampleStatus.ERROR
    samples = samples[_any(replied, samples, [*key, "version"]) | ~_any(replied, samples, key)]
    frames = _with_samples(frames, samples)
    versions = frames.versions
    mixed = versions[versions.duplicated(key, keep=False)]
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
    """Tell whether any row of each row's group is marked."""
    return marked.groupby([rows[name] for name in group]).transform("any").astype(bool)


def _choose_old_trials(frames: Frames, selection: Selection) -> Frames:
    """Pool or drop the trials that saw an item before it was corrected."""
    trials = frames.trials
    old = trials["old_version"] & (trials["excluded"] == "")
    if old.any() and selection.old_trials is None:
        items = sorted(set(trials["item_id"][old]))
        raise StudyError(
            f"{old.sum():,} trials saw an older version of a corrected item "
            f"({', '.join(items[:5])}{', ...' if items[5:] else ''}). "
            "Give `--old-trials pool` or `--old-trials drop`."
        )
    if selection.old_trials == "drop":
        trials = trials.assign(excluded=trials["excluded"].mask(old, "old_version"))
    return replace(frames, trials=trials)


def _subset(frames: Frames, variant: Variant) -> Frames:
    wanted = np.ones(len(frames.items), bool)
    if variant.blocks:
        _require(variant.blocks, frames.items["block"], "block {}, which the study doesn't have")
        wanted &= frames.items["block"].isin(variant.blocks).to_numpy()
    for name, given in variant.where.items():
        values = attribute(frames, name).map(as_text, na_action="ignore")
        named = tuple(map(as_text, given if isinstance(given, tuple) else (given,)))
        _require(named, values, f"`{{}}`, which no item has as its `{name}`")
        wanted &= values.isin(named).to_numpy()
    if len(wanted) and not wanted.any():
        raise StudyError("No item meets every condition of the variant.")
    samples = frames.samples
    if variant.models:
        _require(variant.models, samples["model"], "the model `{}`, which has no samples")
        frames = replace(frames, samples=samples[samples["model"].isin(variant.models)])
    elif wanted.all():
        return frames
    frames = only_items(frames, wanted)
    return _with_samples(frames, frames.samples)


def _require(named: tuple[object, ...], present: pd.Series, fault: str) -> None:
    for name in named:
        if not present.eq(name).any():
            raise StudyError(f"The variant names {fault.replace('{}', str(name), 1)}.")
