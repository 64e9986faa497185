"""The study's words as HTML. Whatever they hold stays text."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from studydb.participants.recruiters import Recruiter
from studydb.settings.design import Wording
from studydb.settings.messages import PLACEHOLDER

_RIGHT_TO_LEFT = {
    *("ar", "arz", "ckb", "dv", "fa", "he", "ks", "prs", "ps", "sd", "syr", "ug", "ur", "yi"),
    *("adlm", "arab", "hebr", "nkoo", "rohg", "syrc", "thaa"),  # scripts
}


@lru_cache(maxsize=16)
def render_markdown(markdown: str) -> Markup:
    """Consent, instructions or debrief, as participants see them. Any HTML in it shows as text."""
    return Markup(MarkdownIt("js-default").render(markdown))


def direction_of(language: str) -> str:
    """A script in the tag overrides its language: `pa-Arab` runs from the right, `ar-Latn` not."""
    name, *rest = language.lower().split("-")
    script = next((part for part in rest if len(part) == 4 and part.isalpha()), None)
    return "rtl" if (script or name) in _RIGHT_TO_LEFT else "ltr"


def key_cap(key: str) -> Markup:
    return Markup("<kbd>{}</kbd>").format(key)


def say(wording: Wording, source: type[Recruiter], name: str, /, **values: object) -> Markup:
    """Gives one of the page's messages. A value that is `Markup` goes in as it is."""

    def value(placeholder: str) -> object:
        if placeholder in ("space", "enter"):
            return key_cap(wording.message(placeholder))
        return _in_mid_sentence(wording) if placeholder == "option" else values[placeholder]

    text = escape(wording.messages.get(name, source.messages[name]))
    return Markup(PLACEHOLDER.sub(lambda found: escape(value(found[1])), text))


def _in_mid_sentence(wording: Wording) -> str:
    """The option label keeps its capitals, unless the study's own words write it without."""
    small = wording.option_label.lower()
    written = f"{wording.instructions} {wording.question} option"
    return small if small in written else wording.option_label
