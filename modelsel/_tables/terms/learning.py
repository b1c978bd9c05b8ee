"""Fitting written terms to a table's columns: their kinds, levels, knots and contrasts."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import attrs
import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._tables import limits
from modelsel._tables.columns import Category, Column, LeftOut, as_number
from modelsel._tables.kinds import learn_columns, stray_text
from modelsel._tables.levels import in_declared_order, learn_category, level_positions
from modelsel._tables.numbers import learn_numbers
from modelsel._tables.terms.encoding import TermEncoding
from modelsel._tables.terms.kinds import Missing, Offset, Plain, Random, Smooth, Term, n_cells
from modelsel._tables.terms.sizes import LARGEST_SIZE, USUAL_SIZES, suited_size
from modelsel._tables.terms.splines import Spline, count_distinct
from modelsel._tables.terms.syntax import Written, quoted
from modelsel._tables.terms.values import Measure, Values, measured

FEWEST_VALUES = 4  # a cubic has so many coefficients
MOST_SPLINE_COLUMNS = 2000  # for the sizes that are chosen here

_MOST_SPLINE_CELLS = 110_000_000  # likewise: a fit to so many takes about 3 GB
_ROWS_PER_KNOT = 5
_MOST_FRACTIONAL_LEVELS = 100
_MOST_ROWS_TO_CENTRE_ON = 5000


class Columns:
    """A training table's columns. Each is learnt and read once, and only if a term asks for it."""

    def __init__(self, frame: pd.DataFrame, weights: Floats, targets: Floats) -> None:
        self.frame, self.targets, self.counted = frame, targets, np.flatnonzero(weights)
        self.values = Values(len(frame))
        self._weights = weights
        self.natural, self.as_levels = cache(self._natural), cache(self._as_levels)

    def distinct(self, column: Measure, period: float | None = None) -> int:
        return count_distinct(self.known(column), period)

    def known(self, column: Measure) -> Floats:
        """The values of the rows that count, without the empty cells."""
        return self.values.numbers[column.name][self.is_known(column)]

    def is_known(self, column: Measure) -> Bools:
        return (self._weights > 0) & ~np.isnan(self.values.numbers[column.name])

    def _natural(self, name: str) -> Column:
        cells = self.frame[name]
        if cells.dtype.kind in "biuf":  # even if it is named like an identifier
            column: Column = learn_numbers(cells.to_frame(), self._weights, centred=True)[0]
        else:
            (column,) = learn_columns(cells.to_frame(), self._weights, centred=True)
        if isinstance(column, Category):
            return self._read(column)
        if not isinstance(column, LeftOut):
            self.values.numbers[name] = measured(cells, column)
        return column

    def _as_levels(self, name: str) -> Category:
        return self._read(learn_category(self.frame[name], self._weights))

    def _read(self, column: Category) -> Category:
        column = in_declared_order(column, self.frame[column.name])
        self.values.codes[column.name] = level_positions(column, self.frame[column.name])[0]
        return column


def learn_terms(written: Sequence[Written], columns: Columns) -> TermEncoding:
    names = list(columns.frame.columns)
    for term in written:
        for name in term.names:
            if name not in columns.frame:
                raise InputError(
                    f"The term {term.text} names {name!r}, which is no input. {suggestion(name, names)}"
                )
    terms = [_Learner(term, written, columns).term() for term in written]
    inputs = dict.fromkeys(each for term in terms if not isinstance(term, Offset) for each in term.inputs)
    with_gaps = [each for each in inputs if not isinstance(each, Category) and as_number(each).has_indicator]
    terms += [Missing(f"missing({quoted(each.name)})", each) for each in with_gaps]
    # A column that is both a number and a category is read from files as a number.
    every = [each for term in terms for each in term.inputs]
    used = {each.name: each for each in sorted(every, key=lambda each: not isinstance(each, Category))}
    encoding = TermEncoding(tuple(used.get(name) or LeftOut(name, "unused") for name in names), tuple(terms))
    encoding.check_size(len(columns.frame))
    encoding.check_offsets(columns.values, columns.frame.index)
    return encoding


