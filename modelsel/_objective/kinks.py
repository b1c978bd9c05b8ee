"""Where a regularizer that is not smooth holds weights at 0, as far as its proximal step shows."""

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._objective.task import Task

_NEARLY_ZERO = 1e-100  # its square does not underflow
_SHORT_STEP = 1e-40  # so short that only the kinks show


class Kinks:
    """The kinks of a task's regularizer.

    Attributes:
        blocks: For each weight, the number of its term of the penalty. It is None if that is not known.
        are_single: Whether each weight has a term of its own.
    """

    def __init__(self, task: Task) -> None:
        self._regularizer, self._layout = task.regularizer, task.layout
        labels = capabilities.block_labels(task.regularizer, task.layout)
        self.blocks: Ints | None = None if labels is None else np.asarray(labels, dtype=np.intp)
        self.are_single = self.blocks is not None and bool(np.bincount(self.blocks).max() == 1)
        self._near_zero = np.full(task.n_weights, _NEARLY_ZERO)

    def at(self, kappa: Floats) -> Bools:
        """The weights that have a kink at 0."""
        return np.asarray(self._regularizer.proximal(self._near_zero, kappa, self._layout, _SHORT_STEP) == 0)

    def escapes(self, weights: Floats, kappa: Floats, gradient: Floats) -> Floats:
        """The steepest way down the cost for the weights that are 0, given the error's `gradient`."""
        moved = self._regularizer.proximal(weights - _SHORT_STEP * gradient, kappa, self._layout, _SHORT_STEP)
        return np.asarray(moved * (weights == 0) / _SHORT_STEP)

    def totals(self, values: Floats, positions: Ints) -> Floats:
        """Sum `values` within each known block, and give each weight at `positions` the sum of its block."""
        if self.blocks is None or self.are_single:
            return values
        blocks = self.blocks[positions]
        return np.asarray(np.bincount(blocks, values)[blocks], dtype=np.float64)

    def means(self, values: Floats, positions: Ints) -> Floats:
        """Average `values` within each known block, and give each weight at `positions` the mean of its block."""
        if self.are_single:
            return values
        return self.totals(values, positions) / self.totals(np.ones_like(values), positions)
