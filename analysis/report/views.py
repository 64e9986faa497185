"""Which columns of each result table readers are shown, and under what headings."""

from collections.abc import Callable
from functools import partial

from studydb.settings.design import Rules
from studydb.settings.models import GREEDY
from thinkcost.analysis.dataset import ENSEMBLE
from thinkcost.analysis.evidence import Evidence, Row, known
from thinkcost.analysis.phrasing import DASH, decimal, percent, whole
from thinkcost.analysis.report import published
from thinkcost.analysis.report.view import View, column, estimate, p, side_by_side, simple
from thinkcost.analysis.tables.sensitivity import CHECKS

R = estimate("r", "ci")
ITEMS = column("n_items")
TRUNCATED = column("truncated_share", percent)
share = partial(estimate, digits=0, share=True)


def all_views(results: Evidence, rules: Rules) -> dict[str, View]:
    """By the name of their CSV file. A view without rows is left out."""
    views = {
        **_alignment(results),
        **_errors(results),
        **_sampling(results),
        **_descriptives(results, rules),
        **published.views(results),
    }
    if "changes" in results.tables:
        views["changes"] = changes(results)
    return {name: view for name, view in views.items() if view.rows}


def _name(results: Evidence, side: str = "") -> Callable[[Row], str]:
    return lambda row: results.label(row[f"model{side}"], row[f"condition{side}"])


def _ranked(results: Evidence, table: str) -> list[Row]:
    place = {key: number for number, key in enumerate([*results.ranked, (ENSEMBLE, GREEDY)])}
    return sorted(
        results.rows(table), key=lambda row: place.get((row["model"], row["condition"]), -1)
    )


def summary(results: Evidence) -> View:
    """Alignment, narrow enough for a terminal."""
    paper = results.by_arm("alignment", method="paper")
    columns = {
        "Model": _name(results),
        "Items": ITEMS,
        "Robust r [95% CI]": R,
        "Holm p": p("p_holm"),
        "Paper r": lambda row: decimal(paper.get((row["model"], row["condition"]), {}).get("r")),
        "Truncated": TRUNCATED,
    }
    rows = [row for row in _ranked(results, "alignment") if row["method"] == "robust"]
    return simple("Alignment of thinking tokens with response time", rows, columns)


def changes(results: Evidence, *, narrow: bool = False) -> View:
    def moved(name: str, write: Callable[[object], str]) -> Callable[[Row], str]:
        return lambda row: f"{write(row[f'{name}_main'])} → {write(row[f'{name}_variant'])}"

    caption, rows = "From the main analysis to this variant", _ranked(results, "changes")
    items = {"Model": _name(results), "Items": moved("n_items", whole)}
    each = {"r": moved("r", decimal), "Change": column("r_change", partial(decimal, digits=3))}
    if narrow:
        rows = [row for row in rows if row["method"] == "robust"]
        return simple(
            f"{caption} (robust)", rows, items | {"Trials": moved("n_trials", whole)} | each
        )
    return side_by_side(caption, rows, items, each)


