"""What `thinkcost power` shows and writes."""

from functools import partial
from pathlib import Path

import pandas as pd

from thinkcost.analysis.evidence import rows_of
from thinkcost.analysis.figures import curves, files
from thinkcost.analysis.figures.sheet import Sheet
from thinkcost.analysis.figures.style import styled
from thinkcost.analysis.phrasing import decimal, percent
from thinkcost.analysis.report.files import write_csv
from thinkcost.analysis.report.views.view import View, column, simple


def write(table: pd.DataFrame, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(table.assign(simulated=True), folder / "power.csv")
    with styled():
        sheet = Sheet("full", ["SIMULATED DATA"])
        curves.power(sheet, table)
        files.save(sheet.finish(), folder / "power")


def views(table: pd.DataFrame) -> list[View]:
    rows = rows_of(table)
    design = {"Items": column("items"), "Participants\na block": column("people")}
    chance = partial(percent, digits=0)
    greedy = {
        "In\nall": column("total_people"),
        "Reliability": column("ceiling", decimal),
        "Mean r": column("r", decimal),
        "Width of\n95% CI": column("ci_width", decimal),
        "Power: r\nagainst 0": column("power_r", chance),
        "Power: two\nmodels differ": column("power_difference", chance),
    }
    sampled = {
        "Runs": column("runs"),
        "Mean r": column("sampled_r", decimal),
        "Width over runs": column("run_width", partial(decimal, digits=3)),
        "Power: sampled\nagainst greedy": column("power_sampled", chance),
    }
    designs = [row for row in rows if row.runs == rows[0].runs]
    return [
        simple("What items and participants buy", designs, design | greedy, 0),
        simple("What runs buy", rows, design | sampled, 0),
    ]
