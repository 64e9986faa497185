"""Fills a study with simulated participants and models, faults included."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import cycle, islice
from string import ascii_lowercase

import numpy as np
import pandas as pd

from studydb import frames
from studydb.db import log, meta
from studydb.design.formats import LETTERS
from studydb.design.scoring import is_correct
from studydb.errors import StudyError
from studydb.io.imports import bulk
from studydb.models.status import SampleStatus
from studydb.settings.models import GREEDY
from studydb.study import Study
from thinkcost.analysis.attributes import answer_length, is_typed, option_counts
from thinkcost.analysis.dataset import stream
from thinkcost.analysis.simulation.population import Population, Rng, check_alignments
from thinkcost.analysis.stats import Floats, Ints, Mask

PARAMETERS = (20, 30, 700, 120, 240, 1000, 100, 700)
CAP = 32_768
CARELESS_PER_PERSON = 7 / 120
USUAL_WORDS = 33  # for items that have no word count
MOST_ROWS = 2_000_000


@dataclass(frozen=True)
class Experiments:
    """The experiments to simulate on the first model.

    With `effect` they matter: alignment is lost under the last wording and with thinking off, and
    slow items need a larger budget.
    """

    wordings: int = 0
    thinking_off: bool = False
    budgets: Sequence[int] = ()
    effect: bool = True


NO_EXPERIMENTS = Experiments()


@dataclass(frozen=True)
class _Replies:
    name: str
    tokens: Floats  # (runs, items), as is `right`
    right: Mask
    truncated: float = 0.004  # the chance of it
    settings: dict[str, object] = field(default_factory=dict)


def simulate(
    study: Study,
    alignments: Sequence[float],
    runs: Sequence[int],
    people: int,
    seed: int,
    experiments: Experiments = NO_EXPERIMENTS,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Replace the study's simulated data with what `draw` gives, and return that."""
    items, rules = frames.load(study).items, study.settings.exclusions
    if items.empty:
        raise StudyError("The study has no block of items to simulate answers to.")
    trials, samples = draw(items, alignments, runs, people, seed, experiments)
    with study.write() as db:
        bulk.remove_simulated(db, rules)
        bulk.store_trials(db, trials, "simulated", rules)
        bulk.store_samples(db, samples, "simulated")
        design = {"r": list(alignments), "runs": list(runs), "people": people, "seed": seed}
        log.record(db, "simulate", **design, **asdict(experiments))
    return trials, samples


def clear(study: Study) -> None:
    """Make the study fit for real participants again. Real model runs stay."""
    with study.write() as db:
        bulk.remove_simulated(db, study.settings.exclusions)
        meta.put(db, "simulated", False)
        log.record(db, "simulate_clear")


