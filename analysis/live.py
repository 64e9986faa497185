"""What the dashboard may show while people are still answering. It never looks at a model."""

import numpy as np
import pandas as pd

from thinkcost.analysis.dataset import home_blocks, kept_trials, response_times
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.correlation import Covariates
from thinkcost.analysis.stats.estimates import group_means

QUICK_SPLITS = 100


def reliability(trials: pd.DataFrame) -> float | None:
    """The robust noise ceiling so far, given word count, or None while there is no signal."""
    kept = kept_trials(trials)
    item, ids = pd.factorize(kept["item_id"], sort=True)
    words, blocks = (
        group_means(item, kept[name].to_numpy(float), len(ids)) for name in ("word_count", "block")
    )
    try:
        return ROBUST.ceiling(
            response_times(kept, item, len(ids)),
            home_blocks(kept).to_numpy(),
            Covariates([np.log(words)], blocks.astype(np.intp)),
            np.random.default_rng(0),
            QUICK_SPLITS,
        ).reliability
    except Undefined:
        return None
