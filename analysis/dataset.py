"""Turns a study's data frames into arrays with one entry for each item.

Items are ordered by block and then by id, and a trial's or sample's `item` is a position in that
order.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from studydb.frames import Frames
from studydb.io.imports.bulk import VERSION
from studydb.participants.record import NOT_PEOPLE, Kind
from studydb.participants.unlike import unlike_the_others
from studydb.settings.analysis import Analysis
from studydb.settings.design import Rules
from thinkcost.analysis import attributes, grouping
from thinkcost.analysis.conditions import (
    AT_THE_CAP,
    Ensemble,
    Length,
    Measured,
    ModelCondition,
    best_length,
    family,
    main_conditions,
    read_conditions,
)
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats import Floats, Ints, Mask, Responses, Undefined
from thinkcost.analysis.stats.correlation import Correlation, partial_correlation
from thinkcost.analysis.stats.covariates import Covariates
from thinkcost.analysis.stats.estimates import group_means
from thinkcost.analysis.stats.speeds import Speeds, fit_speeds

LENGTH_WORDS = {"prompt_tokens": "prompt length", "word_count": "word count"}


@dataclass(frozen=True)
class AnalysisOptions:
    seed: int = 1
    rules: Rules = field(default_factory=Rules)  # those that the frames were loaded under
    analysis: Analysis = field(default_factory=Analysis)
    asked: frozenset[str] = frozenset()  # the exclusion thresholds that a variant sets itself


class Dataset:
    """All that the result tables are computed from.

    `conditions` spares reading the samples again, where another dataset has the very same.
    """

    def __init__(
        self,
        frames: Frames,
        options: AnalysisOptions | None = None,
        conditions: Sequence[ModelCondition] = (),
    ) -> None:
        self.options = options or AnalysisOptions()
        settings = self.options.analysis
        self.items = frames.items.sort_values(["block", "item_id"], ignore_index=True)
        samples = _counted_at_the_cap(frames) if settings.count_truncated else frames.samples
        self.frames = replace(frames, items=self.items, samples=samples)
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
        self._read_participants()
        self._read_models(conditions)
        self.grouping = grouping.split(self.frames, self.by) if self.by else grouping.NO_GROUPS
        self._aligned: dict[tuple[Measured, Method], Correlation] = {}

    @property
    def grouped(self) -> grouping.Level:
        """What is split into groups: items, participants, trials or studies."""
        return self.grouping.level

    @property
    def groups_share_items(self) -> bool:
        return self.grouped in ("participants", "trials")

    @property
    def combined(self) -> bool:
        """Whether this compares several studies, each of which is one of its groups."""
        return self.grouped == "studies"

    def _read_participants(self) -> None:
        trials, everyone = self.frames.trials, self.frames.participants
        self.trials = trials.assign(item=self._positions(trials), row=np.arange(len(trials)))
        # Leave out whoever answered no item, so that an export and its study give the same counts.
        everyone = everyone[everyone["participant_id"].isin(trials["participant_id"])]
        # Item means, and trials without an id, are stored under a placeholder participant.
        is_placeholder = everyone["kind"].isin(NOT_PEOPLE)
        self.people = everyone[~is_placeholder].sort_values("participant_id")
        self.means_only = bool(len(everyone)) and bool((everyone["kind"] == Kind.MEANS).all())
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

    def _read_models(self, shared: Sequence[ModelCondition]) -> None:
        samples = self.frames.samples.assign(item=self._positions(self.frames.samples))
        self.conditions = shared or read_conditions(samples, self.frames.versions, self.ln_words)
        self.sampled = [one for one in self.conditions if one.sampled]
        self.main = main_conditions(self.conditions)
        has_main = {one.model for one in self.conditions if one.main}
        self.headline = [one for one in self.conditions if one.main or one.model not in has_main]
        # A model with counts for few items would take most items away from the others.
        counted = {one: np.isfinite(one.ln_tokens).sum() for one in self.main}
        self.in_ensemble = [one for one, n in counted.items() if n > max(counted.values()) / 2]
        sizes = {c.model: c.spec["parameters"] for c in self.conditions if c.spec.get("parameters")}
        stated = {**sizes, **self.options.analysis.parameters}
        self.parameters = {name: float(str(size)) for name, size in stated.items()}

    def _positions(self, rows: pd.DataFrame) -> Ints:
        return np.asarray(pd.Index(self.items["item_id"]).get_indexer(rows["item_id"]))

    @cached_property
    def participant_checks(self) -> pd.DataFrame:
        return unlike_the_others(self.kept[self.identified], self.items)

    @cached_property
    def speeds(self) -> Speeds:
        return fit_speeds(self.rts)

    @cached_property
    def ln_rts(self) -> Mapping[Method, Floats]:
        return {method: method.ln_rt(self.rts, self.speeds) for method in METHODS}

    def ln_rt(self, method: Method) -> Floats:
        """Give each item's ln response time in seconds, over participants."""
        self.require_people()
        return self.ln_rts[method]

    def require_people(self) -> None:
        if self.kept.empty:
            why = "every one was excluded" if len(self.trials) else "there are none yet"
            raise Undefined(f"it needs participants' trials, and {why}")

    def require_single_trials(self) -> None:
        self.require_people()
        if self.means_only:
            raise Undefined("it needs single trials, and the data are means of items")

    def require_scores(self) -> None:
        self.require_people()
        if np.isnan(self.correct).all():
            raise Undefined("the trials do not say which answers were correct")

    def by_block(self, method: Method) -> Covariates:
        return Covariates(blocks=self.blocks if method.robust else None)

    def controls(self, method: Method, length: Floats) -> Covariates:
        """Gather all that an alignment holds constant."""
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

    def correlate(
        self, measure: Floats, condition: Measured, method: Method, *also: Floats
    ) -> Correlation:
        """Correlate any measure of the items with response time, given the condition's covariates.

        `also` are further measures to hold constant.
        """
        controls = self.controls(method, condition.length).plus(*also)
        return partial_correlation(self.ln_rt(method), measure, controls)

    def align(self, condition: Measured, method: Method) -> Correlation:
        """Correlate thinking tokens with response time."""
        if (condition, method) not in self._aligned:
            self.require_people()
            _require_variation(condition.ln_tokens)
            self._aligned[condition, method] = self.correlate(
                condition.ln_tokens, condition, method
            )
        return self._aligned[condition, method]

    def family(self, condition: Measured) -> str:
        return family(condition.key, condition in self.headline)

    @cached_property
    def length(self) -> Length:
        """Each item's length, as the mean over the models whose prompts cover every item.

        Tokenizers differ, so a model that covered only some items would shift just those.
        """
        needed = self.answered if self.answered.any() else ~self.answered
        whole = [one.ln_prompt for one in self.main if np.isfinite(one.ln_prompt[needed]).all()]
        ln_prompt = np.mean(whole or [np.full(len(needed), np.nan)], axis=0)
        return best_length(ln_prompt, self.ln_words, needed)

    @cached_property
    def ensemble(self) -> Ensemble | None:
        return Ensemble(self.in_ensemble, self.length) if len(self.in_ensemble) > 1 else None

    @property
    def measured(self) -> list[Measured]:
        """Every condition, and the ensemble if there is one."""
        return [*self.conditions, *filter(None, [self.ensemble])]

    @cached_property
    def consensus(self) -> Floats:
        """For each item, the share of models whose most frequent answer is right."""
        votes = np.array([one.right for one in self.main]).ravel()
        item = np.tile(np.arange(len(self.items)), len(self.main))
        return group_means(item, votes, len(self.items))

    @cached_property
    def groups(self) -> Mapping[str, "Dataset"]:
        return {name: self._group(rows) for name, rows in self.grouping.members.items()}

    @cached_property
    def group_of(self) -> list[str]:
        """Each item's group, or "" where it is in none."""
        if self.groups_share_items or not self.by:
            return [""] * len(self.items)
        members = self.grouping.members
        return list(np.select(list(members.values()), list(members), "").tolist())

    def _group(self, rows: Mask) -> "Dataset":
        settings = self.options.analysis
        if self.groups_share_items:
            options = replace(self.options, analysis=settings.model_copy(update={"by": None}))
            frames = replace(self.frames, trials=self.frames.trials[rows])
            return Dataset(frames, options, self.conditions)
        # A covariate that no item here has leaves the group without results, and is no mistake.
        plain = settings.model_copy(update={"by": None, "covariates": ()})
        group = Dataset(only_items(self.frames, rows), replace(self.options, analysis=plain))
        group.covariates = self.covariates
        group._attributes = {n: [c[rows] for c in own] for n, own in self._attributes.items()}
        # A participant's speed is best known from all that they answered.
        group.speeds = self.speeds.within(rows, rows[self.rts.item])
        return group

    def rng(self, *purpose: str) -> np.random.Generator:
        return stream(self.seed, *purpose)


