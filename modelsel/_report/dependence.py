"""Partial dependence: the mean prediction when one column is changed in every row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from modelsel._estimators.predictor import Predictor
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._report.ticks import Ticker, calendar_dates, clock_times, round_numbers
from modelsel._tables.columns import Category, Column, Date, Number, level_name
from modelsel._tables.dates import days_of
from modelsel._tables.numbers import seconds
from modelsel._tables.roles import Rows

_MOST_ROWS = 300
_FEWEST_ROWS = 20
_CELLS_AT_ONCE = 2_000_000
_POINTS = 25
_POINTS_IN_TIME = 100
_MOST_LEVELS = 12  # a larger category shows a third as many each of its commonest, highest and lowest
_MOST_LEVELS_RANKED = 10_000
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIRST_WEEKDAY = 3  # 1970 began on a Thursday


@attrs.frozen(eq=False)
class Curve:
    """An effect along an axis. `means` has a row for each of `x`, and a column for each output."""

    title: str
    x_label: str
    x: Floats
    means: Floats
    ticker: Ticker = round_numbers


@attrs.frozen(eq=False)
class Levels:
    """An effect by level. `means` has a row for each label. `headings` stand above the labels at their positions."""

    title: str
    labels: Sequence[str]
    means: Floats
    headings: Mapping[int, str] = attrs.field(factory=dict)


Effect = Curve | Levels


class Dependence:
    """The effects of a table's columns on some of a predictor's outputs, over a sample of the rows."""

    def __init__(self, predictor: Predictor, data: Rows, outputs: Sequence[int]) -> None:
        encoding = predictor.encoding
        width = len(encoding.columns) + (0 if encoding.is_sparse else len(encoding.owners))
        self._rows_at_once = max(_CELLS_AT_ONCE // width, _FEWEST_ROWS)
        size = min(max(self._rows_at_once // _POINTS, _FEWEST_ROWS), _MOST_ROWS, len(data.y))
        # Evenly spaced rows could all fall on one weekday or in one shop.
        self._sample = data.take(np.random.default_rng(0).choice(len(data.y), size, replace=False))
        self._predictor, self._table, self._outputs = predictor, data.X, list(outputs)

    def effects(self, column: Column) -> Iterator[Effect]:
        if isinstance(column, Number):
            yield from self._of_number(column)
        elif isinstance(column, Category):
            yield self._of_category(column)
        elif isinstance(column, Date):
            yield from self._of_date(column)

    def _of_number(self, column: Number) -> Iterator[Effect]:
        name, values = column.name, self._table[column.name]
        if column.scale:
            low, high = (seconds(values) if column.is_duration else values.astype(float)).quantile(
                [0.02, 0.98]
            )
            low, high = (low, high) if low < high else (column.low, column.high)
            x = np.linspace(low, high, _POINTS)
            yield Curve(name, f"{name}, in seconds" if column.is_duration else name, x, self._means(name, x))
        if column.has_indicator:
            means = self._means(name, [column.mean, np.nan])
            yield Levels(f"{name}, when it is missing", ["at its mean", "(empty)"], means)

    def _of_category(self, column: Category) -> Levels:
        name, levels = column.name, np.array(column.levels, dtype=object)
        common = levels[np.argsort(np.negative(column.shares), kind="stable")]
        if len(common) <= _MOST_LEVELS:
            return Levels(name, list(map(level_name, common)), self._means(name, common))
        count = _MOST_LEVELS // 3
        # One row is enough to rank the levels, which is exact unless the model has interactions.
        others = common[count : min(_MOST_LEVELS_RANKED, 5 * self._rows_at_once)]
        heights = self._predicted(name, np.zeros(len(others), dtype=np.intp), others)[:, 0]
        falling = others[np.argsort(-heights, kind="stable")]
        shown = np.concatenate([common[:count], falling[:count], falling[-count:]])
        ranked = count + len(others)
        scope = f"{len(common):,} levels" + (
            f"; the commonest {ranked:,} were ranked" if ranked < len(common) else ""
        )
        headings = {
            0: "the commonest",
            count: "the highest of the others",
            2 * count: "the lowest of the others",
        }
        return Levels(f"{name} ({scope})", list(map(level_name, shown)), self._means(name, shown), headings)

    def _of_date(self, column: Date) -> Iterator[Effect]:
        """Each picture changes one part of a row's moment: its week, its weekday or its time of day."""
        name, cycles = column.name, {cycle.name for cycle in column.cycles}
        every, own = (
            days_of(X[name], column.zone, column.is_time_of_day) for X in (self._table, self._sample.X)
        )
        every = every[~np.isnan(every)]
        own = np.where(np.isnan(own), every[0], own)
        if not column.is_time_of_day:
            x = np.linspace(every.min(), every.max(), _POINTS_IN_TIME)
            days = x[:, None]
            if period := 7 if "weekly" in cycles else 1 if "daily" in cycles else 0:
                days = own + period * np.round((days - own) / period)
            yield Curve(name, name, x, self._means(name, _moments(days)), calendar_dates)
        if "weekly" in cycles:
            weekdays = np.unique(_weekdays(every))
            means = self._means(name, _moments(own - _weekdays(own) + weekdays[:, None]))
            yield Levels(f"{name}, by day of the week", [_WEEKDAYS[int(each)] for each in weekdays], means)
        if "daily" in cycles or column.is_time_of_day:
            x = np.linspace((every % 1).min(), (every % 1).max(), 2 * _POINTS)
            means = self._means(name, _moments(np.floor(own) + x[:, None]))
            title = name if column.is_time_of_day else f"{name}, by time of day"
            yield Curve(
                title, f"time of day ({column.zone})" if column.zone else "time of day", x, means, clock_times
            )

    def _means(self, name: str, values: ArrayLike) -> Floats:
        """A mean prediction for each row of `values`, which has one value for all rows or one for each."""
        size, table = len(self._sample.y), np.asarray(values)
        cells = np.broadcast_to(table.reshape(len(table), -1), (len(table), size))
        predicted = self._predicted(name, np.tile(np.arange(size), len(table)), cells.ravel())
        return np.asarray(
            np.average(predicted.reshape(len(table), size, -1), axis=1, weights=self._sample.weights)
        )

    def _predicted(self, name: str, rows: Ints, values: NDArray[Any]) -> Floats:
        """For these rows of the sample, with these values in the column."""
        parts = []
        for start in range(0, len(rows), self._rows_at_once):
            part = slice(start, start + self._rows_at_once)
            changed = self._sample.X.iloc[rows[part]].reset_index(drop=True)
            changed[name] = pd.Series(values[part], dtype=values.dtype)
            parts.append(self._predictor.predict(self._predictor.encoding.transform(changed)[0]))
        return np.concatenate(parts)[:, self._outputs]


def _moments(days: Floats) -> NDArray[np.datetime64]:
    """Without a zone, which an encoding reads as being on the column's own clock."""
    return np.round(days * 86_400e3).astype(np.int64).astype("datetime64[ms]")


def _weekdays(days: Floats) -> Floats:
    return np.asarray((np.floor(days) + _FIRST_WEEKDAY) % 7)
