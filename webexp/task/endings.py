"""The code and the way back to the recruiter, for each way that the task can end."""

from typing import Literal, TypedDict

from studydb.participants import visitors
from studydb.participants.record import Kind, Participant, Progress
from studydb.participants.recruiters import Recruiter, recruiter_of
from studydb.payments.codes import Outcome, completion_code
from studydb.study import Study
from thinkcost.webexp.auth import signed_in

_OUTCOMES: dict[Progress, Outcome | Literal["withdrawn"]] = {
    Progress.COMPLETED: "completed",
    Progress.FAILED_COMPREHENSION: "failed_comprehension",
    Progress.WITHDRAWN: "withdrawn",
}


class EndingJson(TypedDict):
    outcome: str
    code: str | None
    url: str | None


def ending(
    recruiter: Recruiter,
    outcome: Outcome | Literal["withdrawn"],
    *,
    preview: bool,
    recruiter_id: str | None = None,
) -> EndingJson:
    """Gives the last screen. Anyone with the link can take a preview, so that has no code."""
    if preview and not signed_in():
        return EndingJson(outcome=outcome, code=None, url=None)
    code = completion_code(recruiter.study, "no_consent" if outcome == "withdrawn" else outcome)
    way = recruiter.way_back(code, finished=outcome == "completed", recruiter_id=recruiter_id)
    return EndingJson(outcome=outcome, code=way.code, url=way.url)


def ending_of(study: Study, person: Participant) -> EndingJson | None:
    """Gives a participant's last screen, or None while they are under way."""
    outcome = _OUTCOMES.get(person.status)
    if outcome is None:
        return None
    with study.read() as db:
        recruiter, known_as = recruiter_of(db, study, person), visitors.id_of(db, person.id)
    return ending(recruiter, outcome, preview=person.kind == Kind.PREVIEW, recruiter_id=known_as)
