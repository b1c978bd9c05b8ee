"""The rows that one error is a mean over, in the form that the model reads."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.model import ForwardPass
from modelsel._interfaces.row_sum import RowSum
from modelsel._linalg.centred_rows import CentredRows
from modelsel._linalg.columns import gathered
from modelsel._models.linear_pass import LinearPass
from modelsel._objective import memory
from modelsel._objective.task import Task


class Sample:
    """The training or validation rows of one fold, with `centre` taken off the features.

    With `is_copied` false, a model's design matrix is read where it lies.
    """

    own = slice(None)  # the rows that count, which only a coupled loss sets beside others

    def __init__(
        self, task: Task, rows: Ints, centre: Floats | None = None, is_copied: bool | None = None
    ) -> None:
        self.task, self.rows, self.centre = task, rows, centre
        self.constant_hessian: Floats | None = None
        if is_copied is None:
            is_copied = memory.can_copy(task, len(rows))
        self._is_copied = is_copied

    @cached_property
    def features(self) -> Matrix:
        """A copy of the rows. A tall one is in column order, since most of a model's work runs along the rows."""
        if self.task.is_sparse:
            return self.task.features[self.rows]
        rows = gathered(self.task.features, self.rows, self.centre)
        return rows if len(rows) < rows.shape[1] else np.asfortranarray(rows)

    @cached_property
    def design(self) -> CentredRows:
        if not self._is_copied:
            return CentredRows(self.task.features, self.rows, self.centre)
        return CentredRows(self.features, centre=self.centre if self.task.is_sparse else None)

    @cached_property
    def targets(self) -> Floats:
        return self.task.data.targets[self.rows]

    @cached_property
    def offset(self) -> Floats | None:
        offset = self.task.data.output_offset
        return None if offset is None else offset[self.rows]

    @cached_property
    def mass(self) -> float:
        return float(self.task.data.weights[self.rows[self.own]].sum())

    @cached_property
    def shares(self) -> Floats:
        """Each row's part of the mean."""
        return self.task.data.weights[self.rows] / self.mass

    @cached_property
    def row_sums(self) -> Callable[[Floats], RowSum]:
        return self.task.row_sums(self.rows)

    def less(self, centre: Floats) -> Sample:
        """Return a sample of the same rows, with `centre` taken off the features."""
        return Sample(self.task, self.rows, centre)

    def under(self, task: Task) -> Sample:
        """Return the sample in a task that differs only by its loss, with what is known of the rows."""
        if task is self.task:
            return self
        twin = copy.copy(self)
        twin.task, twin.design = task, self.design
        return twin

    def forward_pass(self, weights: Floats, block: slice | None = None) -> ForwardPass:
        """Make the model's forward pass on all of these rows, or on a block of them."""
        task = self.task
        if task.has_design:
            design = self.design if block is None else self.design.part(block)
            return LinearPass(task.model, weights, design, task.has_intercept)
        X = self.features if block is None else self.features[block]
        return capabilities.forward_pass(task.model, weights, X)
