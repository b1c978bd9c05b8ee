"""One fold's training cost and validation error as quadratics in its weights."""

from typing import NamedTuple

import numpy as np

import modelsel as ms
from modelsel_meanfield._gates import Bools, Floats

_RIDGE = 1e-10  # of the Hessian's diagonal: it settles the directions that the data leave open
_LEAST_REMAINDER = 1e-4  # of a diagonal entry: if centring leaves less, the dense Hessian has too few digits
_CONSTANT = 1e-24  # if it leaves less than this, the column only repeats the bias


class Expansion(NamedTuple):
    """The gradient and Hessian of the cost and of the error, at `weights`."""

    weights: Floats
    cost_gradient: Floats
    hessian: Floats
    error: float
    error_gradient: Floats
    error_hessian: Floats

    def over(self, gated: Bools) -> "Expansion":
        """Restrict the expansion to the `gated` weights, while the others follow to the cost's minimum."""
        free = ~gated
        steps = np.column_stack([np.zeros(len(gated)), np.eye(len(gated))[:, gated]])
        right = np.column_stack([self.cost_gradient, self.hessian[:, gated]])
        steps[free] = -np.linalg.solve(self.hessian[np.ix_(free, free)], right[free])
        shift, basis = steps[:, 0], steps[:, 1:]
        return Expansion(
            self.weights[gated],
            basis.T @ self.cost_gradient,
            basis.T @ self.hessian @ basis,
            float(self.error + self.error_gradient @ shift + shift @ self.error_hessian @ shift / 2),
            basis.T @ (self.error_gradient + self.error_hessian @ shift),
            basis.T @ self.error_hessian @ basis,
        )


def expand(problem: ms.Problem, fit: ms.Fit, mask: Bools, centres_units: bool = False) -> Expansion:
    """Expand over the penalized weights in `mask`, scaled to give the Hessian a unit diagonal. Output biases follow.

    With `centres_units`, a hidden unit's bias also follows the weights by which that unit reads columns.
    """
    biases, moving = ~problem.layout.penalized, mask & problem.layout.penalized
    raw = fit.gauss_newton.dense()
    basis = np.eye(len(mask))[:, moving]
    if centres_units and problem.layout.has_hidden_units:
        basis += _moves_of_hidden_biases(problem.layout, fit)[:, moving]
    # Softmax does not determine the sum of its biases.
    inverse = np.linalg.pinv(raw[np.ix_(biases, biases)], rtol=_RIDGE, hermitian=True)
    basis[biases] = -inverse @ raw[biases] @ basis

    hessian, before = basis.T @ raw @ basis, np.abs(raw.diagonal()[moving])
    error_hessian = basis.T @ fit.validation_hessian.matvec(basis)
    for i in np.flatnonzero(np.abs(hessian.diagonal()) < _LEAST_REMAINDER * before):
        # A product with one vector passes over the rows, where a column's offset cancels before it is squared.
        hessian[i] = hessian[:, i] = fit.gauss_newton.matvec(basis[:, i]) @ basis
        error_hessian[i] = error_hessian[:, i] = fit.validation_hessian.matvec(basis[:, i]) @ basis

    diagonal = np.abs(hessian.diagonal())
    live = diagonal > _CONSTANT * before
    units = live / np.sqrt(np.where(live, diagonal, 1))
    weights = fit.weights[moving] * np.sqrt(diagonal) * live
    hessian, error_hessian = (units[:, None] * matrix * units for matrix in (hessian, error_hessian))
    slope = fit.training_gradient + problem.regularizer.gradient(fit.weights, fit.kappa, problem.layout)
    return Expansion(
        weights,
        units * (slope @ basis) + _RIDGE * weights,
        hessian + np.diag(np.where(live, _RIDGE, 1)),
        fit.validation_error,
        units * (fit.validation_gradient @ basis),
        error_hessian if problem.model.is_linear else _convex(error_hessian),
    )


def _moves_of_hidden_biases(layout: ms.Layout, fit: ms.Fit) -> Floats:
    """Give how far each hidden bias (down) moves with each weight (across), so that no column's origin matters."""
    hessian = fit.training_hessian.gauss_newton.dense()
    moves = np.zeros_like(hessian)
    for bias in np.flatnonzero(layout.is_bias & layout.penalized & fit.mask & (hessian.diagonal() > 0)):
        own = (layout.unit == layout.unit[bias]) & (layout.input >= 0)
        moves[bias, own] = -hessian[bias, own] / hessian[bias, bias]
    return moves


def _convex(matrix: Floats) -> Floats:
    """Drop negative curvature. A net's error curves down in some directions, but not as far as a gate moves it."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.maximum(values, 0)) @ vectors.T)
