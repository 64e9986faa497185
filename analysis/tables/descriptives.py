"""Who and what the study holds, and what was excluded."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from studydb.design.formats import LETTERS
from studydb.participants.exclusions import PARTICIPANT_RULES, TRIAL_RULES
from thinkcost.analysis.attributes import is_typed, option_counts
from thinkcost.analysis.conditions import (
    EXPERIMENTS,
    ConditionKey,
    ConditionKind,
    ModelCondition,
    differences,
    find_control,
)
from thinkcost.analysis.dataset import Dataset, home_blocks
from thinkcost.analysis.methods import METHODS, PAPER, ROBUST
from thinkcost.analysis.stats import Floats, Ints, Undefined
from thinkcost.analysis.stats.correlation import partial_correlation
from thinkcost.analysis.stats.estimates import (
    Estimate,
    clustered_proportion,
    mean,
    median,
    proportion,
)
from thinkcost.analysis.tables.table import ResultTable

# The correct answer is in doubt where at most this share of at least so many participants gave it.
DISPUTED_SHARE = 0.25
DISPUTED_PEOPLE = 5
# Fewer counts than this may share a divisor by chance.
COUNTS_FOR_A_STEP = 10


class BlockRow(NamedTuple):
    block: int
    n_items: int
    n_people: int
    n_kept: int
    n_trials: int
    accuracy: float
    median_rt_s: float


class MeasureRow(NamedTuple):
    measure: str
    method: str
    n: int
    value: float
    ci_low: float
    ci_high: float


class StatusCounts(NamedTuple):
    answered: int
    unparsed: int
    truncated: int
    unfinished: int
    looped: int
    error: int


class ModelRow(NamedTuple):
    key: ConditionKey
    runs: int
    n_samples: int
    statuses: StatusCounts
    no_length: int
    truncated_share: float
    median_tokens: float
    n_votes: int
    accuracy: Estimate
    n_choices: int
    share_a: Estimate
    length_covariate: str
    share_first: Estimate
    chance_first: float
    kind: ConditionKind
    control: str
    also_differs: str
    instructions: str
    thinking: bool
    thinking_budget: int | None
    effort: str
    temperature: float
    in_ensemble: bool
    main: bool
    reply_accuracy: float
    truncated_counted: bool
    n_zero_items: int
    n_provider_counts: int
    count_step: int


def exclusions(data: Dataset) -> pd.DataFrame:
    excluded = data.people.loc[data.people["excluded"] != "", ["participant_id", "excluded"]]
    return excluded.rename(columns={"excluded": "rule"}).astype("str").reset_index(drop=True)


def counts(data: Dataset) -> pd.DataFrame:
    """Count rows by outcome. Only kept participants' trials count, so none is excluded twice."""
    people = data.people
    gone = data.trials["participant_id"].isin(people["participant_id"][people["excluded"] != ""])
    items = np.select([~data.answered, data.lacks_covariate], ["no_trials", "no_covariate"], "")
    levels = {
        "people": (people["excluded"], PARTICIPANT_RULES),
        "trials": (data.trials["excluded"][~gone], TRIAL_RULES),
        "samples": (data.frames.samples["excluded"], ()),
        "items": (pd.Series(items), ("no_trials", "no_covariate")),
    }
    if people.empty and len(data.trials):
        del levels["people"]
    rows = []
    for level, (reasons, rules) in levels.items():
        found = reasons.value_counts()
        outcomes = {rule: found.get(rule, 0) for rule in (*rules, *sorted(found.index)) if rule}
        outcomes = {"all": len(reasons), **outcomes, "kept": found.get("", 0)}
        rows += [(level, outcome, n) for outcome, n in outcomes.items()]
    return pd.DataFrame(rows, columns=["level", "outcome", "n"])


def blocks(data: Dataset) -> ResultTable[BlockRow]:
    table = ResultTable(BlockRow)
    everyone, kept = (_people_by_block(data, trials) for trials in (data.trials, data.kept))
    rows_of = data.kept.groupby("block").indices
    for block, n_items in zip(*np.unique(data.blocks, return_counts=True), strict=True):
        rows = rows_of.get(block, [])
        row = BlockRow(
            block=block,
            n_items=n_items,
            n_people=everyone.get(block, 0),
            n_kept=kept.get(block, 0),
            n_trials=len(rows),
            accuracy=mean(data.correct[rows]).value,
            median_rt_s=median(data.rts.value[rows]),
        )
        table.add(row)
        if not len(rows):
            table.omit("no kept trial, so its items enter no comparison", f"block {block}")
    return table


def _people_by_block(data: Dataset, trials: pd.DataFrame) -> pd.Series:
    person = pd.Index(data.people["participant_id"]).get_indexer(trials["participant_id"])
    block = data.blocks[trials["item"]]
    return pd.Series(home_blocks(person[person >= 0], block[person >= 0])).value_counts()


def descriptives(data: Dataset) -> ResultTable[MeasureRow]:
    table = ResultTable(MeasureRow)

    def add(measure: str, estimate: Estimate, method: str = "both") -> None:
        if estimate.n:
            table.add(MeasureRow(measure=measure, method=method, **estimate._asdict()))

    add("words_per_item", mean(data.items["word_count"].to_numpy(float, na_value=np.nan)))
    with table.attempt("participants' accuracy"):
        data.require_scores()
        # Answers are alike within a participant, or failing an id, within an item.
        cluster = data.rts.person if data.n_people else data.rts.item
        add("accuracy", clustered_proportion(cluster, data.correct))
    seconds = np.bincount(data.rts.person, data.rts.value * data.identified)
    add("minutes_on_items", mean(seconds[seconds > 0] / 60, (0, np.inf)))
    for method in METHODS:
        with table.attempt("length against RT", method.name):
            if np.isnan(data.ln_words).all():
                raise Undefined("the items have no word count")
            result = partial_correlation(data.ln_rt(method), data.ln_words, data.by_block(method))
            add("length_rt_r", result.estimate, method.name)
    return table


