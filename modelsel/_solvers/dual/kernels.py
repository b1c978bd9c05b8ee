"""X D^-1 X' over all rows, which every fold takes its part of."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._linalg.centred_rows import CentredRows
from modelsel._linalg.columns import column_means, row_blocks
from modelsel._objective.penalty import Penalty
from modelsel._objective.task import Task

_FEWEST_COLUMNS_TO_CACHE = 32  # the kernel of fewer is as quickly made as read
_LEAST_DECAY = 1e-11  # of the columns' total variance: a smaller one drowns the kernel's other terms


class Kernels:
    """Computes the kernel. It caches one for each group of columns that share a decay, while those fit in memory."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._latest: dict[bytes, Floats] = {}

    @cached_property
    def centre(self) -> Floats | None:
        """What is taken off the columns first."""
        task = self._task
        return column_means(task.features, task.data.weights, task.data.rows) if task.has_intercept else None

    @cached_property
    def least_decays(self) -> Floats:
        """The floor on each column's decay. Columns of a group share one unless their units differ widely."""
        variances, labels = self._task.column_variances, self._labels
        typical = np.exp(np.bincount(labels, np.log(variances)) / np.bincount(labels))[labels]
        return np.asarray(_LEAST_DECAY * len(variances) * np.maximum(typical, variances / 10))

    def of(self, inverse_decays: Floats) -> Floats:
        """Return the kernel for `inverse_decays`, which has each column's 1 / decay, or 0 if it is pruned."""
        key = inverse_decays.tobytes()
        if (kernel := self._latest.get(key)) is None:
            if len(self._latest) >= self._task.n_outputs:
                self._latest.clear()
            kernel = self._latest[key] = self._sum(inverse_decays)
        return kernel

    def design(self, rows: Ints) -> CentredRows:
        return CentredRows(self._task.features, rows, self.centre)

    def columns(self, chosen: Ints) -> Floats:
        """Copy the chosen columns, and centre them."""
        X = self._task.features  # `take` is the faster, but would first copy all of a column-major X
        block = np.asarray(X.take(chosen, axis=1) if X.flags.c_contiguous else X[:, chosen], dtype=np.float64)
        if self.centre is not None:
            block -= self.centre[chosen]
        return block

    def _sum(self, inverse_decays: Floats) -> Floats:
        groups, cached = self._cached
        # A mask can cut a group, whose remaining columns are then added afresh.
        shared = np.array(
            [inverse_decays[group[0]] * (np.ptp(inverse_decays[group]) == 0) for group in groups]
        )
        rest = inverse_decays.copy()
        for group, inverse_decay in zip(groups, shared, strict=True):
            rest[group] -= inverse_decay
        return np.asarray(np.tensordot(shared, cached, axes=1) + self._afresh(np.flatnonzero(rest), rest))

    def _afresh(self, chosen: Ints, inverse_decays: Floats) -> Floats:
        n_rows = self._task.features.shape[0]
        kernel = np.zeros((n_rows, n_rows))
        for block in row_blocks(chosen, n_rows, fewest=n_rows):
            scaled = self.columns(block)
            scaled *= np.sqrt(inverse_decays[block])
            kernel += scaled @ scaled.T
        return kernel

    @cached_property
    def _labels(self) -> Ints:
        """Each column's group. Decays are linear in kappa, so those that are equal at an arbitrary one always are."""
        task = self._task
        kappa = np.sqrt(2 + np.arange(len(task.kappa_names)))
        decays = Penalty(task, np.zeros(task.n_weights), kappa).diagonal()
        return np.unique(
            decays[: task.features.shape[1] * task.n_outputs : task.n_outputs], return_inverse=True
        )[1]

    @cached_property
    def _cached(self) -> tuple[list[Ints], Floats]:
        """The largest groups, and their kernels."""
        task, (n_rows, n_columns), labels = self._task, self._task.features.shape, self._labels
        sizes, room = np.bincount(labels), int(task.max_memory / 2 // (8 * n_rows**2))
        largest = np.argsort(-sizes, kind="stable")[: min(room, (sizes >= _FEWEST_COLUMNS_TO_CACHE).sum())]
        groups = [np.flatnonzero(labels == label) for label in largest]
        kernels, ones = np.empty((len(groups), n_rows, n_rows)), np.ones(n_columns)
        for kernel, group in zip(kernels, groups, strict=True):
            kernel[:] = self._afresh(group, ones)
        return groups, kernels
