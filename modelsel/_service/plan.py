"""Which way to train and to solve, from the sizes and the memory budget."""

import enum

from modelsel._interfaces.errors import InputError
from modelsel._parts.linear import Linear
from modelsel._service.task import Task

_MATRICES_PER_FIT = 4  # a Hessian, its factor, and those of the evaluation before
_FEWEST_COLUMNS_FOR_THE_DUAL = 300  # below this, either way takes no time
_MOST_WEIGHTS_FOR_NEWTON = 2500  # beyond this, products are faster than building the Hessian at each step
_FEWEST_CELLS_FOR_MOMENTS = 100_000


class Form(enum.Enum):
    """How J is held."""

    DENSE = "a matrix with a row per weight"
    DUAL = "a matrix with a row per row of X"
    MATRIX_FREE = "products with vectors"


def form_of(task: Task) -> Form:
    if task.is_sparse:
        return Form.MATRIX_FREE
    (n_rows, n_columns), regularizer = task.X.shape, task.regularizer
    coupled = 1 if is_ridge(task) else task.n_outputs
    size = n_columns if is_ridge(task) else len(task.layout.layer)
    has_dual = type(task.model) is Linear and regularizer.is_quadratic and regularizer.is_separable
    is_wide = n_columns > max(1.2 * n_rows, _FEWEST_COLUMNS_FOR_THE_DUAL)
    if has_dual and (is_wide or not has_room(task, size)) and has_room(task, n_rows * coupled):
        return Form.DUAL
    is_quick = is_ridge(task) or size <= _MOST_WEIGHTS_FOR_NEWTON
    return Form.DENSE if is_quick and has_room(task, size) else Form.MATRIX_FREE


def is_ridge(task: Task) -> bool:
    """Whether each output is a ridge regression of its own."""
    regularizer = task.regularizer
    uncoupled = regularizer.is_separable or task.n_outputs == 1
    return task.is_least_squares and regularizer.is_quadratic and uncoupled


def has_closed_form(task: Task) -> bool:
    return is_ridge(task) and form_of(task) is not Form.MATRIX_FREE


def is_tall(task: Task, n_rows: int) -> bool:
    """Whether a quadratic error over so many rows is cheaper from their Gram matrix."""
    n_columns: int = task.X.shape[1]
    return n_rows > 4 * n_columns and n_rows * n_columns >= _FEWEST_CELLS_FOR_MOMENTS


def can_copy(task: Task, n_rows: int) -> bool:
    """Whether every fit can have its own copy of so many rows."""
    return bool(8 * n_rows * task.X.shape[1] * task.n_fits <= task.max_memory / 5)


def has_room(task: Task, size: int) -> bool:
    """Whether every fit can work with square matrices of this size."""
    return _bytes(task, size) <= task.max_memory


def require_dense(task: Task, by: str, instead: str) -> None:
    size = len(task.layout.layer)
    if not has_room(task, size):
        raise InputError(
            f"{by} needs dense matrices over all {size:,} weights, which would take {_bytes(task, size) / 1e9:,.3g} "
            f"GB, and max_memory is {task.max_memory / 1e9:,.3g} GB. {instead}"
        )


def _bytes(task: Task, size: int) -> int:
    return 8 * size**2 * _MATRICES_PER_FIT * task.n_fits
