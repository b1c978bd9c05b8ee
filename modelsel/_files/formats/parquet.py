"""Parquet files, whose own types hold."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from modelsel._data import limits
from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.table import NESTED, Table, trimmed
from modelsel._files.spelling.numbers import StoredNumber

_NO_NAMES = (None, "__null_dask_index__")


def read_parquet(data: bytes, dialect: Dialect) -> Table:
    file = parquet.ParquetFile(pa.BufferReader(data))
    size, schema = file.metadata, file.schema_arrow
    limits.check_cells(size.num_rows, size.num_columns)
    limits.check_file(sum(size.row_group(i).total_byte_size for i in range(size.num_row_groups)))
    written = (schema.pandas_metadata or {}).get("columns", [])
    # As a dictionary, a long text that many rows share is unpacked once. pandas 2 takes none for Arrow's own strings.
    plain = {each["name"] for each in written if each["numpy_type"] == "string[pyarrow]"}
    flat = [
        field.name
        for field in schema
        if not (field.type.num_fields or str(field.type).endswith("_view") or field.name in plain)
    ]
    # In nanoseconds, Spark's timestamps would wrap around after the year 2262.
    table = parquet.ParquetFile(
        pa.BufferReader(data), read_dictionary=flat, coerce_int96_timestamp_unit="us"
    ).read()
    frame = table.to_pandas(types_mapper=_whole_numbers)
    frame = frame.reset_index([name for name in frame.index.names if name not in (*_NO_NAMES, *frame)])
    cells = pd.DataFrame(
        {i: _as_cells(column) for i, (_, column) in enumerate(frame.reset_index(drop=True).items())}
    )
    # Only pandas' own record tells a category of numbers from amounts.
    categories = [each["name"] for each in written if each["pandas_type"] == "categorical"]
    categories += [field.name for field in schema if pa.types.is_dictionary(field.type)]
    cells.index, cells.columns = range(1, len(cells) + 1), [trimmed(str(name)) for name in frame.columns]
    texts = frozenset(
        trimmed(field.name) for field in schema if str(field.type).endswith(("string", "string_view"))
    )
    return Table(cells, dialect, categories=frozenset(trimmed(str(name)) for name in categories), texts=texts)


def _whole_numbers(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Keep integers as such. With an empty cell they would become floats, which have fewer digits than a long code."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None


def _as_cells(column: pd.Series) -> pd.Series:
    """Turn all but floats, timestamps and durations into text."""
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "Mm":
        column = pa.array(column).to_pandas()
    if column.dtype.kind in "fMm":
        return column.astype(column.dtype.type) if column.dtype.kind == "f" else column
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        return pd.Series(NESTED, column.index, object)
    return pd.Series(np.array([*map(_as_text, distinct), ""], dtype=object)[codes], dtype=object)


def _as_text(value: object) -> str:
    if isinstance(value, bytes):  # older programs store text so
        return value.decode(errors="backslashreplace")
    return StoredNumber(value) if isinstance(value, Decimal | float) else str(value)
