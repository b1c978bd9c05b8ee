"""Fitting written terms to a table's columns: their kinds, levels, knots and contrasts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, product

import attrs
import numpy as np
import pandas as pd

from modelsel._data import limits
from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column, Input, LeftOut
from modelsel._design.columns.kinds import Learn, guess
from modelsel._design.columns.number import Number
from modelsel._design.design import with_parts
from modelsel._design.terms.design import Terms
from modelsel._design.terms.kinds import Missing, Offset, Plain, Random, Smooth, Term, n_cells
from modelsel._design.terms.sizes import LARGEST_SIZE, USUAL_SIZES, suited_size
from modelsel._design.terms.splines import Spline, count_distinct
from modelsel._design.terms.syntax import Written, parse, quoted, respelt
from modelsel._design.terms.values import Values, as_codes
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError, suggestion

FEWEST_VALUES = 4  # a cubic has so many coefficients
MOST_SPLINE_COLUMNS = 2000  # for the sizes that are chosen here

_MOST_SPLINE_CELLS = 110_000_000  # likewise: a fit to so many takes about 3 GB
_ROWS_PER_KNOT = 5
_MOST_FRACTIONAL_LEVELS = 100
_MOST_ROWS_TO_CENTRE_ON = 5000


class Columns:
    """A training table's columns. Each is learnt and read once, and only if a term asks for it."""

    def __init__(
        self, frame: pd.DataFrame, weights: Floats, targets: Floats, kinds: Mapping[str, Learn]
    ) -> None:
        self.declared = {name: learn(frame[name], weights, True) for name, learn in kinds.items()}
        self.names, self.frame = list(frame.columns), with_parts(frame, self.declared.values())
        self.targets, self.weights, self.counted = targets, weights, np.flatnonzero(weights)
        self.values = Values(len(frame))
        self.natural, self.as_levels = cache(self._natural), cache(self._as_levels)

    def distinct(self, column: Number, period: float | None = None) -> int:
        return count_distinct(self.known(column), period)

    def known(self, column: Number) -> Floats:
        """Give the values of the rows that count, without the empty cells."""
        return self.values.numbers[column.name][self.is_known(column)]

    def is_known(self, column: Number) -> Bools:
        return (self.weights > 0) & ~np.isnan(self.values.numbers[column.name])

    def _natural(self, name: str) -> Column:
        # A column of numbers that a term names is one, even if it is named like an identifier.
        learn = Number.learn if (cells := self.frame[name]).dtype.kind in "biuf" else guess
        column = self.declared.get(name) or learn(cells, self.weights, True)
        if isinstance(column, Number):
            self.values.numbers[name] = np.ascontiguousarray(column.read(cells))
        return self._read(column) if isinstance(column, Category) else column

    def _as_levels(self, name: str) -> Category:
        return self._read(Category.learn(self.frame[name], self.weights))

    def _read(self, column: Category) -> Category:
        column = column.in_declared_order(self.frame[column.name])
        self.values.codes[column.name] = as_codes(column.read(self.frame[column.name]))
        return column


def learn_terms(written: Sequence[Written], columns: Columns) -> Terms:
    for term in written:
        for name in term.names:
            if name not in columns.frame:
                raise InputError(
                    f"The term {term.text} names {name!r}, which is no input. {suggestion(name, columns.names)}"
                )
            if name in columns.declared and not columns.declared[name].is_offered:
                raise InputError(f"The term {term.text} names {name!r}, which is ignored.")
    written = [each for term in written for each in _for_each_part(term, columns)]
    terms = [_Learner(term, written, columns).term() for term in written]
    inputs = dict.fromkeys(each for term in terms if not isinstance(term, Offset) for each in term.inputs)
    with_gaps = [each for each in inputs if isinstance(each, Number) and each.has_indicator]
    terms += [Missing(f"missing({quoted(each.name)})", each) for each in with_gaps]
    # A column that is both a number and a category is read from files as a number.
    every = sorted(
        (each for term in terms for each in term.inputs), key=lambda each: isinstance(each, Number)
    )
    used: dict[str, Column] = {each.name: each for each in every}
    for name, column in columns.declared.items():
        if name not in used and any(each.name in used for each in column.inputs):
            used[name] = column
    design = Terms(tuple(used.get(name) or LeftOut(name, "unused") for name in columns.names), tuple(terms))
    entries = sum(term.entries_per_row for term in terms)
    limits.check_encoding(len(columns.frame), design.width, entries if design.is_sparse else None)
    return design


def _for_each_part(term: Written, columns: Columns) -> Iterator[Written]:
    """A term of a plugin's column stands for one term of each of the numbers that the plugin makes of it."""
    parts = {name: [each.name for each in column.inputs] for name, column in columns.declared.items()}
    for chosen in product(*(parts.get(name) or [name] for name in term.names)):
        spelling = dict(zip(term.names, chosen, strict=True))
        yield term if chosen == term.names else parse(respelt(term.text, spelling.__getitem__))[0]


class _Learner:
    """Learns one term. The others decide which of its columns would only repeat theirs."""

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

    def _enlarged(self, spline: Spline, column: Number, by: Category | None) -> Spline:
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
        """Keep all products but the constant and the straight lines that the model has as other terms."""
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
        """Find the sets of columns whose product is the intercept, or part of a term with one of these functions."""
        terms = [each for each in self._every if each.function in functions and not (each.by or each.period)]
        return {frozenset(), *(frozenset(term.columns) for term in terms)}

    def _size(self, column: Number) -> int:
        written, count = self._written, self._columns.distinct(column, self._written.period)
        values = f"{column.name!r} has {count} distinct value{'s' * (count != 1)}"
        values += f" within the period of {written.period:g}" if written.period else ""
        if count < FEWEST_VALUES <= len(np.unique(self._columns.known(column))) and not written.period:
            raise InputError(
                f"{written.text} cannot tell the values of {column.name!r} apart, since they range from "
                f"{column.low:g} to {column.high:g}. Correct the far ones, or take logarithms."
            )
        if count < FEWEST_VALUES:
            raise InputError(
                f"{written.text} needs at least {FEWEST_VALUES} values for a spline, but {values}. "
                f"Use the plain term {quoted(column.name)}."
            )
        if written.k and written.k > count:
            raise InputError(f"{written.text} asks for {written.k} knots, but {values}. Lower k.")
        return written.k or min(USUAL_SIZES[len(written.columns)], count)

    def _input(self, name: str) -> Input:
        column = self._columns.natural(name)
        if isinstance(column, LeftOut):
            kind = "free text" if column.reason == "text" else "a different label in nearly every row"
            raise InputError(f"The term {self._written.text} cannot use {name!r}, which holds {kind}.")
        assert isinstance(column, Input)
        return column

    def _measure(self, name: str) -> Number:
        column = self._input(name)
        if isinstance(column, Category):
            word = column.stray_text
            remedy = f"Use the plain term {quoted(name)}, or re({quoted(name)})."
            remedy = remedy if word is None else f"It has text such as {word!r} among its numbers."
            raise InputError(f"{self._written.text} needs numbers, but {name!r} is a category. {remedy}")
        assert isinstance(column, Number)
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
