"""Exact leave-one-out for linear least squares.

With rows scaled by the roots of their shares, Z the centred columns and P the penalty, the weights are
G' y with G = Z (Z'Z + P)^-1. The residuals are Q y, and the left-out ones are Q y / diag(Q).
"""

from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.factors import factorize
from modelsel._objective.penalty import Penalty
from modelsel._solvers.dual.solvers import dual_ridge
from modelsel._solvers.ridge import Ridge, RidgeSystem

_NEARLY_NO_DECAY = 1e-9  # of a column's variance: stands in for 0 where some row alone decides a weight


class _Solved(NamedTuple):
    influence: Floats  # G
    complements: Floats  # diag(Q): 1 less each row's leverage
    residuals: Floats


class ExactLeaveOneOut:
    """The outputs that each row would get from a fit without it, and the gradient of their error."""

    def __init__(self, solver: Ridge, kappa: Floats, mask: Bools, penalty: Penalty) -> None:
        self._solver, self._penalty = solver, penalty
        sample = solver.centred
        self._roots = np.sqrt(sample.shares)[:, None]
        self._y = (sample.targets - solver.centres[1]) * self._roots
        self._systems = [(system, self._solve(system)) for system in solver.systems(kappa, mask)]
        self.outputs = sample.targets.copy()
        for system, solved in self._systems:
            self.outputs[:, system.outputs] -= solved.residuals / solved.complements / self._roots

    def gradient(self) -> Floats:
        task = self._solver.task
        positions = np.arange(task.features.shape[1] * task.n_outputs).reshape(-1, task.n_outputs)
        separable = task.regularizer.is_separable
        by_penalty = np.zeros((task.n_weights,) * (1 if separable else 2))
        for system, (influence, complements, residuals) in self._systems:
            errors, where = residuals / complements, positions[system.kept][:, system.outputs]
            # The penalty acts on the error through the weights, and through each row's leverage.
            adjoint, weights = influence.T @ (errors / complements), influence.T @ self._y[:, system.outputs]
            by_leverage = errors**2 / complements
            if separable:
                by_penalty[where] = adjoint * weights - np.square(influence).T @ by_leverage
            else:
                by_penalty[where, where.T] = adjoint @ weights.T - influence.T @ (by_leverage * influence)
        return self._penalty.trace_derivative(by_penalty)

    def _solve(self, system: RidgeSystem) -> _Solved:
        X, y = self._solver.centred.features, self._y[:, system.outputs]
        design = (X if system.kept.all() else X[:, system.kept]) * self._roots
        if system.penalty.ndim == 2 or (system.penalty < 0).any():
            return self._primal(design, y, system)
        if design.shape[1] >= len(design) - self._solver.task.has_intercept:
            return self._dual(design, y, system)
        solved = self._primal(design, y, system)
        if solved.complements.min() < _NEARLY_NO_DECAY**1.5:
            floor = _NEARLY_NO_DECAY * self._solver.task.column_variances[system.kept]
            solved = self._primal(design, y, system._replace(penalty=np.maximum(system.penalty, floor)))
        return solved

    def _primal(self, design: Floats, y: Floats, system: RidgeSystem) -> _Solved:
        influence = factorize(lambda: self._solver.matrix(system)).solve(design.T).T
        of_bias = self._solver.task.has_intercept * self._roots[:, 0] ** 2
        leverages = np.einsum("ij,ij->i", influence, design) + of_bias
        return _Solved(influence, np.maximum(1 - leverages, 1e-16)[:, None], y - design @ (influence.T @ y))

    def _dual(self, design: Floats, y: Floats, system: RidgeSystem) -> _Solved:
        """Solve through the rows. With many columns the leverages are near 1, and 1 less them would have no digits."""
        dual = dual_ridge(self._solver.sample, self._solver.kernels, system)
        maker = dual.residual_maker()
        return _Solved(
            maker @ design * dual.inverse_decays[system.kept, 0], maker.diagonal()[:, None], maker @ y
        )
