"""Training under a regularizer with a proximal step.

That step tells which weights leave 0. Damped Newton steps on the active weights do the rest.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.factors import Factor, Restricted, factorize
from modelsel._objective.active_hessian import ActiveHessian
from modelsel._objective.cost import Cost
from modelsel._objective.kinks import Kinks
from modelsel._objective.point_on import point_on
from modelsel._objective.sample import Sample
from modelsel._runtime.deadline import BudgetSpent, check_time
from modelsel._solvers.coordinates import FactorInWeights
from modelsel._solvers.matrix_free.probes import probes
from modelsel._solvers.newton.loop import TOLERANCE, rounding
from modelsel._solvers.newton.solver import Newton
from modelsel._solvers.proximal.face import Face
from modelsel._solvers.proximal.systems import (
    LEAST_DAMPING,
    DenseSystem,
    IterativeFactor,
    IterativeSystem,
    System,
)
from modelsel._solvers.solver import Solution
from modelsel._solvers.starts import Starts

_SURELY_FLAT = 1e-11  # of the tolerance: no Hessian that can be factored makes a gain of so little steepness
_FIRST_DAMPING = 1e-4
_MOST_DAMPING = 1e20
_MOST_DAMPING_AT_A_MINIMUM = 1e-6
_MOST_IDLE_STEPS = 20
_LOOSEST_RESIDUAL = 0.1
_PROXIMAL_STEPS = 0.25 ** np.arange(12)  # over the largest curvature


class ProximalNewton(Newton):
    """Trains a linear model under a penalty with kinks. `hessian_pays` says whether to factor a Hessian of a size."""

    def __init__(self, sample: Sample, starts: Starts, hessian_pays: Callable[[int], bool]) -> None:
        super().__init__(sample, starts)
        self._hessian_pays = hessian_pays

    def train(self, kappa: Floats, mask: Bools, start: Solution | None, max_steps: int) -> Solution:
        end, converged = self._minimize(self.first_cost(kappa, mask, start), max_steps)
        return Solution(self.coordinates.to_weights(end.point.weights), converged, point=end.point)

    def cold_start(self) -> Solution:
        return self._at_zero

    def active(self, solution: Solution, kappa: Floats, mask: Bools) -> Bools:
        return np.asarray(mask & ((solution.weights != 0) | ~self._kinks.at(kappa)))

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights:
        cost, hessian = self._on_active_weights(solution, kappa, mask)
        return FactorInWeights(Restricted(self._factor(hessian), cost.free), self.coordinates)

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float:
        cost, hessian = self._on_active_weights(solution, kappa, mask)
        factor = self._factor(hessian)
        if not hessian.penalty_product(np.sqrt(2.0 + np.arange(len(hessian.positions)))).any():
            return float(factor.rank)
        if self._hessian_pays(hessian.width):
            return float(np.trace(factor.solve(hessian.of_error())))
        return float(
            np.mean([each[cost.free] @ factor.solve(each[cost.free]) for each in probes(cost.point)])
        )

    @cached_property
    def _kinks(self) -> Kinks:
        return Kinks(self.task)

    @cached_property
    def _at_zero(self) -> Solution:
        return Solution(self.starts.zeros, converged=False, point=point_on(self.centred, self.starts.zeros))

    def _minimize(self, here: Cost, max_steps: int) -> tuple[Cost, bool]:
        kinked, damping, idle_steps = self._kinks.at(here.kappa), 0.0, 0
        with suppress(BudgetSpent):
            for _ in range(max_steps):
                check_time()
                face = Face(here, self._kinks, kinked, self.starts.curvatures)
                tolerance = TOLERANCE * here.value + self.negligible
                if face.steepness <= _SURELY_FLAT * tolerance or here.value <= self.negligible:
                    return here, self._is_minimum(here)
                if idle_steps > _MOST_IDLE_STEPS or not math.isfinite(face.steepness):
                    break
                system = self._system(face, damping, here.value)
                if not (descent := self._descend(here, face, system)):
                    break
                end, promise = descent
                if max(promise, face.steepness) <= tolerance and system.damping <= _MOST_DAMPING_AT_A_MINIMUM:
                    return end, self._is_minimum(end)
                idle_steps = idle_steps + 1 if here.value - end.value <= tolerance else 0
                here, damping = end, system.damping / 10 if system.damping >= _FIRST_DAMPING / 100 else 0.0
                if self._kinks.blocks is None and (idle_steps or damping):
                    here = self._proximal_step(here)
        return here, False

    def _is_minimum(self, flat: Cost) -> bool:
        """Tell whether a flat point is a minimum, and not a plateau of the loss."""
        return self.task.has_constant_hessian or flat.value <= self.negligible or flat.point.has_curvature

    def _proximal_step(self, here: Cost) -> Cost:
        """Take a proximal gradient step, which drops an undeclared block at once. Newton steps drop single weights."""
        task, point = self.task, here.point
        for step in _PROXIMAL_STEPS / self.starts.curvatures.max():
            moved = point.weights - step * point.gradient * here.free
            weights = task.regularizer.proximal(moved, here.kappa, task.layout, step)
            if (end := Cost(point_on(point.sample, weights), here.kappa, here.free)).value < here.value:
                return end
        return here

    def _system(self, face: Face, damping: float, cost: float) -> System:
        if self._hessian_pays(face.hessian.width):
            return DenseSystem(face.hessian, face.scales, damping)
        # Far from the minimum a rough step will do, and damping keeps it out of the Hessian's null space.
        distance = min(math.sqrt(face.steepness / cost), _LOOSEST_RESIDUAL)
        damping = max(damping, distance / 10, LEAST_DAMPING)
        return IterativeSystem(
            face.hessian, face.scales, damping, min(math.sqrt(distance), _LOOSEST_RESIDUAL)
        )

    def _descend(self, here: Cost, face: Face, system: System) -> tuple[Cost, float] | None:
        """Raise the damping until a step lowers the cost. Give its end, and the gain that it promised."""
        while system.damping < _MOST_DAMPING:
            step, promise = face.step(system)
            end = Cost(point_on(here.point.sample, here.point.weights + step), here.kappa, here.free)
            gain = here.value - end.value
            if gain > abs(promise) / 10 or max(abs(promise), -gain) <= rounding(here, self.negligible):
                return end, promise
            system.damping = max(10 * system.damping, _FIRST_DAMPING)
        return None

    def _on_active_weights(
        self, solution: Solution, kappa: Floats, mask: Bools
    ) -> tuple[Cost, ActiveHessian]:
        cost = self.cost(solution, kappa, self.active(solution, kappa, mask))
        return cost, ActiveHessian(cost.point, cost.penalty, self._kinks, np.flatnonzero(cost.free))

    def _factor(self, hessian: ActiveHessian) -> Factor:
        if self._hessian_pays(hessian.width):
            return factorize(hessian.dense)
        return IterativeFactor(hessian, self.starts.curvatures[hessian.positions])
