"""Who and what the study holds, and what was excluded."""

from studydb.settings.design import Rules
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import percent, whole
from thinkcost.analysis.report.sentences.study import participant_rules
from thinkcost.analysis.report.views.view import (
    ITEMS,
    View,
    column,
    estimate,
    number,
    share,
    simple,
)

LEVELS = {"people": "Participants", "trials": "Trials", "items": "Items", "samples": "Replies"}
MEASURES = {
    "words_per_item": ("Words per item", "items", estimate("value", 1)),
    "accuracy": ("Participants' accuracy", "trials", estimate("value", 1, share=True)),
    "minutes_on_items": ("Minutes spent on the items", "participants", estimate("value", 1)),
    "length_rt_r": ("r of ln words with ln response time ({})", "items", estimate("value")),
}


def views(evidence: Evidence) -> dict[str, View]:
    meaning = _meanings(evidence.data.rules)
    totals = {row.level: row.n for row in evidence.rows("counts", outcome="all")}
    return {
        "counts": simple(
            "What was excluded, under the first rule that applies. Trials are those of kept "
            "participants. Anyone who is still at work counts as incomplete",
            (row for row in evidence.rows("counts") if row.outcome != "all" and row.n),
            {
                "Of": lambda row: f"{LEVELS[row.level]} ({whole(totals[row.level])})",
                "Outcome": column("outcome", str),
                "Meaning": lambda row: meaning.get(row.outcome, "Marked so in the imported file"),
                "n": column("n"),
                "Share": lambda row: percent(row.n / totals[row.level]),
            },
            text_columns=3,
        ),
        "exclusions": simple(
            "Excluded participants",
            evidence.rows("exclusions"),
            {"Participant": column("participant_id", str), "Rule": column("rule", str)},
            text_columns=2,
        ),
        "blocks": simple(
            "Blocks",
            evidence.rows("blocks"),
            {
                "Block": column("block"),
                "Items": ITEMS,
                "Participants": lambda row: whole(row.n_people or None),
                "Kept": lambda row: whole(row.n_kept if row.n_people else None),
                "Kept trials": column("n_trials"),
                "Accuracy": column("accuracy", percent),
                "Median RT (s)": number("median_rt_s", 1),
            },
        ),
        "descriptives": simple(
            "Participants and items",
            evidence.rows("descriptives"),
            {
                "Measure": lambda row: MEASURES[row.measure][0].format(
                    METHOD_NAMES.get(row.method)
                ),
                "n": lambda row: f"{whole(row.n)} {MEASURES[row.measure][1]}",
                "Value [95% CI]": lambda row: MEASURES[row.measure][2](row),
            },
        ),
        "models": simple(
            "Models' replies",
            evidence.ranked("models"),
            {
                "Model": evidence.name,
                "Runs": column("runs"),
                "Replies": column("n_samples"),
                "No count": _uncounted,
                "No choice": column("unparsed"),
                "Median tokens": column("median_tokens"),
                "Accuracy": share("accuracy"),
                "Chose the first option": share("share_first"),
            },
        ),
    }


def _uncounted(row: Row) -> str:
    return whole(row.truncated + row.looped + row.unfinished + row.error + row.no_length)


def _meanings(rules: Rules) -> dict[str, str]:
    return {
        **{rule: f"They {did}" for rule, did in participant_rules(rules).items()},
        "anticipation": f"Faster than {rules.min_rt_ms:g} ms",
        "lapse": f"Slower than {rules.max_rt_ms / 1000:g} s",
        "interrupted": "The page was hidden or left, or the item may have been seen before",
        "timeout": "Its time is in a pile at one value, as at a deadline",
        "old_version": "The item was corrected afterwards",
        "truncated": "Cut off at the token cap",
        "looped": "Repeated itself up to the cap",
        "unfinished": "Stopped inside the trace",
        "error": "The engine gave no reply",
        "no_length": "The trace's length is unknown",
        "no_trials": "No kept trial",
        "no_covariate": "It lacks a covariate",
        "kept": "",
    }
