"""Reads the file that the page offers when the server stays out of reach."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from pydantic import ValidationError

from studydb.db import log
from studydb.db.tables import now
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.participants import recording, state
from studydb.participants.answers import MAX_BODY_BYTES, AnswersFile
from studydb.participants.plan import steps_of
from studydb.participants.record import by_label
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.tokens import label_of
from studydb.phrases import counted
from studydb.settings import explain
from studydb.study import Study

_FAULTS = {
    Reason.UNKNOWN: "belongs to no participant of this study",
    Reason.NOT_STARTED: "belongs to someone who withdrew, or never passed the comprehension check",
    Reason.NOT_PLANNED: "has a trial that is not in its participant's block",
}


@dataclass(frozen=True)
class Recovered:
    label: str
    added: int  # trials
    missing: int
    withdrawn: bool

    def __str__(self) -> str:
        if self.withdrawn:
            outcome = "They have withdrawn, so their answers are excluded"
        elif self.missing:
            outcome = f"{self.missing} {'is' if self.missing == 1 else 'are'} still missing"
        else:
            outcome = "They are complete, and can be paid"
        return f"Added {counted(self.added, 'trial')} for {self.label}. {outcome}."


def recover_answers(study: Study, path: Path) -> Recovered:
    """Store what an answers file holds. Trials that are stored already stay as they are."""
    if path.stat().st_size > MAX_BODY_BYTES:
        raise StudyError(f"{path.name} is too large to be an answers file.")
    try:
        return _store(study, AnswersFile.model_validate_json(read_text(path)))
    except ValidationError as error:
        raise StudyError(f"{path.name} is not an answers file: {explain(error)}") from error
    except Refusal as refusal:
        raise StudyError(f"{path.name} {_FAULTS[refusal.reason]}.") from refusal


def _store(study: Study, file: AnswersFile) -> Recovered:
    label = label_of(study, file.token)
    with state.writing(study) as writer:
        person = by_label(writer.db, label)
        if person is None or person.last_seen_at is None:
            raise Refusal(Reason.UNKNOWN)
        before = recording.stored_rts(writer.db, person)
        # The file may come days later, which must not count as time spent on the task.
        unsaved_ms = sum(answer.rt_ms for answer in file.answers if answer.position not in before)
        spent = min(timedelta(milliseconds=unsaved_ms), now() - person.last_seen_at)
        person = writer.touch(label, at=person.last_seen_at + spent)
        (recording.withdraw if file.withdrawn else recording.finish)(writer, person, file)
        held = len(recording.stored_rts(writer.db, person))
        log.record(writer.db, "recover", participant=label, trials=held - len(before))
    return Recovered(label, held - len(before), len(steps_of(person)) - held, file.withdrawn)
