"""Small studies, and what a report holds."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from studydb.design.items import main_items
from studydb.io.imports import bulk
from thinkcost.analysis import tables
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.selection import Selection, load
from thinkcost.analysis.simulation.simulate import Experiments, draw

MODELS = ("m1", "m2")


def rows_for(study, people=8, models=MODELS, runs=0, seed=0):
    """Trials and samples that share an effort. With `runs`, the first model is sampled too."""
    rng = np.random.default_rng(seed)
    with study.read() as db:
        items = main_items(db)
    effort = {item.item_id: rng.normal(0, 0.3) for item in items}

    def choice(item):
        return item.answer if rng.random() < 0.75 else "AB"[item.answer == "A"]

    def cost(item, usual):
        return round(usual * np.exp(effort[item.item_id] + rng.normal(0, 0.25)))

    trials = [
        (f"p{item.block}-{n}", item.item_id, choice(item), cost(item, 9000))
        for item in items
        for n in range(people)
    ]
    arms = [(model, "greedy", 1) for model in models]
    arms += [(models[0], "sampled", run + 1) for run in range(runs)]
    samples = [
        (*arm, item.item_id, 50 + item.word_count, cost(item, 400), choice(item), "answered")
        for arm in arms
        for item in items
    ]
    names = "model condition run item_id prompt_tokens thinking_tokens choice status"
    return (
        pd.DataFrame(trials, columns=["participant_id", "item_id", "choice", "rt_ms"]),
        pd.DataFrame(samples, columns=names.split()),
    )


def item_frame(count=80, options=2, block_size=40, **columns):
    """Items as a study's frame has them. With no options the answers are typed."""
    numbers = np.arange(count)
    context = [f"Story {n} goes {'on and ' * (n % 9)}on." for n in numbers]
    choices = {f"option_{letter}": f"It is {letter}." for letter in "abcdef"[:options]}
    return pd.DataFrame(
        {
            "item_id": [f"i{n:04}" for n in numbers],
            "block": numbers // block_size + 1,
            "context": context,
            "option_a": "",
            "option_b": "",
            **choices,
            "answer": ["ABCDEF"[n % options] if options else str(7 ** (n % 5)) for n in numbers],
            "word_count": [len(text.split()) + 3 * options for text in context],
            **columns,
        }
    )


def drawn(items, r=(0.6, 0.5), runs=(), people=20, seed=1, **experiments):
    """Simulated trials and samples, without the two efforts and with no model's sample lost."""
    trials, samples = draw(items, r, runs, people, seed, Experiments(**experiments))
    lost = samples.status == "truncated"
    samples.loc[lost, ["status", "thinking_tokens"]] = "unparsed", 500
    return trials, samples[~samples.condition.isin(["low", "high"])].reset_index(drop=True)


def planted(tokens=0.0, rival=0.0, seed=1, count=160, people=12):
    """Trials, samples and items, where thinking tokens and the items' `rival` correlate by 0.5.

    Each of the two adds its weight, such as 0.15, to ln RT.
    """
    rng = np.random.default_rng(seed)
    thought, own = rng.normal(size=(2, count))
    items = item_frame(count, rival=0.5 * thought + 0.75**0.5 * own)
    ln_rt = 9 + tokens * thought + rival * items.rival.to_numpy() + rng.normal(0, 0.15, count)
    trials = items[["item_id", "block", "answer"]].assign(ln_rt=ln_rt)
    trials = trials.merge(pd.DataFrame({"number": range(people)}), "cross")
    trials = pd.DataFrame(
        {
            "participant_id": "p" + trials.block.astype(str) + "-" + trials.number.astype(str),
            "item_id": trials.item_id,
            "choice": trials.answer.where(rng.random(len(trials)) < 0.75, "A"),
            "rt_ms": np.exp(trials.ln_rt + rng.normal(0, 0.3, len(trials))).round(),
        }
    )
    samples = items[["item_id"]].assign(
        model="m1",
        condition="greedy",
        prompt_tokens=50 + items.word_count,
        thinking_tokens=np.exp(6 + 0.5 * thought).round(),
        choice=items.answer,
    )
    return trials, samples, items


def tables_of(trials, samples, items=None, **settings):
    return tables.compute(from_frames(trials, samples, items, **settings))


def store(study, trials=None, samples=None):
    with study.write() as db:
        if trials is not None and len(trials):
            bulk.store_trials(db, trials, "imported", study.settings.exclusions)
        if samples is not None and len(samples):
            bulk.store_samples(db, samples, "imported")
    return study


def computed(study, **selection):
    return tables.compute(load(study, Selection(**selection)))


def one(table, /, **where):
    """The only row with these values."""
    (row,) = table[(table[list(where)] == pd.Series(where)).all(axis=1)].itertuples()
    return row


def read(folder, name):
    return pd.read_csv(folder / "tables" / f"{name}.csv")


def table_bytes(folder):
    return {path.name: path.read_bytes() for path in (folder / "tables").iterdir()}


def assert_no_bare_nan(folder):
    page = (folder / "index.html").read_text(encoding="utf-8")
    texts = [re.sub(r'<script type="module">.*?</script>|<style.*?</style>', "", page, flags=re.S)]
    texts += [content.decode() for content in table_bytes(folder).values()]
    for text in texts:
        assert not re.findall(r".{0,40}\b(?:nan|NaN|inf|Infinity|NA)\b.{0,40}", text)


def with_columns(data, **changes):
    """The same dataset with other frames, such as ones that have attributes."""
    settings = data.options.analysis.changed(**changes.pop("settings", {}))
    return Dataset(replace(data.frames, **changes), replace(data.options, analysis=settings))
