"""Interim analyses: those made while participants could still join.

Whoever stops recruiting because of what they saw raises the rate of false findings, so these
are kept in the study's log.
"""

from sqlalchemy import Connection

from studydb.db import log
from studydb.design.blocks import states
from studydb.study import Study

_LOGGED_AS = "look"  # the name that stored logs have for it


def note_interim_analysis(study: Study, participants: int) -> None:
    """Log an analysis of so many participants, if a block is open."""
    with study.read() as db:
        open_blocks = [number for number, state in states(db).items() if state == "open"]
    if open_blocks:
        with study.write() as db:
            log.record(db, _LOGGED_AS, blocks=open_blocks, participants=participants)


def count_interim_analyses(db: Connection) -> int:
    return log.count(db, _LOGGED_AS)
