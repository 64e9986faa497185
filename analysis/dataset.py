"""A study's frames as arrays with one entry an item, in the order of blocks and then ids."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from studydb.frames import Frames
from studydb.participants.record import NOT_PEOPLE
from studydb.participants.record import Kind as Origin
from studydb.settings.analysis import Analysis
from studydb.settings.design import Rules
from thinkcost.analysis import attributes
from thinkcost.analysis.conditions import (
    Ensemble,
    Length,
    Measured,
    ModelCondition,
    ballots,
    best_length,
)
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats import Floats, Ints, Mask, Responses, Undefined
from thinkcost.analysis.stats.correlation import Correlation, partial_correlation
from thinkcost.analysis.stats.covariates import Covariates
from thinkcost.analysis.stats.estimates import group_means
from thinkcost.analysis.stats.speeds import Speeds, fit_speeds

LENGTH_WORDS = {"prompt_tokens": "prompt length", "word_count": "word count"}


@dataclass(frozen=True)
class Options:
    seed: int = 1
    rules: Rules = field(default_factory=Rules)  # those that the frames were loaded under
    analysis: Analysis = field(default_factory=Analysis)
    asked: frozenset[str] = frozenset()  # the thresholds that a variant names


class Dataset:
    combined = False  # it is several studies side by side, as its groups

    def __init__(self, frames: Frames, options: Options | None = None) -> None:
        self.items = frames.items.sort_values(["block", "item_id"], ignore_index=True)
        self.frames, self.options = replace(frames, items=self.items), options or Options()
        settings = self.options.analysis
        self.seed, self.rules = self.options.seed, self.options.rules
        self.covariates, self.by = tuple(dict.fromkeys(settings.covariates)), settings.by
        self.blocks: Ints = self.items["block"].to_numpy(np.intp)
        self.ln_words: Floats = np.log(self.items["word_count"].to_numpy(float, na_value=np.nan))
        self.typed = bool(attributes.is_typed(self.items).any())
        self._attributes = {
            name: attributes.as_covariate(attributes.attribute(self.frames, name))
            for name in self.covariates
        }
        if self.typed:
            typing = [attributes.answer_length(self.items)]
            self._attributes = {"answer length": typing, **self._attributes}
        self._levels: dict[str, Mask] = {}
        if self.by:
            self._levels = attributes.levels(attributes.attribute(self.frames, self.by))
        self._read_participants()
        self._read_models()
        self._aligned: dict[tuple[Measured, Method], Correlation] = {}

    def _read_participants(self) -> None:
        trials, everyone = self.frames.trials, self.frames.participants
        self.trials = trials.assign(item=self._positions(trials))
        # Someone who answered no item is not in the data, and no export would bring them back.
        everyone = everyone[everyone["participant_id"].isin(trials["participant_id"])]
        nobody = everyone["kind"].isin(NOT_PEOPLE)
        self.people = everyone[~nobody].sort_values("participant_id")
        self.means_only = bool(len(everyone)) and bool((everyone["kind"] == Origin.MEANS).all())
        self.kept = kept_trials(self.trials)
        self.identified: Mask = (
            self.kept["participant_id"].isin(self.people["participant_id"]).values
        )
        self.n_people = int(self.kept["participant_id"][self.identified].nunique())
        self.rts = Responses(
            person=person_numbers(self.kept, self.identified),
            item=self.kept["item"].to_numpy(),
            value=self.kept["rt_ms"].to_numpy(float) / 1000,
            n_items=len(self.items),
        )
        self.correct: Floats = self.kept["correct"].to_numpy(float, na_value=np.nan)
        self.accuracy = group_means(self.rts.item, self.correct, len(self.items))
        self.answered: Mask = np.bincount(self.rts.item, minlength=len(self.items)) > 0

    def _read_models(self) -> None:
        samples = self.frames.samples
        samples = samples.assign(
            item=self._positions(samples),
            right=samples["correct"].to_numpy(float, na_value=np.nan),
            ballot=ballots(samples),
        ).sort_values(["item", "run", "thinking_tokens", "prompt_tokens"])
        specs = {(v.model, v.condition): v.spec for v in self.frames.versions.itertuples()}
        conditions = [
            ModelCondition(model, name, rows, self.ln_words, specs[model, name])
            for (model, name), rows in samples.groupby(["model", "condition"])
        ]
        self.conditions = sorted(
            conditions,
            key=lambda condition: (condition.model, not condition.greedy, condition.name),
        )
        self.sampled = [condition for condition in self.conditions if condition.sampled]
        has_greedy = {condition.model for condition in self.conditions if condition.greedy}
        self.headline = [
            condition
            for condition in self.conditions
            if condition.greedy or condition.model not in has_greedy
        ]
        # Among models, one imported run stands for greedy, so that they can be compared at all.
        alike = [a for a in self.headline if a.greedy or a.stands_for_greedy]
        self.main = (
            alike if len(alike) > 1 else [condition for condition in alike if condition.greedy]
        )
        # A model with few costs would take most items away from the others.
        costs = [np.isfinite(condition.ln_tokens).sum() for condition in self.main]
        self.in_ensemble = [a for a, n in zip(self.main, costs, strict=True) if n > max(costs) / 2]
        sizes = {a.model: a.spec["parameters"] for a in conditions if a.spec.get("parameters")}
        stated = {**sizes, **self.options.analysis.parameters}
        self.parameters = {name: float(str(size)) for name, size in stated.items()}

    def _positions(self, rows: pd.DataFrame) -> Ints:
        return np.asarray(pd.Index(self.items["item_id"]).get_indexer(rows["item_id"]))

    @cached_property
    def speeds(self) -> Speeds:
        return fit_speeds(self.rts)

    @cached_property
    def ln_rts(self) -> Mapping[Method, Floats]:
        return {method: method.ln_rt(self.rts, self.speeds) for method in METHODS}

    def ln_rt(self, method: Method) -> Floats:
        self.require_people()
        return self.ln_rts[method]

    def require_people(self) -> None:
        if self.kept.empty:
            why = "every one was excluded" if len(self.trials) else "there are none yet"
            raise Undefined(f"it needs participants' trials, and {why}")

    def require_scores(self) -> None:
        self.require_people()
        if np.isnan(self.correct).all():
            raise Undefined("the trials do not say which answers were correct")

    def by_block(self, method: Method) -> Covariates:
        return Covariates(blocks=self.blocks if method.robust else None)

    def controls(self, method: Method, length: Floats) -> Covariates:
        """All that an alignment holds constant."""
        columns = [column for own in self._attributes.values() for column in own]
        return self.by_block(method).plus(length, *columns)

    @property
    def lacks_covariate(self) -> Mask:
        """The answered items that have no value in an attribute that is held constant."""
        lacking = [np.isnan(own[0]) for own in self._attributes.values()]
        return np.asarray(self.answered & np.any(lacking, axis=0))

    def held_constant(self, method: Method, condition: Measured | None = None) -> list[str]:
        """Name the covariates that vary, for one condition or for any in the headline."""
        lengths = [one.length_covariate for one in ([condition] if condition else self.headline)]
        named = [
            (LENGTH_WORDS.get(name, ""), [values]) for name, values in lengths or [self.length]
        ]
        named += self._attributes.items()
        named += [("block", [self.blocks.astype(float)])] if method.robust else []
        varies = (name for name, columns in named if any(map(_varies, columns)))
        return list(dict.fromkeys(varies))

    def align(self, condition: Measured, method: Method) -> Correlation:
        if (condition, method) not in self._aligned:
            human, costs = self.ln_rt(method), condition.ln_tokens[np.isfinite(condition.ln_tokens)]
            if not len(costs):
                raise Undefined("no sample has a count of thinking tokens that can be used")
            if len(costs) > 1 and costs.min() == costs.max():
                raise Undefined("thinking took the same number of tokens on every item")
            # As under a tight budget. An r would rest on the few others, and its test not hold.
            if len(costs) > 1 and np.unique(costs, return_counts=True)[1].max() > 0.9 * len(costs):
                raise Undefined("thinking took the same number of tokens on over 90% of the items")
            controls = self.controls(method, condition.length)
            self._aligned[condition, method] = partial_correlation(
                human, condition.ln_tokens, controls
            )
        return self._aligned[condition, method]

    @cached_property
    def length(self) -> Length:
        """The panel's. Tokenizers differ, so a model that lacks items would shift the mean."""
        needed = self.answered if self.answered.any() else ~self.answered
        whole = [
            condition.ln_prompt
            for condition in self.main
            if np.isfinite(condition.ln_prompt[needed]).all()
        ]
        ln_prompt = np.mean(whole or [np.full(len(needed), np.nan)], axis=0)
        return best_length(ln_prompt, self.ln_words, needed)

    @property
    def mean_length(self) -> Floats:
        return self.length.values

    @cached_property
    def ensemble(self) -> Ensemble | None:
        return Ensemble(self.in_ensemble, self.length) if len(self.in_ensemble) > 1 else None

    @property
    def measured(self) -> list[Measured]:
        return [*self.conditions, *filter(None, [self.ensemble])]

    @cached_property
    def consensus(self) -> Floats:
        """Each item's share of right votes among the greedy models that voted."""
        votes = np.array([condition.right for condition in self.main]).ravel()
        item = np.tile(np.arange(len(self.items)), len(self.main))
        return group_means(item, votes, len(self.items))

    @cached_property
    def groups(self) -> Mapping[str, "Dataset"]:
        return {name: self._group(items) for name, items in self._levels.items()}

    @cached_property
    def group_of(self) -> list[str]:
        """Each item's, or "" where it is in none."""
        return list(np.select(list(self._levels.values()), list(self._levels), "").tolist())

    def _group(self, items: Mask) -> "Dataset":
        # A covariate that no item here has leaves the group without results, and is no mistake.
        plain = self.options.analysis.model_copy(update={"by": None, "covariates": ()})
        group = Dataset(only_items(self.frames, items), replace(self.options, analysis=plain))
        group.covariates = self.covariates
        group._attributes = {n: [c[items] for c in own] for n, own in self._attributes.items()}
        # A participant's speed is best known from all that they answered.
        group.speeds = self.speeds.within(items, items[self.rts.item])
        return group

    def rng(self, *purpose: str) -> np.random.Generator:
        return stream(self.seed, *purpose)


