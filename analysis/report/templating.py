"""Fills in the report's templates. Only the HTML ones escape their values."""

import re
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from studydb.phrases import counted
from studydb.resources import resource
from thinkcost.analysis import phrasing
from thinkcost.analysis.evidence import Evidence, footnote
from thinkcost.analysis.report.sentences import caveats, groups, opening, study, words
from thinkcost.analysis.stats import resampling

GAP = re.compile(r"\[\[(.+?)\]\]")  # marks what the authors must fill in
SETTING = re.compile(r"`([\w. ]+)`")  # a setting or a command, between backticks
_SHORT_NAME = re.compile(r"(?<![\w-])\w{1,9}(?:-\w{1,9}){1,2}(?![\w-])")
_SHARED = {
    "say": phrasing,
    "words": words,
    "caveats": caveats,
    "groups": groups,
    "opening": opening,
    "study": study,
    "resampling": resampling,
    "counted": counted,
    "version": cache(version),
    "asset": lambda name: resource(f"static/report/{name}").read_text(encoding="utf-8"),
}


def render(template: str, evidence: Evidence, **more: object) -> str:
    shared = {"evidence": evidence, "data": evidence.data, "about": evidence.provenance}
    return _environment().get_template(template).render(shared | more)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(resource("templates/report")),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"sentence": _sentence, "footnote": footnote}
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals |= _SHARED
    return environment


def _sentence(text: str) -> Markup:
    """Show a setting as code and a gap as marked, and keep a short name on one line."""
    html = _SHORT_NAME.sub(r"<span>\g<0></span>", str(escape(text)))
    return Markup(GAP.sub(r"<mark>[\1]</mark>", SETTING.sub(r"<code>\1</code>", html)))
