"""Columns of numbers and of durations."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.column import CONSTANT, Encoded, Input, Note, Sweep, Unusual
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._linalg.columns import row_blocks

LARGEST_VALUE = 1e150  # its square is still finite
POINTS = 25  # in a picture of an effect
_FEWEST_GAPS = 3  # fewer empty cells cannot show what being empty means


@attrs.frozen(slots=False)
class Number(Input):
    """A column of numbers. A `scale` of 0 marks values that tell the model nothing.

    Attributes:
        gaps: The share of empty cells, if they have a 0/1 column of their own, and otherwise 0.
    """

    name: str
    mean: float
    scale: float
    low: float
    high: float
    gaps: float

    saved_as = "number"

    @classmethod
    def learn(cls, cells: pd.Series, weights: Floats, centred: bool) -> Self:
        return cls(cells.name, *facts_of(cls._as_numbers(cells)[:, None], weights, centred)[0])

    @property
    def has_indicator(self) -> bool:
        return self.gaps > 0

    @property
    def width(self) -> int:
        return (self.scale > 0) + self.has_indicator

    @property
    def imputes_gaps(self) -> bool:
        return not self.has_indicator

    @property
    def usual(self) -> float:
        return self.mean

    def read(self, cells: pd.Series) -> Floats:
        return self._as_numbers(cells)

    def read_cell(self, cell: Any) -> float:
        if cell is None:
            return math.nan
        if type(cell) not in (float, int, bool) or abs(cell) > LARGEST_VALUE:
            raise Unusual
        return float(cell)

    def encoded(self) -> Iterator[Encoded]:
        if self.scale:
            yield Encoded(self.name, self.mean, self.scale, self.low, self.high)
        if self.has_indicator:
            yield Encoded(f"missing({self.name})", self.gaps, 1, 0, 1)

    def as_cells(self, decoded: Floats) -> Any:
        return decoded

    def notes(self) -> Iterator[Note]:
        if not self.width:
            yield CONSTANT, self.name

    def spelt(self, value: float) -> str:
        return f"{value:g}"

    def labels(self, values: Floats) -> pd.Index:
        """Give values the type that the column's cells had."""
        return pd.Index(values, name=self.name)

    def sweeps(self, every: Floats, sample: Floats, heights: Callable[[Floats], Floats]) -> Iterator[Sweep]:
        if self.scale:
            low, high = np.nanquantile(every, [0.02, 0.98])
            x = np.linspace(low, high, POINTS) if low < high else np.linspace(self.low, self.high, POINTS)
            yield Sweep(self.name, x, x, "number", self._axis)
        if self.has_indicator:
            values = np.array([self.mean, np.nan])
            yield Sweep(f"{self.name}, when it is missing", values, ["at its mean", "(empty)"])

    @property
    def _axis(self) -> str:
        return self.name

    @staticmethod
    def _as_numbers(cells: pd.Series) -> Floats:
        if cells.dtype == np.float64 and not (np.abs(values := cells.to_numpy()) > LARGEST_VALUE).any():
            return np.asarray(values)  # a frame would take longer than all the rest
        return numbers(cells.to_frame())[:, 0]


@attrs.frozen(slots=False)
class Duration(Number):
    """A column of durations, which count in seconds. Numbers are taken to be seconds already."""

    saved_as = "duration"

    @property
    def _axis(self) -> str:
        return f"{self.name}, in seconds"

    @staticmethod
    def _as_numbers(cells: pd.Series) -> Floats:
        try:
            seconds = cells if cells.dtype.kind in "iuf" else pd.to_timedelta(cells).dt.total_seconds()
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {cells.name!r} must hold durations: {error}.") from error
        return numbers(seconds.to_frame())[:, 0]

    def read_cell(self, cell: Any) -> float:
        raise Unusual


def numbers(frame: pd.DataFrame) -> Floats:
    """Read columns that should hold numbers, with NaN for an empty cell."""
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "cmM":  # these would be cast to floats without complaint
            raise InputError(
                f"Column {name!r} holds {dtype} values, but the model was trained on real numbers."
            )
    try:
        values: Floats = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    except OverflowError as error:
        raise InputError(f"X must be finite and within {LARGEST_VALUE:g} in size: {error}.") from error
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


def facts_of(values: Floats, weights: Floats, centred: bool) -> list[list[float]]:
    """Measure the fields of a `Number` after its name, for each column. A table may have very many of them."""
    counted, parts = weights > 0, row_blocks(np.arange(values.shape[1]), len(values))
    return [row for part in parts for row in _facts(values[:, part][counted], weights[counted], centred)]


def _facts(values: Floats, weights: Floats, centred: bool) -> list[list[float]]:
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
    return list(np.column_stack([low + rise, scale, low, high, gaps]).tolist())


def _parsed(values: pd.Series) -> Floats:
    parsed = pd.to_numeric(values.astype(object), errors="coerce")
    text = np.flatnonzero(parsed.isna() & values.notna())
    if text.size:
        raise InputError(
            f"Column {values.name!r} must hold numbers, but row {text[0]} is {values.iloc[text[0]]!r}."
        )
    return np.asarray(parsed.to_numpy(dtype=np.float64, na_value=np.nan))