def stream(seed: int, *purpose: str) -> np.random.Generator:
    """One for each purpose, so that adding a model or a condition changes no other's draws."""
    return np.random.default_rng([seed, zlib.crc32("/".join(purpose).encode())])


def only_items(frames: Frames, wanted: Mask) -> Frames:
    items = frames.items[wanted]
    trials, samples = (
        rows[rows["item_id"].isin(items["item_id"])] for rows in (frames.trials, frames.samples)
    )
    return replace(frames, items=items, trials=trials, samples=samples)


def kept_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """In an order of their own, so that sums come out the same to the last bit."""
    kept = trials[(trials["excluded"] == "") & (trials["rt_ms"] > 0)]
    return kept.sort_values(["participant_id", "item_id", "rt_ms", "correct"], ignore_index=True)


def person_numbers(kept: pd.DataFrame, identified: Mask) -> Ints:
    """For trials in the order of participants. One without an id is a participant of its own."""
    person = pd.factorize(kept["participant_id"])[0]
    return np.asarray(np.cumsum((np.diff(person, prepend=-1) != 0) | ~identified) - 1)


def home_blocks(person: Ints, block: Ints) -> Ints:
    """Where most of each participant's trials are, as imported ones may span several blocks."""
    kinds = block.max(initial=0) + 1
    pairs, trials = np.unique(person * kinds + block, return_counts=True)
    person, block = np.divmod(pairs, kinds)
    order = np.lexsort([trials, person])
    return np.asarray(block[order][np.diff(person[order], append=-1) != 0])


def _varies(values: Floats) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1