def draw(
    items: pd.DataFrame,
    alignments: Sequence[float],
    runs: Sequence[int],
    people: int,
    seed: int,
    experiments: Experiments = NO_EXPERIMENTS,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw trials and samples for a study's frame of items.

    There is a model for each of `alignments`, and `runs` says how often the first ones are sampled.
    The first model also has two efforts and the experiments.
    """
    check_alignments(*alignments)
    if not 0 < len(alignments) <= len(ascii_lowercase):
        raise StudyError(f"From 1 to {len(ascii_lowercase)} models can be simulated.")
    per_item = len(alignments) + 2 * sum(runs) + experiments.wordings + len(experiments.budgets)
    if len(items) * (people + per_item) > MOST_ROWS:
        raise StudyError(f"That would simulate more than {MOST_ROWS:,} rows. Ask for fewer.")
    items = items.assign(words=items["word_count"].astype(float).fillna(USUAL_WORDS))
    ln_words = np.log(items["words"].to_numpy())
    population = Population.draw(items["block"].to_numpy(), ln_words, stream(seed, "items"))
    answers, parts = _Answers(items), []
    for number, r in enumerate(alignments):
        model, repeats = f"sim-{ascii_lowercase[number]}", runs[number] if runs[number:] else 0
        own = None if number else experiments
        for condition in _conditions(population, seed, model, r, repeats, own):
            # A budget that a trace doesn't reach leaves greedy's reply as it is.
            same_as = GREEDY if "thinking_budget" in condition.settings else condition.name
            rows = _samples(items, answers, condition, stream(seed, model, same_as, "replies"))
            parts.append(rows.assign(model=model, parameters=PARAMETERS[number % len(PARAMETERS)]))
    trials = _trials(population, items, answers, people, stream(seed, "participants"))
    return trials, pd.concat(parts, ignore_index=True)


class _Answers:
    """The right and wrong answers to each item, in any response format."""

    def __init__(self, items: pd.DataFrame) -> None:
        self.options = option_counts(items)
        offered = zip(items["answer"], self.options, is_typed(items), strict=True)
        # The correct answer, then wrong ones, which may repeat.
        self._table = np.array([self._choices(*item) for item in offered], object)

    @staticmethod
    def _choices(answer: str, options: int, typed: bool) -> list[str]:
        if not answer:
            return [""] * len(LETTERS)
        others = [f"wrong {n}" for n in range(3)] if typed else LETTERS[: options or 2]
        wrong = [other for other in others if not is_correct(other, answer)]
        right = answer.split("|")[0].strip()
        return [right, *islice(cycle(wrong or [right]), len(LETTERS) - 1)]

    def given(self, item: Ints, right: Mask, rng: Rng) -> np.ndarray:
        slip = rng.integers(np.where(self.options > 0, self.options - 1, 3)[item])
        return np.asarray(self._table[item, np.where(right, 0, slip + 1)])


def _trials(
    population: Population, items: pd.DataFrame, answers: _Answers, people: int, rng: Rng
) -> pd.DataFrame:
    """Draw trials of `people` usable participants a block, and of a few who rush or walk away."""
    per_block = people + round(people * CARELESS_PER_PERSON)
    (person, item, rt, _), right = population.people(per_block, rng)
    careless = person % per_block >= people
    rushing, away = careless & (person % 2 == 0), careless & (person % 2 == 1)
    typed = is_typed(items)[item]
    typing = typed * 0.25 * np.exp(answer_length(items)[item] + rng.normal(0, 0.2, len(rt)))
    hurried = items["words"].to_numpy()[item] * rng.uniform(0.015, 0.04, len(rt))
    right = np.where(rushing, rng.random(len(rt)) < 0.5, right)
    rt = np.where(rushing, hurried, rt)
    rt += np.where(rng.random(len(rt)) < np.where(away, 0.4, 0.003), 150, 0)
    return pd.DataFrame(
        {
            "participant_id": [f"sim{number + 1:04}" for number in person],
            "item_id": items["item_id"].to_numpy()[item],
            "choice": answers.given(item, right, rng),
            "rt_ms": ((rt + typing * ~rushing) * 1000).round(1),
            "first_key_ms": np.where(typed, (rt * 1000).round(1), np.nan),
            "rotation": rng.integers(np.maximum(answers.options, 1)[item]),
        }
    )


def _conditions(
    population: Population,
    seed: int,
    model: str,
    r: float,
    runs: int,
    experiments: Experiments | None,
) -> Iterator[_Replies]:
    own = partial(stream, seed, model)
    usual = own().uniform(5.5, 6.8)

    def once(
        name: str, r: float, shift: float = 0, accuracy: float = 0.89, **settings: object
    ) -> _Replies:
        rng = own(name)
        tokens = np.exp(usual + shift + population.greedy(r, rng))[None]
        return _Replies(name, tokens, population.answers(1, rng, accuracy), settings=settings)

    yield (greedy := once(GREEDY, r))
    if runs:
        rng = own("recommended")
        tokens = np.exp(usual + population.sampled(r, runs, rng))
        yield _Replies("recommended", tokens, population.answers(runs, rng))
        rng = own("hot")
        tokens = np.exp(rng.normal(usual + population.sampled(r / 2, runs, rng), 0.6))
        yield _Replies("hot", tokens, population.answers(runs, rng, 0.78), truncated=0.06)
    if not experiments:
        return
    yield once("low", 0.8 * r, shift=-1.2, accuracy=0.82)
    yield once("high", 0.8 * r, shift=1.1, accuracy=0.92)
    for number in range(1, experiments.wordings + 1):
        lost = experiments.effect and number == experiments.wordings
        yield once(f"wording-{number}", 0 if lost else r, instructions=f"wording-{number}.md")
    if experiments.thinking_off:
        left, accuracy = (0, 0.7) if experiments.effect else (r, 0.89)
        yield once("thinking-off", left, shift=-1.5, accuracy=accuracy, thinking=False)
    rng = own("need")
    need = np.minimum(np.exp(usual - 0.9 + population.need(rng)), greedy.tokens)
    lucky = rng.random(need.shape) < 0.25
    for budget in sorted(set(experiments.budgets)):
        right = greedy.right & ((need <= budget) | lucky | (not experiments.effect))
        settings: dict[str, object] = {"thinking_budget": budget}
        tokens = np.minimum(greedy.tokens, budget)
        yield _Replies(f"budget-{budget}", tokens, right, truncated=0, settings=settings)


def _samples(items: pd.DataFrame, answers: _Answers, condition: _Replies, rng: Rng) -> pd.DataFrame:
    run, item = np.indices(condition.tokens.shape).reshape(2, -1)
    luck = rng.random(len(item))
    faults = [luck < condition.truncated, luck > 0.995]
    status = np.select(
        faults, [SampleStatus.TRUNCATED, SampleStatus.UNPARSED], SampleStatus.ANSWERED
    )
    choice = answers.given(item, condition.right.ravel(), rng)
    tokens = condition.tokens.ravel().clip(1, CAP).round().astype(int)
    return pd.DataFrame(
        {
            "condition": condition.name,
            "item_id": items["item_id"].to_numpy()[item],
            "run": run + 1,
            "prompt_tokens": (60 + 1.3 * items["words"].to_numpy()[item]).round().astype(int),
            "thinking_tokens": np.where(status == SampleStatus.TRUNCATED, CAP, tokens),
            "choice": np.where(status == SampleStatus.ANSWERED, choice, ""),
            "status": status,
            "instructions": "",
            "thinking": True,
            "thinking_budget": np.nan,
            **condition.settings,
        }
    )
