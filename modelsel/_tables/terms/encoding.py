"""From a table's rows to the design matrix of some terms."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._penalties.diagonal import DiagonalPenalties
from modelsel._tables import limits
from modelsel._tables.columns import Category, Column, as_number, level_name
from modelsel._tables.encoding import MOST_DENSE_LEVELS, far_value, listed
from modelsel._tables.terms.kinds import Offset, Random, Smooth, Term
from modelsel._tables.terms.values import Measure, Values, read_values

_ROWS_AT_ONCE = 8192  # a term's temporaries then stay in the processor's cache
_MOST_ZEROS_PER_ENTRY = 5  # in a dense matrix


@attrs.frozen(eq=False, slots=False)
class TermEncoding:
    """Terms that were learnt from a table, whose columns stand side by side in the design matrix.

    Attributes:
        columns: How each of the table's columns is read. Those that no term reads are `LeftOut`.
    """

    columns: tuple[Column, ...]
    terms: tuple[Term, ...]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def inputs(self) -> list[Measure | Category]:
        """A column of numbers that also serves as a category is here twice."""
        return list(dict.fromkeys(column for term in self.terms for column in term.inputs))

    @cached_property
    def blocks(self) -> dict[Term, slice]:
        """Each term's columns in the design matrix."""
        ends = np.cumsum([term.width for term in self.terms], dtype=int).tolist()
        return {term: slice(end - term.width, end) for term, end in zip(self.terms, ends, strict=True)}

    @cached_property
    def measured(self) -> list[str]:
        """The columns that are read as numbers."""
        return [column.name for column in self.inputs if not isinstance(column, Category)]

    @cached_property
    def owners(self) -> Ints:
        """For each column of the design matrix, the position of its term."""
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    @cached_property
    def is_sparse(self) -> bool:
        zeros = self.width - sum(term.entries_per_row for term in self.terms)
        return zeros > min(
            max(MOST_DENSE_LEVELS, self.width - zeros), _MOST_ZEROS_PER_ENTRY * MOST_DENSE_LEVELS
        )

    def transform(self, frame: pd.DataFrame) -> tuple[Values, list[str]]:
        """The values that the terms read, and what a user should be warned of."""
        values, unseen = read_values(frame, self.inputs)
        self.check_offsets(values, frame.index)
        return values, [*self._on_new_levels(unseen), *self._on_far_values(values)]

    def blank_row(self) -> Values:
        """What `transform` could give, to try a model on."""
        codes = {column.name: np.zeros(1, np.intp) for column in self.inputs if isinstance(column, Category)}
        return Values(1, {name: np.ones(1) for name in self.measured}, codes)

    def check_offsets(self, values: Values, rows: pd.Index) -> None:
        for term in self.terms:
            if isinstance(term, Offset):
                given = values.numbers[term.column.name]
                for row in np.flatnonzero(~(given > (0 if term.is_exposure else -np.inf)))[:1]:
                    need = "an exposure above 0" if term.is_exposure else "a number"
                    found = "is empty" if np.isnan(given[row]) else f"has {given[row]:g}"
                    raise InputError(
                        f"{term.text} needs {need} in every row, but row {rows[row]} of {term.column.name!r} {found}. "
                        "Correct or drop such rows."
                    )

    def offset(self, values: Values) -> Floats | None:
        added = [term.added(values) for term in self.terms if isinstance(term, Offset)]
        return np.sum(added, axis=0) if added else None

    def check_size(self, n_rows: int) -> None:
        entries = sum(term.entries_per_row for term in self.terms)
        limits.check_encoding(n_rows, self.width, entries if self.is_sparse else None)

    def matrix(self, values: Values, terms: Sequence[Term] | None = None) -> Matrix:
        """The design matrix. With `terms`, the columns of all others are 0."""
        terms = self.terms if terms is None else terms
        return self._sparse(values, terms) if self.is_sparse else self._dense(values, terms)

    def contribution(self, term: Term, values: Values, weights: Floats) -> Floats:
        """What one term adds to the outputs. `weights` has a row for each column of the design matrix."""
        if isinstance(term, Offset):
            return term.added(values)[:, None]
        return term.block(values).times(weights[self.blocks[term]])

    def penalties(self) -> DiagonalPenalties:
        each = [(penalty, block.start) for term, block in self.blocks.items() for penalty in term.penalties()]
        strengths = np.concatenate([[], *(penalty.strengths for penalty, _ in each)])
        columns = np.concatenate([np.arange(0), *(start + penalty.columns for penalty, start in each)])
        starts = np.cumsum([0, *(len(penalty.columns) for penalty, _ in each)])
        matrix = csr_array((strengths, columns, starts), shape=(len(each), self.width))
        return DiagonalPenalties(tuple(penalty.name for penalty, _ in each), matrix)

    def _dense(self, values: Values, terms: Sequence[Term]) -> Floats:
        matrix = np.zeros((values.n_rows, self.width))
        for rows, part in parts_of(values):
            for term in terms:
                block, into = term.block(part), matrix[rows, self.blocks[term]]
                if block.starts is None:
                    into[:] = block.entries
                else:
                    np.put_along_axis(into, block.columns, block.entries, axis=1)
        return matrix

    def _sparse(self, values: Values, terms: Sequence[Term]) -> Matrix:
        ends = np.cumsum([0, *(term.entries_per_row for term in terms)])
        entries, columns = np.empty((values.n_rows, ends[-1])), np.empty((values.n_rows, ends[-1]), np.int32)
        for rows, part in parts_of(values):
            for term, start, end in zip(terms, ends, ends[1:], strict=False):
                block = term.block(part)
                entries[rows, start:end] = block.entries
                columns[rows, start:end] = self.blocks[term].start + block.columns
        row_starts = np.arange(values.n_rows + 1, dtype=np.int32) * np.int32(ends[-1])
        return csr_array((entries.ravel(), columns.ravel(), row_starts), shape=(values.n_rows, self.width))

    def _on_new_levels(self, unseen: dict[str, list[str]]) -> Iterator[str]:
        """A random effect expects them."""
        fixed = (each for term in self.terms if not isinstance(term, Random) for each in term.inputs)
        for column in dict.fromkeys(fixed):
            if isinstance(column, Category) and column.name in unseen:
                commonest = level_name(column.levels[np.argmax(column.shares)])
                yield (
                    f"Column {column.name!r} has levels that were not seen in training: "
                    f"{listed(unseen[column.name])}. They count as the commonest level, {commonest!r}."
                )

    def _on_far_values(self, values: Values) -> Iterator[str]:
        """Far means further from the training range than that range is wide."""
        far = []
        for column in dict.fromkeys(
            each for term in self.terms if _extrapolates(term) for each in term.inputs
        ):
            if not isinstance(column, Category):
                given, low, high = values.numbers[column.name], as_number(column).low, as_number(column).high
                beyond = given[(given < 2 * low - high) | (given > 2 * high - low)]
                far += [far_value(column, value, low, high) for value in beyond[:1]]
        if far:
            yield f"Some values lie far outside the training range, so predictions may be poor: {listed(far)}."


def parts_of(values: Values) -> Iterator[tuple[slice, Values]]:
    for start in range(0, values.n_rows, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield rows, values.take(rows)


def _extrapolates(term: Term) -> bool:
    return not isinstance(term, Offset) and not (isinstance(term, Smooth) and term.splines[0].period)
