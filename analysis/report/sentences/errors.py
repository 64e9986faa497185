"""Do models go wrong where participants do?"""

import numpy as np

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import percent, whole
from thinkcost.analysis.report.sentences import words
from thinkcost.analysis.verdicts import Verdict


def errors(evidence: Evidence) -> list[str]:
    starts = (
        "Participants were less accurate on the items missed by",
        "Participants were more accurate on the items missed by",
        "Participants' accuracy had no significant link with the errors of",
    )
    return words.verdicts(evidence.shown("errors"), evidence.name, starts, "point_biserial")


def consensus(evidence: Evidence) -> list[str]:
    if not (row := evidence.row("consensus")) or row.verdict == Verdict.WITHHELD:
        return []
    if row.verdict == Verdict.UNCLEAR:
        return [
            "The share of models that answered an item correctly had no significant link with "
            f"participants' accuracy on it ({words.r(row)}); {words.ruled_out([row])}."
        ]
    which = "the same" if row.r > 0 else "different"
    sentences = [f"Models and participants tended to fail on {which} items ({words.r(row)})."]
    if row.n_most_wrong and row.n_most_right:
        sentences.append(
            f"Participants scored {percent(row.human_when_most_wrong, 0)} on the "
            f"{whole(row.n_most_wrong)} that most models got wrong, and "
            f"{percent(row.human_when_most_right, 0)} on the {whole(row.n_most_right)} that most "
            "got right."
        )
    return sentences


def within_items(evidence: Evidence) -> list[str]:
    if not (row := evidence.row("within_items", condition="")):
        return []
    change, low, high = np.expm1([row.slope, row.ci_low, row.ci_high])
    if row.verdict != Verdict.UNCLEAR:
        way = "longer" if change > 0 else "less time"
        return [
            f"On the same item, participants' wrong answers took {percent(abs(change), 0)} {way} "
            f"than their right ones ({words.p(row.p)})."
        ]
    return [
        "On the same item, participants' wrong and right answers did not differ significantly in "
        f"time; the data rule out a difference of more than {percent(max(-low, high), 0)}."
    ]
