"""Array types, and the checks that turn a caller's values into them."""

import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Matrix = Any  # a dense array, which may be memory-mapped and of any real type, or a sparse one in CSR format

MOST_CELLS_TO_COPY = 2**23

_Array = TypeVar("_Array", bound=NDArray[Any])


def issparse(values: object) -> bool:
    """Tell whether `values` is a SciPy sparse array, without importing SciPy: before that, none can exist."""
    test = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return test is not None and bool(test(values))


def is_tensor(values: object) -> bool:
    """Tell whether `values` is PyTorch's, without importing that."""
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def unshared(array: _Array) -> _Array:
    """Give a copy that its owner may change. A very large array is only locked, and stays shared."""
    return array.copy() if array.size <= MOST_CELLS_TO_COPY else read_only(array)


def as_array(values: object, name: str) -> NDArray[Any]:
    """`values` as a regular array of any type."""
    if is_tensor(values):
        tensor = values.detach().cpu()  # type: ignore[attr-defined]
        values = tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor  # which NumPy lacks
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is sparse, which only the X of a Problem may be; pass {name}.toarray().")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; fill them or drop their rows.")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths.") from error


def as_floats(values: object, name: str) -> Floats:
    """A finite float64 copy of `values`."""
    array = as_array(values, name)
    if array.dtype.kind in "cmM":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    try:
        floats = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        refuse_where(~np.vectorize(_is_number)(array), array, f"{name} must hold numbers")
        raise InputError(f"{name} must hold numbers: {error}") from error
    refuse_where(~np.isfinite(floats), floats, f"{name} must be finite, without NaN or infinity")
    return floats


def as_matrix(values: Any, name: str) -> Matrix:
    """A finite table with one row per observation. A large or memory-mapped one is not copied."""
    if issparse(values):
        from scipy.sparse import csr_array

        matrix = csr_array(values, copy=not _stays_in_place(values))
        if matrix.dtype.kind == "c" or not np.isfinite(matrix.data).all():
            refuse_entry(matrix, ~np.isfinite(matrix.data), f"{name} must be finite, without NaN or infinity")
            raise InputError(f"{name} must hold real numbers, not {matrix.dtype}.")
        matrix = matrix.astype(np.float64, copy=False)
        matrix.sum_duplicates()
    elif _stays_in_place(values):
        matrix = np.asarray(values)
        if not np.isfinite([matrix.min(), matrix.max()]).all():
            refuse_where(~np.isfinite(matrix), matrix, f"{name} must be finite, without NaN or infinity")
    else:
        matrix = as_floats(values, name)
    if matrix.ndim and not matrix.shape[0]:
        raise InputError(f"{name} has no rows.")
    if matrix.ndim != 2:
        hint = f" For a single column, pass {name}.reshape(-1, 1)." if matrix.ndim == 1 else ""
        raise InputError(f"{name} must have rows and columns, but its shape is {matrix.shape}.{hint}")
    return matrix


def _stays_in_place(values: Any) -> bool:
    if issparse(values):
        is_large = values.format == "csr" and values.dtype == np.float64 and values.nnz > MOST_CELLS_TO_COPY
        return bool(is_large and values.has_canonical_format)
    if isinstance(values, np.memmap):
        return values.dtype.kind in "biuf" and values.size > 0
    return type(values) is np.ndarray and values.dtype == np.float64 and values.size > MOST_CELLS_TO_COPY


def refuse_entry(sparse: Matrix, bad: Bools, rule: str) -> None:
    """Raise `InputError` with `rule` and the first stored entry of a CSR matrix that is flagged `bad`."""
    if bad.any():
        entry = bad.argmax()
        row = sparse.indptr.searchsorted(entry, "right") - 1
        raise InputError(
            f"{rule}, but row {row}, column {sparse.indices[entry]} is {sparse.data.item(entry)!r}."
        )


def as_count(value: object, name: str, minimum: int) -> int:
    """A whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def as_between(value: object, low: float, high: float, rule: str) -> float:
    """A number strictly between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        raise InputError(f"{rule}, not {value!r}.")
    return float(value)


def between(low: float, high: float, rule: str) -> Callable[[Any, Any, Any], float]:
    """Make an attrs validator of `as_between`."""
    return lambda _part, _field, value: as_between(value, low, high, rule)


def true_or_false(_part: object, field: Any, value: object) -> None:
    """Validate an attrs field that is a flag."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{field.name} must be True or False, not {value!r}.")


def as_jobs(n_jobs: object) -> int | None:
    if n_jobs is None:
        return None
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or not n_jobs:
        raise InputError(f"n_jobs must be a number of cores, or -1 for one per core, not {n_jobs!r}.")
    return int(n_jobs)


def refuse_where(bad: Bools, values: NDArray[Any], rule: str, axis: str = "row") -> None:
    """Raise `InputError` with `rule` and the first entry that breaks it, if there is one."""
    if not bad.any():
        return
    index = np.unravel_index(bad.argmax(), bad.shape)
    place = ", ".join(f"{label} {i}" for label, i in zip((axis, "column"), index, strict=False))
    raise InputError(f"{rule}, but {place or 'it'} is {values.item(index)!r}.")


def read_only(array: _Array) -> _Array:
    """Lock an array that caches depend on, so that a stray write fails where it happens."""
    array.flags.writeable = False
    return array


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True
