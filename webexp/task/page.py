"""The task's one page. Opening it makes no participant and takes no place."""

from collections.abc import Collection, Iterable
from functools import lru_cache, partial
from typing import Literal

from flask import Blueprint, render_template, request
from markupsafe import Markup

from studydb.db.database import DATABASE_AWAY
from studydb.design.formats import MAX_TYPED
from studydb.design.wording import Stimulus
from studydb.participants import admission, state
from studydb.participants.answers import MAX_COMMENT
from studydb.participants.places import count_places
from studydb.participants.plan import items_to_show, wording_of
from studydb.participants.record import Kind, Progress
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.stimuli import largest_stimuli
from studydb.settings.design import Wording
from studydb.study import Study
from thinkcost.webexp.current import current_study, log_outage
from thinkcost.webexp.task.endings import ending
from thinkcost.webexp.task.links import LINK_PARAMETERS, checked_link
from thinkcost.webexp.task.markup import direction_of, key_cap, render_markdown, say
from thinkcost.webexp.task.refusals import status_of
from thinkcost.webexp.task.trials import stimulus_json

FIXATION_MS = 200

blueprint = Blueprint("task", __name__)


@blueprint.get("/")
def page() -> str:
    study = current_study()
    query = {name: request.args[name] for name in LINK_PARAMETERS if name in request.args}
    with checked_link(study, query) as link, state.reading(study) as db:
        if person := admission.identify(db, study, link):
            kind, wording = person.kind, wording_of(db, person)
        else:
            place = admission.choose_place(db, study, link, count_places(db, study))
            kind, wording = place.kind, study.wording
            items_to_show(db, wording, place.block)  # so that any refusal precedes consent
        largest = largest_stimuli(db, wording)

    preview = kind == Kind.PREVIEW
    settings = {
        "link": query,
        "preview": preview,
        "returning": person is not None,
        "ended": person is not None and person.status != Progress.STARTED,
        "version": admission.words_version(study),
        "largest": list(map(stimulus_json, largest)),
        "keys": wording.keys,
        "fixation_ms": FIXATION_MS,
        "anticipation_ms": study.settings.exclusions.min_rt_ms,
        "endings": {
            outcome: ending(study, outcome, preview=preview)
            for outcome in ("incompatible_device", "no_consent")
        },
    }
    screens = _screens(wording, _option_counts(largest), study.consent, study.debrief, preview)
    return _render("page", wording, screens=screens, settings=settings)


def render_text_preview(
    study: Study, screen: Literal["consent", "instructions", "debrief"], markdown: str
) -> str:
    """A page of that one screen as participants would see it, were `markdown` saved."""
    with study.read() as db:
        largest = largest_stimuli(db, study.wording)
    counts = _option_counts(largest)
    return _render("text_preview", study.wording, counts, screen=screen, text=markdown)


@blueprint.errorhandler(Refusal)
def notice(refusal: Refusal) -> tuple[str, int]:
    study = current_study()
    return _render("notice", study.wording, reason=refusal.reason), status_of(refusal.reason)


def _database_away(error: Exception) -> tuple[str, int]:
    log_outage(error)
    return notice(Refusal(Reason.UNAVAILABLE))


for _error in DATABASE_AWAY:
    blueprint.register_error_handler(_error, _database_away)


def _option_counts(stimuli: Iterable[Stimulus]) -> frozenset[int]:
    """The study's formats, with 0 for a typed answer."""
    return frozenset(len(stimulus.options) for stimulus in stimuli)


@lru_cache(maxsize=8)
def _screens(
    wording: Wording, option_counts: frozenset[int], consent: str, debrief: str, preview: bool
) -> Markup:
    """Nearly all of the page, and the same for everyone."""
    texts = {"consent": consent, "debrief": debrief}
    limits = {"max_comment": MAX_COMMENT, "max_typed": MAX_TYPED}
    return Markup(_render("screens", wording, option_counts, preview=preview, **texts, **limits))


def _render(
    template: str, wording: Wording, option_counts: Collection[int] = (), **values: object
) -> str:
    return render_template(
        f"task/{template}.html",
        wording=wording,
        direction=direction_of(wording.language),
        option_counts=option_counts,
        key_caps=[key_cap(key.upper()) for key in wording.keys[: max(option_counts, default=0)]],
        say=partial(say, wording),
        markdown=render_markdown,
        **values,
    )
