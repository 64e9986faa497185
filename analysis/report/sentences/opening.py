"""Writes the report's first screen, from the same rows as the figure beside it."""

from studydb.phrases import counted
from thinkcost.analysis.conditions import ENSEMBLE
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.phrasing import VERDICTS, interval, known, listed, percent
from thinkcost.analysis.report.sentences import checks, conditions, groups, rivals, words
from thinkcost.analysis.report.sentences.caveats import losses, unaligned
from thinkcost.analysis.verdicts import Verdict

LONGER, LESS = (f"thought {way} where participants took longer" for way in ("longer", "less"))
NAMES_IN_A_HEADLINE = 44  # characters
NO_VERDICT = "No verdict: too much of the data was left out."


def size(evidence: Evidence) -> str:
    """Write the line above the headline, which counts participants, items and replies."""
    data = evidence.data
    parts = [
        counted(len(data.groups), "study", "studies")
        if data.combined
        else evidence.provenance.name,
        counted(data.n_people, "participant") if len(data.people) else "",
        counted(len(data.items), "item"),
        counted(len(data.kept), "item mean" if data.means_only else "trial"),
        counted(len(data.frames.samples), "model reply", "model replies"),
    ]
    return " · ".join(filter(None, parts))


def headline(evidence: Evidence) -> str:
    """State the main finding in one sentence."""
    if evidence.data.combined:
        return _across_studies(evidence)
    rows = evidence.headline
    positive, negative, unclear = words.by_verdict(rows)
    if not rows:
        return "Alignment cannot be estimated yet."
    if not (positive or negative):
        who = _who(evidence, unclear, "or")
        return f"The data do not show that {who} {LONGER}." if unclear else NO_VERDICT
    finding = f"{_who(evidence, positive or negative)} {LONGER if positive else LESS}"
    if positive and negative:
        finding += f", and {_who(evidence, negative)} thought less"
    fragile = {row.key for row in evidence.rows("fragility", fragile=True)}
    if fragile.issuperset(row.key for row in positive or negative):
        finding += ", but the finding is fragile"
    return f"{finding}."


def _who(evidence: Evidence, some: list[Row], last: str = "and") -> str:
    """Give their names where these are short, and else their number."""
    names = listed([evidence.name(row) for row in some], last=last)
    total, noun = len(evidence.headline), f"{words.noun_for(evidence.headline)}s"
    if total == 1 or (len(some) <= 3 and len(names) <= NAMES_IN_A_HEADLINE):
        return names
    if last == "or":
        return f"any of the {len(some)} {noun}" if len(some) > 1 else names
    if len(some) < total:
        return f"{len(some)} of {total} {noun}"
    return f"Both {noun}" if total == 2 else f"All {total} {noun}"


def _across_studies(evidence: Evidence) -> str:
    rows = evidence.shown("groups")
    positive, negative, unclear = words.by_verdict(rows)
    if not (judged := positive + negative + unclear):
        return NO_VERDICT if rows else "No study has an alignment yet."
    one = len({row.key for row in rows}) == 1
    if not positive:
        return f"No study shows that {evidence.name(rows[0]) if one else 'a model'} {LONGER}."
    found, total = (len({row.group for row in some}) for some in (positive, judged))
    if found < total:
        where = f"{found} of {total} studies"
    else:
        where = {1: "the one study", 2: "both studies"}.get(total, f"all {total} studies")
    if total < len(evidence.data.groups):
        where += " with a verdict"
    return f"In {where}, {evidence.name(rows[0]) if one else 'at least one model'} {LONGER}."


def opening(evidence: Evidence) -> list[str]:
    """Write the points under the headline: the finding, and what the further analyses add."""
    if not evidence.headline or evidence.too_little_left:
        return finding(evidence)
    further = groups.in_brief(evidence), rivals.in_brief(evidence), conditions.in_brief(evidence)
    return [*finding(evidence), *(" ".join(sentences) for sentences in further if sentences)]


