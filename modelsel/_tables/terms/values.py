"""The columns that terms read, as numbers and level codes."""

from collections.abc import Iterable

import attrs
import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._tables.columns import Category, Date, Number, as_number
from modelsel._tables.dates import days_of
from modelsel._tables.levels import level_positions
from modelsel._tables.numbers import numbers, seconds

Measure = Number | Date
"""A column that terms read as numbers. A date counts in days, and a duration in seconds."""


@attrs.frozen(eq=False)
class Values:
    """By a column's name, its numbers with NaN for an empty cell, or its levels' positions with -1 for a new one."""

    n_rows: int
    numbers: dict[str, Floats] = attrs.Factory(dict)
    codes: dict[str, Ints] = attrs.Factory(dict)

    def take(self, rows: slice | Ints) -> "Values":
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        numbers = {name: each[rows] for name, each in self.numbers.items()}
        return Values(n_rows, numbers, {name: each[rows] for name, each in self.codes.items()})

    def rolled(self, name: str, shift: int) -> "Values":
        """With one column moved down by so many rows."""
        numbers = {key: np.roll(each, shift) if key == name else each for key, each in self.numbers.items()}
        codes = {key: np.roll(each, shift) if key == name else each for key, each in self.codes.items()}
        return Values(self.n_rows, numbers, codes)

    def filled(self, column: Measure) -> Floats:
        """With the training mean in the empty cells."""
        values = self.numbers[column.name]
        return np.where(np.isnan(values), as_number(column).mean, values)

    def known_codes(self, column: Category) -> Ints:
        """With the commonest level in place of new ones."""
        codes = self.codes[column.name]
        return codes if codes.min(initial=0) >= 0 else np.where(codes < 0, np.argmax(column.shares), codes)


def read_values(
    frame: pd.DataFrame, columns: Iterable[Measure | Category]
) -> tuple[Values, dict[str, list[str]]]:
    """Also gives the new levels of each category that has any."""
    values, unseen = Values(len(frame)), {}
    for column in columns:
        if isinstance(column, Category):
            values.codes[column.name], unseen[column.name] = level_positions(column, frame[column.name])
        else:
            values.numbers[column.name] = measured(frame[column.name], column)
    return values, {name: levels for name, levels in unseen.items() if levels}


def measured(cells: pd.Series, column: Measure) -> Floats:
    if isinstance(column, Date):
        return days_of(cells, column.zone, column.is_time_of_day)
    return np.ascontiguousarray(numbers((seconds(cells) if column.is_duration else cells).to_frame())[:, 0])
