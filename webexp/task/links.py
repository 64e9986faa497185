"""The links that lead to the task, and what each must show to be let in."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from studydb.participants import admission
from studydb.participants.admission import Link, Preview, Resume, link_key
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.submissions import ProlificIds
from studydb.participants.tokens import label_of, token_for
from studydb.study import Study
from thinkcost.webexp.auth import signed_in
from thinkcost.webexp.prolific.arrivals import confirm
from thinkcost.webexp.prolific.offer import PROLIFIC_PARAMETERS

LINK_PARAMETERS = (*PROLIFIC_PARAMETERS, "key", "resume", "preview")


@contextmanager
def checked_link(study: Study, query: Mapping[str, str]) -> Iterator[Link]:
    """`read_link`, for someone who wants in. It may ask Prolific, so hold no transaction."""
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
    if "resume" in query:
        return Resume(label_of(study, query["resume"]))
    link = _preview(query["preview"]) if "preview" in query else _from_prolific(query)
    if not (admission.key_fits(study, link, query.get("key", "").strip()) or signed_in()):
        raise Refusal(Reason.NO_KEY)
    return link


def resume_link(study: Study, label: str, base: str | None = None) -> str:
    """Whoever has this link can carry on as that participant."""
    return f"{_home(study, base)}?resume={token_for(study, label)}"


def preview_link(study: Study, base: str | None = None, block: int | None = None) -> str:
    return f"{_home(study, base)}?preview={block or 'any'}&key={link_key(study)}"


def _preview(block: str) -> Preview:
    return Preview(int(block) if re.fullmatch("[0-9]{1,9}", block) else None)


def _from_prolific(query: Mapping[str, str]) -> ProlificIds | Preview:
    pid, study_id, submission = ids = [
        query.get(x, "").strip().lower() for x in PROLIFIC_PARAMETERS
    ]
    if not pid or any("{" in value or "%" in value for value in ids):
        raise Refusal(Reason.NO_ID)
    # Prolific's own preview sends ids of other shapes.
    if not all(re.fullmatch("[0-9a-f]{24}", value) for value in ids if value):
        return Preview()
    if not all(ids):
        raise Refusal(Reason.NO_ID)
    return ProlificIds(pid, study_id, submission)


def _home(study: Study, base: str | None) -> str:
    return (base or study.settings.server.public_url or "http://127.0.0.1:8000").rstrip("/") + "/"
