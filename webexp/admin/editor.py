"""Editing the study's texts and settings, beside a preview."""

from dataclasses import dataclass
from typing import Literal

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue

from studydb.design import wording
from studydb.design.blocks import shown_items
from studydb.design.freeze import deviations, is_frozen
from studydb.errors import StudyError
from studydb.fingerprints import OutOfDate, Sources, fingerprint, require_current
from studydb.operations import edit, hosts
from studydb.operations.edit import File, Text
from studydb.participants.recruiters import recruiter
from studydb.payments import rates
from studydb.settings import Settings, parse_settings
from studydb.study import Study
from thinkcost.webexp.admin.fields import SettingField
from thinkcost.webexp.admin.forms import ask, forget_typed, is_confirmed, require_password, to_page
from thinkcost.webexp.admin.link import study_link
from thinkcost.webexp.current import current_study
from thinkcost.webexp.task.markup import render_markdown
from thinkcost.webexp.task.page import render_text_preview

blueprint = Blueprint("editor", __name__)


@dataclass(frozen=True)
class Tab:
    title: str
    file: File
    fields: tuple[SettingField, ...] = ()  # with none, the whole file is edited
    screen: Literal["consent", "instructions", "debrief"] | None = None  # that shows the file


TABS = {
    "consent": Tab("Consent", File.CONSENT, screen="consent"),
    "instructions": Tab("Instructions", File.INSTRUCTIONS, screen="instructions"),
    "debrief": Tab("Debrief", File.DEBRIEF, screen="debrief"),
    "task": Tab(
        "Question and keys",
        File.SETTINGS,
        (
            SettingField("task.context_labels", "Labels of the context lines"),
            SettingField("task.question", "Question"),
            SettingField("task.option_label", "Name of an option"),
            SettingField("task.keys", "Keys"),
            SettingField("task.comprehension.question", "Comprehension question"),
            SettingField("task.comprehension.options", "Its options"),
            SettingField("task.comprehension.answer", "Its correct answer"),
        ),
    ),
    "terms": Tab(
        "Pay and places",
        File.SETTINGS,
        (
            SettingField("recruiting.source", "Participants come by"),
            SettingField("prolific.reward", "Reward"),
            SettingField("prolific.currency", "Currency"),
            SettingField("prolific.minutes", "Minutes"),
            SettingField("design.people_per_block", "Participants a block"),
            SettingField("prolific.title", "Title"),
            SettingField("prolific.description", "Description", is_long=True),
            SettingField("prolific.countries", "Countries"),
            SettingField("prolific.first_languages", "First languages"),
            SettingField("prolific.project", "Prolific project"),
        ),
    ),
    "settings": Tab("All settings", File.SETTINGS),
}
LINK_TERMS = Tab(
    "Link and places",
    File.SETTINGS,
    (
        SettingField("design.people_per_block", "Participants a block"),
        SettingField("recruiting.id_parameter", "Id parameter"),
        SettingField("recruiting.completion_url", "Address that gives credit"),
        SettingField("recruiting.name", "Name of the pool"),
    ),
)


@blueprint.get("/words")
def page() -> ResponseReturnValue:
    study, name = current_study(), _tab_name()
    tab = _tabs()[name]
    stored = edit.read_file(study, tab.file)
    typed = {"version": stored.version, "content": stored.content}
    if tab.fields:
        try:
            settings = parse_settings(stored.content)
        except StudyError:
            return to_page("editor.page", tab="settings")
        typed = {field.key: field.shown(settings) for field in tab.fields}
        typed["version"] = fingerprint(_sources(tab, settings))
    return _editor(name, typed)


@blueprint.post("/words")
def save() -> ResponseReturnValue:
    """Save an edit. A refusal shows the form again, so that nothing typed is lost."""
    study, name = current_study(), _tab_name()
    tab = _tabs()[name]
    try:
        edited, changed = _edited(tab)
        # The settings name code to run and where keys are sent, so a stolen session is not enough.
        if name == "settings":
            require_password()
        new = _new_deviations(study, edit.try_out(study, tab.file, edited))
        if new and name != "settings" and not is_confirmed():  # asking would echo its password
            reason = "The design is frozen, so the report will list this as a deviation:"
            return ask("Depart from the frozen design?", "Save as a deviation", reason, *new)
        is_saved = edit.write_file(study, tab.file, edited, changed)
    except StudyError as error:
        return _editor(name, request.form.to_dict(), error), 400
    flash(f"Saved in {tab.file}." if is_saved else "Nothing had changed.")
    forget_typed(name)
    for deviation in new:
        flash(f"Now a deviation from the frozen design: {deviation}", "warn")
    return to_page("editor.page", tab=name)


@blueprint.post("/words/preview")
def preview() -> str:
    """Show what is typed and not yet saved."""
    study, name = current_study(), _tab_name()
    tab = _tabs()[name]
    try:
        content = _edited(tab)[0].content
        if request.form.get("whole_page") and tab.screen:
            return render_text_preview(study, tab.screen, content)
        return _preview(name, study.with_file(tab.file, content))
    except StudyError as error:
        return render_template("admin/preview.html", error=error)


def _tabs() -> dict[str, Tab]:
    return TABS if recruiter(current_study()).pays else TABS | {"terms": LINK_TERMS}


def _tab_name() -> str:
    name = request.values.get("tab", "consent")
    return name if name in TABS else abort(404)


def _edited(tab: Tab) -> tuple[Text, list[str]]:
    """Give the file as the form would leave it, and the settings that it changes."""
    version = request.form["version"]
    if not tab.fields:
        return Text(request.form["content"], version), []
    stored = edit.read_file(current_study(), tab.file)
    settings = parse_settings(stored.content)
    require_current(version, _sources(tab, settings), "This form", edit.NOT_SAVED)
    typed = {field: field.read(request.form[field.key]) for field in tab.fields}
    changes = {f.key: value for f, value in typed.items() if value != f.read(f.shown(settings))}
    return edit.with_settings(stored, changes), list(changes)


def _sources(tab: Tab, settings: Settings) -> Sources:
    """Give the form's own settings. A change to any other leaves the form as good as it was."""
    return {f"“{field.label}”": field.shown(settings) for field in tab.fields}


def _new_deviations(study: Study, edited: Study) -> list[str]:
    known = deviations(study)
    return [deviation for deviation in deviations(edited) if deviation not in known]


def _editor(name: str, typed: dict[str, str], error: StudyError | None = None) -> str:
    study = current_study()
    with study.read() as db:
        frozen = is_frozen(db)
    return render_template(
        "admin/editor.html",
        tabs=_tabs(),
        name=name,
        typed=typed,
        error=error,
        is_conflict=isinstance(error, OutOfDate),
        frozen=frozen,
        elsewhere=hosts.others(study),
        preview=_preview(name, study),
    )


def _preview(name: str, study: Study) -> str:
    texts = {
        "consent": study.consent,
        "instructions": study.wording.instructions,
        "debrief": study.debrief,
    }
    with study.read() as db:
        item = next((item for item in shown_items(db, [1]) if item.has_text), None)
    return render_template(
        "admin/preview.html",
        name=name,
        study=study,
        text=name in texts and render_markdown(texts[name]),
        stimulus=item and wording.stimulus(study.wording, item),
        rate=rates.advertised(study),
        link=None if recruiter(study).pays else study_link(study),
    )
