"""From encoded rows back to one value for each of the table's columns, which trees and terms read.

Saved models rely on these formulas.
"""

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._tables.columns import Category, Column, Date, Number, as_number
from modelsel._tables.dates import phases_of
from modelsel._tables.encoding import Encoding

_ONE = 1 - 1e-9  # a 1 that was centred, and moved back
_MICROSECONDS_PER_DAY = 86_400e6


def used_columns(encoding: Encoding) -> list[Column]:
    return [column for column in encoding.columns if column.width]


def decoded(encoding: Encoding, X: Matrix) -> Floats:
    """For each of `used_columns`: a standardized number, a date in days, or a level's position. A gap is NaN.

    The encoding is centred.
    """
    by_column = X.tocsc() if issparse(X) else X
    blocks = [block for block in encoding.blocks if block.stop > block.start]
    values = np.empty((X.shape[0], len(blocks)), order="F")
    for into, column, block in zip(values.T, used_columns(encoding), blocks, strict=True):
        if isinstance(column, Category):
            into[:] = _positions(by_column[:, block], 0.0 if encoding.is_sparse else np.array(column.shares))
        elif isinstance(column, Number | Date):
            cells = by_column[:, block.start : block.start + as_number(column).width]
            into[:] = _measured(cells.toarray() if issparse(cells) else cells, column)
    return values


def phases(encoding: Encoding, values: Floats) -> Floats:
    """For decoded rows, a column for each cycle of each date: how far into that cycle the row is, from 0 to 1."""
    pairs = zip(used_columns(encoding), values.T, strict=True)
    found = [
        phases_of(cycle.name, days) for each, days in pairs if isinstance(each, Date) for cycle in each.cycles
    ]
    return np.reshape(found, (-1, len(values))).T


def as_frame(encoding: Encoding, values: Floats) -> pd.DataFrame:
    """Decoded rows, with the types that tell each column's kind."""
    pairs = zip(used_columns(encoding), values.T, strict=True)
    return pd.DataFrame({column.name: _typed(cells, column) for column, cells in pairs}, copy=False)


def _positions(levels: Matrix, shares: Floats | float) -> Floats:
    positions = np.full(levels.shape[0], np.nan)
    rows, found = (levels >= _ONE - shares).nonzero()
    positions[rows] = found
    return positions


def _measured(cells: Floats, column: Number | Date) -> Floats:
    number = as_number(column)
    values = cells[:, 0] if number.scale else np.zeros(len(cells))
    if isinstance(column, Date):  # to the second, or midnight could come back as the day before
        values = np.round((values * number.scale + number.mean) * 86_400) / 86_400
    return np.where(cells[:, -1] + number.gaps >= _ONE, np.nan, values) if number.has_indicator else values


def _typed(cells: Floats, column: Column) -> Floats | pd.Categorical:
    if isinstance(column, Category):
        return pd.Categorical.from_codes(np.nan_to_num(cells, nan=-1).astype(np.intp), range(column.width))
    if isinstance(column, Date):
        return np.round(cells * _MICROSECONDS_PER_DAY).astype("datetime64[us]")
    return cells
