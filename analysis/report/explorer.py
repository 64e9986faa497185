"""What the page shows when an item is opened: its text, people's times, and a trace per model."""

from typing import Any

import numpy as np

from thinkcost.analysis.dataset import Arm
from thinkcost.analysis.evidence import Evidence, known

# Whole traces would make the page hundreds of megabytes, so it keeps each one's two ends.
TRACE_START, TRACE_END = 1500, 500
IDS_A_QUERY = 5000


def details(results: Evidence) -> list[dict[str, Any]]:
    data = results.data
    items: list[dict[str, Any]] = [
        {
            "id": item.item_id,
            "context": [line for line in item.context.split("\n") if line],
            "options": [item.option_a, item.option_b],
            "answer": item.answer,
            "seconds": [[], []],  # of wrong answers, and of right ones
            "samples": [],
        }
        for item in data.items.itertuples()
    ]
    # Sorted, so that nobody's answers can be followed from item to item.
    for n in np.argsort(data.rts.value):
        seconds = round(float(data.rts.value[n]), 2)
        items[data.rts.item[n]]["seconds"][int(data.correct[n])].append(seconds)

    arms = {arm.key: arm for arm in data.arms}
    shown: dict[str, Arm] = {}
    for key in results.ranked:
        shown.setdefault(key[0], arms[key])
    for arm in shown.values():
        # In the item's own order where possible, so that the trace's A is the page's A.
        order = ["swapped", "excluded", "run"]
        first = arm.samples.sort_values(order, kind="stable").drop_duplicates("item")
        traces = results.provenance.traces
        for sample in first.itertuples():
            tokens = int(sample.thinking_tokens) if known(sample.thinking_tokens) else None
            name = results.label(*arm.key) + (", shown B as A" if sample.swapped else "")
            about = (name, tokens, sample.choice, sample.status)
            items[sample.item]["samples"].append([*about, traces.get(sample.sample_id, "")])
    return items
