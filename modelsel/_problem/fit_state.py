"""What the core knows of a fit, beyond what `Fit` shows."""

from functools import cached_property
from typing import TYPE_CHECKING

import attrs

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._objective.penalty import Penalty
from modelsel._objective.point import Point
from modelsel._objective.point_on import point_on
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task
from modelsel._solvers.choice import Solvers
from modelsel._solvers.solver import Solution, Solver

if TYPE_CHECKING:
    from modelsel._problem.marginal.laplace import Laplace


@attrs.frozen(eq=False, slots=False)
class FitState:
    solvers: Solvers
    solver: Solver
    held_out: Sample | None
    kappa: Floats
    mask: Bools
    solution: Solution
    marginal: "Laplace | None" = None  # if the weights are those of a marginal likelihood

    @property
    def task(self) -> Task:
        return self.solver.task

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty(self.task, self.solution.weights, self.kappa)

    @cached_property
    def training(self) -> Point:
        point = self.solution.point
        if point is not None and point.sample is self.solver.sample:
            return point
        return point_on(self.solver.sample, self.solution.weights)

    @cached_property
    def validation(self) -> Point:
        if self.held_out is None:
            raise InputError(
                "This fit trained on all rows, so it has no validation error or derivatives of it."
            )
        return point_on(self.held_out, self.solution.weights)

    def without_caches(self) -> "FitState":
        return attrs.evolve(self, solution=self.solution.without_caches())
