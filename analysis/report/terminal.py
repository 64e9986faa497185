"""The report's first screen as plain text."""

import io
import shutil

from rich.console import Console

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report import sentences, views
from thinkcost.analysis.report.sentences import caveats, opening
from thinkcost.analysis.report.views.view import plain


def summary(evidence: Evidence) -> str:
    text = io.StringIO()
    console = Console(
        file=text, width=shutil.get_terminal_size().columns, force_jupyter=False, color_system=None
    )
    for view in views.summaries(evidence):
        console.print(view.for_terminal(simulated=evidence.simulated))
        console.print()
    answers = sentences.answers(evidence)
    lines = [
        ": ".join([*evidence.stamps, opening.headline(evidence)]),
        *opening.opening(evidence),
        *([] if evidence.data.combined else caveats.losses(evidence, of_groups=True)),
        *answers["group_differences"],
        *answers["across_groups"],
        *answers["predictors"],
        *(caveats.unaligned(evidence, headline=True) if evidence.headline else []),
        *caveats.omissions(evidence, "groups"),
        *caveats.warnings(evidence),
    ]
    for line in lines:
        console.print(plain(line), soft_wrap=True)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
