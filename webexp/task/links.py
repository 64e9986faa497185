"""The links that lead to the task, and the token that stands for one participant."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from studydb.participants.refusals import Reason, Refusal
from studydb.participants.submissions import ProlificIds
from studydb.participants.tokens import label_of, token_for
from studydb.study import Study

PROLIFIC_PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
LINK_PARAMETERS = (*PROLIFIC_PARAMETERS, "key", "resume", "preview")


@dataclass(frozen=True)
class Resume:
    label: str


@dataclass(frozen=True)
class Preview:
    block: int | None = None


Link = ProlificIds | Resume | Preview


def read_link(study: Study, query: Mapping[str, str]) -> Link:
    if "resume" in query:
        return Resume(label_of(study, query["resume"]))
    if "preview" in query:
        return Preview(
            int(query["preview"]) if re.fullmatch("[0-9]{1,9}", query["preview"]) else None
        )
    ids = [query.get(name, "").strip().lower() for name in PROLIFIC_PARAMETERS]
    if not ids[0] or any("{" in value or "%" in value for value in ids):
        raise Refusal(Reason.NO_ID)
    # Prolific's own preview sends ids of other shapes.
    if not all(re.fullmatch("[0-9a-f]{24}", value) for value in ids if value):
        return Preview()
    if not all(ids):
        raise Refusal(Reason.NO_ID)
    return ProlificIds(*ids)


def resume_link(study: Study, label: str, base: str | None = None) -> str:
    """Whoever has this link can carry on as that participant."""
    return f"{_home(study, base)}?resume={token_for(study, label)}"


def preview_link(study: Study, base: str | None = None, block: int | None = None) -> str:
    return f"{_home(study, base)}?preview={block or 'any'}"


def _home(study: Study, base: str | None) -> str:
    return (base or study.settings.server.public_url or "http://127.0.0.1:8000").rstrip("/") + "/"
