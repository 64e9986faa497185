"""What Prolific is told of the study: its link, its codes, its terms and who may take part."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from studydb.errors import StudyError
from studydb.participants.recruiters import recruiter
from studydb.payments.codes import Outcome, completion_code
from studydb.payments.rates import advertised, money
from studydb.payments.recruiting import purpose
from studydb.study import Study
from thinkcost.webexp.prolific.client import Filter


@dataclass(frozen=True)
class Code:
    outcome: Outcome
    meaning: str
    code_type: str
    return_reason: str | None  # with none, the submission waits for review


@dataclass(frozen=True)
class FormField:
    name: str
    value: str
    note: str = ""
    is_pasted: bool = False


CODES = (
    Code("completed", "Completed", "COMPLETED", None),
    Code("no_consent", "No consent", "NO_CONSENT", "You did not consent, or you withdrew."),
    Code(
        "incompatible_device",
        "Incompatible device",
        "INCOMPATIBLE_DEVICE",
        "The study needs a computer with a keyboard.",
    ),
    Code(
        "failed_comprehension",
        "Failed comprehension",
        "OTHER",
        "The question about the instructions was answered wrongly twice.",
    ),
)


def require_prolific(study: Study) -> None:
    """Refuse to recruit on Prolific for a study that recruits in another way."""
    if not recruiter(study).pays:
        raise StudyError("This study recruits by link. `thinkcost link` prints it.")


def entry_link(study: Study) -> str:
    require_prolific(study)
    return recruiter(study).link()


def by_hand(study: Study) -> list[FormField]:
    """Say what `fields` would send, for someone who fills in Prolific's own form."""
    offer, aim = study.settings.prolific, purpose(study)
    places = f"As many as you want in the pilot, such as {aim.places}"
    form = [
        FormField("Study URL", entry_link(study), is_pasted=True),
        FormField("Prolific IDs", "URL parameters"),
        FormField("Devices", "Desktop only"),
        FormField("Country of residence", ", ".join(offer.countries) or "Any"),
        FormField("First language", ", ".join(offer.first_languages) or "Any"),
        FormField("Places", places if aim.is_pilot else str(aim.places)),
        FormField("Time", f"{offer.minutes} minutes, and at most {allowed_minutes(offer.minutes)}"),
        FormField("Reward", f"{money(offer.reward_cents, offer.currency)}. {advertised(study)}"),
    ]
    for code in CODES:
        action = "(request a return)" if code.return_reason else "(review manually)"
        text = completion_code(study, code.outcome)
        form.append(FormField(f"{code.meaning} code", text, action, is_pasted=True))
    return form


def allowed_minutes(minutes: int) -> int:
    """Allow half as much again as Prolific's least, so that few finishers are timed out."""
    return math.ceil(1.5 * (2 + 2 * minutes + 2 * math.sqrt(minutes)))


def fields(
    study: Study, count: int, filters: Sequence[Filter], earlier_studies: Sequence[str]
) -> dict[str, Any]:
    """Give the body of the request that makes a draft."""
    offer = study.settings.prolific
    chosen = {
        "current-country-of-residence": offer.countries,
        "first-language": offer.first_languages,
    }
    values = {name: [_key(filters, name, x) for x in labels] for name, labels in chosen.items()}
    values["previous_studies_blocklist"] = list(earlier_studies)
    return {
        "name": offer.title,
        "description": html.escape(offer.description, quote=False),  # Prolific reads it as HTML
        "external_study_url": entry_link(study),
        "prolific_id_option": "url_parameters",
        "completion_codes": [_completion_code(study, code) for code in CODES],
        "total_available_places": count,
        "estimated_completion_time": offer.minutes,
        "maximum_allowed_time": allowed_minutes(offer.minutes),
        "reward": offer.reward_cents,
        "device_compatibility": ["desktop"],
        "filters": [{"filter_id": k, "selected_values": v} for k, v in values.items() if v],
    }


def _completion_code(study: Study, code: Code) -> dict[str, Any]:
    action = {"action": "MANUALLY_REVIEW"}
    if code.return_reason:
        action = {"action": "REQUEST_RETURN", "return_reason": code.return_reason}
    text = completion_code(study, code.outcome)
    return {"code": text, "code_type": code.code_type, "actions": [action]}


def _key(filters: Sequence[Filter], name: str, label: str) -> str:
    """Find a filter's choice by its label, since a wrong key would quietly recruit other people."""
    choices = next((found.choices for found in filters if found.filter_id == name), None) or {}
    for key, text in choices.items():
        if str(text).casefold() == label.casefold():
            return key
    raise StudyError(f"Prolific's filter `{name}` has no choice {label!r}. Nothing was drafted.")
