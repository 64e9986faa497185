"""What the dashboard may show while participants are answering. It never looks at a model."""

import numpy as np
import pandas as pd

from thinkcost.analysis.conditions import best_length
from thinkcost.analysis.dataset import kept_trials
from thinkcost.analysis.stats import Responses, Undefined
from thinkcost.analysis.stats.ceiling import fitted_ceiling
from thinkcost.analysis.stats.covariates import Covariates
from thinkcost.analysis.stats.speeds import fit_speeds


def reliability(trials: pd.DataFrame) -> float | None:
    """Estimate the reliability of items' times so far, or None while there is no signal."""
    kept = kept_trials(trials)
    item, person = (pd.factorize(kept[name])[0] for name in ("item_id", "participant_id"))
    items = kept.drop_duplicates("item_id")
    ln_words = np.log(items["word_count"].to_numpy(float, na_value=np.nan))
    length = best_length(ln_words, ln_words, np.ones(len(items), bool)).values
    rts = Responses(person, item, kept["rt_ms"].to_numpy(float) / 1000, len(items))
    try:
        covariates = Covariates([length], items["block"].to_numpy(np.intp))
        return fitted_ceiling(rts, fit_speeds(rts), covariates).reliability
    except Undefined:
        return None
