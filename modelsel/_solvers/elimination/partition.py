"""Sparse features, cut into the blocks that are eliminated and the border that is left."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead, Order, diagonal_blocks
from modelsel._linalg.columns import column_means, entry_counts, sparse_blocks
from modelsel._linalg.mixed import FULL, Mixed, scaled_rows
from modelsel._objective.task import Task

# Of a level's own curvature. The levels sum to the bias, so with less their difference is rounding error.
_LEAST_DECAY = 1e-10

_orders: WeakKeyDictionary[Task, Order] = WeakKeyDictionary()


def order_of(task: Task) -> Order:
    """The order in which the features are eliminated. A bias is one more column of the border, after them."""
    if task not in _orders:
        run, n_columns = task.disjoint_columns, task.features.shape[1]
        blocks = diagonal_blocks(task.features, run) or [np.arange(n_columns)[run]]
        _orders[task] = Order(blocks, n_columns + task.has_intercept)
    return _orders[task]


def floored(task: Task, decays: Floats, curvatures: Floats) -> Floats:
    """The decays, with a floor for those of the shaft, which has these curvatures."""
    raised, shaft = decays.copy(), order_of(task).shaft
    raised[shaft] = np.maximum(decays[shaft], _LEAST_DECAY * curvatures)
    return raised


class Partition:
    """All folds share it."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @property
    def centre(self) -> Floats | None:
        """What is taken off the features. Only full columns lose their means, so the others stay sparse."""
        return self._centred_border[1] if self._task.has_intercept else None

    def diagonal(self, rows: Ints, weights: Floats) -> Floats:
        """That of `gram`, at far less cost."""
        return np.asarray(self._squares @ np.bincount(rows, weights, self._shaft.shape[0]))

    def gram(self, rows: Ints, weights: Floats) -> Arrowhead:
        """The Gram matrix of the centred features on `rows`, which have these weights."""
        border, order = self._centred_border[0], order_of(self._task)
        by_row = np.asarray(np.bincount(rows, weights, border.shape[0]), dtype=np.float64)
        sums = csr_array(scaled_rows(self._shaft, by_row).T)
        return Arrowhead(
            order=order,
            diagonal=self._squares @ by_row,
            links=[sums[block] @ self._shaft[:, : block.start] for block in order.later_blocks],
            coupling=border.summed(sums).sorted_out(),
            corner=border.gram(by_row),
        )

    @cached_property
    def _shaft(self) -> Matrix:
        return self._task.features[:, order_of(self._task).shaft]

    @cached_property
    def _squares(self) -> Matrix:
        return self._shaft.power(2).T

    @cached_property
    def _centred_border(self) -> tuple[Mixed, Floats]:
        task, features = self._task, self._task.features
        border, centre = order_of(task).border, np.zeros(features.shape[1])
        columns = border[border < len(centre)]
        is_full = entry_counts(features)[columns] >= FULL * features.shape[0]
        full = columns[is_full]
        dense = np.ones((features.shape[0], len(full) + task.has_intercept))
        for rows, part in sparse_blocks(features):
            dense[rows, : len(full)] = part[:, full].toarray()
        if task.has_intercept:
            centre[full] = column_means(dense, task.data.weights, task.data.rows)[:-1]
            dense[:, :-1] -= centre[full]
        sparse_at = np.flatnonzero(~is_full)
        dense_at = np.delete(np.arange(len(border)), sparse_at)
        return Mixed(dense, features[:, columns[sparse_at]], dense_at, sparse_at), centre


class Grams:
    """The Gram matrices of some rows. The latest is kept, since a fit starts where the one before was factored."""

    def __init__(self, partition: Partition, rows: Ints) -> None:
        self._partition, self._rows = partition, rows
        self._latest: tuple[Floats, Arrowhead] | None = None

    @property
    def centre(self) -> Floats | None:
        return self._partition.centre

    def diagonal(self, weights: Floats) -> Floats:
        return self._partition.diagonal(self._rows, weights)

    def under(self, weights: Floats) -> Arrowhead:
        latest = self._latest
        if latest is None or not (latest[0] is weights or np.array_equal(latest[0], weights)):
            self._latest = latest = weights, self._partition.gram(self._rows, weights)
        return latest[1]
