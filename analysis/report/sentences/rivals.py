"""Do thinking tokens predict response time beyond other measures of an item?"""

from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.report.sentences import words
from thinkcost.analysis.stats import ALPHA

FINDINGS = {
    "tokens": "thinking tokens predicted response time beyond {}, which added nothing significant",
    "predictor": "{} predicted response time beyond thinking tokens, which added nothing "
    "significant",
    "both": "thinking tokens and {} each predicted response time beyond the other",
    "shared": "thinking tokens and {} could not be told apart: one predicted response time "
    "alone, but neither added significantly to the other",
    "neither": "neither thinking tokens nor {} significantly predicted response time",
    "negative": "thinking was significantly shorter where participants took longer, given {}",
}


def _finding(row: Row) -> str:
    """Give the table's finding, unless it passes over tokens that add in the wrong direction."""
    is_negative = row.tokens_given_predictor < 0 and row.tokens_p_holm < ALPHA
    return "negative" if is_negative and row.finding in FINDINGS else str(row.finding)


def findings(evidence: Evidence) -> list[str]:
    """Write a line for each rival."""
    lines = []
    for rival, rows in evidence.rivals.items():
        by_finding = ([row for row in rows if _finding(row) == finding] for finding in FINDINGS)
        lines.append(" ".join(_sentence(evidence, rival, some) for some in by_finding if some))
    return list(filter(None, lines))


def _sentence(evidence: Evidence, rival: str, rows: list[Row]) -> str:
    sentence = f"For {words.who(evidence, rows)}, {FINDINGS[_finding(rows[0])].format(rival)}"
    if len(rows) > 1:
        return f"{sentence}."
    return (
        f"{sentence} (tokens given {rival}, {words.r(rows[0], 'tokens_given_predictor')}; "
        f"the reverse, {words.r(rows[0], 'predictor_given_tokens')})."
    )


def in_brief(evidence: Evidence) -> list[str]:
    """Say whether the significant alignments outlast their rivals, for the first screen."""
    aligned = {row.key for row in evidence.headline if row.verdict == "positive"}
    tested = [row for row in evidence.rows("predictors") if row.key in aligned]
    tested = [row for row in tested if row.finding in FINDINGS]
    if not tested:
        return []
    lost = [row for row in tested if row.finding not in ("tokens", "both")]
    models = list({row.key: row for row in lost or tested}.values())
    names = list(dict.fromkeys(evidence.rival(row) for row in lost or tested))
    if len(names) == 1:
        which = names[0]
    elif lost:
        which = f"one or more of {len(names)} rivals"
    elif len(tested) == len(models) * len(names):
        which = f"each of {len(names)} rivals"
    else:  # as when only a local model has a forward pass
        which = "each rival that could be measured for the model"
    did = "added nothing significant to" if lost else "predicted response time beyond"
    return [f"For {words.who(evidence, models)}, thinking tokens {did} {which}."]
