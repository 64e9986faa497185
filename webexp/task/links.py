"""The links that lead to the task, and the token that stands for one participant."""

import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass

from studydb.participants.submissions import ProlificIds
from studydb.study import Study
from thinkcost.webexp.task.refusals import Refusal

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
        raise Refusal("no_id")
    # Prolific's own preview sends ids of other shapes.
    if not all(re.fullmatch("[0-9a-f]{24}", value) for value in ids if value):
        return Preview()
    if not all(ids):
        raise Refusal("no_id")
    return ProlificIds(*ids)


def resume_link(study: Study, label: str, base: str | None = None) -> str:
    """Whoever has this link can carry on as that participant."""
    return f"{_home(study, base)}?resume={token_for(study, label)}"


def preview_link(study: Study, base: str | None = None, block: int | None = None) -> str:
    return f"{_home(study, base)}?preview={block or 'any'}"


def token_for(study: Study, label: str) -> str:
    """Signed with the study's secret, so the database holds no token that could leak."""
    return f"{label}.{study.keyed_hash(f'token:{label}')[:32]}"


def label_of(study: Study, token: str) -> str:
    label = token.partition(".")[0]
    if not (token.isascii() and hmac.compare_digest(token, token_for(study, label))):
        raise Refusal("unknown")
    return label


def _home(study: Study, base: str | None) -> str:
    return (base or study.settings.server.public_url or "http://127.0.0.1:8000").rstrip("/") + "/"
