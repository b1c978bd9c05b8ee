"""What many targets take of `max_memory`, and how many to work on at once."""

import numpy as np

from modelsel._interfaces.errors import InputError
from modelsel._objective.task import Task

_NUMBERS_PER_BATCH = 4e6  # in one array. Larger ones make no product faster
_FEWEST_PER_BATCH = 256  # with fewer, a product waits for memory
# For each target, about so many arrays of each length are held at once. Each fold adds some of its own.
_BY_COMPONENT, _BY_ROW, _BY_COLUMN, _BY_FOLD = 16, 4, 4, 3


def batches(task: Task) -> list[slice]:
    """Divide the targets evenly."""
    (n_rows, n_columns), rank = task.features.shape, _rank(task)
    numbers = _BY_COMPONENT * rank + _BY_ROW * n_rows + (_BY_COLUMN + _BY_FOLD * task.n_fits) * n_columns
    room = (task.max_memory - _shared_bytes(task, 1)) / 2 / (_item_size(task) * numbers)
    most = max(int(min(room, max(_NUMBERS_PER_BATCH / rank, _FEWEST_PER_BATCH))), 1)
    size = -(-task.n_outputs // -(-task.n_outputs // most))
    return [slice(start, min(start + size, task.n_outputs)) for start in range(0, task.n_outputs, size)]


def require_room(task: Task, n_fits: int = 1) -> None:
    """Refuse a size at which so many fits do not fit."""
    (n_rows, n_columns), limit = task.features.shape, f"max_memory is {task.max_memory / 1e9:,.3g} GB"
    fits = "" if n_fits == 1 else f" in {n_fits} folds"
    if (needed := _shared_bytes(task, n_fits)) > task.max_memory:
        raise InputError(
            f"The matrices of {n_rows:,} rows and {n_columns:,} columns{fits} would take {needed / 1e9:,.3g} GB, and "
            f"{limit}. Raise it, or pass y as float32."
        )
    if (needed := _item_size(task) * task.n_weights * n_fits) > task.max_memory:
        raise InputError(
            f"The weights of {task.n_outputs:,} targets and {n_columns:,} columns{fits} would take "
            f"{needed / 1e9:,.3g} GB, and {limit}. Raise it, or take fewer targets at a time."
        )


def _rank(task: Task) -> int:
    """Count the components that the bands have at most."""
    assert task.bands is not None
    return int(np.minimum(np.bincount(task.bands), len(task.data.rows)).sum())


def _shared_bytes(task: Task, n_fits: int) -> float:
    """Measure the components, their rotations and each fit's matrix. Double precision keeps a single copy too."""
    assert task.bands is not None
    sizes, n_rows, rank = np.bincount(task.bands), len(task.features), _rank(task)
    numbers = sizes @ np.minimum(sizes, n_rows) + n_rows * rank + n_fits * rank * min(rank, 2 * n_rows)
    return float(numbers * (4 if task.data.backend.is_single else 12))


def _item_size(task: Task) -> int:
    return np.dtype(task.data.backend.dtype).itemsize
