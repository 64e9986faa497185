"""The code and the way back to Prolific, for each way that the task can end."""

from typing import Literal, TypedDict

from studydb.participants.record import Kind, Participant, Progress
from studydb.payments.codes import Outcome, completion_code
from studydb.study import Study
from thinkcost.webexp.auth import signed_in

COMPLETE_URL = "https://app.prolific.com/submissions/complete?cc="

_OUTCOMES: dict[Progress, Outcome | Literal["withdrawn"]] = {
    Progress.COMPLETED: "completed",
    Progress.FAILED_COMPREHENSION: "failed_comprehension",
    Progress.WITHDRAWN: "withdrawn",
}


class Ending(TypedDict):
    outcome: str
    code: str | None
    url: str | None


def ending(study: Study, outcome: Outcome | Literal["withdrawn"], *, preview: bool) -> Ending:
    """Anyone with the link can take a preview, so it must not be a way to a code."""
    if preview and not signed_in():
        return Ending(outcome=outcome, code=None, url=None)
    code = completion_code(study, "no_consent" if outcome == "withdrawn" else outcome)
    return Ending(outcome=outcome, code=code, url=COMPLETE_URL + code)


def ending_of(study: Study, person: Participant) -> Ending | None:
    outcome = _OUTCOMES.get(person.status)
    return ending(study, outcome, preview=person.kind == Kind.PREVIEW) if outcome else None