def _counted_at_the_cap(frames: Frames) -> pd.DataFrame:
    """Let the samples that reached the token cap count, at the cap or else at their own length."""
    samples, specs = frames.samples, frames.versions.set_index(VERSION)["spec"]
    caps = specs.map(lambda spec: spec.get("max_tokens")).astype(float)
    cap = samples[VERSION].join(caps, on=VERSION)["spec"].fillna(samples["thinking_tokens"])
    capped = samples["status"].isin(AT_THE_CAP) & (cap > 0)
    # A trace well short of the cap had ended, or a small context cut it. Its own count stands.
    is_short = (samples["thinking_tokens"] < 0.95 * cap).fillna(False)
    return samples.assign(
        thinking_tokens=samples["thinking_tokens"].mask(capped & ~is_short, cap),
        excluded=samples["excluded"].mask(capped, ""),
    )


def _require_variation(ln_tokens: Floats) -> None:
    ties = np.unique(ln_tokens[np.isfinite(ln_tokens)], return_counts=True)[1]
    if not len(ties):
        raise Undefined("no sample has a count of thinking tokens that can be used")
    if len(ties) == 1 and ties.sum() > 1:
        raise Undefined("thinking took the same number of tokens on every item")
    # As under a tight budget. An r would rest on the few others, and its test would not hold.
    if len(ties) > 1 and ties.max() > 0.9 * ties.sum():
        raise Undefined("thinking took the same number of tokens on over 90% of the items")


