"""The kinds of term. Each turns rows into columns of the design matrix, and says how their weights are penalized.

Saved models rely on what each computes from its fields. For another formula, add another kind.
"""

import math
from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._tables.columns import Category, level_name
from modelsel._tables.terms.splines import Spline
from modelsel._tables.terms.values import Measure, Values

_MOST_LEVELS_WITH_OWN_SMOOTHNESS = 12


class Block(NamedTuple):
    """A term's columns on some rows. Row i has its `entries` from column `starts[i]` on, and 0 elsewhere."""

    entries: Floats
    starts: Ints | None = None

    @property
    def columns(self) -> Ints:
        positions = np.arange(self.entries.shape[1])
        return positions if self.starts is None else self.starts[:, None] + positions

    def times(self, weights: Floats) -> Floats:
        """`weights` has a row for each of the term's columns."""
        if self.starts is None:
            return self.entries @ weights
        return np.asarray(np.einsum("ij,ijk->ik", self.entries, weights[self.columns]))


class Penalty(NamedTuple):
    """One kappa's penalty: the sum of `strengths` times the squared weights of the term's `columns`.

    Attributes:
        is_main: False for a smooth's penalties on the parts that do not bend.
    """

    name: str
    columns: Ints
    strengths: Floats
    is_main: bool = True


@attrs.frozen(eq=False, slots=False)
class Plain:
    """The product of some columns, without a penalty. It has a weight for each of `cells`.

    Attributes:
        cells: Combinations of the categories' levels, numbered with the last category running fastest.
    """

    text: str
    inputs: tuple[Measure | Category, ...]
    cells: Ints
    entries_per_row = 1

    @property
    def width(self) -> int:
        return len(self.cells)

    def block(self, values: Values) -> Block:
        cells = self.cells_of(values)
        starts = self.cells.searchsorted(cells).clip(max=self.width - 1)
        factors = (values.filled(column) for column in self.inputs if not isinstance(column, Category))
        return Block(reduce(np.multiply, factors, 1.0 * (self.cells[starts] == cells))[:, None], starts)

    def cells_of(self, values: Values) -> Ints:
        cells = np.zeros(values.n_rows, dtype=np.intp)
        for column in self.inputs:
            if isinstance(column, Category):
                cells = cells * len(column.levels) + values.known_codes(column)
        return cells

    def penalties(self) -> Iterator[Penalty]:
        yield from ()

    @cached_property
    def names(self) -> list[str]:
        """Of its coefficients."""
        parts = (
            [f"{each.name}[{level_name(level)}]" for level in each.levels]
            if isinstance(each, Category)
            else [each.name]
            for each in self.inputs
        )
        every = [":".join(cell) for cell in product(*parts)]
        return [every[cell] for cell in self.cells]


