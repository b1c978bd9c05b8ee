"""The kinds of term, but for random effects. Each turns rows into columns, and penalizes their weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Input
from modelsel._design.columns.number import Number
from modelsel._design.saved import Saved
from modelsel._design.terms.splines import Spline
from modelsel._design.terms.values import Values
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError

_MOST_LEVELS_WITH_OWN_SMOOTHNESS = 12


class Block(NamedTuple):
    """A term's columns on some rows. Each row has its `entries` in the columns `at`, or else in all of them."""

    entries: Floats
    at: Ints | None = None

    @property
    def columns(self) -> Ints:
        return np.arange(self.entries.shape[1]) if self.at is None else self.at

    def times(self, weights: Floats) -> Floats:
        """`weights` has a row for each of the term's columns."""
        if self.at is None:
            return self.entries @ weights
        return np.asarray(np.einsum("ij,ijk->ik", self.entries, weights.take(self.at, axis=0)))


class Penalty(NamedTuple):
    """One kappa's penalty: the sum of `strengths` times the squared weights of the term's `columns`.

    Attributes:
        is_main: False for a smooth's penalties on the parts that do not bend.
    """

    name: str
    columns: Ints
    strengths: Floats
    is_main: bool = True


class Term(Saved, ABC):
    """One part of a sum. It has `width` columns, of which a row uses `entries_per_row`."""

    text: str

    @property
    @abstractmethod
    def inputs(self) -> tuple[Input, ...]: ...

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def optional_inputs(self) -> tuple[Input, ...]:
        """Those in which it expects new and empty cells. It then adds nothing."""
        return ()

    @property
    def entries_per_row(self) -> int:
        return min(self.width, 1)

    @abstractmethod
    def block(self, values: Values) -> Block: ...

    def penalties(self) -> Iterator[Penalty]:
        yield from ()

    def roughness(self) -> Floats:
        """Give each column's strength under the main penalties. It is 0 for lines and constants."""
        total = np.zeros(self.width)
        for penalty in (each for each in self.penalties() if each.is_main):
            total[penalty.columns] += penalty.strengths
        return total

    @property
    def n_effects(self) -> int:
        """How many groups' effects the weights under one penalty act like. Only a curve's first few count."""
        return 3

    @property
    def n_lines(self) -> int:
        """The number of straight lines that are its simplest effect."""
        return 1

    def weighted(self, weights: Floats) -> Callable[[Values], Floats]:
        """Give a function for what the term adds to the outputs. `weights` has a row for each of its columns."""
        return lambda values: self.block(values).times(weights)


@attrs.frozen(eq=False, slots=False)
class Plain(Term):
    """The product of some columns, without a penalty. It has a weight for each of `cells`.

    Attributes:
        cells: Combinations of the categories' levels, numbered with the last category running fastest.
    """

    text: str
    factors: tuple[Input, ...]
    cells: Ints

    saved_as = "plain"

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.factors

    @property
    def width(self) -> int:
        return len(self.cells)

    def block(self, values: Values) -> Block:
        factors = [values.filled(column) for column in self.inputs if isinstance(column, Number)]
        entries: Floats = reduce(np.multiply, factors, np.ones(values.n_rows))[:, None]
        if len(factors) == len(self.inputs):
            return Block(entries)
        places = self._places[self.cells_of(values)][:, None]
        return Block(np.where(places >= 0, entries, 0.0), np.maximum(places, 0))

    def cells_of(self, values: Values) -> Ints:
        cells = np.zeros(values.n_rows, dtype=np.intp)
        for column in self.inputs:
            if isinstance(column, Category):
                cells = cells * len(column.levels) + values.known_codes(column)
        return cells

    @cached_property
    def _places(self) -> Ints:
        """Each combination's column, or -1."""
        places = np.full(n_cells(self.inputs), -1)
        places[self.cells] = np.arange(self.width)
        return places

    @cached_property
    def names(self) -> list[str]:
        """The names of its coefficients."""
        parts = (
            [f"{each.name}[{level}]" for level in each.level_names]
            if isinstance(each, Category)
            else [each.name]
            for each in self.inputs
        )
        every = [":".join(cell) for cell in product(*parts)]
        return [every[cell] for cell in self.cells]


