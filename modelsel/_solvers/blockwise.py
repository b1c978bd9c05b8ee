"""Gauss-Newton steps with the blocks of the Hessian that the model gives."""

from modelsel._linalg.blocks import BlockFactor, Blocks
from modelsel._linalg.conjugate_gradients import Operator
from modelsel._linalg.factors import Factor
from modelsel._objective.cost import Cost
from modelsel._solvers.matrix_free.solver import FactoredNewton


class BlockwiseNewton(FactoredNewton):
    def product(self, cost: Cost, exact: bool) -> Operator:
        blocks = _blocks(cost)
        return lambda vector: blocks.times(cost.padded(vector))[cost.free]

    def convex_factor(self, cost: Cost) -> Factor:
        return BlockFactor(_blocks(cost), cost.free)


def _blocks(cost: Cost) -> Blocks:
    return cost.point.hessian_blocks.plus_diagonal(cost.penalty.diagonal())
