"""The rule for what a participant has earned, and for how the rest of it is to be paid."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from studydb.participants.submissions import (
    APPROVED,
    PLACE_GIVEN_BACK,
    Submission,
    SubmissionStatus,
)

SHARE_FOR_STARTING = Fraction(1, 5)
# A partial approval pays 8 to 99% of the reward. Neither the API nor the export says how much.
LEAST_PARTIAL_SHARE = Fraction(8, 100)
NEVER_TO_BE_APPROVED = (*PLACE_GIVEN_BACK, *APPROVED, SubmissionStatus.UNKNOWN)


class Route(StrEnum):
    """How a participant is to be paid, or why they are not."""

    APPROVE = "approve"
    BONUS = "bonus"
    LISTED = "listed"
    SENT = "sent"
    REVIEW = "review"
    WAIT = "wait"
    PARTLY_PAID = "partly paid"
    REJECTED = "rejected"
    SCREENED_OUT = "screened out"
    UNKNOWN = "unknown"
    PAID = "paid"
    NO_WORK = "no work"

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Route.APPROVE: "approve their submission",
    Route.BONUS: "pay a bonus",
    Route.LISTED: "they are on a bonus list that is not yet recorded as paid or cancelled",
    Route.SENT: "their bonus was sent, and Prolific doesn't show it yet",
    Route.REVIEW: "approval would overpay them, so have it returned, then pay a bonus",
    Route.WAIT: "they had not submitted at the last sync, so wait until they do or are timed out",
    Route.PARTLY_PAID: "they were partly approved, so see on Prolific what is left to pay by hand",
    Route.REJECTED: "their submission was rejected on Prolific",
    Route.SCREENED_OUT: "they were screened out on Prolific, which pays a sum of its own",
    Route.UNKNOWN: "Prolific has not listed them, so it can't pay them",
    Route.PAID: "they have been paid",
    Route.NO_WORK: "they have saved no trial",
}
OWED = (Route.APPROVE, Route.BONUS, Route.LISTED, Route.SENT, Route.REVIEW, Route.WAIT)
UNPAYABLE = (Route.PARTLY_PAID, Route.REJECTED, Route.SCREENED_OUT, Route.UNKNOWN)


@dataclass(frozen=True)
class Ruling:
    """What the rule says of one participant."""

    route: Route
    owed_cents: int
    through: Submission  # the submission by which they are to be paid


def decide(
    own: Submission, later: Sequence[Submission], done: Fraction | None, bonus: int
) -> Ruling:
    """Work out what a participant has earned, and how to pay what is left.

    Parameters
    ----------
    own
        The submission with which they took part.
    later
        Any that they came with afterwards. These earn nothing, but Prolific may pay them.
    done
        The share of their items that they answered, or None if they saved no trial at all.
    bonus
        The cents that they have been paid in bonuses.
    """
    if done is None:
        return Ruling(Route.NO_WORK, 0, own)
    every = [own, *later]
    earned = math.ceil(own.offered_cents * (SHARE_FOR_STARTING + (1 - SHARE_FOR_STARTING) * done))
    approved = [one.offered_cents for one in every if one.status == SubmissionStatus.APPROVED]
    partly = [s.offered_cents for s in every if s.status == SubmissionStatus.PARTIALLY_APPROVED]
    owed = earned - bonus - sum(approved)

    if owed <= LEAST_PARTIAL_SHARE * sum(partly):
        return Ruling(Route.PAID, 0, own)
    if partly:
        return Ruling(Route.PARTLY_PAID, 0, own)
    if own.status == SubmissionStatus.REJECTED:
        return Ruling(Route.REJECTED, 0, own)
    if own.status == SubmissionStatus.SCREENED_OUT:
        return Ruling(Route.SCREENED_OUT, 0, own)

    # Approval pays a submission's whole reward, so it fits only where exactly that is owed.
    # While their own submission may yet be approved, no later one is.
    in_review = [one for one in every if one.status == SubmissionStatus.AWAITING_REVIEW]
    for one in in_review:
        fits = owed == own.offered_cents == one.offered_cents
        if fits and (one is own or own.status in NEVER_TO_BE_APPROVED):
            return Ruling(Route.APPROVE, owed, one)

    # A bonus waits until Prolific can approve none of their submissions, or it could pay twice.
    if in_review:
        return Ruling(Route.REVIEW, owed, own)
    if any(one.status not in NEVER_TO_BE_APPROVED for one in every):
        return Ruling(Route.WAIT, owed, own)
    if own.status == SubmissionStatus.UNKNOWN:
        return Ruling(Route.UNKNOWN, 0, own)
    return Ruling(Route.BONUS, owed, own)


def bonus_recorded(payments: Iterable[tuple[int, int]]) -> int:
    """Add up a participant's recorded bonuses, counting each once.

    Each payment is what Prolific showed before it, and its own cents. What Prolific showed may
    be the earlier payments over again, or may hold one that nobody recorded here.
    """
    total = 0
    for shown_before, cents in sorted(payments):
        total = max(total, shown_before) + cents
    return total
