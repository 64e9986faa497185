"""What the page posts, saves aside. No reply leaves before its transaction has committed."""

from typing import Any

from flask import Blueprint, request
from pydantic import ValidationError

from studydb.participants import state
from thinkcost.webexp.current import current_study
from thinkcost.webexp.task import admission, bodies, recording
from thinkcost.webexp.task.endings import ending_of
from thinkcost.webexp.task.links import label_of, read_link, token_for
from thinkcost.webexp.task.plan import trials_for_page
from thinkcost.webexp.task.refusals import Refusal, refuse

Reply = dict[str, Any]

blueprint = Blueprint("api", __name__, url_prefix="/api")
blueprint.register_error_handler(Refusal, refuse)
blueprint.register_error_handler(ValidationError, refuse)


@blueprint.post("/join")
def join() -> Reply:
    """Consent, or a later visit. The reply holds the whole block."""
    study, body = current_study(), bodies.Join.model_validate_json(request.get_data())
    link = read_link(study, body.link)
    with state.writing(study) as writer:
        person = admission.identify(writer.db, study, link) or admission.admit(
            writer, study, link, body
        )
        person = recording.open_visit(writer, person, webdriver=body.device.webdriver)
    reply = {"token": token_for(study, person.label), "ending": ending_of(study, person)}
    if reply["ending"]:
        return reply
    with study.read() as db:
        return reply | {
            "visit": person.visits,
            "tries": person.check_tries,
            "checked": person.check_passed,
            "saved": recording.saved_positions(db, person),
            "trials": trials_for_page(db, person.plan, recording.wording_of(db, person)),
        }


@blueprint.post("/check")
def check() -> Reply:
    study, body = current_study(), bodies.Check.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        person = recording.check(writer, recording.hear_from(writer, label), body)
    return {"passed": person.check_passed, "ending": ending_of(study, person)}


@blueprint.post("/finish")
def finish() -> Reply:
    study, body = current_study(), bodies.Finish.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        person = recording.finish(writer, recording.hear_from(writer, label), body)
    if (ending := ending_of(study, person)) is None:
        raise Refusal("incomplete")
    return ending


@blueprint.post("/withdraw")
def withdraw() -> Reply:
    study, body = current_study(), bodies.Signed.model_validate_json(request.get_data())
    label = label_of(study, body.token)
    with state.writing(study) as writer:
        person = recording.withdraw(writer, recording.hear_from(writer, label))
    return {"ending": ending_of(study, person)}