def finding(evidence: Evidence) -> list[str]:
    """Give each model's verdict, with how firm and how large its alignment is."""
    if evidence.data.combined:
        return [*groups.within(evidence), *groups.unmatched(evidence)]
    if not evidence.headline:
        return [*losses(evidence), *unaligned(evidence, headline=True)]
    sentences = [*_changed_verdicts(evidence), *losses(evidence), *_verdicts(evidence)]
    if evidence.too_little_left:
        return sentences
    return [
        *sentences,
        *checks.fragility(evidence),
        *conditions.corrected(evidence, headline=True),
        *_ensemble(evidence),
        *_ceiling(evidence),
    ]


def definition(evidence: Evidence) -> str:
    data = evidence.data
    held = "each study's own covariates" if data.combined else listed(data.held_constant(ROBUST))
    return (
        "Alignment is the correlation, over items, of thinking tokens with response time, "
        f"with {held or 'nothing'} held constant."
    )


def _verdicts(evidence: Evidence) -> list[str]:
    rows = evidence.headline
    positive, negative, unclear = words.by_verdict(rows)

    def named(some: list[Row]) -> str:
        if len(some) > 1:
            return words.with_values(some, evidence.name)
        (row,) = some
        items = counted(row.n_items, "item")
        return f"{evidence.name(row)}, with {words.r(row)} on {items} ({words.p(row.p_holm)})"

    sentences = []
    if positive:
        sentences.append(f"Alignment was significant for {named(positive)}.")
    if negative:
        sentences.append(f"Alignment was significantly negative for {named(negative)}.")
    if unclear:
        sentence = (
            f"Alignment was not significant for {named(unclear)}; {words.ruled_out(unclear)}."
        )
        if clear := [row for row in unclear if row.ci_low > 0 or row.ci_high < 0]:
            tests = f" once {len(rows)} tests were allowed for" if len(rows) > 1 else ""
            who = words.who(evidence, clear)
            sentence += f" For {who} the interval excluded zero, but not by enough{tests}."
        sentences.append(sentence)
    if withheld := [row for row in rows if row.verdict == Verdict.WITHHELD]:
        who = words.who(evidence, withheld)
        sentences.append(f"The r of {who} is shown for what is left, with no verdict.")
    return sentences


def _changed_verdicts(evidence: Evidence) -> list[str]:
    if not (rows := evidence.rows("changes", method="robust")):
        return []
    changed = [
        f"{evidence.name(row)} (from {VERDICTS.get(row.verdict_main, 'not estimated')} "
        f"to {VERDICTS.get(row.verdict_variant, 'not estimated')})"
        for row in rows
        if row.verdict_changed
    ]
    if not changed:
        return ["Every verdict in this variant is the same as in the main analysis."]
    noun = words.noun_for([row for row in rows if row.verdict_changed])
    return [f"This variant changes the verdict for {words.few(changed, noun)}."]


def _ensemble(evidence: Evidence) -> list[str]:
    row, data = evidence.row("alignment", method="robust", model=ENSEMBLE), evidence.data
    if not row or row.verdict == Verdict.WITHHELD:
        return []
    out = [evidence.label(one.model) for one in data.main if one not in data.in_ensemble]
    members = f"{len(data.in_ensemble)} models" + (f" without {words.few(out)}" if out else "")
    return [f"The ensemble, a mean of {members}, had {words.r(row)}."]


def _ceiling(evidence: Evidence) -> list[str]:
    ceiling, best = evidence.row("ceiling", method="robust"), evidence.headline[0]
    if not ceiling:
        reason = evidence.row("omitted", table="ceiling", method="robust")
        return [f"There is no noise ceiling: {reason.reason}."] if reason else []
    top, low, high = (max(value, 0) ** 0.5 for value in ceiling.estimate("reliability"))
    sentence = f"The noise ceiling on r was {words.unbroken(interval(top, low, high))}"
    shown = [*evidence.headline, *evidence.rows("alignment", method="robust", model=ENSEMBLE)]
    if not low > max(abs(row.r) for row in shown):
        sentence += ", too uncertain to measure the best r against"
    elif best.verdict == Verdict.POSITIVE and known(best.share):
        sentence += (
            f", so {evidence.name(best)} explained {percent(best.share, 0)} of the explainable "
            "variance"
        )
    return [f"{sentence}."]
