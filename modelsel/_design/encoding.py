"""The design of a table without terms."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import attrs
import numpy as np
import pandas as pd

from modelsel._data import limits
from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column, Input
from modelsel._design.columns.date import Date
from modelsel._design.columns.number import Number, numbers
from modelsel._design.design import Calendar, Design, position_of
from modelsel._design.matrices import by_rows, csr
from modelsel._design.terms.kinds import Offset
from modelsel._design.terms.written import INTERCEPT
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix, issparse
from modelsel._interfaces.errors import listed
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer
from modelsel._registry.registry import registry

_Kind = TypeVar("_Kind", bound=Input)

MOST_DENSE_LEVELS = 100
_MOST_DENSE_CELLS = 50_000_000  # for the levels of all categories


def has_many_levels(levels: Sequence[int], n_rows: int) -> bool:
    """Tell whether categories with these numbers of levels need a sparse matrix."""
    return max(levels, default=0) > MOST_DENSE_LEVELS or n_rows * sum(levels) > _MOST_DENSE_CELLS


@attrs.frozen(eq=False, slots=False)
class Encoding(Design):
    """Numbers are standardized, categories get one 0/1 column per level, and dates a trend and waves.

    Constant and left-out columns get none. An empty number and an unknown level count as the column's mean.

    Attributes:
        centred: Whether each encoded column has its mean taken off. A model without a bias cannot undo that.
        sparse: Whether the matrix is sparse. Levels then keep their 0 and 1, so an unknown one is all 0.
    """

    centred: bool
    sparse: bool

    saved_as = "encoding"
    shrinks_coefficients = True

    @classmethod
    def of(
        cls, columns: Sequence[Column], offsets: Sequence[Offset], n_rows: int, centred: bool
    ) -> "Encoding":
        """Refuses a table that is past the limits."""
        levels = [each.n_levels for column in columns for each in column.inputs]
        is_sparse = has_many_levels(levels, n_rows)
        encoding = cls(tuple(columns), tuple(offsets), centred, is_sparse)
        limits.check_encoding(n_rows, encoding.width, len(encoding._stored) if is_sparse else None)
        return encoding

    @classmethod
    def of_numbers(cls, count: int) -> "Encoding":
        """Make one that leaves so many columns as they are."""
        return cls(
            tuple(Number(str(i), 0.0, 1.0, -np.inf, np.inf, 0.0) for i in range(count)), (), True, False
        )

    @property
    def is_sparse(self) -> bool:
        return self.sparse

    @cached_property
    def used(self) -> list[Input]:
        """The inputs that have encoded columns. They come first among the values."""
        offsets = {each.name for term in self.terms for each in term.inputs}
        return [
            each
            for column in self.columns
            for each in column.inputs
            if each.width and each.name not in offsets
        ]

    @cached_property
    def inputs(self) -> list[Input]:
        """A category of one level is read too, to warn of others."""
        single = [each for each in self.columns if isinstance(each, Category) and not each.width]
        return [*self.used, *single, *(each for term in self.terms for each in term.inputs)]

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(self.sources[: len(self.used)], [each.width for each in self.used])

    @cached_property
    def blocks(self) -> list[slice]:
        """The encoded columns of each of `used`."""
        ends = accumulate(each.width for each in self.used)
        return [slice(end - each.width, end) for each, end in zip(self.used, ends, strict=True)]

    @cached_property
    def cycles(self) -> dict[str, slice]:
        """The encoded columns of each cycle, by a name such as "arrival (weekly)"."""
        found = {}
        for at, date in self._dates.items():
            start = self.blocks[at].stop - sum(len(cycle.means) for cycle in date.cycles)
            for cycle in date.cycles:
                found[f"{date.name} ({cycle.name})"] = slice(start, start := start + len(cycle.means))
        return found

    @cached_property
    def groups(self) -> list[str]:
        """For each encoded column, the name of the group whose decay it shares by default."""
        groups = [self.names[owner] for owner in self.owners.tolist()]
        for name, block in self.cycles.items():
            groups[block] = [name] * (block.stop - block.start)
        return groups

    @cached_property
    def plain_numbers(self) -> tuple[Ints, Ints, Floats, Floats]:
        """For numbers that vary and are no dates: their positions among the values, encoded columns and two ends."""
        (positions, _, scales, _, starts), (low, high) = self._numbers, self._ranges
        is_plain = (scales > 0) & (low < high) & ~np.isin(positions, list(self._dates))
        return positions[is_plain], self._stored[starts][is_plain], low[is_plain], high[is_plain]

    @property
    def calendars(self) -> list[Calendar]:
        return [
            Calendar(date.name, at, date.low, date.high, date.spelt(date.high), date.harmonics)
            for at, date in self._dates.items()
            if date.scale and date.low < date.high and not date.is_time_of_day
        ]

    def __call__(self, values: Matrix) -> Matrix:
        (numeric, _, scales, gaps, starts), trends = self._numbers, self._trends(values)
        if len(self._stored) == len(numeric) == len(self.used) and scales.all() and not self.sparse:
            return np.ascontiguousarray(trends if self.centred else trends + self._shifts)
        limits.check_encoding(len(values), self.width, len(self._stored) if self.sparse else None)
        cells = np.tile(
            -self._facts[0, self._stored], (len(values), 1)
        )  # right for the levels that a row lacks
        cells[:, starts] = trends
        if (has_gaps := gaps > 0).any():
            cells[:, (starts + (scales > 0))[has_gaps]] = (
                np.isnan(values[:, numeric[has_gaps]]) - gaps[has_gaps]
            )
        for at, date in self._dates.items():
            days, rows = (
                np.unique(values[:, at], return_inverse=True) if len(values) > 1 else (values[:, at], [0])
            )
            end = self._stored.searchsorted(self.blocks[at].stop)
            for cycle in reversed(date.cycles):
                waves = np.where(np.isnan(days)[:, None], 0, cycle.waves(days))
                cells[:, end - waves.shape[1] : end], end = waves[rows], end - waves.shape[1]
        categories, starts, levels, owners = self._levels
        is_known = ~np.isnan(codes := values[:, categories])
        codes = np.where(is_known, codes, 0).astype(np.int32)
        if self.sparse:
            cells[:, starts] = is_known
        elif len(categories):
            if len(unusual := np.flatnonzero(~is_known.all(axis=1))):
                cells[np.ix_(unusual, levels)] *= is_known[np.ix_(unusual, owners)]
            cells[np.arange(len(cells))[:, None], starts + codes] += is_known
        if not self.centred:
            cells += self._shifts[self._stored]
        if not self.sparse:
            return cells
        columns = np.tile(self._stored.astype(np.int32), (len(cells), 1))
        columns[:, starts] += codes
        return by_rows(cells, columns, self.width)

    def decoded(self, values: Floats, known: dict[Any, Matrix]) -> Floats:
        """Give each of `used` as trees and splines read it: standardized, in days, or as a level's position.

        A gap is NaN if it has its own effect, and otherwise counts as the mean. The answer is kept in `known`.
        """
        if (key := (self, "decoded")) in known:
            return np.asarray(known[key])
        (numeric, _, _, gaps, _), decoded = self._numbers, np.array(values[:, : len(self.used)], order="F")
        decoded[:, numeric] = self._trends(values)
        for at, date in self._dates.items():  # to the second, or midnight could come back as the day before
            decoded[:, at] = np.round((decoded[:, at] * date.scale + date.mean) * 86_400) / 86_400
        if len(marked := numeric[gaps > 0]):
            decoded[:, marked] = np.where(np.isnan(values[:, marked]), np.nan, decoded[:, marked])
        known[key] = decoded
        return decoded

    def phases(self, decoded: Floats) -> Floats:
        """Give a column for each cycle of each date, which says how far into that cycle a row is."""
        found = [cycle.phases(decoded[:, at]) for at, date in self._dates.items() for cycle in date.cycles]
        return np.reshape(found, (-1, len(decoded))).T

    def beyond(self, values: Floats, margin: float, slopes: Floats) -> Floats:
        """Give what a linear model adds for numbers that lie further than `margin` of their range outside it."""
        given, (low, high) = values[:, self._numbers[0]], self._ranges
        room = margin * (high - low)
        excess = np.fmax(given - (high + room), 0) + np.fmin(given - (low - room), 0)
        return np.asarray(excess / self._divisors @ slopes[self._stored[self._numbers[4]]])

    def penalties(self, layout: Layout, sources: Ints) -> Regularizer:
        # The weights of a formula, such as a peak's width, belong to no column.
        is_formula = len(sources) and layout.input.max(initial=-1) < 0
        groups = "layer" if is_formula or self.reads_sparse else [self.groups[source] for source in sources]
        decay: Regularizer = registry.make("regularizer", "weight-decay", {"by": groups})
        return decay

    def reading(self, is_kept: Bools) -> Bools:
        read = [*self.owners[is_kept], *self.sources[list(self.offsets.values())]]
        return np.isin(np.arange(len(self.columns)), read)

    def columns_for(self, names: Iterable[object]) -> Ints:
        return np.flatnonzero(np.isin(self.owners, [position_of(name, self.names, "keep") for name in names]))

    def coefficient_rows(self, has_bias: bool) -> tuple[list[str], Matrix]:
        """They are in the table's units, and leave out the waves of dates."""
        names, (means, scales) = (
            [each.name for column in self.used for each in column.encoded()],
            self._facts[:2],
        )
        named = np.flatnonzero(np.array(names, dtype=bool))
        rows = by_rows(1 / scales[named, None], named[:, None], self.width + has_bias)
        if not has_bias:
            return [names[at] for at in named], rows
        from scipy.sparse import vstack

        intercept = csr(np.append(-means / scales * self.centred, 1.0)[None])
        return [INTERCEPT, *(names[at] for at in named)], csr(vstack([intercept, rows]))

    def slopes_by_column(self, slopes: Floats, labels: pd.Index | None) -> tuple[pd.DataFrame, Floats]:
        """There is a row for each level, and one for each other input: its slope, a date's per day, or else 0."""
        (means, scales), names, sources = self._facts[:2], list[object](), list[int]()
        starts = {each.name: block.start for each, block in zip(self.used, self.blocks, strict=True)}
        for label, column in zip(self.names if labels is None else labels, self.columns, strict=True):
            for each in column.inputs or [column]:
                start = starts.get(each.name, -1)
                if isinstance(each, Category):
                    names += [f"{label}={'(missing)' if level is None else level}" for level in each.levels]
                    sources += range(start, start + len(each.levels))
                else:
                    names.append(label if each is column else each.name)
                    sources.append(start if isinstance(each, Number) and each.scale else -1)
        slopes, biases = slopes[: self.width] / scales[:, None], slopes[self.width :].sum(axis=0)
        table = pd.DataFrame(np.vstack([slopes, np.zeros(slopes.shape[1])])[sources], index=names)
        return table, (biases - means @ slopes if self.centred else biases)

    def moves(self, values: Matrix, slopes: Floats) -> Iterator[Floats]:
        X, ends = self(values), self.owners.searchsorted(np.arange(len(self.columns) + 1))
        by_column = X.tocsc() if self.sparse else X
        offsets = {self.sources[at]: term.added(values[:, at])[:, None] for term, at in self.offsets.items()}
        for position, block in enumerate(map(slice, ends, ends[1:])):
            yield by_column[:, block] @ slopes[block] + offsets.get(position, 0.0)

    def plain(self, values: Matrix) -> Matrix:
        return self(values)

    @property
    def plain_sources(self) -> Ints:
        return self.owners

    def _on_unseen(self, unseen: dict[Input, list[str]]) -> Iterator[str]:
        if told := [f"column {column.name!r} has {listed(levels)}" for column, levels in unseen.items()]:
            yield f"These levels were not seen in training, and have no effect: {'; '.join(told)}."

    def _trends(self, values: Floats) -> Floats:
        numeric, means, *_ = self._numbers
        trends = (values if len(numeric) == values.shape[1] else values[:, numeric]) - means
        trends /= self._divisors
        return trends if np.isfinite(trends).all() else np.nan_to_num(trends, copy=False)

    def _of_kind(self, kind: type[_Kind]) -> dict[int, _Kind]:
        return {at: each for at, each in enumerate(self.used) if isinstance(each, kind)}

    def _starts(self, positions: Iterable[int]) -> Ints:
        return self._stored.searchsorted(np.array([self.blocks[at].start for at in positions], dtype=np.intp))

    @cached_property
    def _dates(self) -> dict[int, Date]:
        return self._of_kind(Date)

    @cached_property
    def _numbers(self) -> tuple[Ints, Floats, Floats, Floats, Ints]:
        """For numbers and dates: their positions among the values, means, scales, gaps and first stored cells."""
        found = self._of_kind(Number)
        means, scales, gaps = np.reshape(
            [(each.mean, each.scale, each.gaps) for each in found.values()], (-1, 3)
        ).T
        return np.array(list(found), dtype=np.intp), means, scales, gaps, self._starts(found)

    @cached_property
    def _divisors(self) -> Floats:
        """The scales of the numbers, with infinity for one that does not vary."""
        return np.where(self._numbers[2] > 0, self._numbers[2], np.inf)

    @cached_property
    def _ranges(self) -> Floats:
        return self._facts[2:, self._stored[self._numbers[4]]]

    @cached_property
    def _levels(self) -> tuple[Ints, Ints, Ints, Ints]:
        """For categories: their positions among the values, first stored cells, and each level's column and owner."""
        found = self._of_kind(Category)
        levels = np.concatenate([np.arange(0), *(np.arange(self.width)[self.blocks[at]] for at in found)])
        owners = np.repeat(np.arange(len(found)), [each.width for each in found.values()])
        return np.array(list(found), dtype=np.intp), self._starts(found), levels, owners

    @cached_property
    def _stored(self) -> Ints:
        """The encoded columns for which each row has a cell. In a sparse matrix, a category's first serves all."""
        is_stored = np.ones(self.width, dtype=bool)
        for at in self._of_kind(Category) if self.sparse else ():
            is_stored[self.blocks[at]][1:] = False
        return np.flatnonzero(is_stored)

    @cached_property
    def _facts(self) -> Floats:
        """The mean, the scale and the two ends of each encoded column. Sparse levels are not centred."""
        facts = np.reshape([each[1:] for column in self.used for each in column.encoded()], (-1, 4)).T.astype(
            float
        )
        facts[0, self._levels[2]] *= not self.sparse
        return facts

    @cached_property
    def _shifts(self) -> Floats:
        return np.asarray(self._facts[0] / self._facts[1])


