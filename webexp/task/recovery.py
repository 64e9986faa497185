"""Reads the file that the page offers when the server stays out of reach."""

from datetime import timedelta
from pathlib import Path

from pydantic import ValidationError

from studydb.db import log
from studydb.db.tables import now
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.participants import state
from studydb.settings import explain
from studydb.study import Study
from thinkcost.webexp.task import recording
from thinkcost.webexp.task.admission import identify
from thinkcost.webexp.task.bodies import MAX_BODY_BYTES, AnswersFile
from thinkcost.webexp.task.links import Resume, label_of
from thinkcost.webexp.task.refusals import Refusal

_FAULTS = {
    "unknown": "belongs to no participant of this study",
    "not_started": "belongs to someone who withdrew, or never passed the comprehension check",
    "not_planned": "has a trial that is not in its participant's block",
}


def recover_answers(study: Study, path: Path) -> tuple[str, int, int]:
    """Returns the participant's label, the trials added, and the trials still missing."""
    if path.stat().st_size > MAX_BODY_BYTES:
        raise StudyError(f"{path.name} is too large to be an answers file.")
    try:
        return _store(study, AnswersFile.model_validate_json(read_text(path)))
    except ValidationError as error:
        raise StudyError(f"{path.name} is not an answers file: {explain(error)}") from error
    except Refusal as refusal:
        raise StudyError(f"{path.name} {_FAULTS[refusal.reason]}.") from refusal


def _store(study: Study, file: AnswersFile) -> tuple[str, int, int]:
    label = label_of(study, file.token)
    with state.writing(study) as writer:
        db = writer.db
        person = identify(db, study, Resume(label))
        assert person is not None
        assert person.last_seen_at
        before = set(recording.saved_positions(db, person))
        # The file may come days later, which must not count as time spent on the task.
        unsaved_ms = sum(answer.rt_ms for answer in file.answers if answer.position not in before)
        spent = min(timedelta(milliseconds=unsaved_ms), now() - person.last_seen_at)
        person = recording.hear_from(writer, label, at=person.last_seen_at + spent)
        recording.finish(writer, person, file)
        held = len(recording.saved_positions(db, person))
        log.record(db, "recover", participant=label, trials=held - len(before))
    return label, held - len(before), len(person.plan) - held
