"""The task's one page. Opening it makes no participant and takes no place."""

from functools import lru_cache

from flask import Blueprint, render_template, request
from markdown_it import MarkdownIt
from markupsafe import Markup

from studydb.participants.places import places
from studydb.participants.submissions import ProlificIds
from thinkcost.webexp.current import current_study
from thinkcost.webexp.task import admission, recording, shelf
from thinkcost.webexp.task.bodies import MAX_COMMENT
from thinkcost.webexp.task.endings import ending
from thinkcost.webexp.task.links import LINK_PARAMETERS, read_link
from thinkcost.webexp.task.plan import longest_trial
from thinkcost.webexp.task.refusals import Refusal

FIXATION_MS = 200

blueprint = Blueprint("task", __name__)


@blueprint.get("/")
def page() -> str:
    study = current_study()
    query = {name: request.args[name] for name in LINK_PARAMETERS if name in request.args}
    link, blocks = read_link(study, query), places(study)
    with study.read() as db:
        if person := admission.identify(db, study, link):
            kind, wording, longest = person.kind, recording.wording_of(db, person), None
        else:
            place = admission.choose_place(db, study, link, blocks)
            kind, wording = place.kind, study.wording
            practice, block = shelf.practice_and_block(db, place.block)
            longest = longest_trial(practice + block, wording)

    preview = kind == "preview"
    settings = {
        "link": query,
        "preview": preview,
        "returning": person is not None,
        "version": admission.words_version(study),
        "longest": longest,
        "keys": dict(zip(("left", "right"), wording.keys, strict=True)),
        "fixation_ms": FIXATION_MS,
        "anticipation_ms": study.settings.exclusions.min_rt_ms,
        "endings": {
            outcome: ending(study, outcome, preview=preview)
            for outcome in ("incompatible_device", "no_consent", "withdrawn")
        },
    }
    return render_template(
        "task/page.html",
        settings=settings,
        wording=wording,
        instructions=_html(wording.instructions),
        consent=_html(study.consent),
        debrief=_html(study.debrief),
        max_comment=MAX_COMMENT,
    )


@blueprint.errorhandler(Refusal)
def notice(refusal: Refusal) -> tuple[str, int]:
    study = current_study()
    if refusal.reason == "repeat":
        link = read_link(study, request.args)
        assert isinstance(link, ProlificIds)
        admission.note_repeat(study, link)
    return render_template("task/notice.html", refusal=refusal), refusal.status


@lru_cache(maxsize=16)
def _html(markdown: str) -> Markup:
    """This preset shows any HTML in the Markdown as text."""
    return Markup(MarkdownIt("js-default").render(markdown))
