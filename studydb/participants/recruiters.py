"""Who sends a study its participants: Prolific, or whoever was given the study's link."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from sqlalchemy import Connection, exists, select

from studydb.db.tables import listings, submissions
from studydb.errors import StudyError
from studydb.participants import visitors
from studydb.participants.admission import Link, Preview, link_key
from studydb.participants.record import Kind, Participant
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.submissions import ProlificIds
from studydb.settings.design import Wording
from studydb.settings.messages import DEFAULT_MESSAGES, LINK_MESSAGES
from studydb.settings.recruiting import ID_PLACEHOLDER
from studydb.study import Study

PROLIFIC_PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
_PROLIFIC_PLACEHOLDERS = {name: "{{%" + name + "%}}" for name in PROLIFIC_PARAMETERS}
COMPLETE_URL = "https://app.prolific.com/submissions/complete?cc="


class WayBack(NamedTuple):
    """What the last screen gives a participant: a code, an address to go to, both or neither."""

    code: str | None = None
    url: str | None = None


class Recruiter(ABC):
    name: str | None  # what a report calls it
    parameters: Mapping[str, str]  # of its link, each with the placeholder that it fills in
    pays: bool  # whether participants are paid through thinkcost
    messages: Mapping[str, str]  # the page's sentences, unless the study has its own

    def __init__(self, study: Study) -> None:
        self.study = study

    @abstractmethod
    def read(self, query: Mapping[str, str]) -> Link:
        """Tells who has come from a link's parameters, or raises a `Refusal`."""

    @abstractmethod
    def way_back(self, code: str, *, finished: bool, recruiter_id: str | None) -> WayBack:
        """Gives what is shown at the end. `code` is the study's code for how they ended."""

    def messages_in(self, wording: Wording) -> dict[str, str]:
        """Gives every sentence of the page, by name."""
        return {**self.messages, **wording.messages}

    def link(self, base: str | None = None) -> str:
        """Gives the address to hand out. `base` stands in for a missing `public_url`."""
        home = self.study.settings.server.public_url or base
        if home is None:
            raise StudyError(
                "Set `public_url` under [server] in study.toml: the address people reach."
            )
        query = {**self.parameters, "key": link_key(self.study)}
        return f"{home.rstrip('/')}/?" + "&".join(f"{name}={text}" for name, text in query.items())


class ProlificRecruiter(Recruiter):
    name = "Prolific"
    parameters = _PROLIFIC_PLACEHOLDERS
    pays = True
    messages = DEFAULT_MESSAGES

    def read(self, query: Mapping[str, str]) -> Link:
        ids = [query.get(name, "").strip().lower() for name in PROLIFIC_PARAMETERS]
        if not ids[0] or any("{" in value or "%" in value for value in ids):
            raise Refusal(Reason.NO_ID)
        # Prolific's own preview sends ids of other shapes.
        if not all(re.fullmatch("[0-9a-f]{24}", value) for value in ids if value):
            return Preview()
        if not all(ids):
            raise Refusal(Reason.NO_ID)
        return ProlificIds(*ids)

    def way_back(self, code: str, *, finished: bool, recruiter_id: str | None) -> WayBack:
        return WayBack(code, COMPLETE_URL + code)


class LinkRecruiter(Recruiter):
    pays = False
    messages = DEFAULT_MESSAGES | LINK_MESSAGES

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        settings = study.settings.recruiting
        self.name = settings.name
        self.parameters = {settings.id_parameter: ID_PLACEHOLDER} if settings.id_parameter else {}

    def read(self, query: Mapping[str, str]) -> Link:
        name = self.study.settings.recruiting.id_parameter
        recruiter_id = query.get(name, "").strip() if name else None
        # This refuses a placeholder that was never filled in, and a spreadsheet's formula.
        if recruiter_id is not None and not re.fullmatch(r"\w[\w.@:-]{0,99}", recruiter_id):
            raise Refusal(Reason.NO_ID)
        token = query.get("browser", "")
        if not re.fullmatch("[0-9a-f]{32}", token):
            raise Refusal(Reason.UNKNOWN)
        return visitors.Visitor(token, recruiter_id)

    def way_back(self, code: str, *, finished: bool, recruiter_id: str | None) -> WayBack:
        if not finished:  # whoever sees the address or the code can claim credit
            return WayBack()
        url = self.study.settings.recruiting.completion_url
        if url is None or (ID_PLACEHOLDER in url and recruiter_id is None):
            return WayBack(code=code)
        return WayBack(url=url.replace(ID_PLACEHOLDER, quote(recruiter_id or "", safe="")))


def recruiter(study: Study) -> Recruiter:
    """Gives the recruiter that the study's settings name."""
    by_link = study.settings.recruiting.source == "link"
    return LinkRecruiter(study) if by_link else ProlificRecruiter(study)


def recruiter_of(db: Connection, study: Study, person: Participant) -> Recruiter:
    """Gives the one that sent this participant, though the setting may have changed since."""
    if person.kind == Kind.PREVIEW:
        return recruiter(study)
    by_link = visitors.came_by_link(db, person.id)
    return LinkRecruiter(study) if by_link else ProlificRecruiter(study)


def recruiter_for(study: Study, query: Mapping[str, str]) -> Recruiter:
    """Gives the one whose link this is.

    A study that has moved from Prolific to a link may still be published there, and whoever
    Prolific sends must be recorded in order to be paid.
    """
    current = recruiter(study)
    if "PROLIFIC_PID" in query and "PROLIFIC_PID" not in current.parameters:
        return ProlificRecruiter(study) if uses_prolific(study) else current
    return current


def uses_prolific(study: Study) -> bool:
    """Tells whether the study recruits on Prolific, or ever has, and so may owe pay there."""
    if recruiter(study).pays:
        return True
    with study.read() as db:
        return bool(db.scalar(select(exists(listings.select()) | exists(submissions.select()))))
