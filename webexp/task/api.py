"""What the page posts. No reply leaves before its transaction has committed."""

from collections.abc import Mapping

from flask import Blueprint, request
from pydantic import ValidationError

from studydb.db.database import OperationalError, PoolTimeout
from studydb.participants import admission, recording, state
from studydb.participants.answers import Finish, Save
from studydb.participants.plan import wording_of
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.stimuli import trials_of
from studydb.participants.tokens import label_of, token_for
from thinkcost.webexp.current import current_study, log_outage
from thinkcost.webexp.task import bodies
from thinkcost.webexp.task.endings import ending_of
from thinkcost.webexp.task.links import checked_link, read_link
from thinkcost.webexp.task.refusals import refuse
from thinkcost.webexp.task.trials import trial_json

Reply = Mapping[str, object]

blueprint = Blueprint("api", __name__, url_prefix="/api")


@blueprint.errorhandler(Refusal)
@blueprint.errorhandler(ValidationError)
def refused(error: Refusal | ValidationError) -> tuple[Reply, int]:
    return refuse(current_study(), error)


@blueprint.errorhandler(OperationalError)
@blueprint.errorhandler(PoolTimeout)
def database_away(error: Exception) -> tuple[Reply, int]:
    log_outage(error)
    return refuse(current_study(), Refusal(Reason.UNAVAILABLE))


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
        trials = trials_of(db, person, wording_of(db, person))
        return reply | {
            "tries": person.check_tries,
            "checked": person.check_passed,
            "saved": sorted(recording.stored_rts(db, person)),
            "paused_before": person.paused_before,
            "trials": list(map(trial_json, trials)),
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
    study, body = current_study(), bodies.Check.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        person = recording.check_comprehension(
            writer, recording.mark_active(writer, label), attempt=body.attempt, choice=body.choice
        )
    return {"passed": person.check_passed, "ending": ending_of(study, person)}


@blueprint.post("/save")
def save() -> Reply:
    study, body = current_study(), Save.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        person = recording.save(writer, recording.mark_active(writer, label), body)
    return {"visit": person.visits}  # tells an older tab that a newer one has taken over


@blueprint.post("/finish")
def finish() -> Reply:
    study, body = current_study(), Finish.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        person = recording.finish(writer, recording.mark_active(writer, label), body)
    if (ending := ending_of(study, person)) is None:
        raise Refusal(Reason.INCOMPLETE)
    return ending


@blueprint.post("/withdraw")
def withdraw() -> Reply:
    study, body = current_study(), Save.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        person = recording.withdraw(writer, recording.mark_active(writer, label), body)
    return {"ending": ending_of(study, person)}
