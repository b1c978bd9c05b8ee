"""Solves with a Hessian that is known only by its products."""

import math
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, minres

from modelsel._interfaces.arrays import Floats
from modelsel._linalg.conjugate_gradients import Operator, conjugate_gradients
from modelsel._linalg.factors import DenseFallback, Factor
from modelsel._objective import memory
from modelsel._objective.cost import Cost
from modelsel._runtime.deadline import is_out_of_time
from modelsel._solvers.solver import Solution

_RESIDUAL = 1e-9
_MOST_PRODUCTS = 5000
_ROUGH_RESIDUAL = 1e-3
_MOST_ROUGH_PRODUCTS = 200


class ByProducts(DenseFallback):
    """A factor that solves by products with the Hessian. The rest comes from a dense factor, if that fits in memory."""

    def __init__(
        self,
        cost: Cost,
        exact: bool,
        precondition: Operator,
        solution: Solution,
        stand_in: Callable[[], Factor] | None = None,
    ) -> None:
        super().__init__(stand_in or partial(cost.dense_factor, exact))
        self._has_stand_in = stand_in is not None
        self._cost, self._precondition = cost, precondition
        self._warm_start, self._converged = solution.warm_start, solution.converged
        self._product = partial(cost.hessian_product, exact=exact)
        self._can_be_dense = memory.has_room(cost.task, len(cost.free)) and not stand_in

    @property
    def rank(self) -> int:
        return self.dense.rank if self._can_be_dense else int(self._cost.free.sum())

    def solve(self, right: Floats) -> Floats:
        if right.ndim == 1 and (self._has_stand_in or "dense" not in vars(self)):
            return self._cost.padded(self._solve(right[self._cost.free]))
        return self.dense.solve(right) if self._can_be_dense else np.apply_along_axis(self.solve, 0, right)

    def _solve(self, right: Floats) -> Floats:
        start, residual = self._start(right)
        # Short of a minimum, no derivative in kappa is more than rough.
        share, most = (
            (_RESIDUAL, _MOST_PRODUCTS) if self._converged else (_ROUGH_RESIDUAL, _MOST_ROUGH_PRODUCTS)
        )
        enough = share**2 * float(right @ self._precondition(right))
        found = conjugate_gradients(
            self._product, self._precondition, residual, lambda _: enough, math.inf, most
        )
        solution = start + found.step
        if found.is_solution:
            self._warm_start.offer(self._cost.padded(solution))
        elif self._converged and not is_out_of_time():
            return self._solve_singular(right)
        return solution

    def _solve_singular(self, right: Floats) -> Floats:
        if self._can_be_dense:
            return self.dense.solve(self._cost.padded(right))[self._cost.free]
        warnings.warn(
            "The Hessian is singular or nearly so, and a solve with it is only rough. Use a larger kappa.",
            stacklevel=1,
        )
        matrix, inverse = (
            LinearOperator((len(right),) * 2, each, dtype=float)
            for each in (self._product, self._precondition)
        )
        return np.asarray(
            minres(matrix, right, M=inverse, rtol=_ROUGH_RESIDUAL, maxiter=_MOST_ROUGH_PRODUCTS)[0]
        )

    def _start(self, right: Floats) -> tuple[Floats, Floats]:
        """The best multiple of the solution at the fit before, and its residual."""
        if self._warm_start.earlier is not None:
            earlier = self._warm_start.earlier[self._cost.free]
            image = self._product(earlier)
            if (curvature := earlier @ image) > 0:
                multiple = earlier @ right / curvature
                return multiple * earlier, right - multiple * image
        return np.zeros_like(right), right
