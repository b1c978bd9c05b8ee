"""A quadratic regularizer as a normal prior, whose precision is the regularizer's Hessian."""

from collections.abc import Callable
from functools import cached_property, partial

import attrs
import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.protocols import declares
from modelsel._linalg.factors import factorize
from modelsel._objective.task import Task

_STEP = 1e-5  # in log kappa, for the derivatives that a regularizer does not give


@attrs.frozen(eq=False, slots=False)
class Prior:
    """The precision at one kappa, as single entries. The weights that are not integrated out only feel its penalty.

    Attributes:
        owners, entries, slopes: The derivatives in log kappa of the entries among the integrated weights.
        covariances: The inverse over the integrated weights, at the same entries.
    """

    rows: Ints
    columns: Ints
    values: Floats
    owners: Ints
    entries: Ints
    slopes: Floats
    covariances: Floats
    log_determinant: float
    rank: int
    solve: Callable[[Floats], Floats]
    shape: tuple[int, int]

    @cached_property
    def diagonal(self) -> Floats:
        return _sums(self.rows, self.values * (self.rows == self.columns), self.shape[0])

    @cached_property
    def links(self) -> tuple[Ints, Ints, Floats]:
        """The entries off the diagonal."""
        at = self.rows != self.columns
        return self.rows[at], self.columns[at], self.values[at]

    def traces(self, by_entry: Floats) -> Floats:
        """Differentiate `trace(precision @ matrix)` in each log kappa, for a matrix that is given at the entries."""
        return _sums(self.owners, self.slopes * by_entry[self.entries], self.shape[1])

    def pulls(self, weights: Floats) -> Floats:
        """Differentiate `precision @ weights` in each log kappa, which gives a column each."""
        places = self.rows[self.entries] * self.shape[1] + self.owners
        terms = self.slopes * weights[self.columns[self.entries]]
        return _sums(places, terms, self.shape[0] * self.shape[1]).reshape(self.shape)


