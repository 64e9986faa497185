"""A study's frames as arrays with one entry an item, in the order of blocks and then ids."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from studydb.design.formats import LETTERS
from studydb.frames import Frames
from studydb.settings.models import GREEDY
from studydb.settings.presets import Effort
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats import Floats, Ints, Undefined
from thinkcost.analysis.stats.correlation import Correlation, partial_correlation
from thinkcost.analysis.stats.estimates import group_means, majority
from thinkcost.analysis.stats.resampling import Responses

ENSEMBLE = "ensemble"
AT_THE_CAP = ("truncated", "looped")
EFFORTS = get_args(Effort)
# A run that has replies to this share of its condition's prompts counts as whole.
WHOLE_RUN = 0.9


class Runs(NamedTuple):
    """(runs, items) arrays: thinking tokens, and the samples with a cost that they came from."""

    totals: Floats
    counts: Floats


@dataclass(frozen=True, eq=False)
class Arm:
    """One model under one condition."""

    model: str
    condition: str
    samples: pd.DataFrame  # with `item`, its position, and `right`: 1, 0 or NaN without a choice
    ln_words: Floats
    spec: Mapping[str, Any]  # what its version records

    @property
    def key(self) -> tuple[str, str]:
        return self.model, self.condition

    @property
    def greedy(self) -> bool:
        return self.condition == GREEDY

    @property
    def sampled(self) -> bool:
        return bool(self.samples["run"].nunique() > 1)

    @property
    def temperature(self) -> float | None:
        return self.spec.get("temperature")

    @property
    def effort(self) -> str | None:
        named = (self.spec.get("effort"), self.condition)
        return next((level for level in named if level in EFFORTS), None)

    @cached_property
    def item(self) -> Ints:
        return self.samples["item"].to_numpy()

    @cached_property
    def tokens(self) -> Floats:
        """Each sample's thinking tokens, NaN where it has no cost."""
        return self.samples["thinking_tokens"].where(self.samples["excluded"] == "").to_numpy()

    @cached_property
    def cost(self) -> Floats:
        return np.log(self.item_means(self.tokens))

    @cached_property
    def ln_prompt(self) -> Floats:
        counts = self.samples["prompt_tokens"]
        return np.log(self.item_means(counts.where(counts > 0).to_numpy()))

    @property
    def counts_prompts(self) -> bool:
        return bool(np.isfinite(self.ln_prompt[np.isfinite(self.cost)]).all())

    @property
    def length(self) -> Floats:
        """The length covariate. Words stand in where an engine gave no prompt counts."""
        return self.ln_prompt if self.counts_prompts else self.ln_words

    @cached_property
    def right(self) -> Floats:
        """Whether each item's vote is right, NaN without a vote."""
        return majority(self.item, self.samples["right"].to_numpy(), len(self.ln_words))

    @cached_property
    def truncated_share(self) -> float:
        replies = self.samples["status"][self.samples["status"] != "error"]
        return float(replies.isin(AT_THE_CAP).mean())

    @cached_property
    def whole_runs(self) -> Runs:
        run, numbers = pd.factorize(self.samples["run"], sort=True)
        totals, counts = np.zeros((2, len(numbers), len(self.ln_words)))
        np.add.at(totals, (run, self.item), np.nan_to_num(self.tokens))
        np.add.at(counts, (run, self.item), np.isfinite(self.tokens))
        prompt = len(LETTERS) * self.item + self.samples["rotation"].to_numpy()
        replied = (self.samples["status"] != "error").to_numpy()
        replies = np.zeros((len(numbers), len(LETTERS) * len(self.ln_words)), bool)
        replies[run[replied], prompt[replied]] = True
        whole = replies.sum(axis=1) >= WHOLE_RUN * replies.any(axis=0).sum()
        return Runs(totals[whole], counts[whole])

    def item_means(self, values: Floats) -> Floats:
        return group_means(self.item, values, len(self.ln_words))


