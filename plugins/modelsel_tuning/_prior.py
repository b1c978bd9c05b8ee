"""A quadratic regularizer as a normal prior, whose precision is the regularizer's Hessian."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, qr
from scipy.sparse.csgraph import connected_components

import modelsel as ms
from modelsel_tuning._spaces import Floats


def has_only_strengths(problem: ms.Problem) -> bool:
    """Whether the penalty is a sum of `kappa_i * w' P_i w`."""
    return problem.regularizer.is_quadratic and not problem.regularizer.nonlinear_kappa(problem.layout).any()


class Prior:
    """The prior on the weights in `mask`. Which directions it leaves free does not depend on kappa.

    Attributes:
        n_unpenalized: The number of those directions.
    """

    def __init__(self, problem: ms.Problem, mask: NDArray[np.bool_]) -> None:
        self._regularizer, self._layout, self._mask = problem.regularizer, problem.layout, mask
        self._ones = np.ones(problem.n_weights)
        if self._regularizer.is_separable:
            self._blocks, rank = [], int(np.count_nonzero(self._diagonal(problem.default_kappa)))
        else:
            self._blocks = _blocks([self._hessian(unit) for unit in np.eye(problem.n_kappa)])
            rank = sum(block.rank for block in self._blocks)
        self.n_unpenalized = int(mask.sum() - rank)

    def by_kappa(self, kappa: Floats, left: Floats, right: Floats) -> Floats:
        """Each kappa's part of `left' R'' right`."""
        return kappa * self._regularizer.mixed_product(left, kappa, self._layout, right)

    def ranks(self, kappa: Floats) -> Floats:
        """Each kappa's share of the directions, which is the derivative of their log determinant in its log."""
        if self._regularizer.is_separable:
            return self.by_kappa(kappa, self._ones, _inverses(self._diagonal(kappa)))
        ranks = np.zeros_like(kappa)
        for block in self._blocks:
            ranks[block.penalties] += block.ranks_and_log_determinant(kappa)[0]
        return ranks

    def against(self, fit: ms.Fit) -> tuple[Floats, float]:
        """Each kappa's gamma, and the log determinant of the precision in the directions that it has."""
        if self._regularizer.is_separable:
            precisions = self._diagonal(fit.kappa)
            variances = _inverses(precisions)
            determined = self.by_kappa(fit.kappa, self._ones, variances - fit.gauss_newton.inverse_diagonal())
            return determined, float(np.log(precisions[precisions > 0]).sum())
        covariance = fit.gauss_newton.solve(np.eye(len(self._ones)))
        determined, log_determinant = np.zeros_like(fit.kappa), 0.0
        for block in self._blocks:
            ranks, part = block.ranks_and_log_determinant(fit.kappa)
            determined[block.penalties] += ranks - fit.kappa[block.penalties] * block.traces(covariance)
            log_determinant += part
        return determined, log_determinant

    def estimate_determined(self, fit: ms.Fit, rng: np.random.Generator, n_probes: int) -> Floats:
        """Each kappa's gamma under a separable regularizer, by Hutchinson's estimate in place of an inverse."""
        precisions = self._diagonal(fit.kappa)
        probes = np.sqrt(precisions)[:, None] * rng.choice([-1.0, 1.0], (len(precisions), n_probes))
        from_prior = (probes * fit.gauss_newton.solve(probes)).mean(axis=1)
        return self.by_kappa(fit.kappa, self._ones, (1 - from_prior) * _inverses(precisions))

    def _diagonal(self, kappa: Floats) -> Floats:
        return np.asarray(
            self._regularizer.hessian_product(self._ones, kappa, self._layout, self._ones) * self._mask
        )

    def _hessian(self, kappa: Floats) -> Floats:
        return np.asarray(
            self._regularizer.hessian(self._ones, kappa, self._layout) * np.outer(self._mask, self._mask)
        )


class _Block:
    """Penalties that overlap, on the weights that they share.

    It works with their square roots, in the range of their sum. That sum itself would lose rank to rounding
    when kappa spans many decades (Wood, 2011).
    """

    def __init__(self, weights: NDArray[np.intp], matrices: list[Floats]) -> None:
        self._weights, parts = weights, [each[np.ix_(weights, weights)] for each in matrices]
        self.penalties = np.flatnonzero([part.any() for part in parts])
        self._roots = [_root(parts[penalty]) for penalty in self.penalties]
        span = _root(np.sum([parts[each] / parts[each].trace() for each in self.penalties], axis=0))
        self._in_range = np.vstack(self._roots) @ (span / np.linalg.norm(span, axis=1)[:, None]).T
        self._owners = np.repeat(np.arange(len(self._roots)), [len(root) for root in self._roots])
        self.rank = len(span)

    def ranks_and_log_determinant(self, kappa: Floats) -> tuple[Floats, float]:
        """Each penalty's share of the rank is `kappa_j trace(S^+ S_j)`."""
        rows = self._in_range * np.sqrt(kappa[self.penalties][self._owners])[:, None]
        order = np.argsort(-np.abs(rows).max(axis=1))  # the largest first keeps the small rows' digits
        basis, triangle, _ = qr(rows[order], mode="economic", pivoting=True)
        ranks = np.bincount(self._owners[order], np.square(basis).sum(axis=1))
        return np.asarray(ranks, dtype=np.float64), float(2 * np.log(np.abs(triangle.diagonal())).sum())

    def traces(self, covariance: Floats) -> Floats:
        part = covariance[np.ix_(self._weights, self._weights)]
        return np.array([np.vdot(root @ part, root) for root in self._roots])


def _inverses(precisions: Floats) -> Floats:
    return np.asarray(np.divide(1, precisions, out=np.zeros_like(precisions), where=precisions > 0))


def _blocks(matrices: list[Floats]) -> list[_Block]:
    supports = np.array([matrix.any(axis=0) for matrix in matrices], dtype=float)
    labels = connected_components(supports.T @ supports, directed=False)[1]
    return [
        _Block(np.flatnonzero(labels == label), matrices) for label in np.unique(labels[supports.any(axis=0)])
    ]


def _root(matrix: Floats) -> Floats:
    """R with R' R equal to a positive semidefinite matrix, and a row for each direction that it has."""
    values, vectors = eigh(matrix)
    has = values > len(values) * np.finfo(float).eps * values.max()
    return np.asarray((vectors[:, has] * np.sqrt(values[has])).T)
