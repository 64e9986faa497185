"""The methods, for a paper: what was done in this study, and no more."""

from collections import Counter

from studydb.participants.exclusions import PARTICIPANT_RULES, TRIAL_RULES
from studydb.participants.record import Kind as Origin
from studydb.phrases import counted
from thinkcost.analysis import attributes
from thinkcost.analysis.conditions import Kind, ModelCondition
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import decimal, listed, span, whole
from thinkcost.analysis.report.sentences import statistics
from thinkcost.analysis.report.views.published import SOURCE

ORIGINS = {
    Origin.PROLIFIC: "recruited through Prolific",
    Origin.IMPORTED: "whose trials were imported",
    Origin.SIMULATED: "made up by simulation",
}
RUN = {
    Kind.GREEDY: "We decoded {} greedily.",
    Kind.SAMPLED: "For each item we sampled {}.",
    Kind.EFFORT: "We varied reasoning effort for {}.",
    Kind.WORDING: "We gave {} other instructions than participants read.",
    Kind.THINKING_OFF: "We switched thinking off for {}.",
    Kind.BUDGET: "We closed the trace of {}, and then had the model answer.",
    Kind.OTHER: "We also ran {}.",
}
IMPORTED = {
    Kind.GREEDY: "The samples of {} were imported, and taken to be greedy.",
    Kind.OTHER: "The samples of {} were imported, with no record of how they were decoded.",
}
COUNTED = {
    "ids": "from token ids",
    "tokenizer": "by tokenising the trace",
    "provider": "by the provider",
}


def paragraphs(evidence: Evidence) -> list[str]:
    parts = [_design(evidence)]
    if not evidence.data.combined:
        parts = [parts[0] + _participants(evidence), _models(evidence)]
    parts += statistics.paragraphs(evidence)
    return [" ".join(filter(None, part)) for part in parts if part]


def variant_changes(evidence: Evidence) -> str:
    if not (variant := evidence.provenance.variant):
        return ""
    thresholds = variant.exclusions.model_dump(exclude_unset=True)
    changes = [f"sets {name} to {value:,g}" for name, value in thresholds.items()]
    kept = {"model": variant.models, "block": variant.blocks, **variant.where}
    for name, given in kept.items():
        if given is not None:
            values = map(attributes.as_text, given if isinstance(given, tuple) else [given])
            changes.append(f"keeps only {name} {listed([*values], last='or')}")
    if variant.covariates is not None:
        changes.append(f"has {listed(variant.covariates) or 'no attribute'} as covariates")
    if variant.by:
        changes.append(f"groups the items by {variant.by}")
    return f"It {'; '.join(changes) or 'changes nothing'}."


def who_is_kept(evidence: Evidence) -> list[str]:
    data, erased = evidence.data, evidence.provenance.erased
    kept, sentences = data.people[data.people["excluded"] == ""], []
    if len(data.people):
        answered = counted(len(data.people), "participant")
        verb = "is" if len(kept) == 1 else "are"
        sentences.append(f"Of {answered} who answered, {whole(len(kept))} {verb} kept.")
    elif len(data.trials):
        sentences.append("The data name no participants, so only the rules for trials apply.")
    else:
        sentences.append("Nobody has answered an item yet.")
    if never := int((data.frames.participants["trials"] == 0).sum()):
        sentences.append(f"Another {whole(never)} arrived and answered no item.")
    if erased:
        sentences.append(
            f"The data of {counted(erased, 'participant')} was erased, and is not counted."
        )
    if len(minutes := kept["duration_s"].dropna() / 60):
        middle = decimal(minutes.median(), 1)
        sentences.append(f"A whole visit took a median of {middle} minutes (n = {len(minutes)}).")
    return sentences


def _design(evidence: Evidence) -> list[str]:
    data, about = evidence.data, evidence.provenance
    sentences = ["These data are simulated."] * evidence.simulated
    if data.combined:
        sizes = [f"{name} ({counted(len(g.items), 'item')})" for name, g in data.groups.items()]
        return [
            *sentences,
            f"We compared {listed(sizes)}. Each study keeps its own exclusion rules and "
            "covariates, which its own report describes. Models are matched by name.",
        ]
    if about.variant:
        sentences.append(
            f"This is the variant “{about.variant_name}”, not the main analysis. "
            + variant_changes(evidence)
        )
    options = attributes.option_counts(data.items)
    formats = Counter(
        "a typed answer" if typed else f"{count} options" if count else "no text in our data"
        for typed, count in zip(attributes.is_typed(data.items), options, strict=True)
    )
    forms = listed([f"{whole(n)} " * (len(formats) > 1) + f"with {f}" for f, n in formats.items()])
    size = counted(len(data.items), "item")
    if about.items_in_study > len(data.items):
        size = f"{whole(len(data.items))} of the study's {whole(about.items_in_study)} items"
    blocks = f", in {count} blocks" if (count := len(set(data.blocks))) > 1 else ""
    return [
        *sentences,
        f"The analysis follows the design of {SOURCE}. It covers {size} {forms}{blocks}.",
    ]


