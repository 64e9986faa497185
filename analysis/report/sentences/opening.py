"""The first screen. It speaks of exactly the rows that the figure beside it draws."""

from studydb.phrases import counted
from studydb.settings.models import GREEDY
from thinkcost.analysis.conditions import ENSEMBLE
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.phrasing import VERDICTS, decimal, interval, known, listed, percent, whole
from thinkcost.analysis.report.sentences import groups, words
from thinkcost.analysis.report.sentences.caveats import losses, unaligned
from thinkcost.analysis.verdicts import Verdict

LONGER, LESS = (f"thought {way} where participants took longer" for way in ("longer", "less"))
NAMES_IN_A_HEADLINE = 44  # characters
MANY_TRUNCATED = 0.05


def size(evidence: Evidence) -> str:
    data = evidence.data
    parts = [
        evidence.provenance.name,
        counted(len(data.groups), "study", "studies") * data.combined,
        counted(data.n_people, "participant") * bool(len(data.people)),
        counted(len(data.items), "item"),
        counted(len(data.kept), "item mean" if data.means_only else "trial"),
        counted(len(data.frames.samples), "model sample"),
    ]
    return " · ".join(filter(None, parts))


def headline(evidence: Evidence) -> str:
    if evidence.data.combined:
        return _across_studies(evidence)
    rows = evidence.headline
    positive, negative, unclear = words.by_verdict(rows)
    if not rows:
        return "Alignment cannot be estimated yet."
    if not (positive or negative or unclear):
        return "No verdict: too much of the data was left out."
    if positive:
        against = f", and {_who(evidence, negative)} thought less" if negative else ""
        return f"{_who(evidence, positive)} {LONGER}{against}."
    if negative:
        return f"{_who(evidence, negative)} {LESS}."
    return f"The data do not show that {_who(evidence, unclear, 'or')} {LONGER}."


def _who(evidence: Evidence, some: list[Row], last: str = "and") -> str:
    """Their names where these are short, and else their number."""
    names = listed([evidence.label(*row.key) for row in some], last=last)
    if len(evidence.headline) == 1 or (len(some) <= 3 and len(names) <= NAMES_IN_A_HEADLINE):
        return names
    total = len(evidence.headline)
    noun = "models" if len({row.model for row in evidence.headline}) == total else "conditions"
    if last == "or":
        return f"any of the {len(some)} {noun}" if len(some) > 1 else names
    if len(some) < total:
        return f"{len(some)} of {total} {noun}"
    return f"Both {noun}" if total == 2 else f"All {total} {noun}"


def _across_studies(evidence: Evidence) -> str:
    rows = groups.rows_within(evidence)
    positive, negative, unclear = words.by_verdict(rows)
    if not (judged := positive + negative + unclear):
        return (
            "No verdict: too much of the data was left out."
            if rows
            else "No study has an alignment yet."
        )
    one = len({row.key for row in rows}) == 1
    if not positive:
        return f"No study shows that {evidence.label(*rows[0].key) if one else 'a model'} {LONGER}."
    found, total = (len({row.group for row in some}) for some in (positive, judged))
    where = f"{found} of {total}" if found < total else "both" if total == 2 else f"all {total}"
    where = f"{where} studies" if total > 1 else "the one study"
    who = evidence.label(*rows[0].key) if one else "at least one model"
    return f"In {where}{' with a verdict' * (total < len(evidence.data.groups))}, {who} {LONGER}."


