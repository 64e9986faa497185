"""Small studies, and what a report holds."""

import re

import numpy as np
import pandas as pd

from studydb.design.items import main_items
from studydb.io import bulk
from thinkcost.analysis import tables
from thinkcost.analysis.selection import Selection, load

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
