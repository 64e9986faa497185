"""The report's main tables and findings as plain text."""

import io
import shutil
from collections.abc import Iterable

from rich.console import Console

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report import views
from thinkcost.analysis.report.sentences import caveats, conditions, groups, opening, rivals
from thinkcost.analysis.report.views.view import View, plain


def summary(evidence: Evidence) -> str:
    lines = [": ".join([*evidence.stamps, opening.headline(evidence)]), *opening.finding(evidence)]
    if not evidence.data.combined:
        lines += caveats.losses(evidence, of_groups=True)
    if not evidence.too_little_left:
        # The page's first screen sums groups and rivals up. Here they are told in full instead.
        lines += [*groups.pooled(evidence), *groups.differences(evidence), *groups.across(evidence)]
        lines += [*rivals.findings(evidence), *conditions.in_brief(evidence)]
    if evidence.headline:
        lines += caveats.unaligned(evidence, headline=True)
    lines += [*caveats.omissions(evidence, "groups"), *caveats.warnings(evidence)]
    width = shutil.get_terminal_size().columns
    return as_text(views.summaries(evidence), lines, width, simulated=evidence.simulated)


def as_text(tables: Iterable[View], lines: Iterable[str], width: int, *, simulated: bool) -> str:
    """Lay the tables out within `width` characters, and put the lines below them."""
    text = io.StringIO()
    console = Console(file=text, width=width, force_jupyter=False, color_system=None)
    for view in tables:
        console.print(view.for_terminal(simulated=simulated), "")
    for line in lines:
        console.print(plain(line), soft_wrap=True)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
