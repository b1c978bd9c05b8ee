"""What fits in a task's `max_memory`."""

from modelsel._interfaces.errors import InputError
from modelsel._objective.task import Task

USUAL_MEMORY = 4e9
_MATRICES_PER_FIT = 4  # a Hessian, its factor, and those of the evaluation before


def can_copy(task: Task, n_rows: int) -> bool:
    """Whether every fit can have its own copy of so many rows."""
    if task.is_sparse:  # products with the whole are nearly as quick, unless the rows are few
        return 2 * n_rows <= len(task.data.weights) and 12 * task.features.nnz <= task.max_memory / 5
    return bool(8 * n_rows * task.features.shape[1] * task.n_fits <= task.max_memory / 5)


def has_room(task: Task, size: int) -> bool:
    """Whether every fit can work with square matrices of this size."""
    return has_room_for(task, size**2)


def has_room_for(task: Task, n_numbers: int) -> bool:
    """Whether every fit can work with arrays of so many numbers."""
    return _bytes(n_numbers, task.n_fits) <= task.max_memory


def require_dense(task: Task, by: str, instead: str) -> None:
    size = task.n_weights
    if (needed := dense_bytes(size, task.n_fits)) > task.max_memory:
        raise InputError(
            f"{by} needs dense matrices over all {size:,} weights, which would take {needed / 1e9:,.3g} "
            f"GB, and max_memory is {task.max_memory / 1e9:,.3g} GB. {instead}"
        )


def dense_bytes(size: int, n_fits: int) -> int:
    return _bytes(size**2, n_fits)


def _bytes(n_numbers: int, n_fits: int) -> int:
    return 8 * n_numbers * _MATRICES_PER_FIT * n_fits
