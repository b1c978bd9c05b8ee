"""Ridge regression and Newton's method, at a cost that is linear in the levels of a category."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.columns import column_means
from modelsel._linalg.conjugate_gradients import Operator
from modelsel._linalg.crossed import factor_of
from modelsel._linalg.eliminated import Eliminated
from modelsel._linalg.factors import Factor, Leading, submatrix
from modelsel._objective.cost import Cost
from modelsel._objective.point import Point
from modelsel._objective.sample import Sample
from modelsel._solvers.coordinates import Coordinates
from modelsel._solvers.elimination.partition import floored
from modelsel._solvers.elimination.sample import PartitionedSample
from modelsel._solvers.matrix_free.solver import FactoredNewton
from modelsel._solvers.ridge import Ridge, RidgeSystem
from modelsel._solvers.solver import Solution


class EliminationRidge(Ridge):
    """Ridge regression by elimination, which needs no pass over the training rows after the first."""

    sample: PartitionedSample

    @cached_property
    def centres(self) -> tuple[Floats, Floats]:
        task, sample = self.task, self.sample
        if not task.has_intercept:
            return np.zeros(task.features.shape[1]), np.zeros(task.n_outputs)
        means = sample.design.transposed_times(sample.shares[:, None])[:, 0]
        return means, column_means(task.data.targets, task.data.weights, sample.rows)

    def gram(self, kept: Bools) -> Floats:
        (gram,) = self.sample.design.grams(self.sample.shares[None], ones=False)
        return submatrix(gram - np.outer(self.centres[0], self.centres[0]), kept)

    def solve(self, system: RidgeSystem, kappa: Floats) -> tuple[Factor, Floats]:
        n_biases = int(self.task.has_intercept)
        kept = np.append(system.kept, np.ones(n_biases, dtype=bool))
        decays = np.zeros(len(kept))
        decays[np.flatnonzero(system.kept)] = system.penalty
        whole = factor_of(self._xx, floored(self.task, decays, self._xx.diagonal), kept)
        # Eliminating the bias too leaves the centred `xx + P`.
        factor = Leading(whole, n_biases)
        return factor, factor.solve(self._xy[:, system.outputs])

    def as_factored(self, point: Point, penalty_diagonal: Floats) -> Floats:
        by_column = penalty_diagonal.reshape(-1, self.task.n_outputs)
        return floored(self.task, by_column, 2 * self._xx.diagonal[:, None]).ravel()

    @cached_property
    def _xx(self) -> Arrowhead:
        return self.sample.gram(self.sample.shares)

    @cached_property
    def _xy(self) -> Floats:
        sample = self.sample
        return sample.design.transposed_times(sample.shares[:, None] * (sample.targets - self.centres[1]))


class EliminationNewton(FactoredNewton):
    """Newton's method by elimination, for one output and losses other than the squared error."""

    sample: PartitionedSample

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.task.biases, self.sample.partition.centre)

    @cached_property
    def centred(self) -> Sample:
        centre = self.coordinates.centre
        return (
            self.sample
            if centre is None
            else PartitionedSample(self.sample.partition, self.sample.rows, centre)
        )

    def convex_factor(self, cost: Cost) -> Eliminated:
        hessian = self.sample.gram(np.abs(cost.point.curvature).ravel())
        decays = floored(self.task, cost.penalty.diagonal(), hessian.diagonal)
        return factor_of(hessian.plus(*cost.penalty.links()), decays, cost.free)

    def product(self, cost: Cost, exact: bool) -> Operator:
        curvature = cost.point.curvature.ravel()
        if curvature.min() < 0 or not cost.point.is_by_row:
            return super().product(cost, exact)
        hessian, decays = (
            self.sample.gram(curvature).plus(*cost.penalty.links()),
            cost.penalty.diagonal()[cost.free],
        )
        return lambda vector: hessian.times(cost.padded(vector))[cost.free] + decays * vector

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float | None:
        """Count them under a penalty with links, which would otherwise be made dense."""
        if not self.task.has_sparse_hessian:
            return None
        factor = self.convex_factor(cost := self.cost(solution, kappa, mask))
        rows, columns, values = cost.penalty.links()
        by_penalty = (
            factor.inverse_entries(rows, columns) @ values
            + factor.inverse_diagonal() @ cost.penalty.diagonal()
        )
        return max(factor.rank - float(by_penalty), 0.0)

    def as_factored(self, point: Point, penalty_diagonal: Floats) -> Floats:
        curvatures = self.sample.partition.diagonal(self.sample.rows, np.abs(point.curvature).ravel())
        return floored(self.task, penalty_diagonal, curvatures)
