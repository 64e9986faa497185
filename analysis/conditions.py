"""A model's samples under one condition, and the measures of each item that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from studydb.design.formats import LETTERS
from studydb.design.scoring import canonical
from studydb.io.imports.bulk import UNSTATED
from studydb.models.status import SampleStatus
from studydb.settings.models import DEFAULT, GREEDY
from studydb.settings.presets import Effort
from thinkcost.analysis.stats import Floats, Ints, Mask
from thinkcost.analysis.stats.attenuation import jackknife_variance
from thinkcost.analysis.stats.estimates import group_means, ln_counts, plurality

ENSEMBLE = "ensemble"
AT_THE_CAP = (SampleStatus.TRUNCATED, SampleStatus.LOOPED)
EFFORTS: tuple[str, ...] = get_args(Effort)
# A run that has replies to this share of its condition's prompts counts as whole.
WHOLE_RUN = 0.9


class ConditionKind(StrEnum):
    """What a condition tries."""

    GREEDY = "greedy"
    SAMPLED = "sampled"
    EFFORT = "effort"
    WORDING = "wording"
    THINKING_OFF = "thinking_off"
    BUDGET = "budget"
    OTHER = "other"


# The experiments on thinking, each with its setting. One that combines them is of the first kind.
EXPERIMENTS = {
    ConditionKind.BUDGET: "thinking_budget",
    ConditionKind.THINKING_OFF: "thinking",
    ConditionKind.WORDING: "instructions",
}


class ConditionKey(NamedTuple):
    model: str
    condition: str


class Setup(NamedTuple):
    """The settings that tell a model's conditions apart. The defaults are greedy's."""

    thinking_budget: int | None = None
    thinking: bool = True
    instructions: str = ""
    effort: str = "medium"
    temperature: float = 0


class Length(NamedTuple):
    """A length covariate, as logs. Without one the values are all 0, which takes nothing out."""

    name: str
    values: Floats


class Runs(NamedTuple):
    """(runs, items) arrays: thinking tokens, and the counted samples that they came from."""

    totals: Floats
    counts: Floats


def best_length(ln_prompt: Floats, ln_words: Floats, needed: Mask) -> Length:
    """Choose the length that more of the needed items have, if over half of them do."""
    choices = [Length("prompt_tokens", ln_prompt), Length("word_count", ln_words)]
    needed = needed if needed.any() else ~needed
    known = [np.isfinite(choice.values[needed]).sum() for choice in choices]
    if max(known) <= needed.sum() / 2:
        return Length("none", np.zeros(len(needed)))
    return choices[int(np.argmax(known))]


def ballots(samples: pd.DataFrame) -> Ints:
    """Number the distinct answers: 0 for the correct one, and -1 where none was scored."""
    codes, choices = pd.factorize(samples["choice"])
    distinct = pd.factorize(np.array([canonical(choice) for choice in choices], object))[0]
    right = samples["correct"].to_numpy(float, na_value=np.nan)
    return np.select([right == 1, right == 0], [0, distinct[codes] + 1], -1)


@dataclass(frozen=True, eq=False)
class ModelCondition:
    """One model under one condition. Its arrays have an entry for each item, or each sample."""

    model: str
    name: str
    # With `item`, the item's position; `ballot`; and `right`: 1, 0 or NaN without a scored choice.
    samples: pd.DataFrame
    ln_words: Floats
    spec: Mapping[str, object]  # what its version records
    main: bool  # the model's others are compared with it

    @property
    def key(self) -> ConditionKey:
        return ConditionKey(self.model, self.name)

    @cached_property
    def runs(self) -> int:
        return int(self.samples["run"].nunique())

    @property
    def temperature(self) -> float | None:
        stated = self.spec.get("temperature")
        return stated if isinstance(stated, int | float) else None

    @property
    def effort(self) -> str | None:
        named = (self.spec.get("effort"), self.name)
        return next((str(level) for level in named if level in EFFORTS), None)

    @property
    def instructions(self) -> str:
        """The file that it read in place of the participants' instructions, if any."""
        return str(self.spec.get("instructions") or "")

    @property
    def budget(self) -> int | None:
        stated = self.spec.get("thinking_budget")
        return int(stated) if isinstance(stated, int | float) else None

    @cached_property
    def setup(self) -> Setup:
        # Repeated runs were sampled, though an import may not say at what temperature.
        is_sampled = self.runs > 1 or bool(self.spec.get("default_sampling"))
        return Setup(
            thinking_budget=self.budget,
            thinking=self.spec.get("thinking") is not False,
            instructions=self.instructions,
            effort=self.effort or Setup().effort,
            temperature=float(is_sampled) if self.temperature is None else self.temperature,
        )

    @cached_property
    def kind(self) -> ConditionKind:
        changed = differences(self.setup, Setup())
        for kind, setting in EXPERIMENTS.items():
            if setting in changed:
                return kind
        if self.name == GREEDY:
            return ConditionKind.GREEDY
        if "effort" in changed and self.runs == 1:
            return ConditionKind.EFFORT
        is_sampled = "temperature" in changed or self.runs > 1
        return ConditionKind.SAMPLED if is_sampled else ConditionKind.OTHER

    @property
    def sampled(self) -> bool:
        return self.runs > 1 and self.kind not in EXPERIMENTS

    @cached_property
    def item(self) -> Ints:
        return np.asarray(self.samples["item"])

    @cached_property
    def tokens(self) -> Floats:
        """Each sample's thinking tokens, NaN where they don't count."""
        counted = np.where(self.at_the_budget, self.budget or 0, self.samples["thinking_tokens"])
        return np.where(self.samples["excluded"] == "", counted, np.nan)

    @cached_property
    def at_the_budget(self) -> Mask:
        """Whether each sample's trace reached the thinking budget."""
        if not self.budget:
            return np.zeros(len(self.samples), bool)
        # A count that was not taken from token ids misses the line breaks beside the markers.
        is_rough = self.samples["count_source"].isin(["tokenizer", "provider"]).to_numpy()
        slack = np.where(is_rough, 2 + self.budget // 200, 0)
        return np.asarray(self.samples["thinking_tokens"] >= self.budget - slack)

    @cached_property
    def ln_tokens(self) -> Floats:
        return ln_counts(self.item_means(self.tokens))

    @cached_property
    def noise(self) -> Floats:
        """The error variance of `ln_tokens`, which is NaN without several runs."""
        return jackknife_variance(*self._all_runs)

    @cached_property
    def ln_prompt(self) -> Floats:
        counts = self.samples["prompt_tokens"].to_numpy()
        return np.log(self.item_means(np.where(counts > 0, counts, np.nan)))

    @cached_property
    def length_covariate(self) -> Length:
        return best_length(self.ln_prompt, self.ln_words, np.isfinite(self.ln_tokens))

    @property
    def length(self) -> Floats:
        return self.length_covariate.values

    @cached_property
    def _votes(self) -> tuple[Floats, Floats]:
        ballot = self.samples["ballot"].to_numpy()
        return plurality(self.item[ballot >= 0], ballot[ballot >= 0], len(self.ln_words))

    @property
    def right(self) -> Floats:
        """Whether each item's vote is right, NaN without a vote."""
        vote, _ = self._votes
        return np.where(np.isfinite(vote), vote == 0, np.nan)

    @property
    def disagreement(self) -> Floats:
        """The share of an item's answers that are not its commonest, NaN with fewer than two."""
        _, share = self._votes
        return 1 - share

    @cached_property
    def replied(self) -> Mask:
        """Whether each sample is a reply, and not an error."""
        return np.asarray(self.samples["status"] != SampleStatus.ERROR)

    @cached_property
    def asked(self) -> Mask:
        """Whether each item has a sample, if only an error."""
        return np.bincount(self.item, minlength=len(self.ln_words)) > 0

    @cached_property
    def at_the_cap(self) -> Mask:
        return np.asarray(self.samples["status"].isin(AT_THE_CAP))

    @cached_property
    def truncated_share(self) -> float:
        return float(self.at_the_cap[self.replied].mean()) if self.replied.any() else np.nan

    @cached_property
    def _all_runs(self) -> Runs:
        run, numbers = pd.factorize(self.samples["run"], sort=True)
        shape = len(numbers), len(self.ln_words)
        totals, counts = (
            np.bincount(run * shape[1] + self.item, values, shape[0] * shape[1]).reshape(shape)
            for values in (np.nan_to_num(self.tokens), np.isfinite(self.tokens))
        )
        return Runs(totals.astype(float), counts.astype(float))

    @cached_property
    def whole_runs(self) -> Runs:
        """The runs that have replies to nearly all of the condition's prompts."""
        run = pd.factorize(self.samples["run"], sort=True)[0]
        prompt = len(LETTERS) * self.item + self.samples["rotation"].to_numpy()
        replies = np.zeros((self.runs, len(LETTERS) * len(self.ln_words)), bool)
        replies[run[self.replied], prompt[self.replied]] = True
        whole = replies.sum(axis=1) >= WHOLE_RUN * replies.any(axis=0).sum()
        return Runs(self._all_runs.totals[whole], self._all_runs.counts[whole])

    @property
    def members(self) -> Sequence["ModelCondition"]:
        return [self]

    def item_means(self, values: Floats) -> Floats:
        return group_means(self.item, values, len(self.ln_words))


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The mean of the models' main conditions, on the items where each has a count."""

    members: Sequence[ModelCondition]
    length_covariate: Length
    key = ConditionKey(ENSEMBLE, GREEDY)
    kind = ConditionKind.GREEDY

    @cached_property
    def ln_tokens(self) -> Floats:
        return np.asarray(np.mean([one.ln_tokens for one in self.members], axis=0))

    @property
    def noise(self) -> Floats:
        return np.asarray(np.mean([one.noise for one in self.members], axis=0) / len(self.members))

    @property
    def length(self) -> Floats:
        return self.length_covariate.values

    @property
    def truncated_share(self) -> float:
        return float(np.mean([one.truncated_share for one in self.members]))


Measured = ModelCondition | Ensemble


def read_conditions(
    samples: pd.DataFrame, versions: pd.DataFrame, ln_words: Floats
) -> list[ModelCondition]:
    """Split samples by model and condition, with each model's main condition first.

    `samples` has the column `item`. Where none is marked as main, it is `greedy` or else `default`.
    """
    samples = samples.assign(
        right=samples["correct"].to_numpy(float, na_value=np.nan), ballot=ballots(samples)
    ).sort_values(["item", "run", "thinking_tokens", "prompt_tokens"])
    specs = {(v.model, v.condition): v.spec for v in versions.itertuples()}
    mains = {model: DEFAULT for model, name in specs if name == DEFAULT}
    mains |= {model: GREEDY for model, name in specs if name == GREEDY}
    mains |= {v["model"]: v["condition"] for v in versions.to_dict("records") if v.get("main")}
    conditions = [
        ModelCondition(model, name, rows, ln_words, specs[model, name], name == mains.get(model))
        for (model, name), rows in samples.groupby(["model", "condition"])
    ]
    return sorted(conditions, key=lambda one: (one.model, not one.main, one.name))


def main_conditions(conditions: Sequence[ModelCondition]) -> list[ModelCondition]:
    """Choose the condition that stands for each model among the others.

    An import may mark none as main. Then it is the one run that names no condition. Where no model
    at all has a main one, it may also be a model's only condition that is no experiment.
    """
    chosen, any_marked = [], any(one.main for one in conditions)
    for model in dict.fromkeys(one.model for one in conditions):
        own = [one for one in conditions if one.model == model and one.kind not in EXPERIMENTS]
        marked = [one for one in own if one.main]
        unnamed = [one for one in own if one.name == UNSTATED and one.kind == ConditionKind.OTHER]
        if len(candidates := marked or unnamed or ([] if any_marked else own)) == 1:
            chosen += candidates
    return chosen if len(chosen) > 1 else [one for one in chosen if one.main]


def family(key: ConditionKey, headline: bool) -> str:
    """Name the family of tests within which Holm's adjustment runs for this condition."""
    if key.model == ENSEMBLE:
        return "ensemble"
    return "headline" if headline else "other"


def differences(a: Setup, b: Setup) -> list[str]:
    """Name the settings in which two conditions differ."""
    return [name for name, one, other in zip(Setup._fields, a, b, strict=True) if one != other]


def find_control(
    condition: ModelCondition, conditions: Sequence[ModelCondition]
) -> ModelCondition | None:
    """Find what a condition is compared with.

    That is the model's main condition, or for an experiment the nearest condition that lacks it.
    """
    own = [
        other for other in conditions if other.model == condition.model and other is not condition
    ]
    if condition.kind not in EXPERIMENTS:
        return next((other for other in own if other.main), None)
    # A control may share the condition's other experiments, but has none of its own.
    shared = set(differences(condition.setup, Setup())) - {EXPERIMENTS[condition.kind]}
    tried = set(EXPERIMENTS.values())

    def is_fair(other: ModelCondition) -> bool:
        changed = tried.intersection(differences(other.setup, Setup()))
        return changed <= shared.difference(differences(other.setup, condition.setup))

    def distance(other: ModelCondition) -> tuple[int, bool, int]:
        return (
            len(differences(condition.setup, other.setup)),
            not other.main,
            abs(condition.runs - other.runs),
        )

    return min(filter(is_fair, own), key=distance, default=None)