@attrs.frozen(eq=False, slots=False)
class SparseEncoding(Encoding):
    """The design of a large sparse matrix, which is its own values. Its zeros stay zeros."""

    saved_as = "sparse encoding"
    reads_sparse = True

    @classmethod
    def learn(cls, X: Matrix, weights: Floats) -> "SparseEncoding":
        """Columns are only scaled down to within 1, since the sizes of TF-IDF's columns are meant."""
        counted = X[np.flatnonzero(weights)].tocsc()
        low, high = counted.min(axis=0).toarray().ravel(), counted.max(axis=0).toarray().ravel()
        scale = np.maximum(np.maximum(-low, high), 1) * ((low != 0) | (high != 0))
        facts = np.column_stack([scale, low, high]).tolist()
        return cls(
            tuple(Number(str(i), 0.0, size, least, most, 0.0) for i, (size, least, most) in enumerate(facts)),
            (),
            True,
            True,
        )

    def read(self, table: pd.DataFrame | Matrix) -> tuple[Matrix, list[str]]:
        return csr(
            table if issparse(table) else np.nan_to_num(numbers(table.reindex(columns=self.names)))
        ), []

    def beyond(self, values: Matrix, margin: float, slopes: Floats) -> Floats:
        X, (low, high) = self(values), self._facts[2:] / self._facts[1]
        room = margin * (high - low)
        X.data -= np.clip(X.data, (low - room)[X.indices], (high + room)[X.indices])
        return np.asarray(X @ slopes[:-1])

    def usual_values(self) -> Matrix:
        return csr((1, len(self.columns)))

    def __call__(self, values: Matrix) -> Matrix:
        return csr(values[:, self.owners].multiply(1 / self._facts[1]))
