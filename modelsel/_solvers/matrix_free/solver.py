"""Newton's method by products with the Hessian."""

import math
from abc import abstractmethod
from functools import partial

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.blocks import BlockFactor, Blocks
from modelsel._linalg.conjugate_gradients import Operator, conjugate_gradients
from modelsel._linalg.factors import Factor
from modelsel._linalg.stacks import are_convex
from modelsel._objective import memory
from modelsel._objective.cost import Cost
from modelsel._runtime.deadline import check_time
from modelsel._solvers.coordinates import FactorInWeights
from modelsel._solvers.matrix_free.factor import ByProducts
from modelsel._solvers.matrix_free.probes import probes
from modelsel._solvers.matrix_free.trust_region import TrustRegion
from modelsel._solvers.newton.loop import Stepper
from modelsel._solvers.newton.scaling import has_known_units, pooled_by_layer
from modelsel._solvers.newton.solver import Newton
from modelsel._solvers.solver import Solution

_PRODUCTS_FOR_A_PROBE = 200
_PROBES_FOR_EACH_WEIGHT = 16  # where no layer averages their noise away
_MOST_WEIGHTS_TO_COUNT = 1000


class MatrixFreeNewton(Newton):
    def stepper(self, start: Cost, damping: float) -> Stepper:
        return TrustRegion(start, self.product, self.preconditioner)

    def product(self, cost: Cost, exact: bool) -> Operator:
        """Multiplication by the Hessian."""
        return partial(cost.hessian_product, exact=exact)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights:
        cost = self.cost(solution, kappa, mask)
        return FactorInWeights(ByProducts(cost, exact, self.preconditioner(cost), solution), self.coordinates)

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float | None:
        """Estimate the effective parameters of a large model, by Hutchinson's method with signs on the rows.

        The variance is at most twice their number, divided by the number of probes.
        """
        if len(mask) <= _MOST_WEIGHTS_TO_COUNT and memory.has_room(self.task, len(mask)):
            return None
        check_time()
        cost = self.cost(solution, kappa, mask)
        solve = partial(conjugate_gradients, self.product(cost, exact=False), self.preconditioner(cost))
        gains = [
            solve(probe[cost.free], lambda size: 1e-6 * size, math.inf, _PRODUCTS_FOR_A_PROBE).gain
            for probe in probes(cost.point)
        ]
        check_time()  # solves that were cut short count too few
        return 2 * float(np.mean(gains))

    def preconditioner(self, cost: Cost) -> Operator:
        """Division by about the diagonal of the Gauss-Newton Hessian."""
        diagonal = (np.abs(self._error_diagonal(cost)) + np.abs(cost.penalty.diagonal()))[cost.free]
        return partial(np.multiply, 1 / np.where(diagonal > 0, diagonal, 1))

    def _error_diagonal(self, cost: Cost) -> Floats:
        task, point = self.task, cost.point
        if task.has_design:
            return point.rough_diagonal()
        vectors = probes(point) if has_known_units(task) else probes(point, _PROBES_FOR_EACH_WEIGHT)
        diagonal = pooled_by_layer(task, np.square(vectors).mean(axis=0), np.ones_like(cost.free))
        # With more weights than outputs to fit, most directions feel the regularizer alone.
        return np.asarray(diagonal * min(point.outputs.size / task.n_weights, 1))


class FactoredNewton(MatrixFreeNewton):
    """Newton's method preconditioned by a cheap factor of the Hessian, so that a step takes one or two products."""

    @abstractmethod
    def convex_factor(self, cost: Cost) -> Factor:
        """A positive definite factor over all weights. It is the Hessian's own if the loss is convex."""

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights:
        cost = self.cost(solution, kappa, mask)
        if cost.point.is_by_row and are_convex(cost.point.curvature):
            return FactorInWeights(self.convex_factor(cost), self.coordinates)
        # Solves stay exact. Where a dense factor would be slow, the convex one stands in for its diagonal.
        stand_in = partial(self.convex_factor, cost) if len(mask) > _MOST_WEIGHTS_TO_COUNT else None
        by_products = ByProducts(cost, exact, self.preconditioner(cost), solution, stand_in)
        return FactorInWeights(by_products, self.coordinates)

    def preconditioner(self, cost: Cost) -> Operator:
        factor = self.convex_factor(cost)
        return lambda vector: factor.solve(cost.padded(vector))[cost.free]

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float | None:
        """Return None, since the factor can count the effective parameters exactly."""
        return None


class BlockwiseNewton(FactoredNewton):
    """Gauss-Newton steps with the blocks of the Hessian that the model gives."""

    def product(self, cost: Cost, exact: bool) -> Operator:
        blocks = _blocks(cost)
        return lambda vector: blocks.times(cost.padded(vector))[cost.free]

    def convex_factor(self, cost: Cost) -> Factor:
        return BlockFactor(_blocks(cost), cost.free)


def _blocks(cost: Cost) -> Blocks:
    return cost.point.hessian_blocks.plus_diagonal(cost.penalty.diagonal())
