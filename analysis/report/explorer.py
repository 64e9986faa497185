"""What the page shows when an item is opened: its text, participants' times, and traces."""

import re
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from studydb.design.formats import LETTERS
from thinkcost.analysis.conditions import ConditionKey
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import known
from thinkcost.analysis.provenance import shown_samples

_LINE = re.compile(r"```\w*\n.+?\n```|[^\n]+", re.DOTALL)  # a preformatted block is one line


class Times(NamedTuple):
    outcome: str
    seconds: list[float]


class ShownSample(NamedTuple):
    model: str  # with its condition
    tokens: int | None
    outcome: str
    trace: str


class Detail(NamedTuple):
    """report.js reads these fields by their order."""

    item_id: str
    lines: list[tuple[str, str]]  # each with its label
    options: list[str]
    answer: str
    attributes: list[tuple[str, str]]
    times: list[Times]
    samples: list[ShownSample]
    tokens: list[int | None]  # of each headline condition, as the mean of its runs


def details(evidence: Evidence) -> list[Detail]:
    data, wording = evidence.data, evidence.provenance.wording
    labels = wording.context_labels if wording else ()
    columns = [name for letter in LETTERS.lower() if (name := f"option_{letter}") in data.items]
    shape = len(data.items), len(data.headline)
    tokens = np.exp([one.ln_tokens for one in data.headline]).T.reshape(shape)
    items = [
        Detail(
            item_id=row["item_id"],
            lines=list(zip(chain(labels, repeat("")), _LINE.findall(row["context"]), strict=False)),
            options=[row[name] for name in columns if row[name]],
            answer=row["answer"],
            attributes=[(n, _text(row[n])) for n in data.frames.attributes if known(row[n])],
            times=[],
            samples=[],
            tokens=[round(count) if count > 0 else None for count in counts.tolist()],
        )
        for row, counts in zip(data.items.to_dict("records"), tokens, strict=True)
    ]
    _add_times(evidence, items)
    _add_samples(evidence, items)
    return items


def _text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _add_times(evidence: Evidence, items: list[Detail]) -> None:
    data = evidence.data
    outcomes = ("Mean",) * 3 if data.means_only else ("Right", "Wrong", "Not scored")
    kind = np.select([data.correct == 1, data.correct == 0], [0, 1], 2)
    trials = pd.DataFrame({"item": data.rts.item, "kind": kind, "seconds": data.rts.value.round(2)})
    for (item, place), seconds in trials.groupby(["item", "kind"])["seconds"]:
        # Sorted, so that nobody's answers can be followed from item to item.
        items[item].times.append(Times(outcomes[place], sorted(seconds)))


def _add_samples(evidence: Evidence, items: list[Detail]) -> None:
    names = {row.key: evidence.name(row) for row in evidence.ranked("models")}
    places = {key: place for place, key in enumerate(names)}
    by_id = {item.item_id: item for item in items}
    columns = "sample_id item_id model condition thinking_tokens choice correct status rotation"
    samples = shown_samples(evidence.data)[columns.split()].astype(object).itertuples()
    for s in sorted(samples, key=lambda s: places[ConditionKey(s.model, s.condition)]):
        key = ConditionKey(s.model, s.condition)
        score = "" if pd.isna(s.correct) else " (right)" if s.correct else " (wrong)"
        outcome = f"answered {s.choice}{score}" if s.choice else s.status
        if key in evidence.reworded:
            outcome += ", not asked in the participants' words"
        if s.rotation:
            outcome += f", shown {LETTERS[s.rotation]} as A"
        count = int(s.thinking_tokens) if s.thinking_tokens >= 0 else None
        trace = evidence.provenance.traces.get(s.sample_id, "")
        by_id[s.item_id].samples.append(ShownSample(names[key], count, outcome, trace))