def _option_counts(data: Dataset) -> Ints:
    """Count each item's options. One without its text has up to the highest letter in the study."""
    seen = {
        *data.items["answer"],
        *data.trials["choice"].unique(),
        *data.frames.samples["choice"].unique(),
    }
    most = max([2, *(place for place, letter in enumerate(LETTERS, 1) if letter in seen)])
    counts = option_counts(data.items)
    return np.where(counts > 0, counts, most)


def models(data: Dataset) -> ResultTable[ModelRow]:
    table = ResultTable(ModelRow)
    typed, options = is_typed(data.items), _option_counts(data)
    for condition in data.conditions:
        samples, control = condition.samples, find_control(condition, data.conditions)
        statuses, accuracy = samples["status"].value_counts(), proportion(condition.right)
        letter = pd.Index(list(LETTERS)).get_indexer(samples["choice"])
        chose = (letter >= 0) & ~typed[condition.item]
        item, letter = condition.item[chose], letter[chose]
        rotation = samples["rotation"].to_numpy()[chose]
        by_provider = samples["count_source"].isin(["provider"]).to_numpy()
        tried = EXPERIMENTS.get(condition.kind)
        changed = differences(condition.setup, control.setup) if control and tried else []
        row = ModelRow(
            key=condition.key,
            runs=condition.runs,
            n_samples=len(samples),
            statuses=StatusCounts(*(statuses.get(status, 0) for status in StatusCounts._fields)),
            no_length=(samples["excluded"] == "no_length").sum(),
            truncated_share=condition.truncated_share,
            median_tokens=median(condition.tokens),
            n_votes=accuracy.n,
            accuracy=accuracy,
            n_choices=len(item),
            share_a=clustered_proportion(item, 1.0 * (letter == 0)),
            length_covariate=condition.length_covariate.name,
            # Under rotation r the item's option r stands first.
            share_first=clustered_proportion(item, 1.0 * (letter == rotation)),
            chance_first=mean(1 / options[item]).value,
            kind=condition.kind,
            control=control.name if control else "",
            also_differs=", ".join(setting for setting in changed if setting != tried),
            instructions=condition.instructions,
            thinking=condition.setup.thinking,
            thinking_budget=condition.budget,
            effort=condition.effort or "",
            temperature=np.nan if condition.temperature is None else condition.temperature,
            in_ensemble=bool(data.ensemble) and condition in data.in_ensemble,
            main=condition.main or condition in data.main,
            reply_accuracy=_reply_accuracy(condition),
            truncated_counted=data.options.analysis.count_truncated,
            n_zero_items=int((condition.item_means(condition.tokens) == 0).sum()),
            n_provider_counts=int((by_provider & np.isfinite(condition.tokens)).sum()),
            count_step=_step(condition.tokens[by_provider & ~condition.at_the_cap]),
        )
        table.add(row)
    return table


def _reply_accuracy(condition: ModelCondition) -> float:
    """Give the share of all replies that are right. One with no answer is not."""
    right = condition.samples["right"].to_numpy()[condition.replied]
    is_unscored = np.isnan(right).all() and not condition.at_the_cap[condition.replied].all()
    return np.nan if is_unscored else mean(np.nan_to_num(right)).value


def _step(counts: Floats) -> int:
    """Find the number that all counts are multiples of, as some providers' are of 64."""
    counts = counts[counts > 0].round().astype(int)
    if len(counts) < COUNTS_FOR_A_STEP or np.ptp(counts) == 0:
        return 1
    return int(np.gcd.reduce(counts))


def items(data: Dataset) -> pd.DataFrame:
    """Tabulate each item's measures, from which the correlations are made."""
    people = np.bincount(data.rts.item, minlength=len(data.items))
    found = data.items[["item_id", "block", "word_count", "answer"]].assign(
        word_count=data.items["word_count"].astype(float),
        n_trials=people,
        human_accuracy=data.accuracy,
        median_rt_s=data.kept.groupby("item")["rt_ms"].median() / 1000,
        human_cost_paper=data.ln_rts[PAPER],
        human_cost_robust=data.ln_rts[ROBUST],
        panel_length=np.nan if data.length.name == "none" else data.length.values,
        models_right=data.consensus,
        disputed=(data.accuracy <= DISPUTED_SHARE) & (people >= DISPUTED_PEOPLE),
    )
    taken = {*found, "variant"}  # a variant's files get that column
    names = {n: f"{n}_attribute" if n in taken else n for n in data.frames.attributes}
    return found.join(data.items[list(names)].rename(columns=names))


def item_costs(data: Dataset) -> pd.DataFrame:
    lengths = [
        np.where(a.length_covariate.name == "none", np.nan, a.length) for a in data.conditions
    ]
    return pd.DataFrame(
        {
            "model": np.repeat([one.model for one in data.conditions], len(data.items)),
            "condition": np.repeat([one.name for one in data.conditions], len(data.items)),
            "item_id": np.tile(data.items["item_id"], len(data.conditions)),
            "model_cost": np.ravel([one.ln_tokens for one in data.conditions]),
            "length": np.ravel(lengths),
            "vote_right": np.ravel([one.right for one in data.conditions]),
        }
    )
