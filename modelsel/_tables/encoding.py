"""From a table's columns to the matrix that models read."""

from functools import cached_property

import attrs
import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._tables import limits
from modelsel._tables.columns import (
    Category,
    Column,
    Number,
    is_number,
    learn_category,
    learn_numbers,
    level_codes,
    numbers,
)

_MOST_NAMED = 5


@attrs.frozen(slots=False)
class Encoding:
    """Numbers are standardized, categories get one 0/1 column per level, and constant columns get none.

    An empty number and an unknown level count as the column's mean.

    Attributes:
        centred: Whether each encoded column has its mean taken off. A model without a bias cannot undo that.
    """

    columns: tuple[Column, ...]
    centred: bool = True

    @classmethod
    def learn(cls, frame: pd.DataFrame, weights: Floats, centred: bool = True) -> "Encoding":
        """`frame` has distinct column names of type str."""
        plain = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes]
        numeric = np.array(
            [known or is_number(frame.iloc[:, i]) for i, known in enumerate(plain)], dtype=bool
        )
        learnt = iter(learn_numbers(frame.loc[:, numeric], weights, centred))
        columns = [
            next(learnt) if number else learn_category(frame.iloc[:, i], weights)
            for i, number in enumerate(numeric)
        ]
        limits.check_encoding(len(frame), columns)
        return cls(tuple(columns), centred)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def owners(self) -> Ints:
        """For each encoded column, the position of the table's column that it comes from."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @cached_property
    def blocks(self) -> list[slice]:
        """For each of the table's columns, the encoded columns that come from it."""
        ends = np.cumsum([column.width for column in self.columns]).tolist()
        return [slice(end - column.width, end) for column, end in zip(self.columns, ends, strict=True)]

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        """The mean and the scale of each encoded column before it was standardized."""
        pairs = [
            pair
            for column in self.columns
            if column.width
            for pair in (
                [(column.mean, column.scale)]
                if isinstance(column, Number)
                else [(share, 1.0) for share in column.shares]
            )
        ]
        means, scales = np.reshape(pairs, (-1, 2)).T
        return means, scales

    @property
    def means(self) -> Floats:
        """The mean of each encoded column."""
        means, scales = self.units
        return np.zeros_like(means) if self.centred else means / scales

    @cached_property
    def ranges(self) -> Floats:
        """The least and the greatest value of each encoded column."""
        ends = [
            (column.low, column.high) if isinstance(column, Number) else (0, 1)
            for column in self.columns
            for _ in range(column.width)
        ]
        means, scales = self.units
        return np.asarray((np.reshape(ends, (-1, 2)).T - means) / scales + self.means)

    def transform(self, frame: pd.DataFrame) -> tuple[Floats, list[str]]:
        """The matrix, and what a user should be warned of. `frame` has this encoding's columns in order."""
        limits.check_cells(len(frame), len(self.owners))
        matrix = np.zeros((len(frame), len(self.owners)))
        far = self._fill_numbers(matrix, frame)
        unseen = [
            self._fill_category(matrix[:, self.blocks[i]], column, frame.iloc[:, i])
            for i, column in enumerate(self.columns)
            if isinstance(column, Category)
        ]
        matrix += self.means
        concerns = []
        if any(unseen):
            listing = "; ".join(filter(None, unseen))
            concerns.append(f"These levels were not seen in training, and have no effect: {listing}.")
        if far:
            concerns.append(
                f"Some values lie far outside the training range, so predictions may be poor: {far}."
            )
        return matrix, concerns

    def _fill_numbers(self, matrix: Floats, frame: pd.DataFrame) -> str:
        used = {
            i: column for i, column in enumerate(self.columns) if isinstance(column, Number) and column.width
        }
        columns, values = list(used.values()), numbers(frame.iloc[:, list(used)])
        mean, scale, low, high = np.reshape([(c.mean, c.scale, c.low, c.high) for c in columns], (-1, 4)).T
        matrix[:, [self.blocks[i].start for i in used]] = np.nan_to_num((values - mean) / scale, copy=False)
        # Far means further from the training range than that range is wide.
        far = (values < low - (high - low)) | (values > high + (high - low))
        return listed(
            [
                f"column {columns[j].name!r} has {values[far[:, j].argmax(), j]:g} "
                f"(trained on {low[j]:g} to {high[j]:g})"
                for j in np.flatnonzero(far.any(axis=0))
            ]
        )

    @staticmethod
    def _fill_category(block: Floats, column: Category, values: pd.Series) -> str:
        codes, levels = level_codes(values)
        known = {level: i for i, level in enumerate(column.levels)}
        positions = np.array([known.get(level, -1) for level in levels])[codes]
        if column.width:
            rows = np.flatnonzero(positions >= 0)
            block[rows] -= column.shares
            block[rows, positions[rows]] += 1
        unseen = [repr(level) for level in levels if level is not None and level not in known]
        if column.width and None not in known and values.hasnans:
            unseen.append("empty cells")
        return f"column {column.name!r} has {listed(unseen)}" if unseen else ""


def listed(items: list[str]) -> str:
    """The first few items, and how many more there are."""
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