def _participants(evidence: Evidence) -> list[str]:
    data, rules, selection = evidence.data, evidence.data.rules, evidence.provenance.selection
    if data.trials.empty:
        return []
    origins = data.people["kind"].value_counts().sort_index()
    ours, slow = Origin.PROLIFIC in origins, f"{rules.max_rt_ms / 1000:,g} s"
    sources = [f"{counted(n, 'participant')} {ORIGINS[kind]}" for kind, n in origins.items()]
    if nameless := int((~data.trials["participant_id"].isin(data.people["participant_id"])).sum()):
        what = (
            ("mean response time", "of items")
            if data.means_only
            else ("trial", "with no participant id")
        )
        sources.append(f"{counted(nameless, what[0])} {what[1]}")
    sentences = [f"The data come from {listed(sources)}."]
    if ours:
        sentences.append(_procedure(evidence))
    if len(data.people):
        fast = f"had a median response time under {rules.min_ms_per_word:g} ms a word"
        reasons = [fast] * bool(data.items["word_count"].notna().any())
        reasons.append(f"took over {slow} on more than {100 * rules.max_lapse_share:g}% of trials")
        if ours:
            reasons += [
                f"answered under {100 * rules.min_answered_share:g}% of their block",
                f"failed more than {rules.max_failed_checks} of the attention trials",
                "returned the study",
            ]
        sentences.append(f"We excluded participants who {listed(reasons, last='or')}.")
    unit = "means" if data.means_only else "trials"
    interrupted = ours or (data.trials["excluded"] == "interrupted").any()
    sentences.append(
        f"We excluded {unit} under {rules.min_rt_ms:,g} ms or over {slow}"
        f"{', and those that were interrupted' * bool(interrupted)}."
    )
    if manual := int((data.people["excluded"] == "manual").sum()):
        sentences.append(f"The experimenter excluded {counted(manual, 'further participant')}.")
    if old := int(
        (data.trials["old_version"] & data.trials["excluded"].isin(["", "old_version"])).sum()
    ):
        fate = (
            "dropped"
            if selection.old_trials == "drop"
            else "kept, and scored by its present answer"
        )
        sentences.append(f"Trials of an item's older version ({whole(old)}) were {fate}.")
    left = [counted(data.n_people, "participant")] * bool(len(data.people))
    left += [counted(len(data.kept), unit[:-1]), counted(data.answered.sum(), "item")]
    if set(data.trials["excluded"]) - {"", "old_version", *PARTICIPANT_RULES, *TRIAL_RULES}:
        sentences.append("The exclusions that the imported data marked were kept.")
    return [
        *sentences,
        f"No rule of ours looks at accuracy on the items. In all, {listed(left)} were left.",
    ]


def _procedure(evidence: Evidence) -> str:
    items = evidence.data.items
    ways = ["by key press, with the options' places counterbalanced"] * bool(
        attributes.option_counts(items).any()
    )
    ways += ["by typing, ending with Enter"] * evidence.data.typed
    return (
        "Each recruited participant was given one block in random order, and answered "
        f"{' or '.join(ways)}. The browser timed each response from the item's onset."
    )


def _models(evidence: Evidence) -> list[str]:
    data, samples = evidence.data, evidence.data.frames.samples
    if not data.conditions:
        return []
    models = counted(len({arm.model for arm in data.conditions}), "model")
    sentences = [f"The same items have {counted(len(samples), 'sample')} from {models}."]
    versions = data.frames.versions
    imported = set(versions["model"][versions["source"] == "imported"])
    unknown = [
        arm
        for arm in data.conditions
        if arm.model in imported and arm.temperature is None and arm.kind in IMPORTED
    ]
    for kind, sentence in IMPORTED.items():
        if names := [evidence.label(*arm.key) for arm in unknown if arm.kind == kind]:
            sentences.append(sentence.format(listed(names)))
    for kind, sentence in RUN.items():
        if arms := [arm for arm in data.conditions if arm.kind == kind and arm not in unknown]:
            sentences.append(sentence.format(listed([_described(evidence, a) for a in arms], 100)))
    if rotated := [
        evidence.label(*a.key) for a in data.conditions if a.samples["rotation"].nunique() > 1
    ]:
        sentences.append(
            f"The options were offered in more than one order to {listed(rotated)}, and token "
            "counts average over these."
        )
    if versions.duplicated(["model", "condition"]).any():
        sentences.append("Samples of different versions of a condition were pooled.")
    traceless = any(arm.spec.get("trace") == "none" or not arm.thinking for arm in data.conditions)
    sentences.append(
        "A model's measure for an item is the log of its mean number of thinking tokens"
        + " (without a trace, of all generated tokens)" * traceless
        + ", leaving out samples that were truncated, unfinished or empty."
    )
    sources = samples["count_source"].value_counts().sort_index()
    if ways := [
        f"{COUNTED[how]} for {counted(n, 'sample')}" for how, n in sources.items() if how in COUNTED
    ]:
        sentences.append(f"Tokens were counted {listed(ways)}.")
    return sentences


def _described(evidence: Evidence, arm: ModelCondition) -> str:
    """`m (hot) 25 times at temperature 2`, or `9 to 25 times` where runs are unfinished."""
    words = [evidence.label(*arm.key)]
    if arm.runs > 1:
        runs = arm.samples[arm.replied].groupby("item")["run"].nunique()
        words.append(f"{span(runs.tolist() or [0])} times")
    if arm.temperature:
        words.append(f"at temperature {arm.temperature:g}")
    if arm.effort and arm.effort != arm.name:
        words.append(f"at {arm.effort} effort")
    if arm.budget:
        words.append(f"at {counted(arm.budget, 'token')}")
    return " ".join(words)
