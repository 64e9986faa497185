"""The exclusion rules for people. They give a reason and delete nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from studydb.settings.design import Rules

PARTICIPANT_RULES = ("too_fast", "away", "incomplete", "attention", "returned", "manual")
TRIAL_RULES = ("anticipation", "lapse", "interrupted")
STATUSES = ("answered", "unparsed", "truncated", "unfinished", "looped", "error")
STATUSES_WITH_COST = ("answered", "unparsed")


@dataclass(frozen=True)
class Conduct:
    """What the rules look at: all of one person's main trials, before any trial rule."""

    rts_ms: Sequence[float]
    word_counts: Sequence[int]
    planned: int | None  # unknown for imported people
    failed_checks: int
    returned: bool  # on Prolific, or by withdrawing
    set_aside: bool
    marks: frozenset[str] = frozenset()  # the imported trials' own reasons, "" for none


def participant_rule(conduct: Conduct, rules: Rules) -> str | None:
    """The first rule that excludes this person, if any."""
    # A file excludes a person by giving all their trials the same rule.
    if len(conduct.marks) == 1 and conduct.marks <= set(PARTICIPANT_RULES):
        return min(conduct.marks)
    rts = conduct.rts_ms
    paces = [rt / words for rt, words in zip(rts, conduct.word_counts, strict=True)]
    lapses = sum(rt > rules.max_rt_ms for rt in rts)
    broken = {
        "too_fast": rts and median(paces) < rules.min_ms_per_word,
        "away": rts and lapses / len(rts) > rules.max_lapse_share,
        "incomplete": not rts
        or (conduct.planned and len(rts) / conduct.planned < rules.min_answered_share),
        "attention": conduct.failed_checks > rules.max_failed_checks,
        "returned": conduct.returned,
        "manual": conduct.set_aside,
    }
    return next((rule for rule in PARTICIPANT_RULES if broken[rule]), None)