def _alignment(results: Evidence) -> dict[str, View]:
    name = _name(results)
    return {
        "alignment": side_by_side(
            "Alignment of every model and condition",
            _ranked(results, "alignment"),
            {"Model": name, "Items": ITEMS, "Truncated": TRUNCATED},
            {"r [95% CI]": R, "p": p(), "Holm p": p("p_holm"), "Of ceiling": share("share")},
        ),
        "ceiling": simple(
            "Noise ceiling: how reliable people's item costs are",
            reversed(results.rows("ceiling")),
            {
                "Method": column("method", str),
                "Items": ITEMS,
                "People": column("n_people"),
                "Split-half r": column("half_r", decimal),
                "Reliability [95% CI]": estimate("reliability", "ci"),
                "Highest r": lambda row: decimal(row["reliability"] ** 0.5),
            },
        ),
        "comparisons": side_by_side(
            "Differences in alignment, A less B",
            results.rows("comparisons"),
            {"A": _name(results, "_a"), "B": _name(results, "_b")},
            {
                "Items": lambda row: " / ".join(
                    dict.fromkeys(map(whole, (row["n_a"], row["n_b"])))
                ),
                "A − B [95% CI]": estimate("difference", "ci"),
                "Test": lambda row: (
                    f"{'t' if known(row['df']) else 'z'} = {decimal(row['statistic'])}"
                ),
                "Holm p": p("p_holm"),
            },
            text_columns=2,
        ),
        "model_size": simple(
            "Rank correlation of a model's size with its alignment",
            reversed(results.rows("model_size")),
            {
                "Method": column("method", str),
                "Models": column("n_models"),
                "Spearman's ρ [95% CI]": estimate("rho", "ci"),
                "p": p(),
            },
        ),
        "sensitivity": side_by_side(
            "Alignment with one choice changed",
            _ranked(results, "sensitivity"),
            {"Model": name, "Change": column("check", CHECKS.__getitem__)},
            {"Items": ITEMS, "r [95% CI]": R, "p": p()},
            text_columns=2,
        ),
    }


def _errors(results: Evidence) -> dict[str, View]:
    name = _name(results)
    return {
        "errors": simple(
            "Models' errors and people's accuracy",
            _ranked(results, "errors"),
            {
                "Model": name,
                "Items": ITEMS,
                "Accuracy": share("accuracy"),
                "Point-biserial r": estimate("point_biserial"),
                "Right": column("n_right"),
                "People where right": share("human_when_right"),
                "Wrong": column("n_wrong"),
                "People where wrong": share("human_when_wrong"),
            },
        ),
        "consensus": simple(
            "The panel's consensus and people's accuracy",
            results.rows("consensus"),
            {
                "Items": ITEMS,
                "Partial r [95% CI]": R,
                "p": p(),
                "Most wrong": column("n_most_wrong"),
                "People where most are wrong": share("human_when_most_wrong"),
                "Most right": column("n_most_right"),
                "People where most are right": share("human_when_most_right"),
            },
            text_columns=0,
        ),
        "effort": simple(
            "Accuracy and thinking by reasoning effort and difficulty",
            results.rows("effort"),
            {
                "Model": name,
                "Effort": column("effort", str),
                "Third": column("third", str),
                "Items with a vote": ITEMS,
                "Accuracy": share("accuracy"),
                "Items with a cost": column("n_with_cost"),
                "Mean tokens": estimate("mean_tokens", digits=0),
            },
            text_columns=3,
        ),
        "effort_test": simple(
            "Low against high effort on the hardest third",
            results.rows("effort_test"),
            {
                "Model": column("model", results.label),
                "Items": ITEMS,
                "Only low is right": column("only_low_right"),
                "Only high is right": column("only_high_right"),
                "McNemar's exact p": p(),
            },
        ),
        "within_items": side_by_side(
            "Change in ln cost when wrong, within items",
            results.rows("within_items"),
            {"Who": name, "Items": ITEMS, "Answers": column("n_responses")},
            {"Slope [95% CI]": estimate("slope", "ci", 3), "p": p()},
        ),
    }


def _stable(row: Row) -> str:
    if known(row["converged_at"]):
        return f"at {whole(row['converged_at'])} runs"
    return f"no: about {whole(row['runs_needed'])} needed" if known(row["runs_needed"]) else "no"


def _sampling(results: Evidence) -> dict[str, View]:
    leading = {"Model": _name(results), "Runs": column("runs")}
    return {
        "converged": side_by_side(
            "Were there enough runs?",
            _ranked(results, "converged"),
            leading | {"Items": ITEMS},
            {"Last width": column("last_width", partial(decimal, digits=3)), "Stable": _stable},
        ),
        "single_runs": side_by_side(
            "Single runs, and whether the spread between runs predicts RT beyond their mean",
            _ranked(results, "single_runs"),
            leading | {"Items": column("n_spread")},
            {
                "Single-run r [CI over runs]": estimate("single_run_r"),
                "Spread's partial r": estimate("spread_r"),
            },
        ),
    }


