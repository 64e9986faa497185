"""The linear algebra of participants crossed with items, for the fits by REML.

Henderson's equations are diagonal in either factor, so the one with more levels is absorbed. What
is left is reordered into a band, which is as narrow as a block where participants keep to blocks
and as wide as the matrix where they don't. LAPACK factors it at full speed either way.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from thinkcost.analysis.stats import Floats, Ints, Mask, Undefined

T = TypeVar("T")


class Sides(NamedTuple):
    """(levels, columns) values for the absorbed factor, and for the levels of the band."""

    absorbed: Floats
    band: Floats


class Factor(NamedTuple):
    """The equations under one choice of variances."""

    weights: Floats  # the inverse of the absorbed diagonal
    root: Floats  # Cholesky's, of the band

    @property
    def log_determinant(self) -> float:
        return float(2 * np.log(self.root[0]).sum() - np.log(self.weights).sum())


class Crossed:
    """A design, in which every level has a trial. Levels are numbered from 0.

    `marked` is true of the items that `factor` will give a precision unlike that of the rest.
    """

    def __init__(self, person: Ints, item: Ints, marked: Mask | None = None) -> None:
        self.n_people, self.n_items = int(person.max()) + 1, int(item.max()) + 1
        absorbed, band = self._swap(person, item)
        self._absorbed_trials, self._band_trials = np.bincount(absorbed), np.bincount(band)
        self._absorbed, rest = _indicators(absorbed), _indicators(band)
        meetings, size = self._absorbed @ rest.T, rest.shape[0]

        # Absorbed levels with as many trials weigh the same, so their products are summed once.
        marks = self._swap(np.asarray(False), np.asarray(False if marked is None else marked))[0]
        _, self._examples, kind = np.unique(2 * self._absorbed_trials + marks, True, True)
        shifted = meetings.indices + size * np.repeat(kind, np.diff(meetings.indptr))
        shape = (len(kind), size * len(self._examples))
        by_kind = sparse.csr_array((meetings.data, shifted, meetings.indptr), shape)
        products = (by_kind.T @ meetings).tocoo()
        kind, row = np.divmod(products.row, size)

        graph = sparse.csr_array((products.data, (row, products.col)), (size, size))
        order = reverse_cuthill_mckee(graph, symmetric_mode=True)
        self._place = np.argsort(order)
        row, column = self._place[row], self._place[products.col]
        self._shape, lower = (size, int((row - column).max()) + 1), row >= column
        self._cells = (column * self._shape[1] + row - column)[lower]
        self._terms, self._kinds = -products.data[lower], kind[lower]
        self._band, self._meetings = rest[order], meetings.T.tocsr()[order]

    @property
    def work(self) -> int:
        """About the multiplications that one factorisation takes."""
        return int(self._shape[0]) * self._shape[1] ** 2

    def sums(self, columns: Floats) -> Sides:
        """Build the right-hand sides for (trials, columns) values."""
        return Sides(self._absorbed @ columns, self._band @ columns)

    def on_items(self, columns: Floats) -> Sides:
        """Build right-hand sides from (items, columns) values, with zeros for participants."""
        absorbed, own = self._swap(np.zeros((self.n_people, columns.shape[1])), columns)
        return Sides(absorbed, own[np.argsort(self._place)])

    def factor(self, person: float, item: float | Floats) -> Factor:
        """Factor the equations, given the precision of participants' effects and of items'.

        A precision is the residual variance over the effects', or 0 for fixed effects.
        """
        absorbed, own = self._swap(np.asarray(person), np.asarray(item))
        weights = 1 / (self._absorbed_trials + absorbed)
        terms = self._terms * weights[self._examples][self._kinds]
        band = np.bincount(self._cells, terms, self._shape[0] * self._shape[1]).reshape(self._shape)
        band[self._place, 0] += self._band_trials + own
        root, failed = lapack.dpbtrf(band.T, lower=True, overwrite_ab=True)
        if failed:
            raise Undefined("participants' speeds cannot be told from the effects of items")
        return Factor(weights, root)

    def explained(self, factor: Factor, sums: Sides) -> Floats:
        """Give the part of the columns' sums of products that the effects account for."""
        weighted, band = self._half_solve(factor, sums)
        return np.asarray(sums.absorbed.T @ weighted + band.T @ band)

    def solve(self, factor: Factor, sums: Sides) -> tuple[Floats, Floats]:
        """Solve for the effects of participants and of items."""
        weighted, band = self._half_solve(factor, sums)
        band = lapack.dtbtrs(factor.root, band, uplo="L", trans="T")[0]
        absorbed = weighted - factor.weights[:, None] * (self._meetings.T @ band)
        return self._swap(absorbed, band[self._place])

    def _half_solve(self, factor: Factor, sums: Sides) -> Sides:
        weighted = factor.weights[:, None] * sums.absorbed
        left = sums.band - self._meetings @ weighted
        return Sides(weighted, lapack.dtbtrs(factor.root, left, uplo="L")[0])

    def _swap(self, first: T, second: T) -> tuple[T, T]:
        """Reorder from participants and items to absorbed and band, or back."""
        return (first, second) if self.n_people > self.n_items else (second, first)


def _indicators(level: Ints) -> sparse.csr_array:
    """Build a (levels, trials) matrix of ones, from each trial's level."""
    return sparse.csr_array((np.ones(len(level)), (level, np.arange(len(level)))))
