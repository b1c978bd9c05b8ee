"""Training for every model, loss and regularizer that has no closed form."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._service.basis import Basis, Rebased
from modelsel._service.columns import column_means
from modelsel._service.cost import Cost
from modelsel._service.newton import FIRST_DAMPING, minimize
from modelsel._service.origin import Origin
from modelsel._service.sample import Sample
from modelsel._service.trainer import Guess, Limits, Solution, Trainer

_NEGLIGIBLE = 1e-20  # of a constant model's error: separable or noise-free data would go on for ever


class Iterative(Trainer):
    """Newton's method: here on dense Hessians, and in subclasses without them."""

    def __init__(self, sample: Sample, origin: Origin) -> None:
        super().__init__(sample)
        self._origin = origin

    @cached_property
    def basis(self) -> Basis:
        task = self.task
        centre = column_means(task.X, task.row_weights, self.sample.rows) if task.has_intercept else None
        return Basis(task.biases, centre, self._origin.has_redundant_bias)

    def train(self, kappa: Floats, mask: Bools, start: Solution | None, limits: Limits) -> Solution:
        cost = self._cost(Solution(self._origin.weights, False), kappa, mask)
        if start is not None:
            warm = self._cost(start, kappa, mask)
            # A convex cost has one minimum, and a start that has lost weights can be very far from it.
            cost = cost if self.task.model.is_linear and cost.value < warm.value else warm
        if not np.isfinite(cost.value):
            raise InputError(
                "The training cost is not finite at its start; check the sizes of X, y and kappa."
            )
        negligible = _NEGLIGIBLE * (self._origin.constant.error or 1)
        cost, converged, damping = self.minimize(cost, start, negligible, limits)
        weights, guess = self.basis.to_weights(cost.point.weights), Guess(start.guess.own if start else None)
        return Solution(
            weights, converged, point=cost.point, damping=damping, guess=guess, deadline=limits.deadline
        )

    def minimize(
        self, here: Cost, start: Solution | None, negligible: float, limits: Limits
    ) -> tuple[Cost, bool, float | None]:
        far = FIRST_DAMPING if start is None else start.damping
        return minimize(here, limits, None if self.task.model.is_linear else far, negligible)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> Rebased:
        return Rebased(self._cost(solution, kappa, mask).dense_factor(exact), self.basis)

    def _cost(self, solution: Solution, kappa: Floats, mask: Bools) -> Cost:
        return Cost(self.centred_point(solution, mask), kappa, self.basis.free(mask))
