"""Sparse features, cut into the block that is eliminated and the border that is left."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.mixed import Mixed
from modelsel._objective.task import Task


class Partition:
    """All folds share it. A bias is one more column of the border, after the features."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @property
    def centre(self) -> Floats | None:
        """What is taken off the features. Only full columns lose their means, so the others stay sparse."""
        return self._centred_border[1] if self._task.has_intercept else None

    def gram(self, rows: Ints, weights: Floats) -> Arrowhead:
        """The Gram matrix of the centred features on `rows`, which have these weights."""
        border, members = self._centred_border[0], self._members
        by_row = np.asarray(np.bincount(rows, weights, border.shape[0]), dtype=np.float64)
        sums = csr_array(
            (members.data * by_row[members.indices], members.indices, members.indptr), members.shape
        )
        return Arrowhead(
            block=self._task.disjoint_columns,
            border=self._positions,
            diagonal=self._squares @ by_row,
            coupling=border.summed(sums).sorted_out(),
            corner=border.gram(by_row),
        )

    @cached_property
    def _positions(self) -> Ints:
        task = self._task
        return np.delete(np.arange(task.features.shape[1] + task.has_intercept), task.disjoint_columns)

    @cached_property
    def _members(self) -> Matrix:
        """A row for each column of the block."""
        return csr_array(self._task.features[:, self._task.disjoint_columns].T)

    @cached_property
    def _squares(self) -> Matrix:
        return self._members.power(2)

    @cached_property
    def _centred_border(self) -> tuple[Mixed, Floats]:
        task, centre = self._task, np.zeros(self._task.features.shape[1])
        columns = self._positions[self._positions < len(centre)]
        border = Mixed.of(task.features[:, columns])
        if not task.has_intercept:
            return border, centre
        # About a row, so that a constant column becomes exactly 0.
        anchor = border.dense[task.data.rows[0]]
        means = anchor + np.average(border.dense - anchor, axis=0, weights=task.data.weights)
        centre[columns[border.dense_at]] = means
        with_ones = np.column_stack([border.dense - means, np.ones(len(border.dense))])
        return Mixed(
            with_ones, border.sparse, np.append(border.dense_at, len(columns)), border.sparse_at
        ), centre
