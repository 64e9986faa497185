"""An invented population of items, participants and models, for `simulate` and `power`.

Its constants make 30 participants a block look like the published study. docs/methods.md has the
model.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from studydb.errors import StudyError
from thinkcost.analysis.stats import Floats, Ints, Mask, Responses

# Effects on ln RT.
LENGTH, EFFORT, SPEED, PRACTICE, NOISE = 0.153, 0.146, 0.28, -0.08, 0.36
# The r of a model that follows the shared effort exactly, under `paper` with 30 people a block.
BEST_R = float(np.sqrt(0.745))
MODELS_ONLY = 0.69  # the weight of effort that models share and participants don't
STABLE_SHARE = 0.54  # of the variance of sampled ln tokens, the part that is the same in every run
SHARED_ERRORS = 0.55
Rng = np.random.Generator


@dataclass(frozen=True)
class Population:
    """Each array has a standard normal value for every item, or for (studies, items)."""

    blocks: Ints
    length: Floats
    effort: Floats  # shared by participants and models
    model_effort: Floats
    hardness: Floats
    model_slips: Floats

    @classmethod
    def draw(cls, blocks: Ints, length: Floats, rng: Rng) -> Self:
        effort, model_effort, own, slips = rng.normal(size=(4, *length.shape))
        spread = length.std()
        length = (length - length.mean()) / (spread if spread > 1e-9 else 1)
        return cls(blocks, length, effort, model_effort, _mix(effort, 0.5, own), slips)

    @property
    def ln_rt(self) -> Floats:
        """Each item's true response time, in ln seconds."""
        return np.asarray(np.log(10.8) + LENGTH * self.length + EFFORT * self.effort)

    def people(self, per_block: int, rng: Rng) -> tuple[Responses, Mask]:
        """Draw the RTs of participants who each answer one block, and which answers are right."""
        person, item, position = [], [], []
        for number, block in enumerate(np.unique(self.blocks)):
            members = np.flatnonzero(self.blocks == block)
            ln_position = np.log(np.arange(len(members)) + 1)
            person.append(np.repeat(np.arange(per_block) + number * per_block, len(members)))
            item.append(rng.permuted(np.tile(members, (per_block, 1)), axis=1).ravel())
            position.append(np.tile(ln_position - ln_position.mean(), per_block))
        who, what = np.concatenate(person), np.concatenate(item)
        slowness, skill = rng.normal(size=(2, who.max() + 1))[:, who]
        ln_rt = self.ln_rt[what] + SPEED * slowness + PRACTICE * np.concatenate(position)
        ln_rt += rng.normal(0, NOISE, len(who))
        right = rng.random(len(who)) < expit(1.75 - 1.3 * self.hardness[what] + 0.4 * skill)
        return Responses(who, what, np.exp(ln_rt), len(self.blocks)), right

    def trial_variance(self) -> Floats:
        """Give the variance of a trial's ln RT on each item, from noise and from its position."""
        sizes = np.bincount(self.blocks)
        positions = [np.log(np.arange(size) + 1).var(ddof=1) for size in sizes]
        return np.asarray(NOISE**2 + PRACTICE**2 * np.array(positions)[self.blocks])

    def greedy(self, r: float, rng: Rng) -> Floats:
        """Draw the centred ln thinking tokens of a model whose alignment is r."""
        shared = r / BEST_R
        models_only = min(MODELS_ONLY, np.sqrt(1 - shared**2))
        own = np.sqrt(max(1 - shared**2 - models_only**2, 0)) * rng.normal(size=self.effort.shape)
        return self._ln_tokens(shared * self.effort + models_only * self.model_effort + own)

    def sampled(self, r: float, runs: int, rng: Rng) -> Floats:
        """Draw them for (runs, items), where each single run has alignment r."""
        stable = max(np.sqrt(STABLE_SHARE), abs(r / BEST_R))
        trait = _mix(self.effort, r / BEST_R / stable, self.model_effort)
        noise = rng.normal(size=(runs, *self.effort.shape))
        return self._ln_tokens(_mix(trait, stable, noise))

    def answers(self, runs: int, rng: Rng, accuracy: float = 0.89) -> Mask:
        """Draw whether a model is right, for (runs, items)."""
        own = rng.normal(size=(runs, len(self.blocks)))
        slips = _mix(self.model_slips, np.sqrt(SHARED_ERRORS), own)
        return np.asarray(_mix(self.hardness, 0.7, slips) < ndtri(accuracy))

    def need(self, rng: Rng) -> Floats:
        """Draw the centred ln tokens that a model needs to get each item right."""
        return 0.7 * _mix(self.effort, 0.85, rng.normal(size=self.effort.shape))

    def _ln_tokens(self, effort: Floats) -> Floats:
        return 0.1 * self.length + 0.5 * effort


def check_alignments(*alignments: float) -> None:
    if not all(abs(r) <= BEST_R for r in alignments):
        raise StudyError(f"Participants' noise keeps r between -{BEST_R:.2f} and {BEST_R:.2f}.")


def _mix(signal: Floats, weight: float, noise: Floats) -> Floats:
    """Mix a standard normal that correlates by `weight` with `signal`."""
    return np.asarray(weight * signal + np.sqrt(max(1 - weight**2, 0)) * noise)
