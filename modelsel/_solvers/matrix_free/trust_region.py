"""Truncated Newton steps, kept short by a trust region (Steihaug, 1983)."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from modelsel._linalg.conjugate_gradients import Operator, conjugate_gradients
from modelsel._objective.cost import Cost
from modelsel._runtime.deadline import is_out_of_time
from modelsel._solvers.matrix_free.probes import probes
from modelsel._solvers.newton.loop import Descent, Standstill, slide

_MOST_PRODUCTS = 1000  # in one step
_PRODUCTS_FOR_A_SADDLE = 50
_LOOSEST = 0.1  # a step's residual, as a share of the gradient


class TrustRegion:
    """The state of one minimization. The radius is in the norm of the preconditioner."""

    damping = None

    def __init__(
        self,
        start: Cost,
        product: Callable[[Cost, bool], Operator],
        preconditioner: Callable[[Cost], Operator],
    ) -> None:
        self._radius = math.sqrt(start.value) * (1e3 if start.task.model.is_linear else 1)
        self._product, self._preconditioner = product, preconditioner

    def step(self, here: Cost, exact: bool, tolerance: float) -> Descent | Standstill | None:
        product, precondition = self._product(here, exact), self._preconditioner(here)
        target = partial(_residual_target, here, tolerance)
        while not is_out_of_time():
            found = conjugate_gradients(
                product, precondition, -here.gradient, target, self._radius, _MOST_PRODUCTS
            )
            if not math.isfinite(found.gain):
                break
            end = here.moved(found.step)
            if found.gain <= tolerance:
                return Standstill(end, found.gain if found.is_solution else math.inf, _has_idle_weight(here))
            agreement = (here.value - end.value) / found.gain
            if agreement < 0.25:
                self._radius = found.length / 3
            elif agreement > 0.75:
                self._radius = max(self._radius, 2 * found.length)
            if agreement > 0:
                return Descent(end, found.is_solution)
        return None

    def standstill(self, here: Cost, tolerance: float) -> None:
        """Return None: without a factor, only a new solve can tell whether this is a standstill."""

    def leave_saddle(self, here: Cost, tolerance: float) -> Cost | None:
        """Look for negative curvature from a random vector, since the gradient has no part along an idle unit."""
        if here.task.model.is_linear:
            return None
        product, precondition = self._product(here, True), self._preconditioner(here)
        rng = np.random.default_rng([here.task.seed, 7])
        scales = np.sqrt(np.abs(precondition(np.ones_like(here.gradient))))
        right = rng.normal(size=len(here.gradient)) / scales
        way = conjugate_gradients(
            product, precondition, right, lambda size: 1e-8 * size, math.inf, _PRODUCTS_FOR_A_SADDLE
        ).negative_curvature
        lower = None if way is None else slide(here, way, float(way @ product(way)), tolerance)
        self._radius = math.sqrt(lower.value) if lower else self._radius
        return lower


def _residual_target(here: Cost, tolerance: float, size: float) -> float:
    """Choose the residual to stop at. Far from the minimum an exact step is wasted, unless the cost is quadratic."""
    is_quadratic = here.task.has_constant_hessian and here.task.regularizer.is_quadratic
    share = 0.0 if is_quadratic else min(_LOOSEST**2, math.sqrt(size / (here.value or 1)))
    return max(share * size, 1e-6 * tolerance, 1e-24 * size)


def _has_idle_weight(here: Cost) -> bool:
    """Whether some weight moves neither the outputs nor the penalty. Products show no other singularity."""
    if here.task.model.is_linear:
        return False
    is_felt = probes(here.point).any(axis=0) | (here.penalty.diagonal() != 0)
    return not is_felt[here.free].all()
