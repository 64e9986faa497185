"""The study that the running app serves, and what happens when it can't be read."""

import logging

from flask import current_app
from werkzeug.exceptions import ServiceUnavailable

from studydb.errors import StudyError
from studydb.study import Study

log = logging.getLogger(__name__)


def current_study() -> Study:
    study: Study = current_app.extensions["study"]
    return study


def follow_edits(study: Study) -> None:
    try:
        study.follow_edits()
    except (StudyError, OSError) as error:
        log.error("Keeping the last good settings. %s", error)


def log_outage(error: Exception) -> None:
    log.error("The database can't be used: %s", getattr(error, "orig", error))


def unavailable(error: Exception) -> ServiceUnavailable:
    log_outage(error)
    return ServiceUnavailable("The study is busy. Please reload this page in a minute.")
