"""Fits the same mixed models here and with lme4, for `benchmarks.analysis`.

A process of its own, as a child's peak memory starts from its parent's.
"""

import io
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from studydb.study import Study
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.selection import load
from thinkcost.analysis.tables.objections import mixed
from thinkcost.analysis.verdicts import Judge

COMPARED = ["slope", "se", "sd_participant", "sd_item", "sd_residual"]
# Only the fits are timed, without the check of derivatives that lme4 makes by default.
LME4 = """
suppressMessages(library(lme4))
all <- read.csv(file("stdin"))
for (d in split(all, all$arm)) {
  model <- y ~ cost + length + (1 | person) + (1 | item)
  if (length(unique(d$block)) > 1) model <- update(model, . ~ . + factor(block))
  seconds <- system.time(m <- lmer(model, d, control = lmerControl(calc.derivs = FALSE)))[[3]]
  sds <- sqrt(unlist(VarCorr(m)))[c("person", "item")]
  cat(sprintf("%.10f", c(seconds, coef(summary(m))["cost", 1:2], sds, sigma(m))), "\\n")
}
"""


def sparse(items: int = 1100, people: int = 4000, models: int = 4) -> Dataset:
    """Most participants answer one item and some answer twenty, drawn from them all."""
    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(people), rng.choice([1, 20], people, p=[0.9, 0.1]))
    item, effort = rng.integers(items, size=len(person)), rng.normal(0, 0.2, items)
    ln_rt = 2 + effort[item] + rng.normal(0, 0.3, people)[person] + rng.normal(0, 0.4, len(item))
    trials = pd.DataFrame({"participant_id": person, "item_id": item, "rt_s": np.exp(ln_rt)})
    model, item = np.indices((models, items)).reshape(2, -1)
    samples = {
        "model": model,
        "item_id": item,
        "prompt_tokens": rng.integers(80, 120, items)[item],
        "thinking_tokens": np.exp(6 + effort[item] + rng.normal(0, 0.4, len(item))),
    }
    return from_frames(trials, pd.DataFrame(samples))


def compare(design: str, data: Dataset) -> dict[str, object]:
    start = time.perf_counter()
    ours = mixed(data, Judge(data)).frame()
    seconds = time.perf_counter() - start
    person, item, rt, _ = data.rts
    trials = pd.DataFrame(
        {"person": person, "item": item, "block": data.blocks[item], "y": np.log(rt)}
    )
    rows = pd.concat(
        trials.assign(arm=number, cost=arm.ln_tokens[item], length=arm.length[item])
        for number, arm in enumerate(data.conditions)
    ).dropna()
    printed = subprocess.check_output(["Rscript", "-e", LME4], input=rows.to_csv(), text=True)
    theirs = np.loadtxt(io.StringIO(printed), ndmin=2)
    gap = np.abs(ours[COMPARED].to_numpy() - theirs[:, 1:]).max()
    return {"design": design, "ours_s": seconds, "lme4_s": theirs[:, 0].sum(), "gap": gap}


if __name__ == "__main__":
    with Study.open(Path(sys.argv[1])) as study:
        designs = {"the plan": load(study), "sparse": sparse()}
    pd.DataFrame(compare(*design) for design in designs.items()).to_csv(sys.argv[2])