class Priors:
    """Makes the prior of the `integrated` weights at any kappa. Its pattern does not depend on kappa."""

    def __init__(self, task: Task, usual: Floats, integrated: Bools) -> None:
        self._task, self._usual, self._integrated = task, usual, integrated
        self._is_sparse = declares(task.regularizer, "sparse_hessian")
        self._ones = np.ones(task.n_weights)
        self.is_linear: Bools = ~task.regularizer.nonlinear_kappa(task.layout)
        if self._is_sparse:
            entries = task.regularizer.sparse_hessian(usual, task.layout)[0].tocoo()
            self._rows, self._columns = entries.row.astype(np.intp), entries.col.astype(np.intp)
        elif task.regularizer.is_separable:
            self._rows = self._columns = np.arange(task.n_weights)
        else:  # a correlation may well start at 0
            elsewhere = usual * np.exp(0.1 / np.sqrt(2 + np.arange(len(usual))))
            self._rows, self._columns = task.regularizer.hessian(self._ones, elsewhere, task.layout).nonzero()
        self._is_inside = integrated[self._rows] & integrated[self._columns]
        if self._is_sparse and (integrated[self._rows] != integrated[self._columns]).any():
            raise InputError(
                "Weights that the penalty links, as correlated effects are, must be pruned together."
            )

    def at(self, kappa: Floats) -> Prior:
        if self._is_sparse:
            hessian, derivatives, covariances, logs = self._task.regularizer.sparse_hessian(
                kappa, self._task.layout
            )
            owners = np.arange(len(kappa)).repeat(np.diff(derivatives.indptr))
            values, entries, slopes = hessian.data, derivatives.indices, derivatives.data * kappa[owners]
            log_determinant, rank = float(logs @ self._integrated), int(self._has_prior.sum())
            solve: Callable[[Floats], Floats] = partial(self._sparse_solve, hessian, covariances)
        else:
            values, (owners, entries, slopes) = self._values(kappa), self._derivatives(kappa)
            invert = self._diagonal_inverse if self._task.regularizer.is_separable else self._dense_inverse
            covariances, log_determinant, rank, solve = invert(values * self._is_inside)
        inside = self._is_inside[entries]
        return Prior(
            self._rows,
            self._columns,
            values,
            owners[inside],
            entries[inside],
            slopes[inside],
            covariances,
            log_determinant,
            rank,
            solve,
            (len(self._ones), len(kappa)),
        )

    def _values(self, kappa: Floats) -> Floats:
        regularizer, layout = self._task.regularizer, self._task.layout
        if regularizer.is_separable:
            return regularizer.hessian_product(self._ones, kappa, layout, self._ones)
        return np.asarray(regularizer.hessian(self._ones, kappa, layout)[self._rows, self._columns])

    def _derivatives(self, kappa: Floats) -> tuple[Ints, Ints, Floats]:
        owners, entries, matrices = self._linear_parts
        parts = [(owners, entries, matrices * kappa[owners])]
        for owner in np.flatnonzero(~self.is_linear).tolist():
            move = _STEP * (np.arange(len(kappa)) == owner)
            change = self._values(kappa * np.exp(move)) - self._values(kappa * np.exp(-move))
            parts.append(_nonzero(owner, change / (2 * _STEP)))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]

    @cached_property
    def _linear_parts(self) -> tuple[Ints, Ints, Floats]:
        """The entries that each linear kappa multiplies."""
        usual, parts = self._usual, [_nonzero(0, np.zeros(0))]
        rest = self._values(usual * ~self.is_linear)
        for owner in np.flatnonzero(self.is_linear).tolist():
            alone = usual * (~self.is_linear | (np.arange(len(usual)) == owner))
            parts.append(_nonzero(owner, (self._values(alone) - rest) / usual[owner]))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]

    def _diagonal_inverse(self, values: Floats) -> tuple[Floats, float, int, Callable[[Floats], Floats]]:
        has = values > 0
        variances = np.divide(1, values, out=np.zeros_like(values), where=has)
        return (
            variances,
            float(np.log(values[has]).sum()),
            int(has.sum()),
            partial(np.multiply, variances[:, None]),
        )

    def _dense_inverse(self, values: Floats) -> tuple[Floats, float, int, Callable[[Floats], Floats]]:
        span = self._span
        factor = factorize(lambda: span.T @ self._matrix(values) @ span)
        covariance = span @ factor.solve(span.T)
        return (
            covariance[self._rows, self._columns],
            factor.log_determinant(),
            factor.rank,
            covariance.__matmul__,
        )

    @cached_property
    def _span(self) -> Floats:
        """An orthonormal basis of the directions that have a penalty, in which a strong one hides no weak one."""
        owners, entries, matrices = self._linear_parts
        sizes = _sums(owners, np.abs(matrices), len(self._usual))
        rest = self._values(self._usual * ~self.is_linear)
        parts = _sums(entries, matrices / sizes[owners], len(rest)) + rest / (np.abs(rest).sum() or 1)
        matrix, spans = self._matrix(parts * self._is_inside), []
        n_blocks, labels = connected_components(matrix != 0, directed=False)
        for own in (labels == label for label in range(n_blocks)):
            values, vectors = np.linalg.eigh(matrix[np.ix_(own, own)])
            spans.append(np.eye(len(own))[:, own] @ vectors[:, values > 1e-14 * len(values) * values.max()])
        return np.hstack(spans)

    def _matrix(self, values: Floats) -> Floats:
        matrix = np.zeros((len(self._ones),) * 2)
        matrix[self._rows, self._columns] = values
        return matrix

    def _sparse_solve(self, hessian: Matrix, covariances: Floats, right: Floats) -> Floats:
        """Where the linked weights form whole blocks, the inverse has no other entries than the Hessian."""
        if self._has_whole_blocks:
            return np.asarray(
                csr_array((covariances, hessian.indices, hessian.indptr), hessian.shape) @ right
            )
        matrix = csc_array(hessian + diags_array(1.0 * (np.diff(hessian.indptr) == 0)))
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
        return np.asarray(
            splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1).solve(right)
        )

    @cached_property
    def _has_whole_blocks(self) -> bool:
        """Then all rows of a block have the same columns, and so the same first one and equally many."""
        firsts, counts = np.full(len(self._ones), len(self._ones)), np.bincount(self._rows)
        np.minimum.at(firsts, self._rows, self._columns)
        sizes = np.bincount(firsts)[firsts[self._rows]]
        return bool(
            (firsts[self._rows] == firsts[self._columns]).all() and (counts[self._rows] == sizes).all()
        )

    @cached_property
    def _has_prior(self) -> Bools:
        return np.asarray(np.bincount(self._rows[self._is_inside], minlength=len(self._ones)) > 0)


def _nonzero(owner: int, values: Floats) -> tuple[Ints, Ints, Floats]:
    entries = np.flatnonzero(values)
    return np.full(len(entries), owner), entries, values[entries]


def _sums(places: Ints, values: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(places, values, size), dtype=np.float64)
