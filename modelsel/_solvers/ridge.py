"""Linear least squares with a quadratic penalty: one factorization for all outputs that are alike."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._linalg.factors import Factor, Restricted, cholesky, factorize, submatrix
from modelsel._objective.gram_sample import GramSample
from modelsel._objective.moments import Moments, MomentSource
from modelsel._objective.penalty import Penalty
from modelsel._objective.sample import Sample
from modelsel._solvers.coordinates import Coordinates, FactorInWeights
from modelsel._solvers.dual.kernels import Kernels
from modelsel._solvers.solver import Solution, Solver


class RidgeSystem(NamedTuple):
    """Outputs that share their kept columns and their penalty P, which is a matrix or its diagonal."""

    outputs: list[int]
    kept: Bools
    penalty: Floats


class Ridge(Solver):
    """Solves `(xx + P) w = xy` for each output, where the penalty is `w' P w`.

    `kernels` serve the dual form, which leave-one-out also takes where columns outnumber rows.
    """

    def __init__(self, sample: Sample, kernels: Kernels) -> None:
        super().__init__(sample)
        self.kernels = kernels

    @property
    @abstractmethod
    def centres(self) -> tuple[Floats, Floats]:
        """The means of X and of y, or 0 without an intercept."""

    @abstractmethod
    def gram(self, kept: Bools) -> Floats:
        """`xx` over the kept columns, as a new array."""

    @abstractmethod
    def solve(self, system: RidgeSystem, kappa: Floats) -> tuple[Factor, Floats]:
        """A factor of `xx + P`, and the slopes with a column per output."""

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(
            self.task.biases, self.centres[0] if self.task.has_intercept else None, independent=True
        )

    def train(self, kappa: Floats, mask: Bools, start: Solution | None, max_steps: int) -> Solution:
        slopes, blocks = np.zeros((self.task.features.shape[1], self.task.n_outputs)), []
        for system in self.systems(kappa, mask):
            factor, slopes[:, system.outputs] = self.solve(system, kappa)
            blocks.append((system.outputs, factor))
        centred = np.concatenate([slopes.ravel(), self.centres[1][: len(self.task.biases)]])
        whole = FactorInWeights(PerOutput(blocks, slopes.shape, len(self.task.biases)), self.coordinates)
        return Solution(self.coordinates.to_weights(centred), True, whole)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights:
        factor = solution.factor or self.train(kappa, mask, None, 0).factor
        assert factor is not None
        return factor

    def systems(self, kappa: Floats, mask: Bools) -> Iterator[RidgeSystem]:
        shape = (self.task.features.shape[1], self.task.n_outputs)
        size = shape[0] * shape[1]
        penalty = Penalty(self.task, np.zeros(len(mask)), kappa)
        kept, decays = mask[:size].reshape(shape), penalty.diagonal()[:size].reshape(shape) / 2
        if not self.task.regularizer.is_separable:
            yield RidgeSystem([0], mask[:size], submatrix(penalty.dense()[:size, :size] / 2, mask[:size]))
            return
        alike: dict[bytes, list[int]] = {}
        for output in range(shape[1]):
            alike.setdefault(kept[:, output].tobytes() + decays[:, output].tobytes(), []).append(output)
        for outputs in alike.values():
            columns = kept[:, outputs[0]]
            yield RidgeSystem(outputs, columns, decays[columns, outputs[0]])

    def matrix(self, system: RidgeSystem) -> Floats:
        """`xx + P` over the kept columns, as a new array."""
        matrix = self.gram(system.kept)
        if system.penalty.ndim == 1:
            np.einsum("ii->i", matrix)[:] += system.penalty
        else:
            matrix += system.penalty
        return matrix

    def dense_factor(self, system: RidgeSystem, kappa: Floats) -> Factor:
        build = partial(self.matrix, system)
        factor = cholesky(build()) if (kappa < 0).any() else factorize(build)
        if factor is None:
            raise InputError(f"kappa={kappa[0]:g} is so far below 0 that the cost has no minimum.")
        return factor if system.kept.all() else Restricted(factor, system.kept)


class GramRidge(Ridge):
    """Ridge regression from the Gram matrix, which needs no pass over the rows after the first."""

    def __init__(self, sample: Sample, kernels: Kernels, source: MomentSource) -> None:
        super().__init__(sample, kernels)
        self._source = source

    @cached_property
    def moments(self) -> Moments:
        return (
            self.sample.moments if isinstance(self.sample, GramSample) else self._source.of(self.sample.rows)
        )

    @property
    def centres(self) -> tuple[Floats, Floats]:
        return self.moments.x_centre, self.moments.y_centre

    def gram(self, kept: Bools) -> Floats:
        return self._source.squares.copy(self.moments.xx) if kept.all() else submatrix(self.moments.xx, kept)

    def solve(self, system: RidgeSystem, kappa: Floats) -> tuple[Factor, Floats]:
        factor = self.dense_factor(system, kappa)
        return factor, factor.solve(self.moments.xy[:, system.outputs])


class PerOutput:
    """The Hessian in centred coordinates: `2 (xx + P)` for each output's slopes, and 2 for its bias.

    Outputs with the same penalty and mask share a factor.
    """

    def __init__(self, blocks: list[tuple[list[int], Factor]], shape: tuple[int, int], n_biases: int) -> None:
        self._blocks, self._shape, self._n_biases = blocks, shape, n_biases
        self.rank = n_biases + sum(len(outputs) * factor.rank for outputs, factor in blocks)

    def _solve_slopes(self, right: Floats) -> Floats:
        """`(xx + P)^-1 right`, for an array shaped (columns, outputs, ...)."""
        solution = np.zeros_like(right)
        if right.size:
            for outputs, factor in self._blocks:
                part = right[:, outputs]
                solution[:, outputs] = factor.solve(part.reshape(len(part), -1)).reshape(part.shape)
        return solution

    def solve(self, right: Floats) -> Floats:
        solution = right / 2
        slopes = solution[: len(right) - self._n_biases]
        slopes[:] = self._solve_slopes(slopes.reshape(*self._shape, *right.shape[1:])).reshape(slopes.shape)
        return solution

    def inverse_diagonal(self) -> Floats:
        diagonal = np.empty(self._shape)
        for outputs, factor in self._blocks:
            diagonal[:, outputs] = factor.inverse_diagonal()[:, None]
        return np.concatenate([diagonal.ravel(), np.ones(self._n_biases)]) / 2

    def log_determinant(self) -> float:
        halves = sum(len(outputs) * factor.log_determinant() for outputs, factor in self._blocks)
        return float(halves + self.rank * np.log(2))
