"""Columns of numbers."""

import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._linalg.columns import row_blocks
from modelsel._tables.columns import Number

LARGEST_VALUE = 1e150  # its square is still finite
_FEWEST_GAPS = 3  # fewer empty cells cannot show what being empty means


def numbers(frame: pd.DataFrame) -> Floats:
    """Columns that should hold numbers, as floats with NaN for an empty cell."""
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "cmM":  # these would be cast to floats without complaint
            raise InputError(
                f"Column {name!r} holds {dtype} values, but the model was trained on real numbers."
            )
    try:
        values: Floats = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        values = np.column_stack([_parsed(column) for _, column in frame.items()])
    too_large = np.abs(values) > LARGEST_VALUE
    if too_large.any():
        row, column = np.argwhere(too_large)[0]
        raise InputError(
            f"X must be finite and within {LARGEST_VALUE:g} in size, but row {row}, "
            f"column {frame.columns[column]!r} is {values[row, column]}."
        )
    return values


def seconds(durations: pd.Series) -> pd.Series:
    """Numbers are taken to be seconds already."""
    if durations.dtype.kind in "iuf":
        return durations
    try:
        return pd.to_timedelta(durations).dt.total_seconds()
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {durations.name!r} must hold durations: {error}.") from error


def learn_numbers(frame: pd.DataFrame, weights: Floats, centred: bool) -> list[Number]:
    values, counted = numbers(frame), weights > 0
    parts = row_blocks(np.arange(values.shape[1]), len(values))
    facts = [row for part in parts for row in _facts(values[:, part][counted], weights[counted], centred)]
    return [Number(name, *row) for name, row in zip(frame.columns, facts, strict=True)]


def _facts(values: Floats, weights: Floats, centred: bool) -> list[tuple[float, float, float, float, float]]:
    """The fields of a `Number` for each column."""
    known = ~np.isnan(values)
    shares = known * weights[:, None]
    has_indicator = known.any(axis=0) & ((~known).sum(axis=0) >= _FEWEST_GAPS)
    gaps = has_indicator * (weights @ ~known) / weights.sum()
    shares /= np.where(known.any(axis=0), shares.sum(axis=0), 1)
    low, high = np.nan_to_num(np.fmin.reduce(values)), np.nan_to_num(np.fmax.reduce(values))
    offsets = np.where(known, values - low, 0)
    rise = np.einsum("ij,ij->j", shares, offsets)
    # A column whose values differ only by rounding, as 0.1 + 0.2 and 0.3 do, is constant.
    varies = high - low > 1e-15 * np.maximum(np.abs(low), np.abs(high))
    span = np.where(varies, high - low, 1)
    scale = varies * span * np.sqrt(np.einsum("ij,ij->j", shares, np.square((offsets - rise) / span)))
    scale = scale if centred else np.hypot(scale, low + rise)
    return list(map(tuple, np.column_stack([low + rise, scale, low, high, gaps]).tolist()))


def _parsed(values: pd.Series) -> Floats:
    parsed = pd.to_numeric(values.astype(object), errors="coerce")
    text = np.flatnonzero(parsed.isna() & values.notna())
    if text.size:
        raise InputError(
            f"Column {values.name!r} must hold numbers, but row {text[0]} is {values.iloc[text[0]]!r}."
        )
    return np.asarray(parsed.to_numpy(dtype=np.float64, na_value=np.nan))
