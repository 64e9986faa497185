"""Asks Prolific whether it sent a newcomer. Only a clear no turns anyone away."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Semaphore

from studydb.participants.submissions import APPROVED, PLACE_GIVEN_BACK, ProlificIds, spelled
from studydb.payments.listings import listings
from studydb.study import Study
from thinkcost.webexp.prolific.client import Client, Refused, Unanswered, has_token

PATIENCE_S = 2.0
AT_ONCE = 32  # in a worker. Beyond that Prolific is not keeping up, and nobody waits for it

log = logging.getLogger(__name__)
_turns = Semaphore(AT_ONCE)
_askers = ThreadPoolExecutor(AT_ONCE, thread_name_prefix="prolific")


def confirm(study: Study, ids: ProlificIds) -> ProlificIds | None:
    """Give the ids, with their status if Prolific answers in time, or None if it denies them."""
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
            return _check(study, client, ids)
    except Exception as error:  # whatever it is, it is not the participant's fault
        why = error if isinstance(error, Unanswered) else type(error).__name__  # names no id
        log.warning("An arrival could not be checked against Prolific: %s", why)
        return ids
    finally:
        _turns.release()


def _check(study: Study, client: Client, ids: ProlificIds) -> ProlificIds | None:
    try:
        found = client.submission(ids.submission_id)
    except Refused as refusal:
        if not refusal.no_such_thing:
            raise
        if not any(listing.status for listing in listings(study)):
            client.listing(ids.study_id)  # raises for another account's token, which finds nobody
        return None
    status = spelled(found.status)
    is_theirs = (found.participant or ids.prolific_pid).lower() == ids.prolific_pid
    is_ours = ids.study_id in (found.study_id, found.parent_study_id)
    if is_theirs and is_ours and status not in (*PLACE_GIVEN_BACK, *APPROVED):
        return replace(ids, status=status)
    return None
