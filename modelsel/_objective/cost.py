"""The training cost, error plus penalty, as an optimizer sees it: a function of the free weights."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.factors import Factor, Restricted, factorize, submatrix
from modelsel._objective.penalty import Penalty
from modelsel._objective.point import Point
from modelsel._objective.point_on import point_on


class Cost:
    """The cost at one point. Vectors and matrices here have entries for the free weights alone."""

    def __init__(self, point: Point, kappa: Floats, free: Bools) -> None:
        self.point, self.kappa, self.free = point, kappa, free
        self.task = point.sample.task
        self.penalty = Penalty(self.task, point.weights, kappa)

    @cached_property
    def value(self) -> float:
        """The cost, or infinity where a wild step has overflowed, so that every comparison rejects that step."""
        with np.errstate(all="ignore"):
            value = self.point.error + self.penalty.value()
        return value if np.isfinite(value) else np.inf

    @cached_property
    def gradient(self) -> Floats:
        return (self.point.gradient + self.penalty.gradient())[self.free]

    def hessian(self, exact: bool) -> Floats:
        """Build the cost's Hessian as a new array, which the caller may overwrite."""
        matrix = self.point.hessian(exact).copy()
        self.penalty.add_to(matrix)
        return matrix if self.free.all() else submatrix(matrix, self.free)

    def hessian_product(self, vector: Floats, exact: bool) -> Floats:
        tangent = self.padded(vector)
        return (self.point.hessian_product(tangent, exact) + self.penalty.matvec(tangent))[self.free]

    def dense_factor(self, exact: bool) -> Factor:
        """Factor the cost's Hessian. The factor takes and gives vectors over all weights."""
        return Restricted(factorize(lambda: self.hessian(exact)), self.free)

    def padded(self, vector: Floats) -> Floats:
        """Extend `vector` to all weights, with 0 for those that are not free."""
        whole = np.zeros(len(self.free))
        whole[self.free] = vector
        return whole

    def moved(self, step: Floats) -> "Cost":
        weights = self.point.weights.copy()
        weights[self.free] += step
        return Cost(point_on(self.point.sample, weights), self.kappa, self.free)
