"""Whatever kind of table a user passes, as a pandas frame or a sparse matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array

from modelsel._data import limits
from modelsel._interfaces.arrays import Matrix, as_array
from modelsel._interfaces.errors import InputError


def with_names(X: Any) -> pd.DataFrame | None:
    """Turn a pandas, polars or Arrow table, a dict or a list of dicts into a pandas table. Anything else gives None."""
    if isinstance(X, pd.DataFrame):
        return X
    if issparse(X):  # one of its formats is a dict
        return None
    if (
        isinstance(X, Mapping)
        and X
        and all(isinstance(each, list | np.ndarray | pd.Series) for each in X.values())
    ):
        return pd.DataFrame(X)
    if isinstance(X, Mapping) or (
        isinstance(X, list | tuple) and X and all(isinstance(each, Mapping) for each in X)
    ):
        return _of_records([X] if isinstance(X, Mapping) else X)
    table = nw.from_native(X, pass_through=True)
    if table is X and hasattr(X, "schema") and hasattr(X, "__arrow_c_stream__"):  # such as a record batch
        table = nw.from_arrow(X, backend="pyarrow")
    if isinstance(table, nw.LazyFrame):
        raise InputError("X is a lazy table. Compute it first, for example with X.collect().")
    if not isinstance(table, nw.DataFrame):
        return None
    limits.check_cells(*table.shape)
    return pd.DataFrame({name: _as_series(table[name]) for name in table.columns})


def as_frame(X: Any, takes_text: bool = False) -> pd.DataFrame:
    """Give a table or an array column names of type str. A sparse matrix is made dense."""
    if not isinstance(X, pd.DataFrame):
        array = X if issparse(X) else as_array(X, "X")
        if takes_text and array.ndim == 2 and array.size and array.dtype.kind in "OU":
            return as_frame(pd.DataFrame(np.array(X, dtype=object)).infer_objects())
        if array.ndim == 2:
            limits.check_cells(*array.shape)
        array = X.toarray() if issparse(X) else array
        try:
            numbers = check_array(array, dtype=np.float64, ensure_all_finite=False, input_name="X")
        except ValueError as error:
            if array.dtype.kind not in "OU" or "string" not in str(error):
                raise
            raise InputError(
                f"X is no table, so it must hold numbers: {error!s:.120}. For text, pass a data frame."
            ) from error
        return pd.DataFrame(numbers, copy=False).rename(columns=str)
    if X.empty:
        raise InputError(f"X has no {'columns' if len(X) else 'rows'}.")
    limits.check_cells(*X.shape)
    names = X.columns.tolist()
    frame = X if all(type(name) is str for name in names) else X.set_axis(list(map(str, names)), axis=1)
    if not frame.columns.is_unique:
        raise InputError(f"X has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    return frame


def as_sparse(X: Any) -> Matrix:
    """Check a sparse matrix. In it NaN, like all else that is not there, is 0."""
    limits.check_sparse(X.shape[0], X.shape[-1], X.nnz)
    matrix = csr_array(check_array(X, "csr", dtype=np.float64, ensure_all_finite="allow-nan", input_name="X"))
    return csr_array((np.nan_to_num(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _of_records(records: Sequence[Mapping[Any, Any]]) -> pd.DataFrame:
    """A key that a record lacks is an empty cell. The cells keep their types, since inferring others is slow."""
    names = list(dict.fromkeys(name for record in records for name in record))
    limits.check_cells(len(records), len(names))
    cells = np.fromiter((record.get(name) for record in records for name in names), object)
    return pd.DataFrame(cells.reshape(len(records), -1), columns=pd.Index(names, dtype=object), dtype=object)


def _as_series(column: nw.Series[Any]) -> pd.Series:
    """Convert by way of NumPy, since polars' own conversion needs pyarrow."""
    kind = column.dtype
    if kind.is_integer() and column.null_count():  # a float has too few digits for a long code
        return pd.Series(pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy()))
    if kind.is_numeric() and not kind.is_integer():
        return pd.Series(column.cast(nw.Float64).to_numpy())
    if isinstance(kind, nw.Datetime) and kind.time_zone:
        moments = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(moments).dt.tz_localize("UTC").dt.tz_convert(kind.time_zone)
    if kind in (nw.Categorical, nw.Enum):
        return pd.Series(
            pd.Categorical(column.to_list(), kind.categories if isinstance(kind, nw.Enum) else None)
        )
    values = column.to_numpy()
    return pd.Series(column.to_list() if values.ndim > 1 else values)