class Dataset:
    def __init__(self, frames: Frames, seed: int, parameters: Mapping[str, float] | None = None):
        self.frames, self.seed = frames, seed
        self.items = frames.items.sort_values(["block", "item_id"], ignore_index=True)
        self.blocks: Ints = self.items["block"].to_numpy(np.intp)
        self.ln_words: Floats = np.log(self.items["word_count"].to_numpy(float))
        position = pd.Index(self.items["item_id"]).get_indexer

        self.trials = frames.trials.assign(item=position(frames.trials["item_id"]))
        # Someone who answered no item is not in the data, and no export would bring them back.
        answered = frames.participants["participant_id"].isin(self.trials["participant_id"])
        self.people = frames.participants[answered].sort_values("participant_id")
        self.kept = kept_trials(self.trials)
        self.rts = response_times(self.kept, self.kept["item"].to_numpy(), len(self.items))
        self.correct: Floats = self.kept["correct"].to_numpy(float)
        self.accuracy = group_means(self.rts.item, self.correct, len(self.items))
        self._human = {method: method.human_cost(self.rts) for method in METHODS}

        samples = frames.samples.assign(item=position(frames.samples["item_id"]))
        samples["right"] = samples["correct"].astype(float)
        samples = samples.sort_values(["item", "run", "thinking_tokens", "prompt_tokens"])
        specs = {(v.model, v.condition): v.spec for v in frames.versions.itertuples()}
        arms = [
            Arm(model, condition, rows, self.ln_words, specs[model, condition])
            for (model, condition), rows in samples.groupby(["model", "condition"])
        ]
        self.arms = sorted(arms, key=lambda arm: (arm.model, not arm.greedy, arm.condition))
        self.greedy = [arm for arm in self.arms if arm.greedy]
        self.sampled = [arm for arm in self.arms if arm.sampled]
        recorded = {arm.model: arm.spec["parameters"] for arm in arms if arm.spec.get("parameters")}
        self.parameters = {**recorded, **(parameters or {})}

    def human_cost(self, method: Method) -> Floats:
        self.require_people()
        return self._human[method]

    def require_people(self) -> None:
        if self.kept.empty:
            why = "every one was excluded" if len(self.trials) else "there are none yet"
            raise Undefined(f"it needs people's trials, and {why}")

    def require_panel(self) -> None:
        if len(self.greedy) < 2:
            raise Undefined(f"it needs at least two greedy models, and has {len(self.greedy)}")

    def align(self, arm: Arm, method: Method) -> Correlation:
        human, costs = self.human_cost(method), arm.cost[np.isfinite(arm.cost)]
        if not len(costs):
            raise Undefined("no sample has a cost")
        if len(costs) > 1 and costs.min() == costs.max():
            raise Undefined("thinking took the same number of tokens on every item")
        return partial_correlation(human, arm.cost, method.covariates(self.blocks, arm.length))

    @cached_property
    def panel_length(self) -> Floats:
        """Tokenizers differ, so a model that lacks some items would shift the mean of the rest."""
        answered = np.isfinite(self.accuracy)
        whole = [arm.ln_prompt for arm in self.greedy if np.isfinite(arm.ln_prompt[answered]).all()]
        return np.mean(whole, axis=0) if whole else self.ln_words

    @cached_property
    def consensus(self) -> Floats:
        """Each item's share of right votes among the greedy models that voted."""
        votes = np.array([arm.right for arm in self.greedy]).ravel()
        item = np.tile(np.arange(len(self.items)), len(self.greedy))
        return group_means(item, votes, len(self.items))

    def rng(self, *purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that adding a model changes no other model's draws."""
        return np.random.default_rng([self.seed, zlib.crc32("/".join(purpose).encode())])


def kept_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """In an order of their own, so that sums come out the same to the last bit."""
    kept = trials[(trials["excluded"] == "") & (trials["rt_ms"] > 0)]
    return kept.sort_values(["participant_id", "item_id", "rt_ms", "correct"], ignore_index=True)


def response_times(kept: pd.DataFrame, item: Ints, n_items: int) -> Responses:
    person = pd.factorize(kept["participant_id"], sort=True)[0]
    return Responses(person, item, kept["rt_ms"].to_numpy(float) / 1000, n_items)


def home_blocks(trials: pd.DataFrame) -> pd.Series:
    """Each person's block: where most of their trials are, as imported people may span several."""
    counts = trials.groupby(["participant_id", "block"]).size().sort_values(kind="stable")
    return counts.reset_index(name="trials").groupby("participant_id")["block"].last()
