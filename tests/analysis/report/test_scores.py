"""The report of `score`."""

import json

import pandas as pd

from tests.analysis.report.support import page_text
from thinkcost.analysis.simulation import simulate
from thinkcost.analysis.suite import Scores


def test_every_output_of_a_simulated_task_says_so(make_study, tmp_path):
    study = make_study(blocks=1, block_size=20)
    simulate.simulate(study, [0.5], [], people=6, seed=1)
    scores = Scores.of([study], [])
    report = scores.write(tmp_path / "scores").parent
    assert "The data of study1 are invented" in page_text(report / "index.html")
    assert "SIMULATED DATA" in (report / "figures/score.svg").read_text(encoding="utf-8")
    assert pd.read_csv(report / "tables/scores.csv")["simulated"].all()
    assert json.loads((tmp_path / "scores/score.json").read_text())["simulated"]
    assert "SIMULATED" in str(scores)
