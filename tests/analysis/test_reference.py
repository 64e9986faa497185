"""Two synthetic studies with planted faults, against what R (psych, lme4) gives for them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import thinkcost
from tests.analysis.support import one
from tests.support.needs import shared_data
from thinkcost.analysis import tables
from thinkcost.analysis.plain import from_frames

DATA = Path(__file__).parent / "data"
TOLERANCES = {
    "statistic": {"abs": 0.001},
    "p": {"rel": 0.002, "abs": 0},
    "reliability": {"abs": 0.01},
    "mean_r": {"abs": 0.01},
    "width": {"rel": 0.2, "abs": 0.003},
}


@pytest.mark.parametrize("name", ["balanced", "sparse"])
def test_a_study_and_its_plain_frames_give_the_tables_that_r_gives(name, cli, tmp_path):
    data, folder = DATA / name, tmp_path / "study"
    cli("init", folder, "--items", data / "items.csv", "--seed", 1)
    cli("-C", folder, "import", "humans", data / "trials.csv")
    cli("-C", folder, "import", "models", data / "samples.csv")
    with thinkcost.open(folder) as study:
        found = study.analyze().tables
        again = tables.compute(from_frames(study.trials, study.samples, study.items))

    files = sorted((data / "expected").glob("*.csv"))
    assert len(files) == 8
    for file in files:
        expected, ours = pd.read_csv(file), found[file.stem]
        keys = [name for name in expected if name == "k" or expected[name].dtype.kind not in "if"]
        if keys:
            expected, ours = (t.sort_values(keys, ignore_index=True) for t in (expected, ours))
        assert ours[keys].to_dict("list") == expected[keys].to_dict("list"), file.stem
        for column in expected.columns.difference(keys):
            tolerance = TOLERANCES.get(column, {"abs": 1e-4 if file.stem == "mixed" else 2e-5})
            wanted = pytest.approx(np.array(expected[column]), nan_ok=True, **tolerance)
            assert np.array(ours[column]) == wanted, (file.stem, column)

    read = (pd.read_csv(data / f"{kind}.csv") for kind in ("trials", "samples", "items"))
    for plain in (again, tables.compute(from_frames(*read))):
        for table, rows in plain.items():
            pd.testing.assert_frame_equal(rows, found[table], obj=table)


def test_de_vardas_points_give_the_published_figures_once_the_limit_is_raised():
    points = pd.read_csv(shared_data("devarda") / "points.csv")
    frames = points[["item_id", "rt_s"]], points.rename(columns={"tokens": "thinking_tokens"})

    unasked = tables.compute(from_frames(*frames, by="task"))
    assert set(unasked["alignment"].verdict) == {"withheld"}
    assert (points.rt_s > 120).sum() == 462
    loss = one(unasked["losses"], group="")
    assert (loss.n_lost, loss.n_all, loss.setting) == (462, 821, "exclusions.max_rt_ms")

    found = tables.compute(from_frames(*frames, by="task", exclusions={"max_rt_ms": 1e9}))
    for method in ("paper", "robust"):
        within = found["groups"][found["groups"].method == method]
        assert dict(zip(within.group, within.r.round(3), strict=True)) == {
            "Arith-n": 0.628,
            "Arith-v": 0.602,
            "Syllogisms": 0.566,
            "Logic-ALE": 0.894,
            "Relational": 0.609,
            "H-ARC": 0.371,
        }
        assert set(within.covariates) == {0}
        across = one(found["across_groups"], method=method)
        assert (across.r_weighted, across.r_means) == pytest.approx((0.942, 0.986), abs=5e-4)
    assert found["ceiling"].empty
    assert found["losses"].empty
