"""Phrases about a study's participants, items and models, for the Methods."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from studydb.payments.rates import money
from studydb.phrases import as_text
from studydb.settings.design import Rules
from thinkcost.analysis import attributes
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import decimal, listed, span, whole
from thinkcost.analysis.report.sentences import words

FEWEST_TO_NAME = 3  # a rarer answer may be free text that identifies someone, so it isn't shown
USUAL_GENDERS = {"female", "male", "woman", "man", "f", "m", "non-binary", "nonbinary"}
SAMPLING = {"temperature": "temperature", "top_p": "top-p", "top_k": "top-k", "min_p": "min-p"}
FILTER_IS_OFF = {"top_p": 1, "top_k": 0, "min_p": 0}


def variant_changes(evidence: Evidence) -> str:
    """Say how a variant differs from the main analysis."""
    if not (variant := evidence.provenance.variant):
        return ""
    thresholds = variant.exclusions.model_dump(exclude_unset=True)
    changes = [f"sets {name} to {value:,g}" for name, value in thresholds.items()]
    kept = {"model": variant.models, "block": variant.blocks, **variant.where}
    for name, given in kept.items():
        if given is not None:
            values = map(as_text, given if isinstance(given, tuple) else [given])
            changes.append(f"keeps only {name} {listed([*values], last='or')}")
    if variant.covariates is not None:
        changes.append(f"holds {listed(variant.covariates) or 'no attribute'} constant")
    if variant.by:
        changes.append(f"forms groups by {variant.by}")
    return f"It {'; '.join(changes) or 'changes nothing'}."


def rewards(offered: Collection[tuple[int, str]]) -> str:
    return listed([money(cents, currency) for cents, currency in offered], last="or")


def participant_rules(rules: Rules) -> dict[str, str]:
    """Say what a participant did to be excluded under each rule."""
    slow, lapses = rules.max_rt_ms / 1000, 100 * rules.max_lapse_share
    answered = 100 * rules.min_answered_share
    return {
        "too_fast": f"had a median response time under {rules.min_ms_per_word:g} ms per word",
        "away": f"took over {slow:,g} s on more than {lapses:g}% of trials",
        "incomplete": f"left or withdrew before answering {answered:g}% of their items",
        "attention": f"failed more than {rules.max_failed_checks} of the attention trials",
        "returned": "withdrew later",
        "manual": "were set aside by the experimenter",
    }


def exclusions(data: Dataset, *, recruited: bool) -> str:
    """List each rule that could exclude a participant, with how many it did."""
    reasons, found = participant_rules(data.rules), data.people["excluded"].value_counts()
    applied = {"away", *found.index}
    if recruited:
        applied |= {"incomplete", "attention", "returned"}
    if data.items["word_count"].notna().any():
        applied.add("too_fast")
    told = [f"{text} (n = {found.get(n, 0):,})" for n, text in reasons.items() if n in applied]
    return listed(told, last="or")


def totals(evidence: Evidence, name: str) -> str:
    """Summarise an attribute of the kept participants, such as age, or give "" if none has it."""
    data, wording = evidence.data, evidence.provenance.wording
    column = next((c for c in data.frames.participant_attributes if c.lower() == name), None)
    kept = data.people[data.people["excluded"] == ""]
    if column is None or (given := kept[column].dropna()).empty:
        return ""
    if name == "age" and pd.api.types.is_numeric_dtype(given):
        spread = f", SD = {decimal(given.std(), 1)}, range {span(given)}" if len(given) > 1 else ""
        told = [f"M = {decimal(given.mean(), 1)} years{spread}"]
    else:
        offered = {o for q in (wording.questions if wording else ()) for o in q.options}
        counts = Counter(map(as_text, given))
        named = {
            answer: n
            for answer, n in counts.most_common()
            if n >= FEWEST_TO_NAME or answer in offered or answer.lower() in USUAL_GENDERS
        }
        told = [f"{n:,} “{answer}”" for answer, n in named.items()]
        if others := len(given) - sum(named.values()):
            told.append(f"{others:,} other")
    if missing := len(kept) - len(given):
        told.append(f"{missing:,} not given")
    return ", ".join(told)


def formats(data: Dataset) -> str:
    """Write `with 2 options`, or `38 with 2 options and 2 with a typed answer`."""
    typed, options = attributes.is_typed(data.items), attributes.option_counts(data.items)
    found = Counter(
        "a typed answer" if is_typed else f"{count} options" if count else "no text in our data"
        for is_typed, count in zip(typed, options, strict=True)
    )
    return listed([f"{whole(n) if len(found) > 1 else 'each'} with {f}" for f, n in found.items()])


def decoding(spec: Mapping[str, Any], condition: str) -> str:
    """Say how a condition's replies were drawn, from what its version records."""
    sent = {name: value for name, value in spec.items() if name not in spec.get("omit", ())}
    if spec.get("default_sampling"):
        parts = ["the provider's default sampling"]
    elif spec.get("temperature"):
        used = (name for name in SAMPLING if sent.get(name) not in (None, FILTER_IS_OFF.get(name)))
        parts = [f"{SAMPLING[name]} {spec[name]:g}" for name in used]
    elif spec.get("temperature") == 0:
        parts = ["greedy decoding"]
    else:
        parts = ["greedy decoding (assumed)" if condition == "greedy" else "unrecorded decoding"]
    if effort := spec.get("effort"):
        parts.append(f"{effort} reasoning effort")
    if spec.get("trace") == "none":
        parts.append("no reasoning trace")
    if spec.get("thinking") is False:
        parts.append("thinking off")
    if budget := spec.get("thinking_budget"):
        parts.append(f"a thinking budget of {budget:,.0f}")
    if spec.get("instructions"):
        parts.append("other instructions")
    return listed(parts)


def main_conditions(evidence: Evidence) -> str:
    """Write `a and b once per item, with greedy decoding` for each way of running."""
    alike: dict[str, list[str]] = {}
    for one in evidence.data.headline:
        runs = span(one.samples[one.replied].groupby("item")["run"].nunique().tolist() or [0])
        often = "once" if runs == "1" else f"{runs} times"
        how = f"{often} per item, with {decoding(one.spec, one.name)}"
        alike.setdefault(how, []).append(evidence.label(*one.key))
    return "; ".join(f"{words.few(names)} {how}" for how, names in alike.items())
