"""Fitting written terms to a table's columns: their kinds, levels, knots and contrasts."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import attrs
import numpy as np

from modelsel._data import limits
from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column, LeftOut
from modelsel._design.columns.date import Date
from modelsel._design.columns.number import Number
from modelsel._design.columns.transformed import Transformed
from modelsel._design.terms.columns import Columns, checked_levels
from modelsel._design.terms.design import Terms
from modelsel._design.terms.kinds import Missing, Offset, Plain, Smooth, Term, n_cells
from modelsel._design.terms.random_learning import grouping, learn_random, learn_series
from modelsel._design.terms.sizes import LARGEST_SIZE, USUAL_SIZES, suited_size
from modelsel._design.terms.splines import Spline
from modelsel._design.terms.strata import Strata
from modelsel._design.terms.syntax import parse, respelt
from modelsel._design.terms.written import Product, Variable, Written, plain, quoted
from modelsel._interfaces.arrays import Ints
from modelsel._interfaces.errors import InputError, suggestion

FEWEST_VALUES = 4  # a cubic has so many coefficients
MOST_SPLINE_COLUMNS = 2000  # for the sizes that are chosen here

_MOST_SPLINE_CELLS = 110_000_000  # likewise: a fit to so many takes about 3 GB
_ROWS_PER_KNOT = 5
_MOST_ROWS_TO_CENTRE_ON = 5000

# The variables of a product, each with whether it is read as levels.
_Key = frozenset[tuple[str, bool]]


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
    by_output = [
        _of_one_predictor([term for term in written if term.output == output], columns)
        for output in range(len(columns.predictors) or 1)
    ]
    terms = [term for own in by_output for term in own]
    outputs = tuple(output for output, own in enumerate(by_output) for _ in own) if columns.predictors else ()
    # A column that is both a number and a category is read from files as a number.
    every = sorted(
        (each for term in terms for each in term.inputs), key=lambda each: isinstance(each, Number)
    )
    used: dict[str, Column] = {each.name: each for each in every}
    for name, column in columns.declared.items():
        if name not in used and any(each.name in used for each in column.inputs):
            used[name] = column
    for name, transforms in columns.transforms.items():
        used[name] = Transformed(columns.measure(Variable(name), name), tuple(transforms.values()))
    design = Terms(
        tuple(used.get(name) or LeftOut(name, "unused") for name in columns.names),
        tuple(terms),
        columns.predictors,
        outputs,
    )
    entries = sum(term.entries_per_row for term in terms)
    limits.check_encoding(len(columns.frame), design.width, entries if design.is_sparse else None)
    return design


def _of_one_predictor(written: list[Written], columns: Columns) -> list[Term]:
    if len(strata := [term for term in written if term.function == "strata"]) > 1:
        groups = tuple(dict.fromkeys(each for term in strata for each in term.groups))
        joint = attrs.evolve(
            strata[0], text=f"strata({', '.join(each.text for each in groups)})", groups=groups
        )
        written = [*(term for term in written if term not in strata), joint]
    terms = [_Learner(term, written, columns).term() for term in written]
    inputs = dict.fromkeys(each for term in terms if not isinstance(term, Offset) for each in term.inputs)
    with_gaps = [each for each in inputs if isinstance(each, Number) and each.has_indicator]
    return terms + [Missing(f"missing({quoted(each.name)})", each) for each in with_gaps]


def _for_each_part(term: Written, columns: Columns) -> Iterator[Written]:
    """A term of a plugin's column stands for one term of each of the numbers that the plugin makes of it."""
    parts = {name: [each.name for each in column.main_inputs] for name, column in columns.declared.items()}
    for chosen in product(*(parts.get(name) or [name] for name in term.names)):
        spelling = dict(zip(term.names, chosen, strict=True))
        own = term if chosen == term.names else parse(respelt(term.text, spelling.__getitem__))[0]
        yield attrs.evolve(own, output=term.output)


