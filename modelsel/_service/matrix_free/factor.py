"""Solves with a J that is known only by its products."""

import math
from functools import cached_property, partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, minres

from modelsel._interfaces.arrays import Floats
from modelsel._service import plan
from modelsel._service.cost import Cost
from modelsel._service.factors import Factor
from modelsel._service.matrix_free.conjugate import Operator, descend
from modelsel._service.trainer import Guess, Limits

_RESIDUAL = 1e-9
_MOST_PRODUCTS = 5000


class ByProducts:
    """What products cannot give comes from a dense factor, if that fits in memory."""

    def __init__(self, cost: Cost, exact: bool, precondition: Operator, guess: Guess) -> None:
        self._cost, self._exact, self._precondition, self._guess = cost, exact, precondition, guess
        self._product = partial(cost.hessian_product, exact=exact)
        self._can_be_dense = plan.fits(cost.task, len(cost.free))

    @property
    def rank(self) -> int:
        return self._dense.rank if self._can_be_dense else int(self._cost.free.sum())

    def solve(self, right: Floats) -> Floats:
        if right.ndim == 1:
            return self._cost.padded(self._solve(right[self._cost.free]))
        return self._dense.solve(right) if self._can_be_dense else np.apply_along_axis(self.solve, 0, right)

    def inverse_diagonal(self) -> Floats:
        return self._dense.inverse_diagonal()

    def log_determinant(self) -> float:
        return self._dense.log_determinant()

    @cached_property
    def _dense(self) -> Factor:
        return self._cost.dense_factor(self._exact)

    def _solve(self, right: Floats) -> Floats:
        start, residual = self._start(right)
        enough = _RESIDUAL**2 * float(right @ self._precondition(right))
        descent = descend(
            self._product, self._precondition, residual, lambda _: enough, math.inf, Limits(_MOST_PRODUCTS)
        )
        solution = start + descent.step
        if not descent.is_solution:  # short of a minimum J may be indefinite, which MINRES can take
            matrix, inverse = (
                LinearOperator((len(right),) * 2, each, dtype=float)
                for each in (self._product, self._precondition)
            )
            solution = minres(matrix, right, M=inverse, rtol=_RESIDUAL, maxiter=_MOST_PRODUCTS)[0]
        self._guess.offer(self._cost.padded(solution))
        return solution

    def _start(self, right: Floats) -> tuple[Floats, Floats]:
        """The best multiple of the solution at the fit before, and its residual."""
        if self._guess.earlier is not None:
            earlier = self._guess.earlier[self._cost.free]
            bent = self._product(earlier)
            if (curvature := earlier @ bent) > 0:
                multiple = earlier @ right / curvature
                return multiple * earlier, right - multiple * bent
        return np.zeros_like(right), right
