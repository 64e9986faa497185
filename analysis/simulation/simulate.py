"""Fills a study with simulated people and models, faults included."""

from collections.abc import Iterator, Sequence
from itertools import cycle, zip_longest
from string import ascii_lowercase

import numpy as np
import pandas as pd
from sqlalchemy import Connection, delete, select

from studydb import frames
from studydb.db import log, meta
from studydb.db import tables as t
from studydb.errors import StudyError
from studydb.io import bulk
from studydb.settings.models import GREEDY
from studydb.study import Study
from thinkcost.analysis.simulation.population import Population, Rng, check_alignments
from thinkcost.analysis.stats import Floats

PARAMETERS = (20, 30, 700, 120, 240, 1000, 100, 700)
CAP = 32_768
CARELESS_PER_PERSON = 7 / 120
MOST_ROWS = 2_000_000


def simulate(
    study: Study, alignments: Sequence[float], runs: Sequence[int], people: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Replace the study's simulated data, and return the trials and samples stored.

    There is a model for each of `alignments`; `runs` says how often the first ones are sampled.
    """
    check_alignments(*alignments)
    if len(alignments) > len(ascii_lowercase):
        raise StudyError(f"At most {len(ascii_lowercase)} models can be simulated.")
    items = frames.load(study).items
    if items.empty:
        raise StudyError("The study has no block of items to simulate answers to.")
    if len(items) * (people + len(alignments) + 2 * sum(runs)) > MOST_ROWS:
        raise StudyError(f"That would simulate more than {MOST_ROWS:,} rows. Ask for fewer.")
    rng = np.random.default_rng(seed)
    words = items["word_count"].to_numpy(float)
    population = Population.draw(items["block"].to_numpy(), np.log(words), rng)
    trials = _trials(population, items, people, rng)
    names = [f"sim-{letter}" for letter in ascii_lowercase[: len(alignments)]]
    plan = zip_longest(names, alignments, runs[: len(names)], fillvalue=0)
    samples = pd.concat(
        _samples(items, ln_tokens, right, truncated, rng).assign(model=name, condition=condition)
        for name, r, count in plan
        for condition, ln_tokens, right, truncated in _conditions(
            population, float(r), int(count), rng, efforts=name == names[0]
        )
    )
    specs = {name: {"parameters": size} for name, size in zip(names, cycle(PARAMETERS))}
    with study.write() as db:
        _remove(db)
        bulk.store_trials(db, trials, "simulated", study.settings.exclusions)
        bulk.store_samples(db, samples, "simulated", specs)
        log.record(db, "simulate", r=list(alignments), runs=list(runs), people=people, seed=seed)
    return trials, samples


def clear(study: Study) -> None:
    """Make the study fit for real participants again. Real model runs stay."""
    with study.write() as db:
        _remove(db)
        meta.put(db, "simulated", False)
        log.record(db, "simulate_clear")


def _remove(db: Connection) -> None:
    people = t.participants.c.kind == "simulated"
    versions = t.sample_versions.c.source == "simulated"
    db.execute(
        delete(t.trials).where(
            t.trials.c.participant.in_(select(t.participants.c.id).where(people))
        )
    )
    db.execute(delete(t.participants).where(people))
    db.execute(
        delete(t.samples).where(
            t.samples.c.version.in_(select(t.sample_versions.c.id).where(versions))
        )
    )
    db.execute(delete(t.sample_versions).where(versions))


def _choices(answers: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.where((answers == "A") == right, "A", "B")


def _trials(population: Population, items: pd.DataFrame, people: int, rng: Rng) -> pd.DataFrame:
    """`people` usable ones a block, and a few more who rush or walk away."""
    per_block = people + round(people * CARELESS_PER_PERSON)
    (person, item, rt, _), right = population.people(per_block, rng)
    careless = person % per_block >= people
    rushing, away = careless & (person % 2 == 0), careless & (person % 2 == 1)
    words = items["word_count"].to_numpy()[item]
    rt = np.where(rushing, words * rng.uniform(0.015, 0.04, len(rt)), rt)
    right = np.where(rushing, rng.random(len(rt)) < 0.5, right)
    rt += np.where(rng.random(len(rt)) < np.where(away, 0.4, 0.003), 150, 0)
    return pd.DataFrame(
        {
            "participant_id": [f"sim{number + 1:04}" for number in person],
            "item_id": items["item_id"].to_numpy()[item],
            "choice": _choices(items["answer"].to_numpy()[item], right),
            "rt_ms": (rt * 1000).round(1),
        }
    )


def _conditions(
    population: Population, r: float, runs: int, rng: Rng, *, efforts: bool
) -> Iterator[tuple[str, Floats, np.ndarray, float]]:
    """A model's conditions: the name, ln tokens, right answers, and the chance of truncation."""
    usual = rng.uniform(5.5, 6.8)
    yield GREEDY, usual + population.greedy(r, rng)[None], population.answers(1, rng), 0.004
    if runs:
        tokens = usual + population.sampled(r, runs, rng)
        yield "recommended", tokens, population.answers(runs, rng), 0.004
        tokens = usual + population.sampled(r / 2, runs, rng) + rng.normal(0, 0.6, tokens.shape)
        yield "hot", tokens, population.answers(runs, rng, accuracy=0.78), 0.06
    for level, shift, accuracy in (("low", -1.2, 0.82), ("high", 1.1, 0.92)) if efforts else ():
        tokens = usual + shift + population.greedy(0.8 * r, rng)[None]
        yield level, tokens, population.answers(1, rng, accuracy), 0.004


def _samples(
    items: pd.DataFrame, ln_tokens: Floats, right: np.ndarray, truncated: float, rng: Rng
) -> pd.DataFrame:
    run, item = np.indices(ln_tokens.shape).reshape(2, -1)
    chances = [1 - truncated - 0.005, truncated, 0.005]
    status = rng.choice(["answered", "truncated", "unparsed"], len(item), p=chances)
    choice = _choices(items["answer"].to_numpy()[item], right.ravel())
    tokens = np.exp(ln_tokens.ravel()).clip(1, CAP).round().astype(int)
    return pd.DataFrame(
        {
            "item_id": items["item_id"].to_numpy()[item],
            "run": run + 1,
            "prompt_tokens": (60 + 1.3 * items["word_count"].to_numpy()[item]).round().astype(int),
            "thinking_tokens": np.where(status == "truncated", CAP, tokens),
            "choice": np.where(status == "answered", choice, ""),
            "status": status,
        }
    )
