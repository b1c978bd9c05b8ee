"""The splits of some of a problem's rows, as in a nested search, which never sees an outer fold's validation rows."""

from typing import cast

import attrs
import numpy as np

from modelsel._data.dataset import Dataset
from modelsel._data.splits import Holdout, Splits, Validation, is_foreign
from modelsel._interfaces.arrays import Ints
from modelsel._objective.task import Task

_FOLDS = 5
_LAST_SHARE = 0.25  # of the training rows, where validation must come after training


def as_folds(task: Task) -> Splits:
    """Return the task's folds, or five folds in place of leave-one-out."""
    return _folds(task, task.data, _FOLDS) if task.splits.is_leave_one_out else task.splits


def outer_splits(task: Task) -> list[Splits]:
    splits = as_folds(task)
    return [Splits(splits.scheme, [pair]) for pair in splits.pairs]


def inner_rows(task: Task, training: Ints) -> tuple[Dataset, Splits]:
    """A fold's training rows, validated among themselves as all rows are."""
    data, scheme = task.data.weighing_only(training), task.splits.scheme
    if isinstance(scheme, int | np.integer):
        return data, _folds(task, data, int(scheme))
    if isinstance(scheme, Holdout) or (scheme is not None and not is_foreign(scheme)):
        return data, Splits.of(scheme, data, task.loss.is_categorical, task.seed)
    if (others := task.splits.within(training)).pairs:
        return data, others
    if task.splits.go_forward and len(training) > 1:
        early, late = np.split(np.sort(training), [int((1 - _LAST_SHARE) * len(training))])
        return data, attrs.evolve(task.splits, pairs=[(early, late)])
    return data, _folds(task, data, _FOLDS)


def on_rows(task: Task, rows: Ints, seed: int) -> tuple[Dataset, Splits]:
    """Copy some rows, and draw their folds anew by the same rule. Listed folds keep the rows that are left."""
    data, validation = task.data.take(rows), cast(Validation | None, task.splits.scheme)
    if data.groups is None and len(np.unique(rows)) < len(rows):  # the copies of a row must stay together
        data = attrs.evolve(data, groups=np.unique(rows, return_inverse=True)[1])
        validation = _FOLDS if task.splits.is_leave_one_out else validation
    if validation is None and task.splits.pairs:
        cut = task.splits.within(rows).pairs
        validation = [
            (np.flatnonzero(np.isin(rows, a)), np.flatnonzero(np.isin(rows, b))) for a, b in cut
        ] or None
    return data, Splits.of(validation, data, task.loss.is_categorical, seed)


def _folds(task: Task, data: Dataset, most: int) -> Splits:
    units = len(data.rows if data.groups is None else np.unique(data.groups[data.rows]))
    return Splits.of(int(np.clip(units, 2, most)), data, task.loss.is_categorical, task.seed)
