"""Newton's equations over the active weights, held as a matrix or by products."""

import math
from typing import Protocol

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.conjugate_gradients import conjugate_gradients
from modelsel._linalg.factors import DenseFallback, cholesky, factorize, submatrix
from modelsel._objective.active_hessian import ActiveHessian

LEAST_DAMPING = 1e-10
_MOST_PRODUCTS_FOR_A_STEP = 200
_MOST_PRODUCTS = 2000
_RESIDUAL = 1e-8
_DAMPING_OF_AN_INVERSE = 1e-8  # twin columns can both be active, and then there is no inverse without it


class System(Protocol):
    """A Hessian plus a damping times `scales`, which has the units of its diagonal."""

    damping: float

    @property
    def most_solves(self) -> float:
        """How many solves are worth making for one step."""

    def times(self, rows: Floats) -> Floats: ...

    def solve(self, right: Floats, free: Bools) -> Floats:
        """Solve over the `free` weights, with 0 for the others. This may raise the damping."""


class DenseSystem:
    most_solves = math.inf

    def __init__(self, hessian: ActiveHessian, scales: Floats, damping: float) -> None:
        self._matrix, self._scales, self.damping = hessian.dense(), scales, damping

    def times(self, rows: Floats) -> Floats:
        return rows @ self._matrix + self.damping * self._scales * rows

    def solve(self, right: Floats, free: Bools) -> Floats:
        solution = np.zeros(len(right))
        while self.damping < math.inf:
            matrix = submatrix(self._matrix, free)
            if self.damping:
                np.einsum("ii->i", matrix)[:] += self.damping * self._scales[free]
            if factor := cholesky(matrix):
                solution[free] = factor.solve(right[free])
                break
            # Where the matrix is singular, the step then follows the null space until a weight reaches 0.
            self.damping = max(30 * self.damping, LEAST_DAMPING)
        return solution


class IterativeSystem:
    """A system that is solved by conjugate gradients, up to the share `residual` of the right side."""

    most_solves = 3

    def __init__(self, hessian: ActiveHessian, scales: Floats, damping: float, residual: float) -> None:
        self._hessian, self._scales, self.damping, self._residual = hessian, scales, damping, residual
        diagonal = hessian.rough_diagonal()
        self._diagonal = np.where(diagonal > LEAST_DAMPING * scales, diagonal, scales)

    def times(self, rows: Floats) -> Floats:
        return np.apply_along_axis(self._hessian.product, -1, rows) + self.damping * self._scales * rows

    def solve(self, right: Floats, free: Bools, most: int = _MOST_PRODUCTS_FOR_A_STEP) -> Floats:
        while True:
            found = conjugate_gradients(
                lambda vector: (self._hessian.product(vector) + self.damping * self._scales * vector) * free,
                lambda vector: vector / (self._diagonal + self.damping * self._scales),
                right * free,
                lambda size: self._residual**2 * size,
                math.inf,
                most,
            )
            if found.negative_curvature is None or self.damping == math.inf:
                return found.step
            self.damping = max(30 * self.damping, LEAST_DAMPING)


class IterativeFactor(DenseFallback):
    """A factor that solves by products. Anything more builds a dense factor."""

    def __init__(self, hessian: ActiveHessian, scales: Floats) -> None:
        super().__init__(lambda: factorize(hessian.dense))
        self._system = IterativeSystem(hessian, scales, _DAMPING_OF_AN_INVERSE, _RESIDUAL)
        self._size = len(scales)

    @property
    def rank(self) -> int:
        return self._size

    def solve(self, right: Floats) -> Floats:
        return np.apply_along_axis(
            self._system.solve, 0, right, np.ones(self.rank, dtype=bool), _MOST_PRODUCTS
        )
