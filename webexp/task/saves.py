"""The one hot route, `/api/save`. It is plain WSGI: Flask's context and hooks would add a third."""

import json
from collections.abc import Sequence
from wsgiref.types import WSGIApplication

from pydantic import ValidationError
from werkzeug import Request, Response

from studydb.db.database import DATABASE_AWAY
from studydb.participants import recording
from studydb.participants.answers import MAX_BODY_BYTES, Save
from studydb.participants.record import Participant
from studydb.participants.refusals import Refusal
from studydb.participants.tokens import label_of
from studydb.study import Study
from thinkcost.webexp.current import follow_edits, unavailable
from thinkcost.webexp.task.batches import Batcher
from thinkcost.webexp.task.refusals import refuse


def saves_app(study: Study) -> WSGIApplication:
    @Batcher
    def save(batch: Sequence[tuple[str, Save]]) -> list[Participant | Refusal]:
        follow_edits(study)
        return recording.save_all(study, batch)

    @Request.application
    def app(request: Request) -> Response:
        request.max_content_length = MAX_BODY_BYTES
        try:
            body = Save.model_validate_json(request.get_data())
            outcome = save((label_of(study, body.token), body))
        except (Refusal, ValidationError) as error:
            return _json(*refuse(study.wording, error))
        except DATABASE_AWAY as error:
            raise unavailable(error) from error
        if isinstance(outcome, Refusal):
            return _json(*refuse(study.wording, outcome))
        # By this an older tab learns that a newer one has taken over.
        return _json({"visit": outcome.visits}, 200)

    return app


def _json(reply: object, status: int) -> Response:
    return Response(json.dumps(reply), status, content_type="application/json")