def stream(seed: int, *purpose: str) -> np.random.Generator:
    """Make a random stream for one purpose, so that adding a model changes no other's draws."""
    return np.random.default_rng([seed, zlib.crc32("/".join(purpose).encode())])


def only_items(frames: Frames, wanted: Mask) -> Frames:
    items = frames.items[wanted]
    trials, samples = (
        rows[rows["item_id"].isin(items["item_id"])] for rows in (frames.trials, frames.samples)
    )
    return replace(frames, items=items, trials=trials, samples=samples)


def kept_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Keep the usable trials, sorted so that sums come out the same to the last bit."""
    kept = trials[(trials["excluded"] == "") & (trials["rt_ms"] > 0)]
    return kept.sort_values(["participant_id", "item_id", "rt_ms", "correct"], ignore_index=True)


def person_numbers(kept: pd.DataFrame, identified: Mask) -> Ints:
    """Give each of the sorted trials its participant's number, or a new one if it has no id."""
    person = pd.factorize(kept["participant_id"])[0]
    return np.asarray(np.cumsum((np.diff(person, prepend=-1) != 0) | ~identified) - 1)


def home_blocks(person: Ints, block: Ints) -> Ints:
    """Find the block with most of each participant's trials, as imported ones may span several."""
    n_blocks = block.max(initial=0) + 1
    pairs, trials = np.unique(person * n_blocks + block, return_counts=True)
    person, block = np.divmod(pairs, n_blocks)
    # Sorted by participant and then by number of trials, each one's last pair is the answer.
    order = np.lexsort([trials, person])
    return np.asarray(block[order][np.diff(person[order], append=-1) != 0])


def _varies(values: Floats) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1
