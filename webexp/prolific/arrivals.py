"""Asks Prolific whether it sent a newcomer. Only a clear no turns anyone away."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Semaphore

from studydb.errors import StudyError
from studydb.participants.submissions import APPROVED, PLACE_GIVEN_BACK, ProlificIds, spelled
from studydb.study import Study
from thinkcost.webexp.prolific.client import Client, Refused, has_token

PATIENCE_S = 2.0
AT_ONCE = 32  # in a worker. Beyond that Prolific is not keeping up, and nobody waits for it

_turns = Semaphore(AT_ONCE)
_askers = ThreadPoolExecutor(AT_ONCE, thread_name_prefix="prolific")


def confirm(study: Study, ids: ProlificIds) -> ProlificIds | None:
    """The ids, with their status if Prolific gave it in time. None if it denies them."""
    if not (has_token(study) and _turns.acquire(blocking=False)):
        return ids
    try:
        # A request's own time limit covers neither a name lookup nor a reply that trickles in.
        return _askers.submit(_ask, study, ids).result(PATIENCE_S)
    except TimeoutError:
        return ids


def _ask(study: Study, ids: ProlificIds) -> ProlificIds | None:
    try:
        with Client(study, PATIENCE_S) as client:
            found = client.submission(ids.submission_id)
    except StudyError as error:
        return None if isinstance(error, Refused) and error.no_such_thing else ids
    finally:
        _turns.release()
    status = spelled(found.status)
    is_theirs = (found.participant or ids.prolific_pid).lower() == ids.prolific_pid
    is_ours = ids.study_id in (found.study_id, found.parent_study_id)
    if is_theirs and is_ours and status not in (*PLACE_GIVEN_BACK, *APPROVED):
        return replace(ids, status=status)
    return None
