"""Sparse features, cut into the blocks that are eliminated and the border that is left."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.columns import column_means, entry_counts, pattern_of, sparse_blocks, spread
from modelsel._linalg.mixed import FULL, Mixed, scaled_rows
from modelsel._linalg.order import Order
from modelsel._objective.task import Task

# Of a level's own curvature. The levels sum to the bias, so with less their difference is rounding error.
_LEAST_DECAY = 1e-10
_ROWS_FOR_A_CENTRE = 1000  # any centre near the mean keeps the digits


def floored(task: Task, decays: Floats, curvatures: Floats) -> Floats:
    """The decays, with a floor for those of the shaft, which has these curvatures."""
    raised, shaft = decays.copy(), task.elimination_order.shaft
    raised[shaft] = np.maximum(decays[shaft], _LEAST_DECAY * curvatures)
    return raised


class Partition:
    """The features, split into eliminated blocks and a centred border. All folds share one."""

    def __init__(self, task: Task, uncentred: Bools | None = None) -> None:
        self.task, self._uncentred = task, uncentred

    @property
    def centre(self) -> Floats | None:
        """What is taken off the features. Only full columns lose their means, so the others stay sparse."""
        return self._centred_border[1] if self.task.has_intercept else None

    @property
    def full_columns(self) -> Ints:
        """The positions of those that are held dense, with any bias."""
        return self._order.border[self._centred_border[0].dense_at]

    def times(self, columns: Floats, centre: Floats | None) -> Floats:
        """The product of the features less any `centre`."""
        order, (border, own_centre) = self._order, self._centred_border
        if self.task.has_intercept:
            columns = np.vstack([columns, (own_centre if centre is None else own_centre - centre) @ columns])
        product = border.times(columns[order.border])
        product += self._shaft @ columns[order.shaft]
        return product

    def transposed_times(self, columns: Floats, centre: Floats | None) -> Floats:
        order, (border, own_centre) = self._order, self._centred_border
        product = np.empty((order.size, columns.shape[1]))
        product[order.border], product[order.shaft] = (
            border.transposed_times(columns),
            self._members @ columns,
        )
        if not self.task.has_intercept:
            return product
        shift = own_centre if centre is None else own_centre - centre
        return np.asarray(product[:-1] + np.outer(shift, product[-1]))

    def diagonal(self, rows: Ints, weights: Floats) -> Floats:
        """Return the diagonal of the eliminated blocks without forming the Gram matrix."""
        return np.asarray(self._squares @ spread(weights, rows, self._shaft.shape[0]))

    def gram(self, rows: Ints, weights: Floats) -> Arrowhead:
        """The Gram matrix of the centred features on `rows`, which have these weights."""
        border = self._centred_border[0]
        by_row = spread(weights, rows, border.shape[0])
        sums = scaled_rows(
            self._shaft, by_row
        ).T  # as CSC it reads the border in order, which is twice as fast
        return Arrowhead(
            order=self._order,
            diagonal=self._squares @ by_row,
            links=[members @ scaled_rows(before, by_row) for members, before in self._linked],
            coupling=border.summed(sums).sorted_out(),
            corner=border.gram(by_row),
        )

    def coupled_pairs(self) -> Ints:
        """A column for each pair of positions that has an entry in `gram`, even if its terms cancel."""
        order, border = self._order, self._centred_border[0]
        sparse = pattern_of(hstack([self._shaft, border.sparse], format="csr"))
        positions = np.concatenate([order.shaft, order.border[border.sparse_at]])
        with_full = np.meshgrid(order.border[border.dense_at], np.arange(order.size))
        return np.hstack([positions[np.array((sparse.T @ sparse).nonzero())], np.reshape(with_full, (2, -1))])

    @cached_property
    def _order(self) -> Order:
        return self.task.elimination_order

    @cached_property
    def _shaft(self) -> Matrix:
        """The eliminated columns. They are sorted, or SciPy would sort indices that other matrices share in place."""
        return self.task.features[:, self._order.shaft].sorted_indices()

    @cached_property
    def _members(self) -> Matrix:
        return self._shaft.T

    @cached_property
    def _squares(self) -> Matrix:
        return self._shaft.power(2).T

    @cached_property
    def _linked(self) -> list[tuple[Matrix, Matrix]]:
        """For each block but the first: a row for each of its columns, and the columns before it."""
        shaft = self._shaft
        return [(csr_array(shaft[:, block].T), shaft[:, : block.start]) for block in self._order.spans[1:]]

    @cached_property
    def _centred_border(self) -> tuple[Mixed, Floats]:
        task, features = self.task, self.task.features
        border, centre = self._order.border, np.zeros(features.shape[1])
        columns = border[border < len(centre)]
        is_full = entry_counts(features)[columns] >= FULL * features.shape[0]
        full = columns[is_full]
        if task.has_intercept:
            some = task.data.rows[:: len(task.data.rows) // _ROWS_FOR_A_CENTRE + 1]
            table = features[some][:, full].toarray()
            centre[full] = column_means(table, task.data.weights[some], np.arange(len(some)))
            centre *= 1 if self._uncentred is None else ~self._uncentred
        dense = np.empty((features.shape[0], len(full) + task.has_intercept))
        for rows, part in sparse_blocks(features):
            np.subtract(part[:, full].toarray(), centre[full], out=dense[rows, : len(full)])
            dense[rows, len(full) :] = 1
        sparse_at = np.flatnonzero(~is_full)
        dense_at = np.delete(np.arange(len(border)), sparse_at)
        return Mixed(dense, features[:, columns[sparse_at]], dense_at, sparse_at), centre
