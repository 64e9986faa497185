"""What a server does by itself. Every worker tries, and the database lets one of them work."""

import logging
import random
import threading
import time
from datetime import timedelta
from functools import partial

from studydb.operations import background, hosts
from studydb.operations.background import Work
from studydb.study import Study
from thinkcost.webexp.admin.recruiting import sync_job
from thinkcost.webexp.current import follow_edits
from thinkcost.webexp.prolific import publishing, sync

EVERY_S = 30
BETWEEN_SYNCS = timedelta(minutes=1)  # also after one that failed


def start(study: Study) -> None:
    """Start the routine. Call this in each worker: a thread does not survive a fork."""
    threading.Thread(target=_repeat, args=(study,), name="routine", daemon=True).start()


def do_what_is_due(study: Study) -> None:
    follow_edits(study)
    hosts.announce(study)
    if sync.is_due(study):
        job = partial(sync_job, study, quick=True)
        background.start(study, Work.SYNC, job, rest=BETWEEN_SYNCS)
    if publishing.is_pause_due(study):  # the pause that came with closing the blocks has failed
        background.start(study, Work.PAUSE, lambda _: publishing.pause(study), rest=BETWEEN_SYNCS)


def _repeat(study: Study) -> None:
    while True:
        try:
            do_what_is_due(study)
        except Exception:
            logging.getLogger(__name__).exception("The routine failed, and will be tried again.")
        time.sleep(EVERY_S * random.uniform(0.8, 1.2))