@attrs.frozen(eq=False, slots=False)
class Smooth(Term):
    """A spline, or a surface made of products of splines. With `by`, each level has one of its own.

    Attributes:
        products: Those that it uses, numbered with the last spline's curves running fastest.
        means: What is taken off each, so that the term has a mean of 0 in training.
        times: The number that it multiplies, if it is a varying coefficient.
    """

    text: str
    measures: tuple[Number, ...]
    splines: tuple[Spline, ...]
    by: Category | None
    products: Ints
    means: Floats
    times: Number | None = None

    saved_as = "smooth"

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (*self.measures, *filter(None, (self.by, self.times)))

    @property
    def entries_per_row(self) -> int:
        return len(self.products)

    @property
    def n_levels(self) -> int:
        return 1 if self.by is None else len(self.by.levels)

    @property
    def n_lines(self) -> int:
        return self.n_levels * len(self.measures)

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
        if self.times is not None:
            entries *= values.filled(self.times)[:, None]
        if self.by is None:
            return Block(entries)
        return Block(
            entries, np.add.outer(len(self.products) * values.known_codes(self.by), range(len(self.products)))
        )

    def weighted(self, weights: Floats) -> Callable[[Values], Floats]:
        if len(self.inputs) > 1:
            return super().weighted(weights)
        every = np.zeros((self.splines[0].size, weights.shape[1]))
        every[self.products] = weights
        every[0] -= self.means @ weights  # the first curve is the constant 1
        curve, name = self.splines[0].weighted(every), self.measures[0].name
        return lambda values: curve(values.numbers[name])

    def penalties(self) -> Iterator[Penalty]:
        """Penalize the curvature along each column, and also the line and the constant, which have none."""
        curves = np.unravel_index(self.products, [spline.size for spline in self.splines])
        roughness = [spline.roughness[each] for spline, each in zip(self.splines, curves, strict=True)]
        for column, strengths in zip(self.measures, roughness, strict=True):
            name = self.text if len(self.measures) == 1 else f"{self.text} along {column.name}"
            if self.by is None or self.n_levels > _MOST_LEVELS_WITH_OWN_SMOOTHNESS:
                yield self._penalty(name, strengths, np.arange(self.n_levels))
            else:
                for code, level in enumerate(self.by.level_names):
                    yield self._penalty(f"{name} for {level}", strengths, np.array([code]))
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


@attrs.frozen(eq=False, slots=False)
class Missing(Term):
    """What an empty cell adds to the effect of its column's mean. It is penalized, since gaps often coincide."""

    text: str
    column: Number

    saved_as = "missing"
    width = 1

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.column,)

    def block(self, values: Values) -> Block:
        return Block(1.0 * np.isnan(values.numbers[self.column.name])[:, None])

    def penalties(self) -> Iterator[Penalty]:
        yield Penalty(self.text, np.arange(1), np.ones(1))


@attrs.frozen(eq=False, slots=False)
class Offset(Term):
    """A column, or the logarithm of an exposure, that is added to the outputs as it is."""

    text: str
    column: Number
    is_exposure: bool

    saved_as = "offset"
    width = 0

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.column,)

    def block(self, values: Values) -> Block:
        return Block(np.empty((values.n_rows, 0)))

    def added(self, given: Floats) -> Floats:
        return np.log(given) if self.is_exposure else given

    def check(self, given: Floats, rows: pd.Index) -> None:
        for row in np.flatnonzero(~(given > (0 if self.is_exposure else -np.inf)))[:1]:
            need = "an exposure above 0" if self.is_exposure else "a number"
            found = "is empty" if np.isnan(given[row]) else f"has {given[row]:g}"
            raise InputError(
                f"{self.text} needs {need} in every row, but row {rows[row]} of {self.column.name!r} {found}. "
                "Correct or drop such rows."
            )


def n_cells(inputs: tuple[Input, ...]) -> int:
    """Count the combinations of the levels of the categories among these inputs."""
    return math.prod(len(each.levels) for each in inputs if isinstance(each, Category))


def _row_products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