class _Learner:
    """Of one term. The others decide which of its columns would only repeat theirs."""

    def __init__(self, written: Written, every: Sequence[Written], columns: Columns) -> None:
        self._written, self._every, self._columns = written, every, columns

    def term(self) -> Term:
        written = self._written
        match written.function:
            case "":
                return self._plain()
            case "s" | "te":
                return self._smooth()
            case "re" if written.by is None:
                return Random(written.text, self._levels(written.columns[0]), None)
            case "re":
                return Random(written.text, self._levels(written.names[1]), self._measure(written.columns[0]))
        return Offset(written.text, self._measure(written.columns[0]), written.function == "exposure")

    def _plain(self) -> Plain:
        """As in R, a category loses its first level where the model also has the product without that category."""
        inputs = tuple(map(self._input, self._written.columns))
        categories = [each for each in inputs if isinstance(each, Category)]
        for each in categories:
            self._check_levels(each)
        limits.check_term(self._written.text, n_cells(inputs), limits.MOST_PLAIN_COLUMNS)
        present = self._products(("", "s", "te")) | self._margins_of_earlier_terms()
        cells = np.arange(n_cells(inputs)).reshape([len(each.levels) for each in categories])
        for axis, each in enumerate(categories):
            if frozenset(self._written.columns) - {each.name} in present:
                cells = np.delete(cells, 0, axis)
        sums_to_one = len(categories) == len(inputs) and cells.size == n_cells(inputs)
        return Plain(self._written.text, inputs, cells.ravel()[int(sums_to_one) :])

    def _smooth(self) -> Smooth:
        written = self._written
        measures = tuple(map(self._measure, written.columns))
        by = None if written.by is None else self._levels(written.by)
        sizes = [self._size(each) for each in measures]
        limits.check_term(
            written.text, math.prod(sizes) * (len(by.levels) if by else 1), limits.MOST_DENSE_WEIGHTS
        )
        splines = tuple(
            Spline.learn(self._columns.known(each), size, written.period)
            for each, size in zip(measures, sizes, strict=True)
        )
        if len(splines) == 1 and written.k is None:
            splines = (self._enlarged(splines[0], measures[0], by),)
        products = self._new_products(splines)
        smooth = Smooth(written.text, measures, splines, by, products, np.zeros(len(products)))
        if len(splines) == 1:
            return smooth
        rows = np.random.default_rng(0).permutation(self._columns.counted)[:_MOST_ROWS_TO_CENTRE_ON]
        means = smooth.block(self._columns.values.take(rows)).entries.mean(axis=0)
        return attrs.evolve(smooth, means=means * (products > 0))

    def _enlarged(self, spline: Spline, column: Measure, by: Category | None) -> Spline:
        columns, rows = self._columns, self._columns.is_known(column)
        n_levels, n_smooths = (
            len(by.levels) if by else 1,
            sum(each.function in ("s", "te") for each in self._every),
        )
        n_rows = int(rows.sum())
        affordable = min(MOST_SPLINE_COLUMNS // n_levels, _MOST_SPLINE_CELLS // n_rows) // n_smooths
        most = min(LARGEST_SIZE, affordable, n_rows // (n_levels * _ROWS_PER_KNOT))
        levels = columns.values.codes[by.name][rows] if by else np.zeros(rows.sum(), np.intp)
        if most <= spline.size or spline.size < USUAL_SIZES[1]:
            return spline
        size = min(suited_size(spline, columns.known(column), columns.targets[rows], levels), most)
        return spline if size == spline.size else Spline.learn(columns.known(column), size, spline.period)

    def _new_products(self, splines: tuple[Spline, ...]) -> Ints:
        """All but the constant and the straight lines that the model has as other terms."""
        written, by = self._written, self._written.by
        # Under a plain term, a column of numbers has one slope and not an effect for each level.
        present = self._products(("",)) if by is None or self._is_category(by) else set()
        present |= {frozenset(term.columns) for term in self._every if term.function == "re" and not term.by}
        is_new = np.ones([spline.size for spline in splines], dtype=bool)
        for powers in np.ndindex(*(np.count_nonzero(spline.roughness == 0) for spline in splines)):
            names = [name for name, power in zip(written.columns, powers, strict=True) if power]
            # The splines' lines are centred, so they equal a plain product only together with its parts.
            is_new[powers] = any(
                frozenset([*part, *filter(None, [by])]) not in present for part in _subsets(names)
            )
        return np.flatnonzero(is_new)

    def _margins_of_earlier_terms(self) -> set[frozenset[str]]:
        """Summed over its categories' levels, a product gives the product of its other columns."""
        plain = sorted(
            (term for term in self._every if not term.function), key=lambda term: len(term.columns)
        )
        return {
            frozenset(term.columns).difference(summed)
            for term in plain[: plain.index(self._written)]
            for summed in _subsets([name for name in term.columns if self._is_category(name)])
        }

    def _is_category(self, name: str) -> bool:
        return isinstance(self._columns.natural(name), Category)

    def _products(self, functions: tuple[str, ...]) -> set[frozenset[str]]:
        """The sets of columns whose product is the intercept, or part of a term with one of these functions."""
        terms = [each for each in self._every if each.function in functions and not (each.by or each.period)]
        return {frozenset(), *(frozenset(term.columns) for term in terms)}

    def _size(self, column: Measure) -> int:
        written, count = self._written, self._columns.distinct(column, self._written.period)
        values = f"{column.name!r} has {count} distinct value{'s' * (count != 1)}"
        values += f" within the period of {written.period:g}" if written.period else ""
        if count < FEWEST_VALUES <= len(np.unique(self._columns.known(column))) and not written.period:
            raise InputError(
                f"{written.text} cannot tell the values of {column.name!r} apart, since they range from "
                f"{as_number(column).low:g} to {as_number(column).high:g}. Correct the far ones, or take logarithms."
            )
        if count < FEWEST_VALUES:
            raise InputError(
                f"{written.text} needs at least {FEWEST_VALUES} values for a spline, but {values}. "
                f"Use the plain term {quoted(column.name)}."
            )
        if written.k and written.k > count:
            raise InputError(f"{written.text} asks for {written.k} knots, but {values}. Lower k.")
        return written.k or min(USUAL_SIZES[len(written.columns)], count)

    def _input(self, name: str) -> Measure | Category:
        column = self._columns.natural(name)
        if isinstance(column, LeftOut):
            kind = "free text" if column.reason == "text" else "a different label in nearly every row"
            raise InputError(f"The term {self._written.text} cannot use {name!r}, which holds {kind}.")
        return column

    def _measure(self, name: str) -> Measure:
        column = self._input(name)
        if isinstance(column, Category):
            word = stray_text(
                pd.Series([level for level in column.levels if level is not None], dtype=object)
            )
            remedy = f"Use the plain term {quoted(name)}, or re({quoted(name)})."
            remedy = remedy if word is None else f"It has text such as {word!r} among its numbers."
            raise InputError(f"{self._written.text} needs numbers, but {name!r} is a category. {remedy}")
        return column

    def _levels(self, name: str) -> Category:
        cells = self._columns.frame[name]
        if (
            cells.dtype.kind == "f"
            and (cells.dropna() % 1).any()
            and cells.nunique() > _MOST_FRACTIONAL_LEVELS
        ):
            raise InputError(
                f"{self._written.text} needs a category, but {name!r} holds {cells.nunique():,} different amounts. "
                f"For a curve, use s({quoted(name)}), and for random slopes re({quoted(name)}, by=...)."
            )
        return self._check_levels(self._columns.as_levels(name))

    def _check_levels(self, column: Category) -> Category:
        if len(column.levels) < 2:
            raise InputError(
                f"The term {self._written.text} needs two levels or more, but {column.name!r} has one, "
                "apart from case and outer spaces."
            )
        return column


def _subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    for size in range(len(names) + 1):
        yield from combinations(names, size)
