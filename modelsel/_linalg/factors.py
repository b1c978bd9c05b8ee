"""Factorizations of symmetric matrices."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import blas, eigh, lapack

from modelsel._interfaces.arrays import Bools, Floats

_SMALLEST_PIVOT = 1e-13  # of its diagonal entry: below this, a pivot is rounding error
_EIGENVALUE_SPREAD = 1e8  # Goutte and Larsen (1998)


class Factor(Protocol):
    """A factored symmetric matrix. `solve` takes a vector or columns."""

    @property
    def rank(self) -> int: ...

    def solve(self, right: Floats) -> Floats: ...

    def inverse_diagonal(self) -> Floats: ...

    def log_determinant(self) -> float: ...


class Cholesky:
    """L L' of a positive definite matrix."""

    def __init__(self, lower: Floats) -> None:
        self._lower = lower
        self.rank = len(lower)

    def solve(self, right: Floats) -> Floats:
        if not right.size:
            return right.copy()
        if right.size == self.rank:  # LAPACK's routine for many columns is far slower on one
            half = blas.dtrsv(self._lower, right.ravel(), lower=1)
            return np.reshape(blas.dtrsv(self._lower, half, lower=1, trans=1, overwrite_x=1), right.shape)
        if right.size > 2 * self.rank**2:  # on so many, triangular products are thrice as fast as solves
            inverse = lapack.dtrtri(self._lower, lower=1)[0]
            half = blas.dtrmm(1.0, inverse, right.T, side=1, lower=1, trans_a=1)
            return np.asarray(blas.dtrmm(1.0, inverse, half, side=1, lower=1, overwrite_b=1).T)
        return np.asarray(lapack.dpotrs(self._lower, right, lower=1)[0])

    def inverse(self) -> Floats:
        if not self.rank:
            return np.zeros((0, 0))
        lower: Floats = lapack.dpotri(self._lower, lower=1)[0]
        return np.where(np.tri(self.rank, dtype=bool), lower, lower.T)

    def inverse_diagonal(self) -> Floats:
        if not self.rank:
            return np.zeros(0)
        transposed = np.triu(lapack.dtrtri(self._lower, lower=1)[0].T)
        return np.asarray(np.einsum("ij,ij->i", transposed, transposed))

    def log_determinant(self) -> float:
        return float(2 * np.log(self._lower.diagonal()).sum())


class PseudoInverse:
    """The factor of a singular or indefinite matrix, which leaves out the directions that it does not determine."""

    def __init__(self, matrix: Floats) -> None:
        # Per-weight kappa spans many decades, which says nothing about the rank.
        diagonal = np.abs(matrix.diagonal())
        self._scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        values, vectors = eigh(matrix / self._scale / self._scale[:, None], check_finite=False)
        determined = np.abs(values) > np.abs(values).max() / _EIGENVALUE_SPREAD
        self._values: Floats = values[determined]
        self._vectors: Floats = vectors[:, determined] / self._scale[:, None]
        self._vectors[~matrix.any(axis=1)] = 0
        self.rank = len(self._values)

    def solve(self, right: Floats) -> Floats:
        return self._vectors @ ((right.T @ self._vectors) / self._values).T

    def inverse(self) -> Floats:
        return self._vectors / self._values @ self._vectors.T

    def inverse_diagonal(self) -> Floats:
        return self._vectors**2 @ (1 / self._values)

    def log_determinant(self) -> float:
        """The log of the product of the eigenvalues' sizes, over the determined directions."""
        span = self._vectors * self._scale[:, None] ** 2
        return float(np.log(np.abs(self._values)).sum() + np.linalg.slogdet(span.T @ span)[1])


class Restricted:
    """A factor of the kept rows and columns, which takes and gives vectors of the full length."""

    def __init__(self, inner: Factor, kept: Bools) -> None:
        self._inner, self._kept = inner, kept
        self.rank = inner.rank

    def solve(self, right: Floats) -> Floats:
        solution = np.zeros_like(right)
        solution[self._kept] = self._inner.solve(right[self._kept])
        return solution

    def inverse_diagonal(self) -> Floats:
        diagonal = np.zeros(len(self._kept))
        diagonal[self._kept] = self._inner.inverse_diagonal()
        return diagonal

    def log_determinant(self) -> float:
        return self._inner.log_determinant()


class Leading:
    """The part of an inverse without its last `cut` rows and columns."""

    def __init__(self, inner: Factor, cut: int) -> None:
        self._inner, self._cut = inner, cut
        self.rank = inner.rank - cut

    def solve(self, right: Floats) -> Floats:
        return self._inner.solve(np.concatenate([right, np.zeros((self._cut, *right.shape[1:]))]))[
            : len(right)
        ]

    def inverse_diagonal(self) -> Floats:
        return self._inner.inverse_diagonal()[: -self._cut or None]

    def log_determinant(self) -> float:
        """Return the log determinant of the whole, which is right where the block that was cut is an identity."""
        return self._inner.log_determinant()


class DenseFallback:
    """The base of factors that solve by iteration. For anything more, they build a dense factor on first use."""

    def __init__(self, build: Callable[[], Factor]) -> None:
        self._build = build

    @cached_property
    def dense(self) -> Factor:
        return self._build()

    @property
    def rank(self) -> int:
        return self.dense.rank

    def inverse_diagonal(self) -> Floats:
        return self.dense.inverse_diagonal()

    def log_determinant(self) -> float:
        return self.dense.log_determinant()


def cholesky(matrix: Floats) -> Cholesky | None:
    """Factor `matrix` in place, or give None unless it is safely positive definite."""
    if not matrix.size:
        return Cholesky(matrix)
    diagonal = matrix.diagonal().copy()
    columns = matrix if matrix.flags.f_contiguous else matrix.T
    lower, failed = lapack.dpotrf(columns, lower=1, clean=0, overwrite_a=1)
    # LAPACK often succeeds on a singular matrix, with a pivot made of rounding errors.
    if failed or not (lower.diagonal() ** 2 > _SMALLEST_PIVOT * diagonal).all():
        return None
    return Cholesky(lower)


def factorize(build: Callable[[], Floats]) -> Cholesky | PseudoInverse:
    """Factor the matrix that `build` makes afresh on each call, whatever its rank."""
    return cholesky(build()) or PseudoInverse(build())


def submatrix(matrix: Floats, kept: Bools) -> Floats:
    """A copy of the kept rows and columns of a symmetric matrix."""
    if kept.all():
        return matrix.copy(order="K")
    if kept[: (count := kept.sum())].all():  # as when softmax holds its last bias still
        return matrix[:count, :count].copy(order="K")
    by_rows = matrix if matrix.flags.c_contiguous else matrix.T
    return by_rows.compress(kept, axis=0).compress(kept, axis=1)
