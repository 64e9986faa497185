"""The study's words as HTML. Whatever they hold stays text."""

import re
from collections.abc import Mapping

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from studydb.settings.design import Wording
from studydb.settings.messages import PLACEHOLDER

_RIGHT_TO_LEFT = {
    *("ar", "arz", "ckb", "dv", "fa", "he", "ks", "prs", "ps", "sd", "syr", "ug", "ur", "yi"),
    *("adlm", "arab", "hebr", "nkoo", "rohg", "syrc", "thaa"),  # scripts
}


def render_markdown(markdown: str) -> Markup:
    """Renders the consent form, instructions or debrief. Any HTML in it shows as text."""
    return Markup(MarkdownIt("js-default").render(markdown))


def direction_of(language: str) -> str:
    """Tells which way a language runs. A script in its tag decides: `pa-Arab` is "rtl"."""
    name, *rest = language.lower().split("-")
    script = next((part for part in rest if len(part) == 4 and part.isalpha()), None)
    return "rtl" if (script or name) in _RIGHT_TO_LEFT else "ltr"


def key_cap(key: str) -> Markup:
    return Markup("<kbd>{}</kbd>").format(key)


def say(wording: Wording, messages: Mapping[str, str], name: str, /, **values: object) -> Markup:
    """Gives one of the page's messages. A value that is `Markup` goes in as it is."""

    def value(placeholder: str) -> object:
        if placeholder in ("space", "enter"):
            return key_cap(wording.message(placeholder))
        return _in_mid_sentence(wording) if placeholder == "option" else values[placeholder]

    return Markup(PLACEHOLDER.sub(lambda found: escape(value(found[1])), escape(messages[name])))


def _in_mid_sentence(wording: Wording) -> str:
    """Lowers the option label's capital for English, if the study's own texts write it so."""
    small = wording.option_label.lower()
    written = re.findall(r"[\w-]+", f"{wording.instructions} {wording.question} option")
    is_english = wording.language.lower().partition("-")[0] == "en"
    return small if is_english and small in written else wording.option_label
