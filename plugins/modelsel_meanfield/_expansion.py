"""One fold's training cost and validation error as quadratics in its weights."""

from typing import NamedTuple

import numpy as np

import modelsel as ms
from modelsel_meanfield._gates import Bools, Floats

_RIDGE = 1e-10  # of J's diagonal: it settles the directions that the data leave open
_BLURRED = 1e-4  # of a diagonal entry: if centring leaves less, the dense Hessian has too few digits
_CONSTANT = 1e-24  # if it leaves less than this, the column only repeats the bias


class Expansion(NamedTuple):
    """After a step d from `weights`, the cost has risen by `c'd + d'Jd / 2`, the error by `g'd + d'Vd / 2`."""

    weights: Floats
    c: Floats
    J: Floats
    error: float
    g: Floats
    V: Floats

    def over(self, gated: Bools) -> "Expansion":
        """The same in the `gated` weights alone, while the others follow to the cost's minimum."""
        free = ~gated
        steps = np.column_stack([np.zeros(len(gated)), np.eye(len(gated))[:, gated]])
        forces = np.column_stack([self.c, self.J[:, gated]])
        steps[free] = -np.linalg.solve(self.J[np.ix_(free, free)], forces[free])
        shift, basis = steps[:, 0], steps[:, 1:]
        return Expansion(
            self.weights[gated],
            basis.T @ self.c,
            basis.T @ self.J @ basis,
            float(self.error + self.g @ shift + shift @ self.V @ shift / 2),
            basis.T @ (self.g + self.V @ shift),
            basis.T @ self.V @ basis,
        )


def expand(problem: ms.Problem, fit: ms.Fit, mask: Bools) -> Expansion:
    """Over the penalized weights in `mask`, in units that give J a unit diagonal. Output biases follow."""
    biases, moving = ~problem.layout.penalized, mask & problem.layout.penalized
    raw = fit.gauss_newton.dense()
    basis = np.eye(len(mask))[:, moving]
    # Softmax does not determine the sum of its biases.
    inverse = np.linalg.pinv(raw[np.ix_(biases, biases)], rtol=_RIDGE, hermitian=True)
    basis[biases] = -inverse @ raw[np.ix_(biases, moving)]

    J, before = basis.T @ raw @ basis, np.abs(raw.diagonal()[moving])
    V = basis.T @ fit.validation_hessian.matvec(basis)
    for i in np.flatnonzero(np.abs(J.diagonal()) < _BLURRED * before):
        # A product with one vector passes over the rows, where a column's offset cancels before it is squared.
        J[i] = J[:, i] = fit.gauss_newton.matvec(basis[:, i]) @ basis
        V[i] = V[:, i] = fit.validation_hessian.matvec(basis[:, i]) @ basis

    stiffness = np.abs(J.diagonal())
    live = stiffness > _CONSTANT * before
    units = live / np.sqrt(np.where(live, stiffness, 1))
    weights = fit.weights[moving] * np.sqrt(stiffness) * live
    J, V = (units[:, None] * matrix * units for matrix in (J, V))
    slope = fit.training_gradient + problem.regularizer.gradient(fit.weights, fit.kappa, problem.layout)
    return Expansion(
        weights,
        units * (slope @ basis) + _RIDGE * weights,
        J + np.diag(np.where(live, _RIDGE, 1)),
        fit.validation_error,
        units * (fit.validation_gradient @ basis),
        V if problem.model.is_linear else _convex(V),
    )


def _convex(matrix: Floats) -> Floats:
    """A net's error curves down in some directions, but not for as far as a gate moves it."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.maximum(values, 0)) @ vectors.T)
