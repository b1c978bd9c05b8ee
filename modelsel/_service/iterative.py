"""Training for every model, loss and regularizer that has no closed form."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._service.basis import Basis, Rebased
from modelsel._service.cost import Cost
from modelsel._service.factors import Factor, Restricted, factorize
from modelsel._service.newton import minimize
from modelsel._service.origin import Origin
from modelsel._service.sample import Point, Sample
from modelsel._service.task import column_means
from modelsel._service.trainer import Limits, Solution, Trainer

_NEGLIGIBLE = 1e-20  # of a constant model's error: separable or noise-free data would go on for ever


class Iterative(Trainer):
    """Newton's method on dense Hessians."""

    def __init__(self, sample: Sample, origin: Origin) -> None:
        super().__init__(sample)
        self._origin = origin

    @cached_property
    def _basis(self) -> Basis:
        task = self.task
        centre = column_means(task.X, task.row_weights, self.sample.rows) if task.has_intercept else None
        return Basis(task.biases, centre, self._origin.has_redundant_bias)

    @cached_property
    def _centred(self) -> Sample:
        centre = self._basis.centre
        return self.sample if centre is None else Sample(self.task, self.sample.rows, centre)

    def train(self, kappa: Floats, mask: Bools, start: Solution | None, limits: Limits) -> Solution:
        free = self._basis.free(mask)
        cost = Cost(self._point(Solution(self._origin.weights, False), mask), kappa, free)
        if start is not None:
            warm = Cost(self._point(start, mask), kappa, free)
            # A convex cost has one minimum, and a start that has lost weights can be very far from it.
            cost = cost if self.task.model.is_linear and cost.value < warm.value else warm
        if not np.isfinite(cost.value):
            raise InputError(
                "The training cost is not finite at its start; check the sizes of X, y and kappa."
            )
        negligible = _NEGLIGIBLE * (self._origin.constant.error or 1)
        cost, converged = minimize(cost, limits, warm=start is not None, negligible=negligible)
        return Solution(self._basis.to_weights(cost.point.weights), converged, point=cost.point)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> Factor:
        cost = Cost(self._point(solution, mask), kappa, self._basis.free(mask))
        return Rebased(Restricted(factorize(lambda: cost.hessian(exact)), cost.free), self._basis)

    def _point(self, solution: Solution, mask: Bools) -> Point:
        """`solution` in training coordinates, with its cached Hessian if nothing is cut from it."""
        point = solution.point
        if point is not None and point.sample is self._centred and not point.weights[~mask].any():
            return point
        return self._centred.at(np.where(mask, self._basis.from_weights(solution.weights), 0.0))
