"""Training for every model, loss and regularizer that has no closed form."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._linalg.columns import column_means
from modelsel._objective.cost import Cost
from modelsel._objective.sample import Sample
from modelsel._solvers.coordinates import Coordinates, FactorInWeights
from modelsel._solvers.newton.levenberg_marquardt import FIRST_DAMPING, LevenbergMarquardt
from modelsel._solvers.newton.loop import Stepper, minimize
from modelsel._solvers.solver import Solution, Solver, WarmStart
from modelsel._solvers.starts import Starts

_NEGLIGIBLE = 1e-20  # of a constant model's error: separable or noise-free data would go on for ever


class Newton(Solver):
    """Newton's method with dense Hessians. Its subclasses find their steps without them."""

    def __init__(self, sample: Sample, starts: Starts) -> None:
        super().__init__(sample)
        self.starts = starts

    @cached_property
    def coordinates(self) -> Coordinates:
        task = self.task
        centre = (
            column_means(task.features, task.data.weights, self.sample.rows) if task.has_intercept else None
        )
        return Coordinates(task.biases, centre, task.has_redundant_bias)

    @property
    def negligible(self) -> float:
        """A cost that counts as 0."""
        return _NEGLIGIBLE * (self.starts.constant.error or 1)

    def train(self, kappa: Floats, mask: Bools, start: Solution | None, max_steps: int) -> Solution:
        here = self.first_cost(kappa, mask, start)
        damping = FIRST_DAMPING if start is None or start.is_given else start.damping
        exact = damping is None or self.task.model.is_linear
        stepper = self.stepper(here, 0.0 if exact else damping or 0.0)
        end, converged = minimize(here, stepper, exact, max_steps, self.negligible)
        return Solution(
            self.coordinates.to_weights(end.point.weights),
            converged,
            point=end.point,
            damping=None if converged else stepper.damping,
            warm_start=WarmStart(start.warm_start.own if start else None),
        )

    def stepper(self, start: Cost, damping: float) -> Stepper:
        return LevenbergMarquardt(damping)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights:
        return FactorInWeights(self.cost(solution, kappa, mask).dense_factor(exact), self.coordinates)

    def cost(self, solution: Solution, kappa: Floats, mask: Bools) -> Cost:
        return Cost(self.centred_point(solution, mask), kappa, self.coordinates.free(mask))

    def cold_start(self) -> Solution:
        return Solution(self.starts.weights, converged=False)

    def first_cost(self, kappa: Floats, mask: Bools, start: Solution | None) -> Cost:
        cost = self.cost(start or self.cold_start(), kappa, mask)
        # A convex cost has one minimum, and an earlier fit that has lost weights can be very far from it.
        may_restart = start is not None and self.task.model.is_linear and not start.is_given
        if may_restart and cost.value > self.starts.constant.error:
            cost = min(cost, self.cost(self.cold_start(), kappa, mask), key=lambda each: each.value)
        if not np.isfinite(cost.value) and not mask.all():
            raise InputError(
                f"The training cost is not finite with the weights {np.flatnonzero(~mask)[:10].tolist()} pruned. "
                "The model may divide by one of them. If not, check the starting weights."
            )
        if not np.isfinite(cost.value):
            raise InputError(
                "The training cost is not finite at its start. Check the starting weights, and the sizes of X, y "
                "and kappa."
            )
        return cost
