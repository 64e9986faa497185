"""The task's one page. Opening it makes no participant and takes no place."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from flask import Blueprint, render_template, request

from studydb.db.database import OperationalError, PoolTimeout
from studydb.design.formats import MAX_TYPED
from studydb.design.wording import Stimulus
from studydb.participants import admission, state, visitors
from studydb.participants.answers import MAX_COMMENT
from studydb.participants.places import count_places
from studydb.participants.plan import items_to_show, wording_of
from studydb.participants.record import Kind, Progress
from studydb.participants.recruiters import Recruiter, recruiter, recruiter_for, recruiter_of
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.stimuli import as_json, largest_stimuli
from studydb.settings.design import Wording
from studydb.settings.questions import MAX_TEXT
from studydb.study import Study
from thinkcost.webexp.current import current_study, log_outage
from thinkcost.webexp.task.endings import ending
from thinkcost.webexp.task.links import checked_link, link_query, read_link
from thinkcost.webexp.task.markup import direction_of, key_cap, render_markdown, say

FIXATION_MS = 200

blueprint = Blueprint("task", __name__)


@blueprint.get("/")
def page() -> str:
    study = current_study()
    query = link_query(study, request.args)
    source = recruiter_for(study, query)
    with checked_link(study, query) as link, state.reading(study) as db:
        if person := admission.identify(db, study, link):
            kind, wording = person.kind, wording_of(db, person)
            source = recruiter_of(db, study, person)
        else:
            place = admission.choose_place(db, study, link, count_places(db, study))
            kind, wording = place.kind, study.wording
            items_to_show(db, wording, place.block)  # so that any refusal precedes consent
        largest = largest_stimuli(db, wording)

    preview = kind == Kind.PREVIEW
    settings = {
        "link": query,
        "visitor": _visitor(study, link),
        "preview": preview,
        "returning": person is not None,
        "ended": person is not None and person.status != Progress.STARTED,
        "version": admission.words_version(study),
        "largest": list(map(as_json, largest)),
        "keys": wording.keys,
        "fixation_ms": FIXATION_MS,
        "anticipation_ms": study.settings.exclusions.min_rt_ms,
        "endings": {
            outcome: ending(source, outcome, preview=preview)
            for outcome in ("incompatible_device", "no_consent")
        },
    }
    return _render(
        "page",
        wording,
        source,
        largest,
        settings=settings,
        preview=preview,
        consent=study.consent,
        debrief=study.debrief,
        max_comment=MAX_COMMENT,
        max_typed=MAX_TYPED,
        max_text=MAX_TEXT,
    )


def render_text_preview(
    study: Study, screen: Literal["consent", "instructions", "debrief"], markdown: str
) -> str:
    """Renders one screen as participants would see it if `markdown` were saved."""
    with study.read() as db:
        largest = largest_stimuli(db, study.wording)
    source = recruiter(study)
    return _render("text_preview", study.wording, source, largest, screen=screen, text=markdown)


@blueprint.errorhandler(Refusal)
def notice(refusal: Refusal) -> tuple[str, int]:
    study = current_study()
    visitor = None
    if refusal.reason in (Reason.REPEAT, Reason.FULL):  # their browser may know a way back in
        visitor = _visitor(study, read_link(study, link_query(study, request.args)))
    source = recruiter(study)
    shown = _render("notice", study.wording, source, reason=refusal.reason, visitor=visitor)
    return shown, refusal.http_status


@blueprint.errorhandler(OperationalError)
@blueprint.errorhandler(PoolTimeout)
def database_away(error: Exception) -> tuple[str, int]:
    log_outage(error)
    return notice(Refusal(Reason.UNAVAILABLE))


def _visitor(study: Study, link: admission.Link) -> dict[str, object] | None:
    """Tells the page of someone who came by a link under what name to keep its token."""
    if not isinstance(link, visitors.Visitor):
        return None
    name = visitors.id_hash(study, link.recruiter_id or "")[:16]
    return {"storage_name": f"thinkcost-browser:{name}", "has_id": link.recruiter_id is not None}


def _render(
    template: str,
    wording: Wording,
    source: Recruiter,
    largest: Iterable[Stimulus] = (),
    **values: object,
) -> str:
    option_counts = {len(stimulus.options) for stimulus in largest}  # 0 is for a typed answer
    return render_template(
        f"task/{template}.html",
        wording=wording,
        direction=direction_of(wording.language),
        option_counts=option_counts,
        key_caps=[key_cap(key.upper()) for key in wording.keys[: max(option_counts, default=0)]],
        say=partial(say, wording, source.messages_in(wording)),
        markdown=render_markdown,
        **values,
    )
