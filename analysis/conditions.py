"""An condition is one model under one condition. Its arrays have one entry an item."""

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
from studydb.settings.models import GREEDY
from studydb.settings.presets import Effort
from thinkcost.analysis.stats import Floats, Ints, Mask
from thinkcost.analysis.stats.estimates import group_means, plurality

ENSEMBLE = "ensemble"
AT_THE_CAP = (SampleStatus.TRUNCATED, SampleStatus.LOOPED)
EFFORTS: tuple[str, ...] = get_args(Effort)
# A run that has replies to this share of its condition's prompts counts as whole.
WHOLE_RUN = 0.9


class Kind(StrEnum):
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
    Kind.BUDGET: "thinking_budget",
    Kind.THINKING_OFF: "thinking",
    Kind.WORDING: "instructions",
}


class Key(NamedTuple):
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
    """(runs, items) arrays: thinking tokens, and the samples with a cost that they came from."""

    totals: Floats
    counts: Floats


def best_length(ln_prompt: Floats, ln_words: Floats, needed: Mask) -> Length:
    """The measure that is known for more of the needed items, if it is for over half of them."""
    choices = [Length("prompt_tokens", ln_prompt), Length("word_count", ln_words)]
    needed = needed if needed.any() else ~needed
    known = [np.isfinite(choice.values[needed]).sum() for choice in choices]
    if max(known) <= needed.sum() / 2:
        return Length("none", np.zeros(len(needed)))
    return choices[int(np.argmax(known))]


def ballots(samples: pd.DataFrame) -> Ints:
    """A number for each distinct answer: 0 for the correct one, and -1 where none was scored."""
    codes, choices = pd.factorize(samples["choice"])
    distinct = pd.factorize(np.array([canonical(choice) for choice in choices], object))[0]
    right = samples["correct"].to_numpy(float, na_value=np.nan)
    return np.select([right == 1, right == 0], [0, distinct[codes] + 1], -1)


