"""The leave-one-out error of nearby masks, by updates of low rank."""

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._service.blocks import as_blocks, by_row
from modelsel._service.columns import row_blocks
from modelsel._service.cost import Cost
from modelsel._service.factors import cholesky, factorize, submatrix
from modelsel._service.left_out.newton import released
from modelsel._service.left_out.rows import Jacobian
from modelsel._service.sample import Point

_RIDGE = 1e-10  # of J's diagonal, where it is singular: a twin column then comes and goes for free


class Flips:
    """J swept on the kept weights. Removing a weight or adding one is then the same step, a pivot on it."""

    def __init__(self, point: Point, kappa: Floats, mask: Bools) -> None:
        cost = Cost(point, kappa, np.ones_like(mask))
        hessian, jacobian = cost.hessian(exact=False), Jacobian(point)
        ridge = np.diag(_RIDGE * np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
        factor = cholesky(submatrix(hessian, mask)) or factorize(lambda: submatrix(hessian + ridge, mask))
        inverse = np.zeros_like(hessian)
        inverse[np.ix_(mask, mask)] = factor.solve(np.eye(mask.sum()))
        # Column i moves weight i while the other kept weights stay trained.
        followers = inverse @ hessian
        self._moves = jacobian.times(np.where(mask, inverse, np.eye(len(mask)) - followers))
        self._swept = np.where(
            mask[:, None], np.where(mask, -inverse, followers), hessian + ridge - hessian @ followers
        )
        self._swept[np.ix_(~mask, mask)] = followers[np.ix_(mask, ~mask)].T
        self._distances = np.where(mask, point.weights, -cost.gradient)
        self._leverages = jacobian.paired(self._moves * mask)
        self._point, self._bend = point, as_blocks(point.bend)

    def errors(self, sets: Ints) -> Floats:
        size = self._leverages.size * sets.shape[1]
        return np.concatenate([self._errors(sets[block]) for block in row_blocks(np.arange(len(sets)), size)])

    def _errors(self, sets: Ints) -> Floats:
        """Arrays here start with the set and the row."""
        point, sample = self._point, self._point.sample
        pivots = self._swept[sets[:, :, None], sets[:, None, :]]
        units = np.sqrt(np.abs(pivots.diagonal(axis1=1, axis2=2)) + 1e-300)
        scale = units[:, :, None] * units[:, None, :]
        moves = np.moveaxis(self._moves[:, :, sets], 2, 0)
        scaled = moves @ (np.linalg.pinv(pivots / scale, hermitian=True) / scale)[:, None]
        change = by_row(scaled, self._distances[sets][:, None])
        leverages = self._leverages + scaled @ moves.mT
        forces = released(self._bend, leverages, point.cotangent + by_row(self._bend, change))
        outputs = point.outputs + change + by_row(leverages, forces)
        losses = sample.task.loss.value(np.concatenate(outputs), np.tile(sample.targets, (len(sets), 1)))
        return np.asarray(losses.reshape(len(sets), -1) @ sample.shares)
