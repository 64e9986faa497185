"""The results in plain sentences. Every verdict rests on the robust method."""

from collections import defaultdict

import numpy as np

from studydb.phrases import counted
from studydb.settings.models import GREEDY
from thinkcost.analysis.dataset import ENSEMBLE
from thinkcost.analysis.evidence import Evidence, Row, known
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import decimal, interval, listed, p_value, percent, span, whole
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.stats.correlation import holm
from thinkcost.analysis.tables.sensitivity import CHECKS


def _unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


HOLM = f"Holm-adjusted {_unbroken(f'p < {ALPHA}')}"


def _p(value: float) -> str:
    return _unbroken(f"p = {p_value(value)}".replace("= <", "< "))


def _r(row: Row) -> str:
    r = _unbroken(f"r = {interval(row['r'], row['ci_low'], row['ci_high'])}")
    return f"{r} on {counted(row['n_items'], 'item')}"


def _detail(row: Row) -> str:
    truncated = percent(row["truncated_share"]) if row["truncated_share"] else "none"
    return f"{_r(row)}, with {truncated} of its samples truncated"


def _name(results: Evidence, row: Row) -> str:
    return results.label(row["model"], row["condition"])


def _some(results: Evidence, n: int, rows: list[Row], noun: str) -> str:
    """The start of a sentence about n of these rows, for an n above 0."""
    if len(rows) == 1:
        return _name(results, rows[0])
    if n == len(rows):
        return f"Both {noun}" if n == 2 else f"All {n} {noun}"
    return f"{n} of {len(rows)} {noun}"


def _significant(rows: list[Row]) -> list[Row]:
    adjusted = holm(np.array([row["p"] for row in rows]))
    return [row for row, p in zip(rows, adjusted, strict=True) if p < ALPHA]


def _headline_rows(results: Evidence) -> list[Row]:
    """Best first. Holm's family is the greedy models, so other arms stand in only without one."""
    rows = [row for row in results.rows("alignment", method="robust") if row["model"] != ENSEMBLE]
    return sorted(
        [row for row in rows if row["condition"] == GREEDY] or rows, key=lambda row: -row["r"]
    )


def headline(results: Evidence) -> str:
    rows = _headline_rows(results)
    if not rows:
        return "Alignment cannot be estimated yet."
    longer, shorter = (sum(way * row["r"] > 0 for row in _significant(rows)) for way in (1, -1))
    noun = "models" if rows[0]["condition"] == GREEDY else "conditions"
    if noun == "models" and len(rows) < len({arm.model for arm in results.data.arms}):
        noun = "models with a greedy alignment"
    if longer:
        against = f", and {shorter} thought less" if shorter else ""
        who = _some(results, longer, rows, noun)
        return f"{who} thought longer where people took longer{against}."
    if shorter:
        return f"{_some(results, shorter, rows, noun)} thought less where people took longer."
    few = {1: _name(results, rows[0]), 2: f"either of the {noun}"}
    who = few.get(len(rows), f"any of the {len(rows)} {noun}")
    return f"The data do not show that {who} thought longer where people took longer."


def opening(results: Evidence) -> list[str]:
    rows = _headline_rows(results)
    if not rows:
        return omissions(results, "alignment") or ["The robust method has too few items."]
    best, worst, found = rows[0], rows[-1], _significant(rows)
    name, given = _name(results, best), "With item length and block held constant"
    if len(rows) == 1:
        sentences = [f"{given}, {name} has {_detail(best)}."]
    else:
        # Another condition may well have a higher r than any greedy model.
        others = best["condition"] == GREEDY and len(results.data.arms) > len(results.data.greedy)
        sentences = [
            f"{given}, {'greedy ' * others}alignment is highest for {name}: {_detail(best)}. "
            f"It is lowest for {_name(results, worst)}: {_detail(worst)}."
        ]
    if not found and (most := max(row["ci_high"] for row in rows)) >= 0.01:
        sentences.append(f"The data still allow an r as high as {decimal(most)}.")
    if ceiling := results.row("ceiling", method="robust"):
        cap = interval(*(ceiling[end] ** 0.5 for end in ("reliability", "ci_low", "ci_high")))
        sentence = f"Noise in people's times caps r at about {_unbroken(cap)}"
        if best in found and best["r"] > 0 and best["share"] <= 1:
            part = interval(best["share"], best["share_low"], best["share_high"], 0, share=True)
            sentence += (
                f", so {name} explains {_unbroken(part)} of the variance that can be explained"
            )
        sentences.append(sentence + ".")
    elif reason := results.row("omitted", table="ceiling", method="robust"):
        sentences.append(f"The noise ceiling is left out: {reason['reason']}.")
    return sentences + _consensus(results)


def _consensus(results: Evidence) -> list[str]:
    row = results.row("consensus")
    if not row:
        return []
    if row["p"] >= ALPHA:
        verdict = "The data do not show that models and people fail on the same items"
    else:
        verdict = (
            f"Models and people tend to fail on {'the same' if row['r'] > 0 else 'different'} items"
        )
    if not (row["n_most_wrong"] and row["n_most_right"]):
        return [f"{verdict} ({_r(row)})."]
    wrong, right = (percent(row[f"human_when_most_{word}"], 0) for word in ("wrong", "right"))
    return [
        f"{verdict} ({_r(row)}): people scored {wrong} on the {whole(row['n_most_wrong'])} that "
        f"most models got wrong, and {right} on the {whole(row['n_most_right'])} that most "
        "got right."
    ]


