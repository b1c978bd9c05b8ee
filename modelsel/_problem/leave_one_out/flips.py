"""The leave-one-out error of nearby masks, by updates of low rank."""

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._linalg.columns import row_blocks
from modelsel._linalg.factors import cholesky, factorize, submatrix
from modelsel._linalg.stacks import as_blocks, by_row
from modelsel._linalg.sweep import Sweep
from modelsel._objective.cost import Cost
from modelsel._objective.point import Point
from modelsel._problem.leave_one_out.approximate import leverage_corrected
from modelsel._problem.leave_one_out.jacobian import Jacobian

_RIDGE = 1e-10  # of the Hessian's diagonal, where it is singular: a twin column then comes and goes for free


class Flips:
    """Predicts the leave-one-out error after a flip, from how it moves each row's outputs and leverage."""

    def __init__(self, point: Point, kappa: Floats, mask: Bools) -> None:
        cost = Cost(point, kappa, np.ones_like(mask))
        hessian, jacobian = cost.hessian(exact=False), Jacobian(point)
        ridge = _RIDGE * np.where(hessian.diagonal() > 0, hessian.diagonal(), 1)
        factor = cholesky(submatrix(hessian, mask)) or factorize(
            lambda: submatrix(hessian + np.diag(ridge), mask)
        )
        inverse = np.zeros_like(hessian)
        inverse[np.ix_(mask, mask)] = factor.solve(np.eye(mask.sum()))
        hessian += np.diag(ridge * ~mask)
        self._sweep = Sweep(inverse, point.weights, kept=mask, hessian=hessian, gradient=cost.gradient)
        self._moves = jacobian.times(self._sweep.directions)
        self._leverages = jacobian.paired(self._moves * mask)
        self._point, self._curvature = point, as_blocks(point.curvature)

    def errors(self, sets: Ints) -> Floats:
        size = self._leverages.size * sets.shape[1]
        return np.concatenate([self._errors(sets[block]) for block in row_blocks(np.arange(len(sets)), size)])

    def _errors(self, sets: Ints) -> Floats:
        """Predict the error after flipping each set. The first two axes of the arrays are the set and the row."""
        point, sample = self._point, self._point.sample
        moves = np.moveaxis(self._moves[:, :, sets], 2, 0)
        change = by_row(moves, self._sweep.lengths(sets)[:, None])
        leverages = self._leverages + moves @ self._sweep.inverse_pivots(sets)[:, None] @ moves.mT
        gradients = point.cotangent + by_row(self._curvature, change)
        outputs = (
            point.outputs
            + change
            + by_row(leverages, leverage_corrected(self._curvature, leverages, gradients))
        )
        losses = sample.task.loss.value(np.concatenate(outputs), np.tile(sample.targets, (len(sets), 1)))
        return np.asarray(losses.reshape(len(sets), -1) @ sample.shares)
