"""Models' scores on the suite: the tables, the figure, `score.json` and the report."""

import json
import os
from base64 import b64encode
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from studydb import suite
from studydb.errors import StudyError
from studydb.study import Study
from thinkcost.analysis import side_by_side
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.files import save
from thinkcost.analysis.figures.style import styled
from thinkcost.analysis.phrasing import listed
from thinkcost.analysis.report import files, terminal
from thinkcost.analysis.report.sentences import caveats
from thinkcost.analysis.report.templating import render
from thinkcost.analysis.suite import tables, words
from thinkcost.analysis.suite.figure import draw_scores


class Scores:
    """The scores of all the models in one folder.

    Attributes
    ----------
    tables : dict of str to pandas.DataFrame
        `scores` has a row for each model, best first, and `tasks` one for each model and task.
        `comparisons` tests every two models, and `forward_pass` local models' rival measures.
    """

    def __init__(self, evidence: Evidence, changed: Collection[str]) -> None:
        self._evidence = evidence
        by_task = tables.tasks(evidence)
        if by_task.empty:
            raise StudyError("No model has been scored on these tasks yet.")
        scores = tables.scores(by_task, evidence, changed)
        by_task = scores[["model"]].merge(by_task)  # in the order of the scores
        self.tables: dict[str, pd.DataFrame] = {
            "scores": scores,
            "tasks": by_task,
            "comparisons": tables.comparisons(by_task, scores, evidence),
            "forward_pass": tables.forward_pass(by_task, evidence),
        }

    @classmethod
    def of(cls, studies: Sequence[Study], changed: Collection[str]) -> Self:
        """Score the models of these studies. `changed` names those that left the protocol."""
        return cls(side_by_side(studies), changed)

    def figure(self) -> Figure:
        """Draw the best models' scores. `savefig` writes the figure."""
        return draw_scores(self.tables, self._evidence.stamps).figure

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write `score.json` and `report/` into the folder, and give the path of the page."""
        report = Path(folder, "report")
        with files.replacing(report) as draft:
            omitted = {"omitted": self._evidence.tables["omitted"]}
            files.write_csvs(self._evidence, self.tables | omitted, draft / "tables")
            page = render(
                "score.html",
                self._evidence,
                suite=suite,
                views=words.views(self.tables),
                findings=self._findings(),
                image=b64encode(self._write_figure(draft / "figures").encode()).decode(),
            )
            (draft / "index.html").write_text(page, encoding="utf-8")
            (draft / "score.json").write_text(json.dumps(self._summary(), indent=2) + "\n")
            (draft / "score.json").replace(Path(folder, "score.json"))
        return report / "index.html"

    def __str__(self) -> str:
        """Give the tables and findings as `thinkcost score` prints them."""
        shown = words.views(self.tables)
        views = [shown[name] for name in ("tasks", "forward_pass", "scores") if name in shown]
        simulated = self._evidence.simulated
        return terminal.as_text(views, self._findings(), width=120, simulated=simulated)

    __repr__ = __str__

    @styled()
    def _write_figure(self, folder: Path) -> str:
        folder.mkdir()
        sheet = draw_scores(self.tables, self._evidence.stamps)
        sheet.figure.savefig(folder / "score.png", dpi=340)
        return save(sheet, folder / "score")

    def _findings(self) -> list[str]:
        return [*words.findings(self.tables), *caveats.counting(self._evidence, listed)]

    def _summary(self) -> dict[str, Any]:
        models = _by(self.tables["scores"], "model")
        for model, rows in self.tables["tasks"].groupby("model"):
            models[model]["tasks"] = _by(rows.drop(columns=["model", "reason"]), "task")
        mark = {"simulated": True} if self._evidence.simulated else {}
        return {"suite": suite.VERSION, **mark, "models": models}


def _by(table: pd.DataFrame, key: str) -> Any:
    """Give the rows as JSON's own values, with null for what is missing."""
    return json.loads(table.set_index(key).to_json(orient="index"))
