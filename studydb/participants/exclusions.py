"""The exclusion rules for participants. They give a reason and delete nothing."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, Protocol

from studydb.participants.record import NOT_PEOPLE, Progress
from studydb.settings.design import Rules

PARTICIPANT_RULES = ("too_fast", "away", "incomplete", "attention", "returned", "manual")
TRIAL_RULES = ("anticipation", "lapse", "interrupted")
PARTICIPANT_INPUTS = ("kind", "status", "planned", "returned", "set_aside")


class Judged(Protocol):
    """The columns of `participants` that the rules read."""

    @property
    def kind(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def planned(self) -> int | None: ...
    @property
    def returned(self) -> bool: ...
    @property
    def set_aside(self) -> str | None: ...


class TrialInputs(NamedTuple):
    """What the rules read of a trial."""

    phase: str
    rt_ms: float
    correct: bool | None
    marked: str | None  # an imported trial's own reason
    word_count: int | None  # none or 0 where it is unknown


def has_returned(participant: Judged) -> bool:
    """Tells whether they returned the study on Prolific, or withdrew on the page."""
    return participant.returned or participant.status == Progress.WITHDRAWN


def exclusion_reason(
    participant: Judged, trials: Sequence[TrialInputs], rules: Rules
) -> str | None:
    """Names the first rule that excludes them, if any, from all their trials, excluded or not."""
    if participant.kind in NOT_PEOPLE:
        return None
    main = [trial for trial in trials if trial.phase == "main"]
    # A file excludes a participant by giving all their trials the same rule.
    marks = {trial.marked or "" for trial in main}
    if len(marks) == 1 and marks <= set(PARTICIPANT_RULES):
        return marks.pop()
    paces = [trial.rt_ms / trial.word_count for trial in main if trial.word_count]
    lapses = sum(trial.rt_ms > rules.max_rt_ms for trial in main)
    failed = sum(trial.phase == "attention" and not trial.correct for trial in trials)
    planned = participant.planned  # unknown for imported participants
    broken = {
        "too_fast": paces and median(paces) < rules.min_ms_per_word,
        "away": main and lapses / len(main) > rules.max_lapse_share,
        "incomplete": not main or (planned and len(main) / planned < rules.min_answered_share),
        "attention": failed > rules.max_failed_checks,
        "returned": has_returned(participant),
        "manual": participant.set_aside is not None,
    }
    return next((rule for rule in PARTICIPANT_RULES if broken[rule]), None)
