"""From a table's columns to the matrix that models read."""

from collections.abc import Iterator
from functools import cached_property

import attrs
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._tables import limits
from modelsel._tables.columns import Category, Column, Date, Number
from modelsel._tables.dates import days_of, waves
from modelsel._tables.kinds import learn_columns
from modelsel._tables.levels import level_positions
from modelsel._tables.numbers import numbers, seconds

MOST_DENSE_LEVELS = 100
_MOST_DENSE_CELLS = 50_000_000  # for the levels of all categories
_MOST_NAMED = 5


@attrs.frozen(slots=False)
class Encoding:
    """Numbers are standardized, categories get one 0/1 column per level, and dates a trend and waves.

    Constant and left-out columns get none. An empty number and an unknown level count as the column's mean.

    Attributes:
        centred: Whether each encoded column has its mean taken off. A model without a bias cannot undo that.
        is_sparse: Whether the matrix is sparse. Levels then keep their 0 and 1, so an unknown one is all 0.
        is_of_matrix: Whether X was a sparse matrix, whose zeros stay zeros.
    """

    columns: tuple[Column, ...]
    centred: bool = True
    is_sparse: bool = False
    is_of_matrix: bool = False

    @classmethod
    def learn(cls, frame: pd.DataFrame, weights: Floats, centred: bool = True) -> "Encoding":
        """`frame` has distinct column names of type str. This refuses a table that is past the limits."""
        limits.check_cells(*frame.shape)
        columns = tuple(learn_columns(frame, weights, centred))
        levels = [column.width for column in columns if isinstance(column, Category)]
        is_sparse = max(levels, default=0) > MOST_DENSE_LEVELS or len(frame) * sum(levels) > _MOST_DENSE_CELLS
        encoding = cls(columns, centred, is_sparse)
        encoding.check_size(len(frame))
        return encoding

    @classmethod
    def of_matrix(cls, X: Matrix, weights: Floats) -> "Encoding":
        """Columns are only scaled down to within 1, since the sizes of TF-IDF's columns are meant."""
        counted = X[np.flatnonzero(weights)].tocsc()
        low, high = counted.min(axis=0).toarray().ravel(), counted.max(axis=0).toarray().ravel()
        scale = np.maximum(np.maximum(-low, high), 1) * ((low != 0) | (high != 0))
        facts = np.column_stack([scale, low, high]).tolist()
        return cls(tuple(Number(str(i), 0.0, *row) for i, row in enumerate(facts)), True, True, True)

    def without_indicators(self) -> "Encoding":
        plain = [attrs.evolve(each, gaps=0.0) if isinstance(each, Number) else each for each in self.columns]
        return attrs.evolve(self, columns=tuple(plain))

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
    def cycles(self) -> dict[str, slice]:
        """The encoded columns of each cycle, by a name such as "arrival (weekly)"."""
        found = {}
        for column, block in zip(self.columns, self.blocks, strict=True):
            if isinstance(column, Date):
                start = block.start + column.days.width
                for cycle in column.cycles:
                    found[f"{column.name} ({cycle.name})"] = slice(start, start := start + len(cycle.means))
        return found

    @cached_property
    def groups(self) -> list[str]:
        """For each encoded column, the name of the group whose decay it shares by default."""
        groups = [self.names[owner] for owner in self.owners.tolist()]
        for name, block in self.cycles.items():
            groups[block] = [name] * (block.stop - block.start)
        return groups

    @property
    def units(self) -> tuple[Floats, Floats]:
        """The mean and the scale of each encoded column before it was standardized."""
        return self._facts[0], self._facts[1]

    @property
    def means(self) -> Floats:
        """The mean of each encoded column. For the levels in a sparse matrix, 0 stands in."""
        means, scales = self.units
        return np.zeros_like(means) if self.centred else means / scales

    @cached_property
    def ranges(self) -> Floats:
        """The least and the greatest value of each encoded column."""
        means, scales = self.units
        return np.asarray((self._facts[2:] - means) / scales + self.means)

    def blank_row(self) -> Matrix:
        """What `transform` could give, to try a model on."""
        return np.zeros((1, len(self.owners)))

    def check_size(self, n_rows: int) -> None:
        limits.check_encoding(n_rows, len(self.owners), len(self._stored) if self.is_sparse else None)

    def transform(self, X: pd.DataFrame | Matrix) -> tuple[Matrix, list[str]]:
        """The matrix, and what a user should be warned of. X has this encoding's columns in order."""
        if self.is_of_matrix:
            sparse = csr_array(X if issparse(X) else np.nan_to_num(numbers(X)))[:, self.owners]
            return csr_array(sparse.multiply(1 / self.units[1])), []
        self.check_size(X.shape[0])
        cells = _Cells(self, X, self._stored)
        far, unseen = cells.fill_numbers(), cells.fill_categories()
        concerns = []
        if unseen:
            concerns.append(
                f"These levels were not seen in training, and have no effect: {'; '.join(unseen)}."
            )
        if far:
            concerns.append(
                f"Some values lie far outside the training range, so predictions may be poor: {listed(far)}."
            )
        return cells.matrix(), concerns

    @cached_property
    def _stored(self) -> Ints:
        """The encoded columns for which each row has a cell. In a sparse matrix, a category's first serves all."""
        is_stored = np.ones(len(self.owners), dtype=bool)
        for column, block in zip(self.columns, self.blocks, strict=True):
            if self.is_sparse and isinstance(column, Category):
                is_stored[block][1:] = False
        return np.flatnonzero(is_stored)

    @cached_property
    def _facts(self) -> Floats:
        each = [facts for column in self.columns if column.width for facts in self._facts_of(column)]
        return np.reshape(each, (-1, 4)).T

    def _facts_of(self, column: Column) -> Iterator[tuple[float, float, float, float]]:
        """The mean, the scale and the range of each of its encoded columns."""
        if isinstance(column, Category):
            yield from ((0 if self.is_sparse else share, 1, 0, 1) for share in column.shares)
        elif isinstance(column, Date):
            yield from self._facts_of(column.days)
            yield from ((mean, 1, -1, 1) for cycle in column.cycles for mean in cycle.means)
        elif isinstance(column, Number):
            if column.scale:
                yield column.mean, column.scale, column.low, column.high
            if column.has_indicator:
                yield column.gaps, 1, 0, 1


