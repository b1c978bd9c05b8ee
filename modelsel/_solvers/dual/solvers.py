"""Training a wide linear model."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.predictors import has_several
from modelsel._linalg.columns import centred_and_scaled, column_means
from modelsel._linalg.factors import Factor, Leading, Restricted
from modelsel._linalg.stacks import square_roots
from modelsel._objective.cost import Cost
from modelsel._objective.point import Point
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task
from modelsel._solvers.coordinates import Coordinates
from modelsel._solvers.dual.kernels import Kernels
from modelsel._solvers.dual.woodbury import Woodbury
from modelsel._solvers.matrix_free.solver import FactoredNewton
from modelsel._solvers.ridge import Ridge, RidgeSystem
from modelsel._solvers.starts import Starts


class DualRidge(Ridge):
    """Ridge regression through the rows. Where a mask keeps fewer columns than rows, it factors those instead."""

    @cached_property
    def centres(self) -> tuple[Floats, Floats]:
        task, sample, centre = self.task, self.sample, self.kernels.centre
        if centre is None:
            return np.zeros(task.features.shape[1]), np.zeros(task.n_outputs)
        shift = self.kernels.design(sample.rows).transposed_times(sample.shares[:, None])[:, 0]
        return centre + shift, column_means(task.data.targets, task.data.weights, sample.rows)

    def gram(self, kept: Bools) -> Floats:
        scaled = self._scaled_columns(kept)
        return scaled.T @ scaled

    def solve(self, system: RidgeSystem, kappa: Floats) -> tuple[Factor, Floats]:
        sample = self.sample
        targets = np.sqrt(sample.shares)[:, None] * (sample.targets - self.centres[1])[:, system.outputs]
        if len(system.penalty) < len(targets):
            moments = np.zeros((len(system.kept), len(system.outputs)))
            moments[system.kept] = self._scaled_columns(system.kept).T @ targets
            factor = self.dense_factor(system, kappa)
            return factor, factor.solve(moments)
        if (kappa < 0).any():
            raise InputError(
                f"kappa={kappa[0]:g} is below 0, so with this many columns the cost has no minimum."
            )
        whole = dual_ridge(sample, self.kernels, system)
        # Eliminating the bias leaves the centred `xx + P`. Its own entry is the sum of the shares, 1.
        return Leading(whole, int(self.task.has_intercept)), whole.regress(targets)

    def as_factored(self, point: Point, penalty_diagonal: Floats) -> Floats:
        return _floored(self.task, penalty_diagonal, 2 * self.kernels.least_decays)

    def _scaled_columns(self, kept: Bools) -> Floats:
        columns = np.asarray(self.task.features[np.ix_(self.sample.rows, kept)], dtype=np.float64)
        return centred_and_scaled(columns, self.sample.shares, self.task.has_intercept)[1]


def dual_ridge(sample: Sample, kernels: Kernels, system: RidgeSystem) -> Woodbury:
    """Factor `xx + P` with the bias, through the rows."""
    inverse_decays = np.zeros((len(system.kept), 1))
    inverse_decays[system.kept, 0] = 1 / np.maximum(system.penalty, kernels.least_decays[system.kept])
    roots = np.sqrt(sample.shares)[:, None, None]
    return Woodbury(kernels, sample.rows, roots, inverse_decays, int(sample.task.has_intercept))


class DualNewton(FactoredNewton):
    """Newton's method through the rows, for losses other than the squared error."""

    def __init__(self, sample: Sample, starts: Starts, kernels: Kernels) -> None:
        super().__init__(sample, starts)
        self._kernels = kernels

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.task.biases, self._kernels.centre, self.task.has_redundant_bias)

    def as_factored(self, point: Point, penalty_diagonal: Floats) -> Floats:
        trace = max(np.abs(point.curvature_diagonal).sum(), 1e-100)
        return _floored(self.task, penalty_diagonal, trace * self._kernels.least_decays)

    def convex_factor(self, cost: Cost) -> Factor:
        task, point, size = self.task, cost.point, len(cost.free) - len(self.task.biases)
        inverse_decays = cost.free[:size] / self.as_factored(cost.point, cost.penalty.diagonal())[:size]
        dual = Woodbury(
            self._kernels,
            self.sample.rows,
            square_roots(point.convex_curvature() if has_several(task.loss) else point.curvature),
            inverse_decays.reshape(-1, task.n_outputs),
            int(cost.free[size:].sum()),
        )
        return Restricted(dual, cost.free | task.layout.penalized)


def _floored(task: Task, penalty_diagonal: Floats, by_column: Floats) -> Floats:
    """Raise the penalty's diagonal to a floor for each column, since the dual form divides by each decay."""
    return np.asarray(np.maximum(penalty_diagonal, task.by_weight(by_column, 0.0)))
