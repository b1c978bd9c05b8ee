"""Truncated Newton steps in a trust region."""

import math
from functools import partial

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._parts.linear import Linear
from modelsel._service import plan
from modelsel._service.basis import Rebased
from modelsel._service.blocks import by_row, square_roots
from modelsel._service.cost import Cost
from modelsel._service.iterative import Iterative
from modelsel._service.matrix_free.conjugate import Operator, descend
from modelsel._service.matrix_free.factor import ByProducts
from modelsel._service.newton import SLOW_GAIN, TOLERANCE, slide
from modelsel._service.trainer import Limits, Solution

_MOST_PRODUCTS = 1000  # in one step
_PRODUCTS_FOR_A_SADDLE = 50
_LOOSEST = 0.1  # a step's residual, as a share of the gradient
_PROBES = 4
_PRODUCTS_FOR_A_PROBE = 200
_MOST_WEIGHTS_TO_COUNT = 1000


class MatrixFree(Iterative):
    def minimize(
        self, here: Cost, start: Solution | None, negligible: float, limits: Limits
    ) -> tuple[Cost, bool, None]:
        radius = math.sqrt(here.value) * (1e3 if self.task.model.is_linear else 1)
        precondition, exact = None, self.task.model.is_linear or start is not None
        for _ in range(limits.max_steps):
            if limits.expired:
                break
            tolerance = TOLERANCE * here.value + negligible
            precondition = precondition or self.preconditioner(here)
            product = partial(here.hessian_product, exact=exact)
            target = partial(self._target, here, tolerance)
            within = Limits(_MOST_PRODUCTS, limits.deadline)
            descent = descend(product, precondition, -here.gradient, target, radius, within)
            end = here.moved(descent.step)
            if descent.gain <= tolerance and exact:
                if lower := self._leave_saddle(here, precondition, tolerance):
                    here, precondition, radius = lower, None, math.sqrt(lower.value)
                    continue
                return (end if end.value <= here.value + 100 * tolerance else here), descent.is_solution, None
            if descent.gain <= tolerance:
                exact = True
                continue
            # As on the dense path, Gauss-Newton steps lead while they gain much.
            exact = exact or (descent.gain < SLOW_GAIN * here.value and descent.is_solution)
            agreement = (here.value - end.value) / descent.gain
            if agreement < 0.25:
                radius = descent.length / 3
            elif agreement > 0.75:
                radius = max(radius, 2 * descent.length)
            if agreement > 0:
                here, precondition = end, None
        return here, False, None

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> Rebased:
        cost = self._cost(solution, kappa, mask)
        return Rebased(ByProducts(cost, exact, self.preconditioner(cost), solution), self.basis)

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float | None:
        """Hutchinson's estimate, with signs on the rows: its variance is at most twice the count, over the probes."""
        if len(mask) <= _MOST_WEIGHTS_TO_COUNT and plan.has_room(self.task, len(mask)):
            return None
        cost = self._cost(solution, kappa, mask)
        product, precondition = partial(cost.hessian_product, exact=False), self.preconditioner(cost)
        pulls, limits = (pull[cost.free] for pull in self._probes(cost)), Limits(_PRODUCTS_FOR_A_PROBE)
        descents = (
            descend(product, precondition, pull, lambda size: 1e-6 * size, math.inf, limits) for pull in pulls
        )
        return 2 * float(np.mean([descent.gain for descent in descents]))

    def preconditioner(self, cost: Cost) -> Operator:
        """Division by about J's Gauss-Newton diagonal."""
        of_loss = (
            cost.point.hessian_diagonal(False)
            if type(self.task.model) is Linear
            else self._probed_diagonal(cost)
        )
        diagonal = (np.abs(of_loss) + np.abs(cost.penalty.diagonal()))[cost.free]
        scales = 1 / np.where(diagonal > 0, diagonal, 1)
        return partial(np.multiply, scales)

    def _leave_saddle(self, here: Cost, precondition: Operator, tolerance: float) -> Cost | None:
        """The gradient has no part along a switched-off unit, but a random vector has."""
        if self.task.model.is_linear:
            return None
        product, rng = partial(here.hessian_product, exact=True), np.random.default_rng([self.task.seed, 7])
        right = rng.normal(size=len(here.gradient)) / np.sqrt(precondition(np.ones_like(here.gradient)))
        way = descend(
            product, precondition, right, lambda size: 1e-8 * size, math.inf, Limits(_PRODUCTS_FOR_A_SADDLE)
        ).downward
        return None if way is None else slide(here, way, float(way @ product(way)), tolerance)

    def _target(self, here: Cost, tolerance: float, size: float) -> float:
        """Far from the minimum, an exact step would be wasted, unless the cost is quadratic."""
        is_quadratic = self.task.is_least_squares and self.task.regularizer.is_quadratic
        share = 0.0 if is_quadratic else min(_LOOSEST**2, math.sqrt(size / (here.value or 1)))
        return max(share * size, 1e-6 * tolerance, 1e-24 * size)

    def _probes(self, cost: Cost) -> Floats:
        """Random vectors whose covariance is the error's Gauss-Newton Hessian."""
        roots, rng = square_roots(cost.point.bend), np.random.default_rng([self.task.seed, 5])
        signs = rng.choice([-1.0, 1.0], (_PROBES, *roots.shape[:2]))
        return np.array([cost.point.forward.vjp(each) for each in by_row(roots, signs)])

    def _probed_diagonal(self, cost: Cost) -> Floats:
        """Averaged over each layer in the units of its inputs."""
        layer, units = self.task.layout.layer, self.task.input_variances
        squares = np.square(self._probes(cost)).mean(axis=0)
        means = np.bincount(layer, squares / units)[layer] / np.bincount(layer)[layer]
        # With more weights than outputs to fit, most directions feel the regularizer alone.
        return np.asarray(units * means * min(cost.point.outputs.size / len(layer), 1))
