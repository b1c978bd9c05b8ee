"""The second derivatives of a fold's validation error in kappa, from the factorization that its gradient used.

With A the cost's Hessian, the weights follow kappa_i along J_i = -A^-1 P_i w, where P_i is the Hessian of
that penalty. With the adjoint s, the validation error's Hessian V and the training error's third
derivative T, entry (i, j) is J_i' V J_j - s' P_i J_j - s' P_j J_i - T(s, J_i, J_j).
"""

import math
from collections.abc import Sequence

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._objective.point_on import point_on
from modelsel._objective.task import Task
from modelsel._problem.fit import Fit, state_of

_STEP = 1e-6  # about the relative change of the outputs, for T by a difference of Hessians


def hessians_in_kappa(fits: Sequence[Fit], adjoints: Sequence[Floats]) -> list[Floats]:
    """One for each fold, of a linear model under a quadratic regularizer."""
    state = state_of(fits[0])
    penalties, pairs = _Penalties(state.task), list(zip(fits, adjoints, strict=True))
    return state.solvers.over_folds(lambda pair: _of_fold(*pair, penalties), pairs)


class _Penalties:
    """The P_i. Those of a separable regularizer are diagonal, and are asked for only once."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._diagonals = self._products(np.ones(task.n_weights)) if task.regularizer.is_separable else None

    def times(self, vector: Floats) -> Floats:
        """A row for each kappa."""
        return self._products(vector) if self._diagonals is None else self._diagonals * vector

    def _products(self, vector: Floats) -> Floats:
        task = self._task
        units = np.eye(len(task.kappa_names))
        return np.array([task.regularizer.gradient(vector, unit, task.layout) for unit in units])


def _of_fold(fit: Fit, adjoint: Floats, penalties: _Penalties) -> Floats:
    state = state_of(fit)
    moves = fit.curvature.solve(penalties.times(-fit.weights).T)
    crossed = penalties.times(adjoint) @ moves
    hessian = state.validation.hessian_along(moves) - crossed - crossed.T
    if not state.task.has_constant_hessian and (size := abs(float(adjoint @ fit.validation_gradient))):
        # A difference of Hessians needs only sums over the rows, and no third derivative from the loss.
        step = _STEP * math.sqrt((fit.training_error + fit.validation_error) / size)
        moved = point_on(state.training.sample, fit.weights + step * adjoint)
        hessian -= (moved.hessian_along(moves) - state.training.hessian_along(moves)) / step
    return np.asarray((hessian + hessian.T) / 2)
