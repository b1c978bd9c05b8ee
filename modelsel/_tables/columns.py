"""What is remembered of each column of a training table."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from pandas.api import types

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError

_LARGEST_VALUE = 1e150  # its square is still finite


@attrs.frozen
class Number:
    """A column of numbers. A `scale` of 0 marks one that tells the model nothing."""

    name: str
    mean: float
    scale: float
    low: float
    high: float

    @property
    def width(self) -> int:
        return int(self.scale > 0)


@attrs.frozen
class Category:
    """A column of levels, with each one's share of the rows. The level None stands for an empty cell."""

    name: str
    levels: tuple[str | None, ...]
    shares: tuple[float, ...]

    @property
    def width(self) -> int:
        return len(self.levels) if len(self.levels) > 1 else 0


Column = Number | Category


def is_number(values: pd.Series) -> bool:
    """Whether a column holds numbers rather than levels. Raise `InputError` if it holds neither."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    kind = types.infer_dtype(values, skipna=True)
    if kind.startswith(("date", "time", "period", "interval", "complex")):
        raise InputError(
            f"Column {values.name!r} holds {kind} values. Turn them into numbers (for dates: a year, a month, "
            "or days since a start), or leave the column out."
        )
    return kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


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
    too_large = np.abs(values) > _LARGEST_VALUE
    if too_large.any():
        row, column = np.argwhere(too_large)[0]
        raise InputError(
            f"X must be finite and within {_LARGEST_VALUE:g} in size, but row {row}, "
            f"column {frame.columns[column]!r} is {values[row, column]}."
        )
    return values


def _parsed(values: pd.Series) -> Floats:
    parsed = pd.to_numeric(values.astype(object), errors="coerce")
    text = np.flatnonzero(parsed.isna() & values.notna())
    if text.size:
        raise InputError(
            f"Column {values.name!r} must hold numbers, but row {text[0]} is {values.iloc[text[0]]!r}."
        )
    return np.asarray(parsed.to_numpy(dtype=np.float64, na_value=np.nan))


def learn_numbers(frame: pd.DataFrame, weights: Floats, centred: bool) -> list[Number]:
    values = numbers(frame)[weights > 0]
    known = ~np.isnan(values)
    shares = known * weights[weights > 0, None]
    shares /= np.where(known.any(axis=0), shares.sum(axis=0), 1)
    low, high = np.nan_to_num(np.fmin.reduce(values)), np.nan_to_num(np.fmax.reduce(values))
    offsets = np.where(known, values - low, 0)
    rise = np.einsum("ij,ij->j", shares, offsets)
    # A column whose values differ only by rounding, as 0.1 + 0.2 and 0.3 do, is constant.
    varies = high - low > 1e-15 * np.maximum(np.abs(low), np.abs(high))
    span = np.where(varies, high - low, 1)
    scale = varies * span * np.sqrt(np.einsum("ij,ij->j", shares, np.square((offsets - rise) / span)))
    scale = scale if centred else np.hypot(scale, low + rise)
    facts = np.column_stack([low + rise, scale, low, high]).tolist()
    return [Number(name, *row) for name, row in zip(frame.columns, facts, strict=True)]


def learn_category(values: pd.Series, weights: Floats) -> Category:
    codes, levels = level_codes(values)
    masses = np.bincount(codes, weights, len(levels)) / weights.sum()
    order = sorted(
        np.flatnonzero(masses).tolist(), key=lambda code: (levels[code] is None, levels[code] or "")
    )
    return Category(values.name, tuple(levels[code] for code in order), tuple(masses[order].tolist()))


def level_codes(values: pd.Series) -> tuple[Ints, Sequence[str | None]]:
    """Each row's position among the distinct levels, and those levels as text."""
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(f"Column {values.name!r} must hold numbers or text: {error}.") from error
    texts = [*map(_as_level, distinct), None]  # an empty cell has the code -1
    position = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    return np.array([position[text] for text in texts])[codes], list(position)


def _as_level(value: Any) -> str:
    """The level 1 stays the same when an empty cell turns its column into floats."""
    return (
        str(int(value))
        if isinstance(value, float | np.floating) and float(value).is_integer()
        else str(value)
    )