@attrs.frozen(eq=False, slots=False)
class Smooth:
    """A spline, or a surface made of products of splines. With `by`, each level has one of its own.

    Attributes:
        products: Those that it uses, numbered with the last spline's curves running fastest.
        means: What is taken off each, so that the term has a mean of 0 in training.
    """

    text: str
    measures: tuple[Measure, ...]
    splines: tuple[Spline, ...]
    by: Category | None
    products: Ints
    means: Floats

    @property
    def inputs(self) -> tuple[Measure | Category, ...]:
        return self.measures if self.by is None else (*self.measures, self.by)

    @property
    def entries_per_row(self) -> int:
        return len(self.products)

    @property
    def n_levels(self) -> int:
        return 1 if self.by is None else len(self.by.levels)

    @property
    def width(self) -> int:
        return self.n_levels * len(self.products)

    def block(self, values: Values) -> Block:
        bases = (
            spline(values.numbers[each.name])
            for each, spline in zip(self.measures, self.splines, strict=True)
        )
        entries = reduce(_row_products, bases).take(self.products, axis=1)
        entries -= self.means
        return Block(entries, None if self.by is None else len(self.products) * values.known_codes(self.by))

    def penalties(self) -> Iterator[Penalty]:
        """One on the curvature along each column, and one each on the line and the constant, which have none."""
        curves = np.unravel_index(self.products, [spline.size for spline in self.splines])
        roughness = [spline.roughness[each] for spline, each in zip(self.splines, curves, strict=True)]
        for column, strengths in zip(self.measures, roughness, strict=True):
            name = self.text if len(self.measures) == 1 else f"{self.text} along {column.name}"
            if self.by is None or self.n_levels > _MOST_LEVELS_WITH_OWN_SMOOTHNESS:
                yield self._penalty(name, strengths, np.arange(self.n_levels))
            else:
                for code, level in enumerate(self.by.levels):
                    yield self._penalty(f"{name} for {level_name(level)}", strengths, np.array([code]))
        is_constant = self.products == 0
        for part, chosen in (
            ("linear part", ~np.any(roughness, axis=0) & ~is_constant),
            ("means", is_constant),
        ):
            if chosen.any():
                penalty = self._penalty(f"{self.text}, {part}", 1.0 * chosen, np.arange(self.n_levels))
                yield penalty._replace(is_main=False)

    def _penalty(self, name: str, strengths: Floats, levels: Ints) -> Penalty:
        used = np.flatnonzero(strengths)
        columns = np.add.outer(levels * len(strengths), used).ravel()
        return Penalty(name, columns, np.tile(strengths[used], len(levels)))


@attrs.frozen(eq=False)
class Random:
    """A random intercept for each level of `group`, or a random `slope`. A new level has 0."""

    text: str
    group: Category
    slope: Measure | None
    entries_per_row = 1

    @property
    def inputs(self) -> tuple[Measure | Category, ...]:
        return (self.group,) if self.slope is None else (self.slope, self.group)

    @property
    def width(self) -> int:
        return len(self.group.levels)

    def block(self, values: Values) -> Block:
        codes = values.codes[self.group.name]
        return Block((self.factors(values) * (codes >= 0))[:, None], codes.clip(0))

    def factors(self, values: Values) -> Floats:
        """What each row multiplies its level's weight by."""
        return np.ones(values.n_rows) if self.slope is None else values.filled(self.slope)

    def penalties(self) -> Iterator[Penalty]:
        yield Penalty(self.text, np.arange(self.width), np.ones(self.width))


@attrs.frozen(eq=False)
class Missing:
    """What an empty cell adds to the effect of its column's mean. It is penalized, since gaps often coincide."""

    text: str
    column: Measure
    entries_per_row = width = 1

    @property
    def inputs(self) -> tuple[Measure | Category, ...]:
        return (self.column,)

    def block(self, values: Values) -> Block:
        return Block(1.0 * np.isnan(values.numbers[self.column.name])[:, None])

    def penalties(self) -> Iterator[Penalty]:
        yield Penalty(self.text, np.arange(1), np.ones(1))


@attrs.frozen(eq=False)
class Offset:
    """A column, or the logarithm of an exposure, that is added to the outputs as it is."""

    text: str
    column: Measure
    is_exposure: bool
    entries_per_row = width = 0

    @property
    def inputs(self) -> tuple[Measure | Category, ...]:
        return (self.column,)

    def block(self, values: Values) -> Block:
        return Block(np.empty((values.n_rows, 0)))

    def penalties(self) -> Iterator[Penalty]:
        yield from ()

    def added(self, values: Values) -> Floats:
        given = values.numbers[self.column.name]
        return np.log(given) if self.is_exposure else given


Term = Plain | Smooth | Random | Missing | Offset


def n_cells(inputs: tuple[Measure | Category, ...]) -> int:
    """The combinations of the levels of those that are categories."""
    return math.prod(len(each.levels) for each in inputs if isinstance(each, Category))


def _row_products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
