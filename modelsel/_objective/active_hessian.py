"""The Hessian of a linear model's cost over a few of its weights, at a cost that follows their number."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._models.linear_pass import LinearPass
from modelsel._objective import memory
from modelsel._objective.kinks import Kinks
from modelsel._objective.penalty import Penalty
from modelsel._objective.point import Point

_MOST_WEIGHTS_FOR_ONE_HESSIAN = 500  # a constant Hessian over so few is built once, and then cut


class ActiveHessian:
    """The cost's Hessian over the weights at the sorted `positions`. Vectors and matrices cover only those."""

    def __init__(self, point: Point, penalty: Penalty, kinks: Kinks, positions: Ints) -> None:
        self._point, self._penalty, self._kinks, self.positions = point, penalty, kinks, positions
        self._task = point.task

    @property
    def width(self) -> int:
        """The size of the matrix that `dense` builds on the way."""
        n_outputs = self._task.n_outputs
        return (
            len(self.positions) if n_outputs == 1 else n_outputs * len(np.unique(self.positions // n_outputs))
        )

    def dense(self) -> Floats:
        """Build the Hessian of the error plus the penalty, as a new array."""
        matrix = self.of_error()
        if self._kinks.are_single:
            np.einsum("ii->i", matrix)[:] += self._penalty_diagonal
        else:
            matrix += self._of_penalty()
        return matrix

    def of_error(self) -> Floats:
        """Build the Hessian of the error alone, as a new array."""
        task, point = self._task, self._point
        is_small = task.n_weights <= _MOST_WEIGHTS_FOR_ONE_HESSIAN and memory.has_room(task, task.n_weights)
        if not task.has_design or task.data.is_sample or (task.has_constant_hessian and is_small):
            return point.hessian(exact=False).take(self.positions, axis=0).take(self.positions, axis=1)
        forward, places = self._narrow_pass
        matrix = point.hessian_through(forward)
        return matrix if len(places) == len(matrix) else matrix.take(places, axis=0).take(places, axis=1)

    def product(self, vector: Floats) -> Floats:
        if not self._task.has_design:
            by_error = self._point.hessian_product(self.padded(vector), exact=False)[self.positions]
            return by_error + self.penalty_product(vector)
        forward, places = self._narrow_pass
        tangent = np.zeros(len(forward.weights))
        tangent[places] = vector
        by_error = self._point.product_through(forward, tangent)[places]
        return by_error + self.penalty_product(vector)

    def penalty_product(self, vector: Floats) -> Floats:
        if self._kinks.are_single:
            return self._penalty_diagonal * vector
        return self._penalty.matvec(self.padded(vector))[self.positions]

    def rough_diagonal(self) -> Floats:
        """Approximate the diagonal for a preconditioner. Without a design matrix, it has only the penalty's part."""
        if not self._task.has_design:
            return np.abs(self._penalty_diagonal)
        forward, places = self._narrow_pass
        return np.abs(forward.hessian_diagonal(self._point.curvature)[places]) + np.abs(
            self._penalty_diagonal
        )

    def padded(self, vector: Floats) -> Floats:
        """Extend `vector` to all weights, with 0 for the inactive ones."""
        whole = np.zeros(self._task.n_weights)
        whole[self.positions] = vector
        return whole

    @cached_property
    def _narrow_pass(self) -> tuple[LinearPass, Ints]:
        """The model on the columns that these weights read, and their places among its weights."""
        task, design = self._task, self._point.sample.design
        columns, outputs = np.divmod(self.positions, task.n_outputs)
        is_first = np.diff(columns, prepend=-1) > 0
        read = columns[is_first & (columns < design.n_columns)]
        weights = np.zeros((len(read) + task.has_intercept) * task.n_outputs)
        forward = LinearPass(task.model, weights, design.of_columns(read), task.has_intercept)
        return forward, (np.cumsum(is_first) - 1) * task.n_outputs + outputs

    @cached_property
    def _penalty_diagonal(self) -> Floats:
        """The diagonal of the penalty's Hessian: exact for single weights, and else each block's estimated mean."""
        if self._kinks.are_single:
            return self._penalty.matvec(np.ones(self._task.n_weights))[self.positions]
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(self.positions))
        return self._kinks.means(signs * self.penalty_product(signs), self.positions)

    def _of_penalty(self) -> Floats:
        """Build the penalty's Hessian. Blocks do not interact, so one product gives a column of each."""
        known = self._kinks.blocks
        blocks = np.zeros_like(self.positions) if known is None else known[self.positions]
        together = blocks[:, None] == blocks
        ranks = np.tril(together, -1).sum(axis=1)
        products = [self.penalty_product(1.0 * (ranks == rank)) for rank in range(ranks.max(initial=0) + 1)]
        return np.asarray(together * np.array(products)[ranks])
