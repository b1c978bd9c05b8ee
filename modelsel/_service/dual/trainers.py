"""Training a wide linear model."""

from functools import cached_property, partial

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._service.basis import Basis, Rebased
from modelsel._service.blocks import as_blocks, square_roots
from modelsel._service.columns import centred_and_scaled, column_means
from modelsel._service.cost import Cost
from modelsel._service.dual.kernels import Kernels
from modelsel._service.dual.woodbury import Woodbury
from modelsel._service.factors import Factor, Leading, Restricted
from modelsel._service.least_squares import LeastSquares, Ridge
from modelsel._service.matrix_free.conjugate import Operator
from modelsel._service.matrix_free.trainer import MatrixFree
from modelsel._service.origin import Origin
from modelsel._service.passes import Design
from modelsel._service.sample import Point, Sample
from modelsel._service.task import Task
from modelsel._service.trainer import Solution


class DualRidge(LeastSquares):
    """Where a mask keeps fewer columns than there are rows, it factors those columns instead."""

    def __init__(self, sample: Sample, kernels: Kernels) -> None:
        super().__init__(sample)
        self._kernels = kernels

    @cached_property
    def _design(self) -> Design:
        return Design(self.task.X, self.sample.rows, self._kernels.centre)

    @cached_property
    def centres(self) -> tuple[Floats, Floats]:
        task, sample, centre = self.task, self.sample, self._kernels.centre
        if centre is None:
            return np.zeros(task.X.shape[1]), np.zeros(task.n_outputs)
        shift = self._design.transposed_times(sample.shares[:, None])[:, 0]
        return centre + shift, column_means(task.targets, task.row_weights, sample.rows)

    def gram(self, kept: Bools) -> Floats:
        scaled = self._scaled_columns(kept)
        return scaled.T @ scaled

    def solve(self, ridge: Ridge, kappa: Floats) -> tuple[Factor, Floats]:
        task, sample = self.task, self.sample
        roots = np.sqrt(sample.shares)[:, None]
        targets = roots * (sample.targets - self.centres[1])[:, ridge.outputs]
        if len(ridge.penalty) < len(targets):
            moments = np.zeros((len(ridge.kept), len(ridge.outputs)))
            moments[ridge.kept] = self._scaled_columns(ridge.kept).T @ targets
            factor = self.dense_factor(ridge, kappa)
            return factor, factor.solve(moments)
        if (kappa < 0).any():
            raise InputError(
                f"kappa={kappa[0]:g} is below 0, so with this many columns the cost has no minimum."
            )
        gives, n_biases = np.zeros((len(ridge.kept), 1)), int(task.has_intercept)
        gives[ridge.kept, 0] = 1 / np.maximum(ridge.penalty, self._kernels.least_decays[ridge.kept])
        whole = Woodbury(self._design, self._kernels, roots[:, :, None], gives, n_biases)
        # Eliminating the bias leaves the centred `xx + P`. Its own entry is the sum of the shares, 1.
        return Leading(whole, n_biases), whole.regress(targets)

    def as_factored(self, point: Point, stiffness: Floats) -> Floats:
        return _floored(self.task, stiffness, 2 * self._kernels.least_decays)

    def _scaled_columns(self, kept: Bools) -> Floats:
        columns = np.asarray(self.task.X[np.ix_(self.sample.rows, kept)], dtype=np.float64)
        return centred_and_scaled(columns, self.sample.shares, self.task.has_intercept)[1]


class DualNewton(MatrixFree):
    """For other losses. The dual factor is the preconditioner, so a Newton step takes one or two products."""

    def __init__(self, sample: Sample, origin: Origin, kernels: Kernels) -> None:
        super().__init__(sample, origin)
        self._kernels = kernels

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.task.biases, self._kernels.centre, self._origin.has_redundant_bias)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> Rebased:
        cost = self._cost(solution, kappa, mask)
        bend, roots = as_blocks(cost.point.bend), square_roots(cost.point.bend)
        if np.abs(roots @ roots.mT - bend).max() > 1e-12 * bend.max():  # a loss that is not convex
            return super().factor(solution, kappa, mask, exact)
        return Rebased(self._dual(cost), self.basis)

    def preconditioner(self, cost: Cost) -> Operator:
        return partial(_solve_free, self._dual(cost), cost)

    def as_factored(self, point: Point, stiffness: Floats) -> Floats:
        bend = max(np.abs(as_blocks(point.bend).diagonal(axis1=1, axis2=2)).sum(), 1e-100)
        return _floored(self.task, stiffness, bend * self._kernels.least_decays)

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> None:
        """They can be counted."""

    def _dual(self, cost: Cost) -> Factor:
        task, size = self.task, len(cost.free) - len(self.task.biases)
        gives = cost.free[:size] / self.as_factored(cost.point, cost.penalty.diagonal())[:size]
        design, roots = Design(task.X, self.sample.rows, self.basis.centre), square_roots(cost.point.bend)
        dual = Woodbury(
            design, self._kernels, roots, gives.reshape(-1, task.n_outputs), int(cost.free[size:].sum())
        )
        return Restricted(dual, cost.free | task.layout.penalized)


def _solve_free(factor: Factor, cost: Cost, vector: Floats) -> Floats:
    return factor.solve(cost.padded(vector))[cost.free]


def _floored(task: Task, stiffness: Floats, by_column: Floats) -> Floats:
    """The dual form divides by each decay, so it cannot take one of nearly 0."""
    return np.asarray(np.maximum(stiffness, np.append(by_column, 0.0)[task.layout.input]))
