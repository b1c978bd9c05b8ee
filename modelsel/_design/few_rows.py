"""Which of a design's coefficients and effects rest on so few rows that they would give those away."""

from functools import cached_property

import numpy as np

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Input
from modelsel._design.columns.number import Number
from modelsel._design.design import Design
from modelsel._design.terms.design import Terms
from modelsel._design.terms.grids import grid_of
from modelsel._design.terms.kinds import Missing, Plain, Smooth, Term
from modelsel._design.terms.random import Grouped
from modelsel._design.terms.values import Values
from modelsel._design.terms.written import INTERCEPT
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix, issparse

FEWEST_ROWS = 5  # the usual least cell of published statistics
TOO_FEW = "fewer than five rows"


def inner_range(values: Floats) -> tuple[float, float]:
    """Give the range without its most extreme rows. It has no width if nearly all rows have one value."""
    known = np.sort(values[~np.isnan(values)])
    return (known[FEWEST_ROWS - 1], known[-FEWEST_ROWS]) if len(known) >= FEWEST_ROWS else (np.inf, -np.inf)


def level_counts(column: Category, values: Floats) -> Ints:
    return np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=len(column.levels))


def _singles_out(values: Floats) -> bool:
    """Tell whether all but a few rows have one number, as in a level's own column of 0 and 1."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return bool(counts.sum() - counts.max(initial=0) < FEWEST_ROWS)


class RowCounts:
    """Counts the rows behind each coefficient and point of an effect. Weights play no part."""

    def __init__(self, design: Design, values: Matrix) -> None:
        self._design, self._values = design, values.tocsc() if issparse(values) else values

    def safe_points(self, text: str) -> Bools:
        """Mark the points of a term's grid, except its rare levels and the ends where its extreme rows lie."""
        term = self._term(text)
        if isinstance(term, Grouped):  # a series has an effect for each row, and so none of a level
            return np.asarray(np.append(self._cell_counts(term), 0)[term.effects()[1]] >= FEWEST_ROWS) & (
                not self._is_about_a_few(term)
            )
        grid = grid_of(term)[0]
        is_shown = self._are_common(term, grid) & (not self._is_about_a_few(term))
        is_cycle = isinstance(term, Smooth) and term.splines[0].period
        measures = term.measures if isinstance(term, Smooth) else _numbers(term)
        for column in () if is_cycle or isinstance(term, Missing) else measures:
            is_slope = isinstance(term, Plain) and len(term.inputs) == 1  # its grid counts from the mean
            points = grid.numbers[column.name] + is_slope * column.mean
            low, high = inner_range(self._column(column))
            rounding = 1e-9 * (column.high - column.low)
            is_shown &= (low - rounding <= points) & (points <= high + rounding)
        return is_shown

    def n_rare_levels(self, text: str) -> int:
        """Count a term's levels, or combinations of levels, that have too few rows."""
        counts = self._cell_counts(self._term(text))
        return int(np.sum(counts < FEWEST_ROWS))

    def inputs_with_a_rare_reference(self, text: str) -> list[int]:
        """Give the positions of a term's columns in the table, if its effects count from a rare level."""
        term = self._term(text)
        return [
            self._design.positions[each.name] for each in term.inputs if term in self._with_rare_reference
        ]

    def _term(self, text: str) -> Term:
        design = self._design
        assert isinstance(design, Terms)
        return next(term for term in design.terms if design.label(term) == text)

    @cached_property
    def _positions(self) -> dict[Input, int]:
        return {each: at for at, each in enumerate(self._design.inputs)}

    def _column(self, column: Input) -> Floats:
        cells = self._values[:, [self._positions[column]]]
        return np.asarray(cells.toarray() if issparse(cells) else cells)[:, 0]

    def _cell_counts(self, term: Term) -> Ints:
        """Count the rows of each combination of a term's levels, in the order of `Plain.cells`."""
        if isinstance(term, Grouped) and isinstance(self._design, Terms):
            codes = term.group.codes(self._design.by_name(self._values))
            return np.bincount(codes[codes >= 0], minlength=term.group.n_levels)
        cells, n_cells = np.zeros(len(self._values)), 1
        for column in _categories(term):
            cells, n_cells = cells * len(column.levels) + self._column(column), n_cells * len(column.levels)
        return np.bincount(cells[~np.isnan(cells)].astype(np.intp), minlength=n_cells)

    def _are_common(self, term: Term, grid: Values) -> Bools:
        cells = np.zeros(grid.n_rows, dtype=np.intp)
        for column in _categories(term):
            cells = cells * len(column.levels) + grid.codes[column.name]
        return np.asarray(self._cell_counts(term)[cells] >= FEWEST_ROWS)

    def _is_about_a_few(self, term: Term) -> bool:
        """Tell whether a term's numbers, or their product, set only a few rows apart."""
        columns = [self._column(each) for each in _numbers(term)]
        if isinstance(term, Missing):
            return bool(np.isnan(columns[0]).sum() < FEWEST_ROWS)
        return bool(columns) and any(map(_singles_out, [*columns, np.prod(columns, axis=0)]))

    @cached_property
    def _with_rare_reference(self) -> set[Term]:
        """The terms of levels whose coefficients add up to the mean of a rare cell that has no coefficient."""
        plain = [term for term in self._design.terms if isinstance(term, Plain) and not _numbers(term)]
        found: set[Term] = set()
        for term in plain:
            counts = np.delete(self._cell_counts(term), term.cells)
            if ((counts > 0) & (counts < FEWEST_ROWS)).any():
                found.update(each for each in plain if set(each.inputs) <= set(term.inputs))
        return found

    def unsafe_coefficients(self) -> list[str]:
        """Name the coefficients that rest on too few rows."""
        if not isinstance(self._design, Terms):
            return [name for column in self._design.inputs for name in self._withheld_of(column)]
        names = [INTERCEPT] if self._with_rare_reference else []
        for term in (term for term in self._design.terms if isinstance(term, Plain)):
            is_withheld = term in self._with_rare_reference or self._is_about_a_few(term)
            pairs = zip(term.names, self._cell_counts(term)[term.cells], strict=True)
            names += [name for name, count in pairs if is_withheld or count < FEWEST_ROWS]
        return names

    def _withheld_of(self, column: Input) -> list[str]:
        """Name the encoded columns of one input that rest on too few rows."""
        names, values = [each.name for each in column.encoded()], self._column(column)
        if isinstance(column, Category):
            counts = level_counts(column, values)
            return [name for name, count in zip(names, counts, strict=False) if count < FEWEST_ROWS]
        has_few_gaps = (
            isinstance(column, Number) and column.has_indicator and np.isnan(values).sum() < FEWEST_ROWS
        )
        return [column.name] * _singles_out(values) + names[-1:] * bool(has_few_gaps)


def _categories(term: Term) -> list[Category]:
    return [each for each in term.inputs if isinstance(each, Category)]


def _numbers(term: Term) -> list[Number]:
    return [each for each in term.inputs if isinstance(each, Number)]
