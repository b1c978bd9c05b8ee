"""`Design`: how a table becomes the matrix that a model reads.

A design first reads a table as *values*, a matrix with a column for each of its `inputs`. Everything else, from the
design matrix to the trees and the offset, is computed from those.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from operator import is_
from typing import ClassVar, NamedTuple, Self

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.column import Column, Input
from modelsel._design.columns.number import Number, numbers
from modelsel._design.saved import Feature
from modelsel._design.terms.kinds import Offset, Term
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.errors import InputError, listed, suggestion
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer

_FEW_ROWS = 16  # up to so many, reading cell by cell is quicker than a call of pandas for each column


class Calendar(NamedTuple):
    """A column of dates, as a forecast needs it. Its values are days, from `low` to `high`.

    Attributes:
        position: Its position among the values.
        last: The last date, in words.
        harmonics: How many waves its dates can show of the "yearly", "weekly" and "daily" cycle, if any.
    """

    name: str
    position: int
    low: float
    high: float
    last: str
    harmonics: dict[str, int]


@attrs.frozen(eq=False, slots=False)
class Design(Feature):
    """Calling it on values gives the design matrix.

    Attributes:
        columns: How each of the table's columns is read.
        terms: What the user wrote of the model. In a plain encoding these are only offsets.
    """

    columns: tuple[Column, ...]
    terms: tuple[Term, ...]

    shrinks_coefficients: ClassVar[bool]
    counts_weights: ClassVar[bool] = False  # whether a row of weight 2 counts as two, as in a GLM
    reads_sparse: ClassVar[bool] = False

    def __attrs_post_init__(self) -> None:
        for each in (each for term in self.terms for each in term.inputs if each.name not in self.positions):
            raise ValueError(f"a term reads {each.name!r}, which is no column of the table")

    @property
    @abstractmethod
    def inputs(self) -> list[Input]:
        """What each column of the values holds."""

    @property
    @abstractmethod
    def owners(self) -> Ints:
        """For each column of the matrix, the number of the input or term that it is pruned with."""

    @property
    @abstractmethod
    def is_sparse(self) -> bool: ...

    @abstractmethod
    def penalties(self, layout: Layout, sources: Ints) -> Regularizer:
        """Give the usual regularizer of a model whose inputs come from these columns of the matrix."""

    @abstractmethod
    def reading(self, is_kept: Bools) -> Bools:
        """Tell which of the table's columns are read, if these columns of the matrix are."""

    @abstractmethod
    def columns_for(self, names: Iterable[object]) -> Ints:
        """Find the columns of the matrix that a strategy's option `keep` means."""

    @abstractmethod
    def coefficient_rows(self, has_bias: bool) -> tuple[list[str], Matrix]:
        """Name a linear model's coefficients, and give the matrix that computes them from its weights."""

    def slopes_by_column(self, slopes: Floats, labels: pd.Index | None) -> tuple[pd.DataFrame, Floats] | None:
        """Give a linear model's `coef_` and `intercept_`, if each of its weights belongs to one column."""
        return None

    @abstractmethod
    def moves(self, values: Matrix, slopes: Floats) -> Iterator[Floats]:
        """For each of the table's columns, give what it adds to a linear model's outputs, up to a constant."""

    @abstractmethod
    def plain(self, values: Matrix) -> Matrix:
        """Give each input as plain numbers, with a 0/1 column for each level. The size of the noise may follow them."""

    @property
    @abstractmethod
    def plain_sources(self) -> Ints:
        """For each column of `plain`, the position of the table's column that it comes from."""

    @abstractmethod
    def _on_unseen(self, unseen: dict[Input, list[str]]) -> Iterator[str]: ...

    def folded(self, weights: Floats) -> Callable[[Matrix], Floats] | None:
        """Give a function from values to the outputs of its model, if one can do without the matrix."""
        return None

    def effect_rows(self, text: str) -> dict[int, tuple[pd.Index, Matrix]]:
        """For each predictor that has a term, give a grid and the matrix that computes its effect there."""
        raise InputError("effect needs a model that was fitted with terms=, such as terms='auto'.")

    def effects_shown(self, mask: Bools) -> list[str]:
        """List the labels of the terms that have an effect to estimate."""
        return []

    def table(self, kappa: Floats, mask: Bools) -> pd.DataFrame | None:
        """Give each term's `kappa` and the `variance` of a random effect, in units of the weights' scale."""
        return None

    def variances_of_new_levels(
        self, values: Matrix, kappa: Floats, mask: Bools, skipped: Sequence[str] = ()
    ) -> Floats:
        """Give what unseen levels of random effects add to each predictor's variance, over the weights' scale."""
        return np.zeros((values.shape[0], 1))

    def identified(self, n_outputs: int, is_categorical: bool) -> Bools:
        """Give the mask to train a linear model with a bias with."""
        return np.ones((self.width + 1) * n_outputs, dtype=bool)

    def output_of(self, term: Term) -> int:
        """Give the position of a term's predictor."""
        return 0

    def strata(self, values: Matrix) -> Ints | None:
        """Give each row's stratum, or -1 for a new one, if there are strata."""
        return None

    @property
    def groupings(self) -> dict[str, int]:
        """The inputs that group the rows for a random effect, each with its position among the values."""
        return {}

    @property
    def calendars(self) -> list[Calendar]:
        """The dates that vary, along which a model can be continued."""
        return []

    @property
    def width(self) -> int:
        return len(self.owners)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def sources(self) -> Ints:
        """For each input, the position of the table's column that it comes from."""
        return np.array([self.positions[each.name] for each in self.inputs], dtype=np.intp)

    @cached_property
    def summaries(self) -> set[str]:
        """The names of the inputs that mean nothing to a user by themselves, such as a text's components."""
        return {each.name for column in self.columns for each in column.summaries}

    @property
    def optional(self) -> set[str]:
        """The names of the columns that only group the rows. Without them, the population is predicted."""
        return set()

    @cached_property
    def needed(self) -> list[str]:
        """The names of the columns that a table must have."""
        return [name for at in np.unique(self.sources) if (name := self.names[at]) not in self.optional]

    @cached_property
    def takes_text(self) -> bool:
        """Whether any of its columns holds something else than plain numbers."""
        return any(type(each.as_given) is not Number for each in (*self.columns, *self.inputs))

    @cached_property
    def offsets(self) -> dict[Offset, int]:
        """Each offset, with its input's position among the values."""
        return {term: self.inputs.index(term.column) for term in self.terms if isinstance(term, Offset)}

    def offset(self, values: Matrix) -> Floats | None:
        """Give what is added to the predictors as it is. A single column is for the first, or for all targets."""
        return (
            self._summed({term: values[:, at] for term, at in self.offsets.items()}) if self.offsets else None
        )

    def offset_of(self, table: pd.DataFrame) -> Floats:
        """Give the offset of a table's rows, without reading its other columns."""
        table = with_parts(table, (self.columns[self.positions[term.column.name]] for term in self.offsets))
        given = {term: term.column.read(table[term.column.name]) for term in self.offsets}
        for term, values in given.items():
            term.check(values, table.index)
        return self._summed(given)

    def read(self, table: pd.DataFrame | Matrix) -> tuple[Matrix, list[str]]:
        """Give the values of a table, and what a user should be warned of.

        Columns are found by their names, which are of type str. One that the table lacks counts as empty.
        """
        parts, values, unseen = _parts(table, self._with_parts), None, dict[Input, list[str]]()
        if len(table) <= _FEW_ROWS:
            with suppress(LookupError):
                values = self._read_cells(table, parts)
        if values is None:
            values, unseen = self._read_columns(table.assign(**parts) if parts else table)
        for term, at in self.offsets.items():
            term.check(values[:, at], table.index)
        return values, [*self._on_unseen(unseen), *self._on_far_values(values)]

    def settled(self) -> Self:
        """Give it without what its columns hold of the training rows."""
        columns = tuple(column.settled() for column in self.columns) if self._with_parts else self.columns
        return self if all(map(is_, columns, self.columns)) else attrs.evolve(self, columns=columns)

    def usual_values(self) -> Matrix:
        """Make up one row, to try a model on."""
        values = np.array([[each.usual for each in self.inputs]], dtype=np.float64)
        values[:, list(self.offsets.values())] = 1
        return values

    def without(self, values: Matrix, position: int) -> Matrix:
        """Set one of the table's columns to its usual value in every row."""
        changed = values.copy()
        for at in np.flatnonzero(self.sources == position):
            changed[:, at] = self.inputs[at].usual
        return self.completed(changed)

    def completed(self, values: Matrix) -> Matrix:
        """Compute anew the values that follow from others."""
        return values

    def _summed(self, given: dict[Offset, Floats]) -> Floats:
        columns = np.column_stack([term.added(values) for term, values in given.items()])
        outputs = [self.output_of(term) for term in given]
        return np.asarray(columns @ np.eye(max(outputs) + 1)[outputs])

    def _extrapolates(self, column: Input) -> bool:
        """Tell whether predictions run on without end as this input grows."""
        return all(column.name != term.column.name for term in self.offsets)

    def _read_cells(self, frame: pd.DataFrame, parts: dict[str, Floats]) -> Floats:
        positions = {name: at for at, name in enumerate([*frame.columns.to_numpy(object), *parts])}
        readers = [(each.read_cell, positions[each.name]) for each in self.inputs]
        rows = np.column_stack([frame.to_numpy(object), *parts.values()]).tolist()
        return np.array([[read(row[at]) for read, at in readers] for row in rows], dtype=np.float64)

    def _read_columns(self, frame: pd.DataFrame) -> tuple[Floats, dict[Input, list[str]]]:
        """Plain numbers are read together, since a table may have very many of them."""
        found = frame.columns.get_indexer([each.name for each in self.inputs])
        is_plain = np.array([type(each) is Number for each in self.inputs], dtype=bool) & (found >= 0)
        is_whole = np.array_equal(found[is_plain], np.arange(frame.shape[1]))
        plain, unseen = numbers(frame if is_whole else frame.iloc[:, found[is_plain]]), {}
        if is_plain.all():
            return plain, {}
        values = np.full((len(frame), len(self.inputs)), np.nan, order="F")
        values[:, is_plain] = plain
        for at in np.flatnonzero(~is_plain & (found >= 0)):
            column, cells = self.inputs[at], frame.iloc[:, found[at]]
            values[:, at] = column.read(cells)
            is_unread = np.isnan(values[:, at]) & (
                not self.columns[self.sources[at]].summaries
            )  # it has its words
            if is_unread.any() and (levels := column.unseen(cells[is_unread])):
                unseen[column] = levels
        return values, unseen

    def _on_far_values(self, values: Floats) -> Iterator[str]:
        """Far means further from the training range than that range is wide."""
        least, most = self._near
        is_far = (values < least) | (values > most)
        if is_far.any():
            far = []
            for at in np.flatnonzero(is_far.any(axis=0)):
                column = self.inputs[at]
                assert isinstance(column, Number)
                value, low, high = map(
                    column.spelt, (values[is_far[:, at].argmax(), at], column.low, column.high)
                )
                far.append(f"column {column.name!r} has {value} (trained on {low} to {high})")
            yield f"Some values lie far outside the training range, so predictions may be poor: {listed(far)}."

    @cached_property
    def _near(self) -> Floats:
        ends = [
            (2 * each.low - each.high, 2 * each.high - each.low)
            if isinstance(each, Number)
            and each.scale
            and self._extrapolates(each)
            and each.name not in self.summaries
            else (-np.inf, np.inf)
            for each in self.inputs
        ]
        return np.reshape(ends, (-1, 2)).T

    @cached_property
    def positions(self) -> dict[str, int]:
        """By the name of each input, the position of the table's column that it comes from."""
        return {each.name: at for at, column in enumerate(self.columns) for each in column.inputs}

    @cached_property
    def _with_parts(self) -> list[Column]:
        return [column for column in self.columns if not isinstance(column, Input)]


def with_parts(frame: pd.DataFrame, columns: Iterable[Column]) -> pd.DataFrame:
    """Add the numbers that the kinds of plugins make of their columns."""
    return frame.assign(**parts) if (parts := _parts(frame, columns)) else frame


def _parts(frame: pd.DataFrame, columns: Iterable[Column]) -> dict[str, Floats]:
    found = (column.parts(frame[column.name]) for column in columns if column.inputs and column.name in frame)
    return {name: each for own in found for name, each in own.items()}


def position_of(column: object, names: list[str], setting: str) -> int:
    """Find a column by its name, or else by its position."""
    if str(column) in names:
        return names.index(str(column))
    if re.fullmatch(r"x\d+", str(column)) and str(column)[1:] in names:  # as terms call an array's columns
        return names.index(str(column)[1:])
    if isinstance(column, Integral) and 0 <= int(column) < len(names):
        return int(column)
    raise InputError(f"{setting} names no column of X: {column!r}. {suggestion(str(column), names)}")