class _Cells:
    """The encoded values of some rows while they are filled in, with a column for each of `stored`."""

    def __init__(self, encoding: Encoding, frame: pd.DataFrame, stored: Ints) -> None:
        self._encoding, self._frame, self._stored = encoding, frame, stored
        self._values = np.zeros((len(frame), len(stored)))
        self._starts = stored.searchsorted([block.start for block in encoding.blocks])
        self._levels: dict[int, Ints] = {}

    def fill_numbers(self) -> list[str]:
        """Numbers and dates. Gives the values that are far outside their range."""
        used = {i: each for i, each in enumerate(self._encoding.columns) if each.width}
        plain = {i: each for i, each in used.items() if isinstance(each, Number) and not each.is_duration}
        far = self._fill_trends(plain, numbers(self._frame.iloc[:, list(plain)]))
        for i, column in used.items():
            if isinstance(column, Date):
                days = days_of(self._frame.iloc[:, i], column.zone, column.is_time_of_day)
                far += self._fill_trends({i: column.days}, days[:, None])
                self._fill_cycles(column, days, self._starts[i] + column.days.width)
            elif isinstance(column, Number) and column.is_duration:
                far += self._fill_trends({i: column}, numbers(seconds(self._frame.iloc[:, i]).to_frame()))
        return far

    def fill_categories(self) -> list[str]:
        """Gives the levels that are not known."""
        unknown = []
        for i, column in enumerate(self._encoding.columns):
            if isinstance(column, Category):
                positions, unseen = level_positions(column, self._frame.iloc[:, i])
                unknown += [f"column {column.name!r} has {listed(unseen)}"] if unseen else []
                start, rows = self._starts[i], np.flatnonzero(positions >= 0)
                if column.width and self._encoding.is_sparse:
                    self._values[rows, start], self._levels[start] = 1, positions.clip(0)
                elif column.width:
                    self._values[rows, start : start + column.width] -= column.shares
                    self._values[rows, start + positions[rows]] += 1
        return unknown

    def matrix(self) -> Matrix:
        values, width = self._values, len(self._encoding.owners)
        if not self._encoding.centred:
            values += self._encoding.means[self._stored]
        if not self._encoding.is_sparse:
            return values
        columns = np.tile(self._stored.astype(np.int32), (len(values), 1))
        for start, positions in self._levels.items():
            columns[:, start] += positions
        row_starts = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
        return csr_array((values.ravel(), columns.ravel(), row_starts), shape=(len(values), width))

    def _fill_trends(self, used: dict[int, Number], values: Floats) -> list[str]:
        facts = [(each.mean, each.scale, each.low, each.high, each.gaps) for each in used.values()]
        mean, scale, low, high, gaps = np.reshape(facts, (-1, 5)).T
        starts, varies = self._starts[list(used)], scale > 0
        trends = values - mean
        trends /= np.where(varies, scale, 1)
        if not np.isfinite(trends).all():
            np.nan_to_num(trends, copy=False)
        self._values[:, _as_slice(starts)] = trends
        self._values[:, (starts + varies)[gaps > 0]] = np.isnan(values[:, gaps > 0]) - gaps[gaps > 0]
        # Far means further from the training range than that range is wide.
        far = (values < low - (high - low)) | (values > high + (high - low))
        if not far.any():  # much quicker than asking each column
            return []
        columns = [self._encoding.columns[i] for i in used]
        return [
            far_value(columns[j], values[far[:, j].argmax(), j], low[j], high[j])
            for j in np.flatnonzero(far.any(axis=0) & varies)
        ]

    def _fill_cycles(self, column: Date, days: Floats, start: int) -> None:
        distinct, rows = np.unique(days, return_inverse=True)
        for cycle in column.cycles:
            centred = np.nan_to_num(waves(cycle.name, len(cycle.means) // 2, distinct) - cycle.means)
            self._values[:, start : (start := start + len(cycle.means))] = centred[rows]


def _as_slice(rising: Ints) -> Ints | slice:
    """Where they have no gaps, since writing to a slice is several times as quick."""
    is_range = rising.size and rising[-1] - rising[0] == rising.size - 1
    return slice(rising[0], rising[-1] + 1) if is_range else rising


def far_value(column: Column, *value_and_range: float) -> str:
    value, low, high = (
        column.spelt(each) if isinstance(column, Date) else f"{each:g}" for each in value_and_range
    )
    return f"column {column.name!r} has {value} (trained on {low} to {high})"


def listed(items: list[str], most: int = _MOST_NAMED) -> str:
    """The first few items, and how many more there are."""
    more = len(items) - most
    return ", ".join(items[:most]) + (f" and {more} more" if more > 0 else "")