def opening(evidence: Evidence) -> list[str]:
    if evidence.data.combined:
        return groups.within(evidence)
    if not evidence.headline:
        return [*losses(evidence), *unaligned(evidence, headline=True)]
    sentences = [*_changed_verdicts(evidence), *losses(evidence), *_verdicts(evidence)]
    if evidence.rows("losses", group="", model="", withheld=True):
        return sentences
    return [
        *sentences,
        *groups.in_brief(evidence),
        *_truncated(evidence),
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
    rows, name = evidence.headline, words.arm_name(evidence)
    positive, negative, unclear = words.by_verdict(rows)

    def named(some: list[Row]) -> str:
        if len(some) > 1:
            return words.with_values(some, name)
        return f"{name(some[0])}, with {words.r(some[0])} on {counted(some[0].n_items, 'item')}"

    sentences = []
    if positive:
        sentences.append(f"Alignment is significant for {named(positive)}.")
    if negative:
        sentences.append(f"Alignment is significantly negative for {named(negative)}.")
    if unclear:
        sentence = f"Alignment is not significant for {named(unclear)}."
        if clear := [name(row) for row in unclear if row.ci_low > 0 or row.ci_high < 0]:
            whose = "Its interval clears" if len(clear) == 1 else "Their intervals clear"
            if len(clear) < len(unclear):
                whose = f"For {listed(clear)} the interval clears"
            tests = f" once {len(rows)} tests are allowed for" * (len(rows) > 1)
            sentence += f" {whose} zero, but not by enough{tests}."
        sentences.append(
            f"{sentence} For {'it' if len(unclear) == 1 else 'these'}, {words.ruled_out(unclear)}."
        )
    if withheld := [name(row) for row in rows if row.verdict == Verdict.WITHHELD]:
        sentences.append(f"The r of {listed(withheld)} is shown for what is left, with no verdict.")
    return sentences


def _changed_verdicts(evidence: Evidence) -> list[str]:
    if not (rows := evidence.rows("changes", method="robust", headline=True)):
        return []
    changed = [
        f"{evidence.label(*row.key)} (from {VERDICTS.get(row.verdict_main, 'not estimated')} "
        f"to {VERDICTS.get(row.verdict_variant, 'not estimated')})"
        for row in rows
        if row.verdict_changed
    ]
    if changed:
        return [f"This variant changes the verdict for {listed(changed)}."]
    return ["Each model in this variant has the same verdict as in the main analysis."]


def _truncated(evidence: Evidence) -> list[str]:
    many = [
        f"{evidence.label(*row.key)} ({percent(row.truncated_share, 0)})"
        for row in evidence.headline
        if row.truncated_share >= MANY_TRUNCATED and row.verdict != Verdict.WITHHELD
    ]
    return [f"Samples that reached the token cap are left out for {listed(many)}."] * bool(many)


def _ensemble(evidence: Evidence) -> list[str]:
    row = evidence.row("alignment", method="robust", model=ENSEMBLE, condition=GREEDY)
    if not row or row.verdict == Verdict.WITHHELD:
        return []
    used = {arm.model for arm in evidence.data.in_ensemble}
    out = [evidence.label(arm.model) for arm in evidence.data.main if arm.model not in used]
    without = f" without {listed(out)}" if out else ""
    return [f"The ensemble, a mean of {whole(len(used))} models{without}, has {words.r(row)}."]


def _ceiling(evidence: Evidence) -> list[str]:
    ceiling, best = evidence.row("ceiling", method="robust"), evidence.headline[0]
    if not ceiling:
        reason = evidence.row("omitted", table="ceiling", method="robust")
        return [f"There is no noise ceiling: {reason.reason}."] if reason else []
    top, low, high = (
        max(v, 0) ** 0.5 for v in (ceiling.reliability, ceiling.ci_low, ceiling.ci_high)
    )
    shown = [*evidence.headline, *evidence.rows("alignment", method="robust", model=ENSEMBLE)]
    if not low > max(abs(row.r) for row in shown):
        return [
            f"The noise ceiling, {words.unbroken(interval(top, low, high))}, is too uncertain to "
            "measure the best r against."
        ]
    sentence = f"Noise in participants' times caps r at about {decimal(top)}"
    if best.verdict == Verdict.POSITIVE and known(best.share):
        sentence += (
            f", so {evidence.label(*best.key)} explains {percent(best.share, 0)} of the variance "
            "that can be explained"
        )
    return [sentence + "."]