@dataclass(frozen=True, eq=False)
class ModelCondition:
    model: str
    name: str
    # With `item`, its position; `ballot`; and `right`: 1, 0 or NaN without a scored choice.
    samples: pd.DataFrame
    ln_words: Floats
    spec: Mapping[str, object]  # what its version records

    @property
    def key(self) -> Key:
        return Key(self.model, self.name)

    @property
    def greedy(self) -> bool:
        return self.kind == Kind.GREEDY

    @property
    def stands_for_greedy(self) -> bool:
        return self.name == UNSTATED and self.kind == Kind.OTHER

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
    def thinking(self) -> bool:
        return self.spec.get("thinking") is not False

    @property
    def budget(self) -> int | None:
        stated = self.spec.get("thinking_budget")
        return int(stated) if isinstance(stated, int | float) else None

    @cached_property
    def setup(self) -> Setup:
        return Setup(
            thinking_budget=self.budget,
            thinking=self.thinking,
            instructions=self.instructions,
            effort=self.effort or Setup().effort,
            # Repeated runs were sampled, though an import may not say how hot.
            temperature=float(self.runs > 1) if self.temperature is None else self.temperature,
        )

    @cached_property
    def kind(self) -> Kind:
        changed = differences(self.setup, Setup())
        for kind, setting in EXPERIMENTS.items():
            if setting in changed:
                return kind
        if self.name == GREEDY:
            return Kind.GREEDY
        if "effort" in changed and self.runs == 1:
            return Kind.EFFORT
        return Kind.SAMPLED if "temperature" in changed or self.runs > 1 else Kind.OTHER

    @property
    def sampled(self) -> bool:
        return self.runs > 1 and self.kind not in EXPERIMENTS

    @cached_property
    def item(self) -> Ints:
        return np.asarray(self.samples["item"])

    @cached_property
    def tokens(self) -> Floats:
        """Each sample's thinking tokens, NaN where it has no cost."""
        counted = np.where(self.at_the_budget, self.budget or 0, self.samples["thinking_tokens"])
        return np.where(self.samples["excluded"] == "", counted, np.nan)

    @cached_property
    def at_the_budget(self) -> Mask:
        """A count that was not taken from token ids misses the line breaks beside the markers."""
        if not self.budget:
            return np.zeros(len(self.samples), bool)
        is_rough = self.samples["count_source"].isin(["tokenizer", "provider"]).to_numpy()
        slack = is_rough * (2 + self.budget // 200)
        return np.asarray(self.samples["thinking_tokens"] >= self.budget - slack)

    @cached_property
    def ln_tokens(self) -> Floats:
        return np.log(self.item_means(self.tokens))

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
    def right(self) -> Floats:
        """Whether each item's vote is right, NaN without a vote."""
        ballot = self.samples["ballot"].to_numpy()
        vote = plurality(self.item[ballot >= 0], ballot[ballot >= 0], len(self.ln_words))
        return np.where(np.isfinite(vote), vote == 0, np.nan)

    @cached_property
    def replied(self) -> Mask:
        """Of each sample: it was not an error."""
        return np.asarray(self.samples["status"] != SampleStatus.ERROR)

    @cached_property
    def asked(self) -> Mask:
        """Of each item: it has a sample, if only an error."""
        return np.bincount(self.item, minlength=len(self.ln_words)) > 0

    @cached_property
    def at_the_cap(self) -> Mask:
        return np.asarray(self.samples["status"].isin(AT_THE_CAP))

    @cached_property
    def truncated_share(self) -> float:
        return float(self.at_the_cap[self.replied].mean()) if self.replied.any() else np.nan

    @cached_property
    def whole_runs(self) -> Runs:
        run, numbers = pd.factorize(self.samples["run"], sort=True)
        shape = len(numbers), len(self.ln_words)
        totals, counts = (
            np.bincount(run * shape[1] + self.item, values, shape[0] * shape[1]).reshape(shape)
            for values in (np.nan_to_num(self.tokens), np.isfinite(self.tokens))
        )
        prompt = len(LETTERS) * self.item + self.samples["rotation"].to_numpy()
        replies = np.zeros((len(numbers), len(LETTERS) * len(self.ln_words)), bool)
        replies[run[self.replied], prompt[self.replied]] = True
        whole = replies.sum(axis=1) >= WHOLE_RUN * replies.any(axis=0).sum()
        return Runs(totals[whole], counts[whole])

    @property
    def members(self) -> Sequence["ModelCondition"]:
        return [self]

    def item_means(self, values: Floats) -> Floats:
        return group_means(self.item, values, len(self.ln_words))


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The greedy models as one, on the items where each has a cost."""

    members: Sequence[ModelCondition]
    length_covariate: Length
    key = Key(ENSEMBLE, GREEDY)
    kind = Kind.GREEDY

    @cached_property
    def ln_tokens(self) -> Floats:
        return np.asarray(np.mean([condition.ln_tokens for condition in self.members], axis=0))

    @property
    def length(self) -> Floats:
        return self.length_covariate.values

    @property
    def truncated_share(self) -> float:
        return float(np.mean([condition.truncated_share for condition in self.members]))


Measured = ModelCondition | Ensemble


def differences(a: Setup, b: Setup) -> list[str]:
    return [name for name, one, other in zip(Setup._fields, a, b, strict=True) if one != other]


def find_control(
    condition: ModelCondition, conditions: Sequence[ModelCondition]
) -> ModelCondition | None:
    """Find what a condition is compared with: the nearest one that lacks its experiment."""
    own = [
        other for other in conditions if other.model == condition.model and other is not condition
    ]
    if condition.kind not in EXPERIMENTS:
        return next((other for other in own if other.greedy), None)
    # A control may share the condition's other experiments, but has none of its own.
    shared = set(differences(condition.setup, Setup())) - {EXPERIMENTS[condition.kind]}
    tried = set(EXPERIMENTS.values())

    def is_fair(other: ModelCondition) -> bool:
        changed = tried.intersection(differences(other.setup, Setup()))
        return changed <= shared.difference(differences(other.setup, condition.setup))

    def distance(other: ModelCondition) -> tuple[int, bool, int]:
        return (
            len(differences(condition.setup, other.setup)),
            not other.greedy,
            abs(condition.runs - other.runs),
        )

    return min(filter(is_fair, own), key=distance, default=None)