def _pairs(results: Evidence) -> list[str]:
    rows = results.rows("comparisons", method="robust")
    pairs = [row for row in rows if row["model_a"] != row["model_b"]]
    if not pairs:
        return []
    differ = sum(row["p_holm"] < ALPHA for row in pairs)
    if len(pairs) == 1:
        a, b = (results.label(pairs[0][side]) for side in ("model_a", "model_b"))
        return [
            f"{a} and {b} {'differ' if differ else 'do not differ'} significantly in alignment "
            f"(Williams's test, {_p(pairs[0]['p'])})."
        ]
    return [
        f"Of {len(pairs)} pairs of greedy models, {differ or 'none'} "
        f"{'differ' if differ > 1 else 'differs'} significantly in alignment "
        f"(Williams's test, {HOLM})."
    ]


def _errors(results: Evidence) -> list[str]:
    rows = [row for row in results.rows("errors") if known(row["p"])]
    if not rows:
        return []
    test = f"(point-biserial r, {HOLM})"
    if not (alike := sum(row["point_biserial"] > 0 for row in _significant(rows))):
        return [
            f"The data do not show that people do worse on items that a model gets wrong {test}."
        ]
    noun = "models" if all(row["condition"] == GREEDY for row in rows) else "models and conditions"
    who = _some(results, alike, rows, noun)
    return [f"{who} tended to go wrong on the items that people got wrong more often {test}."]


def _size(results: Evidence) -> list[str]:
    row = results.row("model_size", method="robust")
    if not row:
        return []
    direction = "Larger" if row["rho"] > 0 else "Smaller"
    verdict = (
        f"{direction} models align more"
        if row["p"] < ALPHA
        else "Size does not clearly order alignment"
    )
    rho = interval(row["rho"], row["ci_low"], row["ci_high"])
    return [f"{verdict} (Spearman's ρ = {rho} over {row['n_models']} models)."]


def _conditions(results: Evidence) -> list[str]:
    verdicts: dict[str, list[str]] = defaultdict(list)
    for row in results.rows("comparisons", method="robust"):
        if row["model_a"] == row["model_b"]:
            way = "lower than" if row["difference"] > 0 else "higher than"
            way = way if row["p_holm"] < ALPHA else "not clearly different from"
            verdicts[way].append(results.label(row["model_b"], row["condition_b"]))
    return [f"Alignment is {way} greedy for {listed(verdicts[way])}." for way in sorted(verdicts)]


def _convergence(results: Evidence) -> list[str]:
    rows = results.rows("converged", method="robust")
    if not rows:
        return []
    stable = sum(known(row["converged_at"]) for row in rows)
    who = _some(results, stable, rows, "sampled conditions") if stable else "No sampled condition"
    sentences = [f"{who} had enough runs for alignment to be stable."]
    if needed := [row["runs_needed"] for row in rows if known(row["runs_needed"])]:
        sentences.append(
            f"{'For the rest it' if stable else 'It'} would take about {span(needed)} runs."
        )
    return sentences


def _effort(results: Evidence) -> list[str]:
    return [
        f"On the hardest third ({counted(row['n_items'], 'item')}), {results.label(row['model'])} "
        f"scored {percent(row['accuracy_low'])} at low effort and {percent(row['accuracy_high'])} "
        f"at high: {'a' if row['p'] < ALPHA else 'not a'} significant difference "
        f"(McNemar's test, {_p(row['p'])})."
        for row in results.rows("effort_test")
    ]


def _sensitivity(results: Evidence) -> list[str]:
    main = results.by_arm("alignment", method="robust")
    moves = [
        (abs(row["r"] - main[key]["r"]), key, row)
        for row in results.rows("sensitivity", method="robust")
        if (key := (row["model"], row["condition"])) in results.headline
    ]
    if not moves:
        return []
    _, key, row = max(moves, key=lambda move: move[0])
    return [
        f"The largest change in the figure is for {results.label(*key)} under "
        f"“{CHECKS[row['check']]}”, from r = {decimal(main[key]['r'])} to {_r(row)}."
    ]


def by_section(results: Evidence) -> dict[str, list[str]]:
    return {
        "pairs": _pairs(results),
        "errors": _errors(results),
        "size": _size(results),
        "consensus": _consensus(results),
        "conditions": _conditions(results),
        "convergence": _convergence(results),
        "effort": _effort(results),
        "sensitivity": _sensitivity(results),
    }


def omissions(results: Evidence, *tables: str) -> list[str]:
    """What these tables leave out: a sentence for each reason."""
    methods: dict[tuple[str, str], set[str]] = defaultdict(set)
    for table in tables:
        for row in results.rows("omitted", table=table):
            methods[row["reason"], row["subject"]].add(row["method"])
    subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (reason, subject), under in methods.items():
        only = f" under the {METHOD_NAMES[min(under)]}" if len(under) == 1 and min(under) else ""
        subjects[reason, only] += [subject] if subject else []
    return [
        f"Left out{f' for {listed(names)}' if names else ''}{only}: {reason}."
        for (reason, only), names in subjects.items()
    ]
