"""Flags participants who are unlike the others: at chance, and with unrelated response times.

A flag excludes nobody. It finds random responding, and is no test for an AI agent.
"""

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, ndtr, ndtri

from studydb.design.formats import LETTERS

# Someone who responds at random passes each of the two tests this often.
LEVEL = 0.025
# Nobody is flagged where a typical participant would fail both tests more often than this.
MOST_RISK = 0.02
FEWEST_TRIALS = 10
FEWEST_OTHERS = 2


def unlike_the_others(trials: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Check each participant who has kept trials, given a study's frames.

    The columns are `participant_id`, `n_trials`, `accuracy`, `chance`, `rt_r` (their ln RTs against
    the other participants' item means), `testable` (the task lets this be told) and `unlike`.
    """
    trials = trials[(trials["excluded"] == "") & (trials["rt_ms"] > 0)]
    person, ids = pd.factorize(trials["participant_id"], sort=True)
    chance = trials["item_id"].map(_chance(items)).astype(float)
    scores = pd.DataFrame({"accuracy": trials["correct"].astype(float), "chance": chance})
    by_person = scores.mask(scores["accuracy"].isna(), axis=0).groupby(person)
    found = by_person.mean().join(_agreement(person, trials))
    n_scored = by_person["accuracy"].count()

    enough = (n_scored >= FEWEST_TRIALS) & (found["n_timed"] >= FEWEST_TRIALS)
    tested = found[enough & found["chance"].notna() & found["rt_r"].notna()]
    n, root = n_scored[tested.index].to_numpy(np.intp), np.sqrt(tested["n_timed"] - 3)
    # The most right answers that guessing explains.
    luck = bdtrc(np.arange(n.max(initial=0) + 1)[:, None], n, tested["chance"].to_numpy())
    guessed = (luck > LEVEL).sum(axis=0)
    z = np.arctanh(tested["rt_r"].clip(-0.999, 0.999))
    is_at_chance = (tested["accuracy"] * n).round() <= guessed
    is_unrelated = z * root < ndtri(1 - LEVEL)
    risk = bdtr(guessed, n, tested["accuracy"].median()) * ndtr(
        ndtri(1 - LEVEL) - z.median() * root
    )
    testable = risk <= MOST_RISK
    return pd.DataFrame(
        {
            "participant_id": pd.Series(ids, dtype="str"),
            "n_trials": np.bincount(person),
            **found[["accuracy", "chance", "rt_r"]],
            "testable": testable.reindex(found.index, fill_value=False),
            "unlike": (testable & is_at_chance & is_unrelated).reindex(
                found.index, fill_value=False
            ),
        }
    )


def _chance(items: pd.DataFrame) -> pd.Series:
    """Give the accuracy of a guess on each item: 0 if it is typed, and NaN without its text."""
    options = items.filter([f"option_{letter.lower()}" for letter in LETTERS]).ne("").sum(axis=1)
    right = items["answer"].map(lambda answer: len(answer.split("|"))).astype(float)
    typed = np.where(items["context"] != "", 0, np.nan)
    return (right / options.clip(lower=1)).where(options > 0, typed).set_axis(items["item_id"])


def _agreement(person: np.ndarray, trials: pd.DataFrame) -> pd.DataFrame:
    """Correlate each participant's ln RTs with the others' means on the same items."""
    ln_rt = np.log(trials["rt_ms"].astype(float))
    ln_rt -= ln_rt.groupby(person).transform("mean")
    # One value for each participant and item, so that a repeat is not taken for someone else.
    own = ln_rt.groupby([person, trials["item_id"].to_numpy()]).mean()
    n_others = own.groupby(level=1).transform("size") - 1
    others = (own.groupby(level=1).transform("sum") - own) / n_others.clip(lower=1)
    pairs = pd.DataFrame({"own": own, "others": others})[n_others >= FEWEST_OTHERS]
    pairs -= pairs.groupby(level=0).transform("mean")
    squares = (pairs**2).groupby(level=0).sum()
    products = (pairs["own"] * pairs["others"]).groupby(level=0).sum()
    # Times that never vary, as a script's may not, are unrelated to anything.
    rt_r = products / np.sqrt(squares["own"] * squares["others"]).clip(lower=1e-9)
    return pd.DataFrame({"rt_r": rt_r, "n_timed": pairs.groupby(level=0).size()})
