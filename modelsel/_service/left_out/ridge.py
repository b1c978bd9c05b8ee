"""Exact leave-one-out for linear least squares.

With rows scaled by the roots of their shares, Z the centred columns and P the penalty, the weights are
G' y with G = Z (Z'Z + P)^-1. The residuals are Q y, and the left-out ones are Q y / diag(Q).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._service.factors import cholesky, factorize
from modelsel._service.least_squares import LeastSquares, Ridge
from modelsel._service.penalty import Penalty

_NEARLY_NO_DECAY = 1e-9  # of a column's variance: stands in for 0 where some row alone decides a weight


class _Solved(NamedTuple):
    gain: Floats  # G
    slack: Floats  # diag(Q)
    residuals: Floats


class RidgeLeftOut:
    """The outputs that each row would get from a fit without it, and the gradient of their error."""

    def __init__(self, trainer: LeastSquares, kappa: Floats, mask: Bools, penalty: Penalty) -> None:
        self._trainer, self._penalty, self._n_weights = trainer, penalty, len(mask)
        sample = trainer.centred
        self._roots = np.sqrt(sample.shares)[:, None]
        self._y = (sample.targets - trainer.centres[1]) * self._roots
        self._ridges = [(ridge, self._solve(ridge)) for ridge in trainer.ridges(kappa, mask)]
        self.outputs = sample.targets.copy()
        for ridge, solved in self._ridges:
            self.outputs[:, ridge.outputs] -= solved.residuals / solved.slack / self._roots

    def gradient(self) -> Floats:
        task = self._trainer.task
        positions = np.arange(task.X.shape[1] * task.n_outputs).reshape(-1, task.n_outputs)
        separable = task.regularizer.is_separable
        by_penalty = np.zeros((self._n_weights,) * (1 if separable else 2))
        for ridge, (gain, slack, residuals) in self._ridges:
            errors, where = residuals / slack, positions[ridge.kept][:, ridge.outputs]
            pulls, weights, bends = (
                gain.T @ (errors / slack),
                gain.T @ self._y[:, ridge.outputs],
                errors**2 / slack,
            )
            if separable:
                by_penalty[where] = pulls * weights - np.square(gain).T @ bends
            else:
                by_penalty[where, where.T] = pulls @ weights.T - gain.T @ (bends * gain)
        return self._penalty.trace_derivative(by_penalty)

    def _solve(self, ridge: Ridge) -> _Solved:
        trainer, X = self._trainer, self._trainer.centred.X
        design, y = (X if ridge.kept.all() else X[:, ridge.kept]) * self._roots, self._y[:, ridge.outputs]
        if ridge.penalty.ndim == 2 or (ridge.penalty < 0).any():
            return self._primal(design, y, ridge)
        variances = np.einsum("ij,ij->j", design, design)
        floor = _NEARLY_NO_DECAY * np.where(variances > 0, variances, 1)
        decays = np.where(ridge.penalty > 0, ridge.penalty, floor)
        if design.shape[1] >= len(design) - trainer.task.has_intercept:
            return self._dual(design, y, decays)
        solved = self._primal(design, y, ridge)
        if solved.slack.min() < _NEARLY_NO_DECAY**1.5:
            solved = self._primal(design, y, ridge._replace(penalty=np.maximum(decays, floor)))
        return solved

    def _primal(self, design: Floats, y: Floats, ridge: Ridge) -> _Solved:
        gain = factorize(lambda: self._trainer.system(ridge)).solve(design.T).T
        leverages = (
            np.einsum("ij,ij->i", gain, design) + self._trainer.task.has_intercept * self._roots[:, 0] ** 2
        )
        residuals = y - design @ (gain.T @ y)
        return _Solved(gain, np.maximum(1 - leverages, 1e-16)[:, None], residuals)

    def _dual(self, design: Floats, y: Floats, decays: Floats) -> _Solved:
        """Q = (I + Z P^-1 Z')^-1 beside the bias. Nothing is subtracted, so leverages near 1 do no harm."""
        span = qr(self._roots)[0][:, 1:] if self._trainer.task.has_intercept else np.eye(len(design))
        scaled = design / np.sqrt(decays)
        kernel = span.T @ (scaled @ scaled.T) @ span
        if factor := cholesky(kernel + np.eye(len(kernel))):
            maker = span @ factor.solve(span.T)
        else:  # the 1 has drowned in a kernel of low rank
            values, vectors = eigh(kernel)
            values[values < 1e-13 * values[-1]] = 0
            maker = span @ (vectors / (1 + values)) @ vectors.T @ span.T
        return _Solved(maker @ design / decays, maker.diagonal()[:, None], maker @ y)