def _meanings(rules: Rules) -> dict[str, str]:
    slow = f"{rules.max_rt_ms / 1000:g} s"
    return {
        "too_fast": f"Median RT under {rules.min_ms_per_word:g} ms a word",
        "away": f"More than {100 * rules.max_lapse_share:g}% of their trials took over {slow}",
        "incomplete": f"Answered under {100 * rules.min_answered_share:g}% of their block: "
        "they left, or are still under way",
        "attention": f"Failed more than {rules.max_failed_checks} of the attention trials",
        "returned": "Returned the study, or withdrew",
        "manual": "Set aside by the experimenter",
        "anticipation": f"Faster than {rules.min_rt_ms:g} ms",
        "lapse": f"Slower than {slow}",
        "interrupted": "The tab was hidden, or the item had been seen before a reload",
        "old_version": "The item was mended afterwards",
        "truncated": "Cut off at the token cap",
        "looped": "Repeated itself up to the cap",
        "unfinished": "Stopped inside the trace",
        "error": "The engine gave no reply",
        "no_length": "The trace is empty, or its length unknown",
    }


def _descriptives(results: Evidence, rules: Rules) -> dict[str, View]:
    meaning = _meanings(rules)
    levels = {"people": "People", "trials": "Kept people's trials", "samples": "Samples"}
    totals = {row["level"]: row["n"] for row in results.rows("counts", outcome="all")}
    measures = {
        "words_per_item": ("Words per item", "items", estimate("value", "ci", 1)),
        "accuracy": ("People's accuracy", "trials", estimate("value", "ci", 1, share=True)),
        "minutes_on_items": ("Minutes spent on the items", "people", estimate("value", "ci", 1)),
        "length_rt_r": ("r of ln words with people's cost ({})", "items", estimate("value", "ci")),
    }
    return {
        "counts": simple(
            "What was excluded, under the first rule that applies",
            [
                row
                for row in results.rows("counts")
                if row["outcome"] != "all" and totals[row["level"]]
            ],
            {
                "Of": lambda row: f"{levels[row['level']]} ({whole(totals[row['level']])})",
                "Outcome": column("outcome", str),
                "Meaning": lambda row: (
                    ""
                    if row["outcome"] == "kept"
                    else meaning.get(row["outcome"], "Marked so in the imported file")
                ),
                "n": column("n"),
                "Share": lambda row: percent(row["n"] / totals[row["level"]]),
            },
            text_columns=3,
        ),
        "exclusions": simple(
            "Excluded people",
            results.rows("exclusions"),
            {"Participant": column("participant_id", str), "Rule": column("rule", str)},
            text_columns=2,
        ),
        "blocks": simple(
            "Blocks",
            results.rows("blocks"),
            {
                "Block": column("block"),
                "Items": ITEMS,
                "People": column("n_people"),
                "Kept": column("n_kept"),
                "Kept trials": column("n_trials"),
                "Accuracy": column("accuracy", percent),
                "Median RT (s)": column("median_rt_s", partial(decimal, digits=1)),
            },
        ),
        "descriptives": simple(
            "People and items",
            results.rows("descriptives"),
            {
                "Measure": lambda row: measures[row["measure"]][0].format(row["method"]),
                "n": lambda row: f"{whole(row['n'])} {measures[row['measure']][1]}",
                "Value [95% CI]": lambda row: measures[row["measure"]][2](row),
            },
        ),
        "models": simple(
            "Models' samples",
            _ranked(results, "models"),
            {
                "Model": _name(results),
                "Without a cost or a choice": _faults,
                "Runs": column("runs"),
                "Samples": column("n_samples"),
                "Median tokens": column("median_tokens"),
                "Votes": column("n_votes"),
                "Accuracy": share("accuracy"),
                "Chose option A": share("share_a"),
            },
            text_columns=2,
        ),
    }


def _faults(row: Row) -> str:
    names = ("unparsed", "truncated", "looped", "unfinished", "error", "no_length")
    return ", ".join(f"{whole(row[name])} {name}" for name in names if row[name]) or DASH
