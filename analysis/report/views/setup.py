"""The Methods' tables of the models. They tell of the study, so `tables/` doesn't hold them."""

from collections.abc import Iterator

import pandas as pd

from studydb.models.services import is_own_address
from thinkcost.analysis.evidence import Evidence, Row, rows_of
from thinkcost.analysis.phrasing import DASH, capital, decimal, listed, whole
from thinkcost.analysis.report.sentences.study import decoding
from thinkcost.analysis.report.views.view import View, column, simple
from thinkcost.analysis.selection import SHORT_HASH

ENGINES = {"vllm": "vLLM", "transformers": "Transformers"}


def views(evidence: Evidence) -> dict[str, View]:
    rows = list(_versions(evidence))
    known = {
        (row.model, _checkpoint(row), _engine(row)): row for row in rows if row.source == "run"
    }
    checkpoints = simple(
        "The models. Parameters are in billions",
        known.values(),
        {
            "Model": column("model", str),
            "Checkpoint": _checkpoint,
            "Run by": _engine,
            "Parameters": lambda row: f"{row.size:,g}" if row.size else DASH,
        },
        text_columns=3,
    )
    conditions = simple(
        "The models' conditions. Thinking tokens and dollars are totals over the replies",
        rows,
        {
            "Model": column("label", str),
            "Settings": lambda row: capital(decoding(row.spec, row.condition)),
            "Token cap": lambda row: whole(row.spec.get("max_tokens")),
            "Runs": lambda row: whole(row.samples["run"].nunique()),
            "Replies": lambda row: whole(len(row.samples)),
            "Thinking tokens": lambda row: whole(row.samples["thinking_tokens"].sum(min_count=1)),
            "Dollars": _dollars,
        },
        text_columns=2,
    )
    both = {"checkpoints": checkpoints, "conditions": conditions}
    return {name: view for name, view in both.items() if view.rows}


def _versions(evidence: Evidence) -> Iterator[Row]:
    """Yield each version of each condition, with its samples."""
    for name, study in evidence.studies.items():
        frames, chosen = study.data.frames, study.provenance.selection
        samples = dict(iter(frames.samples.groupby(["model", "condition", "version"])))
        for row in rows_of(frames.versions):
            row.samples = samples[*row.key, row.version]
            row.size = study.data.parameters.get(row.model)
            row.label = f"{study.name(row)} in {name}" if name else study.name(row)
            if chosen.versions or chosen.pool_versions:
                row.label += f", version {row.version[:SHORT_HASH]}"
            yield row


def _dollars(row: Row) -> str:
    return decimal(row.samples["cost"].sum(min_count=1), 3) if row.source == "run" else DASH


def _checkpoint(row: Row) -> str:
    revision = row.spec.get("revision")
    return f"{row.spec.get('model')} at {revision}" if revision else str(row.spec.get("model"))


def _engine(row: Row) -> str:
    """Say what answered. A provider is named only if the address that answered is its own."""
    if engine := ENGINES.get(row.spec.get("engine")):
        return f"{engine}, in {precision}" if (precision := row.spec.get("precision")) else engine
    addresses = _distinct(row.samples["address"])
    if not (provider := row.spec.get("provider")):
        return f"The server at {listed(addresses)}" if addresses else "A server"
    if others := [address for address in addresses if not is_own_address(address)]:
        return f"The server at {listed(others)}, not OpenRouter"
    return f"{listed(_distinct(row.samples['provider']))} ({provider}), through OpenRouter".strip()


def _distinct(values: pd.Series) -> list[str]:
    return sorted(values.dropna().unique())
