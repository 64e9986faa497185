"""Holding covariates constant: least-squares residuals, in time linear in items and blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thinkcost.analysis.stats import ROUNDING, Floats, Ints, Undefined


@dataclass(frozen=True)
class Covariates:
    """What is held constant: numeric columns, and a dummy for each block but one."""

    columns: Sequence[Floats] = ()
    blocks: Ints | None = None

    def plus(self, *columns: Floats) -> "Covariates":
        return Covariates([*self.columns, *columns], self.blocks)

    def at(self, rows: Ints) -> "Covariates":
        blocks = None if self.blocks is None else self.blocks[rows]
        return Covariates([column[rows] for column in self.columns], blocks)


NONE = Covariates()


class Projection(NamedTuple):
    """The space that the covariates span, over the rows where everything is known."""

    rows: Ints
    block: Ints  # of each of those rows, numbered from 0
    sizes: Ints  # of the blocks
    basis: Floats  # orthonormal, for what the numeric columns add to the blocks

    @property
    def k(self) -> int:
        """Covariate columns that are not redundant, without the intercept."""
        return int(self.basis.shape[1]) + len(self.sizes) - 1

    def with_blocks(self) -> Floats:
        """Give an orthonormal basis of the whole space, with a column for each block too."""
        inside = self.block[:, None] == np.arange(len(self.sizes))
        return np.column_stack([inside / np.sqrt(self.sizes), self.basis])

    def remove(self, values: Floats) -> Floats:
        """Give the residuals of values on `rows`."""
        # Centring within blocks is the same as regressing on their dummies.
        centred = values - (np.bincount(self.block, values) / self.sizes)[self.block]
        return np.asarray(centred - self.basis @ (centred @ self.basis))


class Residuals(NamedTuple):
    values: list[Floats]
    rows: Ints
    k: int


def project(variables: Sequence[Floats], covariates: Covariates) -> Projection:
    rows = np.flatnonzero(np.isfinite([*variables, *covariates.columns]).all(axis=0))
    if len(rows) < 4:
        raise Undefined(f"it needs at least 4 items with every measure, and has {len(rows)}")
    block = np.zeros(len(rows), np.intp)
    if covariates.blocks is not None:
        block = np.unique(covariates.blocks[rows], return_inverse=True)[1]
    space = Projection(rows, block, np.bincount(block), np.empty((len(rows), 0)))
    for column in covariates.columns:
        # Twice, as one pass of Gram and Schmidt leaves rounding error along the basis.
        left = space.remove(space.remove(column[rows]))
        if np.abs(left).max() > ROUNDING * np.abs(column[rows]).max():
            basis = np.column_stack([space.basis, left / np.sqrt(left @ left)])
            space = space._replace(basis=basis)
    if len(rows) < space.k + 4:
        needed = space.k + 4
        raise Undefined(f"it needs at least {needed} items with every measure, and has {len(rows)}")
    return space


def residuals(variables: Sequence[Floats], covariates: Covariates = NONE) -> Residuals:
    """Take the covariates out of each variable, over the rows where all are known."""
    space = project(variables, covariates)
    values = [space.remove(variable[space.rows]) for variable in variables]
    for left, variable in zip(values, variables, strict=True):
        if np.abs(left).max() <= ROUNDING * max(np.abs(variable[space.rows]).max(), 1):
            raise Undefined(
                "one of the measures does not vary between items, beyond the covariates"
            )
    return Residuals(values, space.rows, space.k)