class _Learner:
    """Learns one term. The others decide which of its columns would only repeat theirs."""

    def __init__(self, written: Written, every: Sequence[Written], columns: Columns) -> None:
        self._written, self._every, self._columns = written, every, columns

    def term(self) -> Term:
        written, columns = self._written, self._columns
        match written.function:
            case "":
                return self._plain()
            case "s" | "te":
                return self._smooth()
            case "ar1":
                return learn_series(written, columns)
            case "strata":
                return Strata(written.text, grouping(written, columns))
            case "re":
                slopes, has_intercept = [plain(each) for each in written.slopes], () in written.slopes
                learnt = (_Learner(each, slopes, columns)._plain(has_intercept) for each in slopes)
                return learn_random(written, tuple(learnt), columns)
        return Offset(
            written.text, columns.measure(written.columns[0], written.text), written.function == "exposure"
        )

    def _plain(self, has_intercept: bool = True) -> Plain:
        """As in R, a category loses its first level where the model also has the product without that category."""
        text, variables = self._written.text, self._written.columns
        inputs = tuple(self._columns.input(each, text) for each in variables)
        categories = [checked_levels(each, text) for each in inputs if isinstance(each, Category)]
        limits.check_term(text, n_cells(inputs), limits.MOST_PLAIN_COLUMNS)
        present = self._products(("", "s", "te")) | self._margins_of_earlier_terms()
        present |= {self._key(())} if has_intercept else set()
        cells = np.arange(n_cells(inputs)).reshape([len(each.levels) for each in categories])
        for axis, each in enumerate(categories):
            if self._key(variables) - {(each.name, True)} in present:
                cells = np.delete(cells, 0, axis)
        sums_to_one = 0 < len(categories) == len(inputs) and cells.size == n_cells(inputs) and has_intercept
        return Plain(text, inputs, cells.ravel()[int(sums_to_one) :])

    def _smooth(self) -> Smooth:
        written = self._written
        measures = tuple(self._columns.measure(each, written.text) for each in written.columns)
        by, times = self._by()
        sizes = [self._size(each) for each in measures]
        limits.check_term(
            written.text, math.prod(sizes) * (len(by.levels) if by else 1), limits.MOST_DENSE_WEIGHTS
        )
        splines = tuple(
            Spline.learn(self._columns.known(each), size, written.period)
            for each, size in zip(measures, sizes, strict=True)
        )
        if len(splines) == 1 and written.k is None:
            splines = (self._enlarged(splines[0], measures[0], by, times),)
        products = self._new_products(splines, by is not None)
        smooth = Smooth(written.text, measures, splines, by, products, np.zeros(len(products)), times)
        if len(splines) == 1 or times:
            return smooth
        rows = np.random.default_rng(0).permutation(self._columns.counted)[:_MOST_ROWS_TO_CENTRE_ON]
        means = smooth.block(self._columns.values.take(rows)).entries.mean(axis=0)
        return attrs.evolve(smooth, means=means * (products > 0))

    def _by(self) -> tuple[Category | None, Number | None]:
        """A number multiplies the curve, and anything else has a curve for each level."""
        by, text, columns = self._written.by, self._written.text, self._columns
        if by is None:
            return None, None
        is_flag = not by.function and columns.frame[by.source].dtype.kind == "b"
        found = columns.input(by, text) if by.function else columns.natural(by.source)
        if isinstance(found, Number) and not (is_flag or isinstance(found, Date)):
            return None, found
        return columns.levels(by, text), None

    def _enlarged(self, spline: Spline, column: Number, by: Category | None, times: Number | None) -> Spline:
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
        targets = columns.responses[rows][:, [self._written.output] if columns.predictors else slice(None)]
        if times:  # the curve shows in how the target follows that number
            targets = (targets - targets.mean(axis=0)) * (
                columns.values.filled(times)[rows, None] - times.mean
            )
        size = min(suited_size(spline, columns.known(column), targets, levels), most)
        return spline if size == spline.size else Spline.learn(columns.known(column), size, spline.period)

    def _new_products(self, splines: tuple[Spline, ...], has_levels: bool) -> Ints:
        """Keep all products but the constant and the straight lines that the model has as other terms."""
        written = self._written
        by = frozenset([(str(written.by), has_levels)] if written.by else [])
        present = self._products(("",)) | {self._key(())}
        present |= {
            frozenset((each, True) for each in term.groups) for term in self._every if () in term.slopes
        }
        is_new = np.ones([spline.size for spline in splines], dtype=bool)
        for powers in np.ndindex(*(np.count_nonzero(spline.roughness == 0) for spline in splines)):
            lines = [each for each, power in zip(written.columns, powers, strict=True) if power]
            # The splines' lines are centred, so they equal a plain product only together with its parts.
            is_new[powers] = any(self._key(part) | by not in present for part in _subsets(lines))
        return np.flatnonzero(is_new)

    def _margins_of_earlier_terms(self) -> set[_Key]:
        """Summed over its categories' levels, a product gives the product of its other columns."""
        terms = sorted(
            (term for term in self._every if not term.function), key=lambda term: len(term.columns)
        )
        return {
            self._key(term.columns) - self._key(summed)
            for term in terms[: terms.index(self._written)]
            for summed in _subsets([each for each in term.columns if self._columns.is_category(each)])
        }

    def _products(self, functions: tuple[str, ...]) -> set[_Key]:
        """Find the products that are part of a term with one of these functions."""
        terms = [each for each in self._every if each.function in functions and not (each.by or each.period)]
        return {self._key(term.columns) for term in terms}

    def _key(self, variables: Product) -> _Key:
        return frozenset((str(each), self._columns.is_category(each)) for each in variables)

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


def _subsets(names: list[Variable]) -> Iterator[Product]:
    for size in range(len(names) + 1):
        yield from combinations(names, size)
