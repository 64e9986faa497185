"""Do thinking tokens predict response time beyond other measures of an item?"""

from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.report.sentences import words

FINDINGS = {
    "tokens": "thinking tokens predicted response time beyond {}, which added nothing significant",
    "predictor": "{} predicted response time beyond thinking tokens, which added nothing "
    "significant",
    "both": "thinking tokens and {} each predicted response time beyond the other",
    "shared": "thinking tokens and {} could not be told apart: one predicted response time "
    "alone, but neither added significantly to the other",
    "neither": "neither thinking tokens nor {} significantly predicted response time",
}


def findings(evidence: Evidence) -> list[str]:
    """Write a line for each rival."""
    lines = []
    for rival, rows in evidence.rivals.items():
        by_finding = ([row for row in rows if row.finding == finding] for finding in FINDINGS)
        lines.append(" ".join(_finding(evidence, rival, some) for some in by_finding if some))
    return list(filter(None, lines))


def _finding(evidence: Evidence, rival: str, rows: list[Row]) -> str:
    sentence = f"For {words.who(evidence, rows)}, {FINDINGS[rows[0].finding].format(rival)}"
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
    if lost := [row for row in tested if row.finding not in ("tokens", "both")]:
        models = list({row.key: row for row in lost}.values())
        return [
            f"For {words.who(evidence, models)}, thinking tokens added nothing significant to "
            f"{_named(evidence, lost, 'one or more')}."
        ]
    models = list({row.key: row for row in tested}.values())
    return [
        f"For {words.who(evidence, models)}, thinking tokens predicted response time beyond "
        f"{_named(evidence, tested, 'each')}."
    ]


def _named(evidence: Evidence, rows: list[Row], how_many: str) -> str:
    names = list(dict.fromkeys(evidence.rival(row) for row in rows))
    if len(names) == 1:
        return names[0]
    return f"{how_many} of {counted(len(names), 'rival')}"
