"""What the page posts. No reply leaves before its transaction has committed."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from flask import Blueprint, request
from pydantic import ValidationError

from studydb.db.database import OperationalError, PoolTimeout
from studydb.participants import admission, recording, state
from studydb.participants.answers import Check, Finish, Save, Signed
from studydb.participants.record import Participant
from studydb.participants.recruiters import recruiter
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.stimuli import trials_of
from studydb.participants.tokens import label_of, token_for
from studydb.settings import explain
from thinkcost.webexp.current import current_study, log_outage
from thinkcost.webexp.task import bodies
from thinkcost.webexp.task.endings import ending_of
from thinkcost.webexp.task.links import checked_link, read_link

Reply = Mapping[str, object]
Sent = TypeVar("Sent", bound=Signed)

blueprint = Blueprint("api", __name__, url_prefix="/api")


@blueprint.errorhandler(ValidationError)
def malformed(error: ValidationError) -> tuple[Reply, int]:
    return {"error": "malformed", "message": explain(error)[:200]}, 400


@blueprint.errorhandler(Refusal)
def refused(refusal: Refusal) -> tuple[Reply, int]:
    study, reason = current_study(), refusal.reason
    messages = recruiter(study).messages_in(study.wording)
    words = {part: messages[f"refusal_{reason}_{part}"] for part in ("heading", "advice")}
    return {"error": reason, **words}, refusal.http_status


@blueprint.errorhandler(OperationalError)
@blueprint.errorhandler(PoolTimeout)
def database_away(error: Exception) -> tuple[Reply, int]:
    log_outage(error)
    return refused(Refusal(Reason.UNAVAILABLE))


@blueprint.post("/join")
def join() -> Reply:
    """Takes someone's consent, or a later visit, and replies with their whole block."""
    study, body = current_study(), bodies.Join.model_validate_json(request.get_data())
    with checked_link(study, body.link) as link, state.writing(study) as writer:
        person = admission.admit(
            writer,
            study,
            link,
            agreed_to=body.agreed_to,
            browser=body.device.browser,
            timer_step_ms=body.device.timer_step_ms,
        )
        person = recording.open_visit(writer, person, webdriver=body.device.webdriver)
    token = token_for(study, person.label)
    reply = {"token": token, "visit": person.visits, "ending": ending_of(study, person)}
    if reply["ending"]:
        return reply
    with study.read() as db:
        return reply | {
            "tries": person.check_tries,
            "checked": person.check_passed,
            "saved": sorted(recording.stored_rts(db, person)),
            "paused_before": person.paused_before,
            "trials": trials_of(db, person),
        }


@blueprint.post("/leave")
def leave() -> Reply:
    """Notes that someone won't or can't go on. Another tab or device may have started for them."""
    study, body = current_study(), bodies.Leave.model_validate_json(request.get_data())
    link = read_link(study, body.link)
    with study.read() as db:
        person = admission.identify(db, study, link)
    if person is None:
        return {"stored": False, "ending": None}
    step = recording.decline if body.outcome == "no_consent" else recording.turn_away
    with state.writing(study) as writer:
        person = step(writer, person)
    return {"stored": True, "ending": ending_of(study, person)}


@blueprint.post("/check")
def check() -> Reply:
    person = _record(Check, recording.check_comprehension)
    return {"passed": person.check_passed, "ending": ending_of(current_study(), person)}


@blueprint.post("/save")
def save() -> Reply:
    person = _record(Save, recording.save)
    return {"visit": person.visits}  # tells an older tab that a newer one has taken over


@blueprint.post("/finish")
def finish() -> Reply:
    ending = ending_of(current_study(), _record(Finish, recording.finish))
    if ending is None:
        raise Refusal(Reason.INCOMPLETE)
    return ending


@blueprint.post("/withdraw")
def withdraw() -> Reply:
    return {"ending": ending_of(current_study(), _record(Save, recording.withdraw))}


def _record(
    expected: type[Sent], step: Callable[[state.Writer, Participant, Sent], Participant]
) -> Participant:
    """Reads the request, and takes a step for the participant whose token it has."""
    study, body = current_study(), expected.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        return step(writer, writer.touch(label), body)
