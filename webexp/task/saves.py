"""The one hot route, `/api/save`, for as many requests as have come at once."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from studydb.db.database import DATABASE_AWAY
from studydb.participants import recording
from studydb.participants.answers import Save
from studydb.participants.record import Participant
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.tokens import label_of
from studydb.study import Study
from thinkcost.webexp.current import follow_edits, log_outage
from thinkcost.webexp.task.refusals import refuse

Outcome = Participant | Refusal | ValidationError


def store(study: Study, bodies: Sequence[bytes]) -> list[tuple[Mapping[str, object], int]]:
    """In one transaction. Gives the reply to each body, and its status."""
    follow_edits(study)
    outcomes: dict[int, Outcome] = {}
    saves: dict[int, tuple[str, Save]] = {}
    for index, body in enumerate(bodies):
        try:
            save = Save.model_validate_json(body)
            saves[index] = label_of(study, save.token), save
        except (Refusal, ValidationError) as error:
            outcomes[index] = error
    try:
        if saves:
            outcomes.update(zip(saves, recording.save_all(study, [*saves.values()]), strict=True))
    except DATABASE_AWAY as error:
        log_outage(error)
        outcomes.update(dict.fromkeys(saves, Refusal(Reason.UNAVAILABLE)))
    return [_reply(study, outcomes[index]) for index in range(len(bodies))]


def _reply(study: Study, outcome: Outcome) -> tuple[Mapping[str, object], int]:
    if isinstance(outcome, Participant):
        return {"visit": outcome.visits}, 200  # tells an older tab that a newer one has taken over
    return refuse(study.wording, outcome)
