"""X D^-1 X' over all rows, which every fold takes its part of."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._service.columns import column_means, row_blocks
from modelsel._service.penalty import Penalty
from modelsel._service.task import Task

_FEWEST_COLUMNS_TO_CACHE = 32  # the kernel of fewer is as quickly made as read
_SOFTEST = (
    1e-11  # of the columns' total variance, in their units: a smaller decay drowns the kernel's other terms
)


class Kernels:
    """A sum of one cached kernel per group of columns that share a decay, while those fit in memory."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._latest: dict[bytes, Floats] = {}

    @cached_property
    def centre(self) -> Floats | None:
        """What is taken off the columns first."""
        task = self._task
        return column_means(task.X, task.row_weights, task.rows) if task.has_intercept else None

    @cached_property
    def least_decays(self) -> Floats:
        """By column, and alike within a group unless its columns' units differ: then it is just another kappa."""
        variances, labels = self._task.column_variances, self._labels
        typical = np.exp(np.bincount(labels, np.log(variances)) / np.bincount(labels))[labels]
        return np.asarray(_SOFTEST * len(variances) * np.maximum(typical, variances / 10))

    def of(self, gives: Floats) -> Floats:
        """`gives` is each column's 1 / decay, or 0 if it is pruned."""
        key = gives.tobytes()
        if (kernel := self._latest.get(key)) is None:
            if len(self._latest) >= self._task.n_outputs:
                self._latest.clear()
            kernel = self._latest[key] = self._sum(gives)
        return kernel

    def columns(self, chosen: Ints) -> Floats:
        """A centred copy."""
        X = self._task.X  # `take` is the faster, but would first copy all of a column-major X
        block = np.asarray(X.take(chosen, axis=1) if X.flags.c_contiguous else X[:, chosen], dtype=np.float64)
        if self.centre is not None:
            block -= self.centre[chosen]
        return block

    def _sum(self, gives: Floats) -> Floats:
        groups, cached = self._cached
        # A mask can cut a group, whose remaining columns are then added afresh.
        shared = np.array([gives[group[0]] * (np.ptp(gives[group]) == 0) for group in groups])
        rest = gives.copy()
        for group, give in zip(groups, shared, strict=True):
            rest[group] -= give
        return np.asarray(np.tensordot(shared, cached, axes=1) + self._afresh(np.flatnonzero(rest), rest))

    def _afresh(self, chosen: Ints, gives: Floats) -> Floats:
        n_rows = self._task.X.shape[0]
        kernel = np.zeros((n_rows, n_rows))
        for block in row_blocks(chosen, n_rows, fewest=n_rows):
            scaled = self.columns(block)
            scaled *= np.sqrt(gives[block])
            kernel += scaled @ scaled.T
        return kernel

    @cached_property
    def _labels(self) -> Ints:
        """Each column's group. Decays are linear in kappa, so those that are equal at an arbitrary one always are."""
        task = self._task
        kappa = np.sqrt(2 + np.arange(len(task.regularizer.kappa_names(task.layout))))
        decays = Penalty(task, np.zeros(len(task.layout.layer)), kappa).diagonal()
        return np.unique(decays[: task.X.shape[1] * task.n_outputs : task.n_outputs], return_inverse=True)[1]

    @cached_property
    def _cached(self) -> tuple[list[Ints], Floats]:
        """The largest groups, and their kernels."""
        task, (n_rows, n_columns), labels = self._task, self._task.X.shape, self._labels
        sizes, room = np.bincount(labels), int(task.max_memory / 2 // (8 * n_rows**2))
        largest = np.argsort(-sizes, kind="stable")[: min(room, (sizes >= _FEWEST_COLUMNS_TO_CACHE).sum())]
        groups = [np.flatnonzero(labels == label) for label in largest]
        kernels, ones = np.empty((len(groups), n_rows, n_rows)), np.ones(n_columns)
        for kernel, group in zip(kernels, groups, strict=True):
            kernel[:] = self._afresh(group, ones)
        return groups, kernels
