"""The links that lead to the task, and what each must show to be let in."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from werkzeug.datastructures import MultiDict

from studydb.participants import admission
from studydb.participants.admission import Link, Preview, Resume, link_key
from studydb.participants.recruiters import recruiter_for
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.submissions import ProlificIds
from studydb.participants.tokens import label_of, token_for
from studydb.settings.server import LOCAL_URL
from studydb.study import Study
from thinkcost.webexp.auth import signed_in
from thinkcost.webexp.prolific.arrivals import confirm


def link_query(study: Study, address: MultiDict[str, str]) -> dict[str, str]:
    """Picks the task's parameters out of a link, and adds a browser token if it has none."""
    names = (*recruiter_for(study, address).parameters, "key", "resume", "preview", "browser")
    # If a parameter is repeated, take the last: some recruiters add theirs after our placeholder.
    query = {name: address.getlist(name)[-1] for name in names if name in address}
    return {"browser": secrets.token_hex(16)} | query


@contextmanager
def checked_link(study: Study, query: Mapping[str, str]) -> Iterator[Link]:
    """Reads an arrival's link, and has Prolific confirm a new submission.

    That takes a network call, so don't enter this inside a database transaction.
    """
    link = read_link(study, query)
    if not isinstance(link, ProlificIds) or not admission.is_new(study, link):
        yield link
        return
    confirmed = confirm(study, link)
    if confirmed is None:
        raise Refusal(Reason.DENIED)
    try:
        yield confirmed
    except Refusal as refusal:
        if refusal.reason == Reason.REPEAT:
            admission.note_repeat(study, confirmed)
        raise


def read_link(study: Study, query: Mapping[str, str]) -> Link:
    """Tells who has come, and refuses a link that lacks the study's key."""
    link: Link
    if "resume" in query:
        return Resume(label_of(study, query["resume"]))
    if "preview" in query:
        block = query["preview"]
        link = Preview(int(block) if re.fullmatch("[0-9]{1,9}", block) else None)
    else:
        link = recruiter_for(study, query).read(query)
    if not (admission.key_fits(study, link, query.get("key", "").strip()) or signed_in()):
        raise Refusal(Reason.NO_KEY)
    return link


def resume_link(study: Study, label: str, base: str | None = None) -> str:
    """Gives the link with which anyone can carry on as that participant."""
    return f"{_home(study, base)}?resume={token_for(study, label)}"


def preview_link(study: Study, base: str | None = None, block: int | None = None) -> str:
    return f"{_home(study, base)}?preview={block or 'any'}&key={link_key(study)}"


def _home(study: Study, base: str | None) -> str:
    return (base or study.settings.server.public_url or LOCAL_URL).rstrip("/") + "/"
