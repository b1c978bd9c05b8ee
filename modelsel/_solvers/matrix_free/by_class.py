"""Newton's method for many classes, preconditioned by a block of the Hessian for each class."""

import math

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._linalg.conjugate_gradients import Operator
from modelsel._objective.cost import Cost
from modelsel._solvers.matrix_free.solver import MatrixFreeNewton
from modelsel._solvers.matrix_free.trust_region import TrustRegion
from modelsel._solvers.newton.loop import Stepper

_FLOOR = 1e-10  # of the diagonal, so that twin columns leave a block positive definite
_STALE = 0.01  # of the cost: until it has fallen by so much, the curvature is about the same


class NewtonByClass(MatrixFreeNewton):
    """Newton's method for the softmax of a design matrix, under a separable regularizer."""

    def stepper(self, start: Cost, damping: float) -> Stepper:
        return TrustRegion(start, self.product, _Latest())

    def preconditioner(self, cost: Cost) -> Operator:
        return _BlockInverse(cost)


class _BlockInverse:
    """A preconditioner that inverts each class's block of the Hessian. Its arrays have a row for each class."""

    def __init__(self, cost: Cost) -> None:
        self._free, blocks = cost.free, cost.point.output_blocks
        free = cost.free.reshape(-1, len(blocks)).T
        decays = cost.penalty.diagonal().reshape(-1, len(blocks)).T
        diagonal = blocks.diagonal(axis1=1, axis2=2)
        decays = np.abs(decays) + _FLOOR * diagonal
        matrices = blocks * (free[:, :, None] & free[:, None, :])
        np.einsum("kii->ki", matrices)[:] += np.where(free & (decays > 0), decays, 1)
        self._inverses = np.linalg.inv(matrices)
        # The blocks miss that the error ignores a change which all classes share. Only the penalty resists
        # that, and the classes that cannot follow.
        in_common = np.where(free, decays, diagonal).sum(axis=0)
        self._in_common = np.where(in_common > 0, in_common, np.inf)

    def __call__(self, vector: Floats) -> Floats:
        padded = np.zeros(len(self._free))
        padded[self._free] = vector
        right = padded.reshape(-1, len(self._inverses)).T
        solution = (self._inverses @ right[:, :, None])[:, :, 0] + right.sum(axis=0) / self._in_common
        return np.asarray(solution.T.ravel()[self._free])


class _Latest:
    """The preconditioners of one minimization. Each costs several products, so it serves until it is stale."""

    _inverse: _BlockInverse

    def __init__(self) -> None:
        self._value = math.inf

    def __call__(self, cost: Cost) -> Operator:
        if cost.value <= (1 - _STALE) * self._value:
            self._value, self._inverse = cost.value, _BlockInverse(cost)
        return self._inverse
