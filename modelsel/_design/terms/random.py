"""Random effects: intercepts and slopes for the levels of a grouping, and series that follow an autoregression."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Input
from modelsel._design.columns.number import Number
from modelsel._design.terms.kinds import Block, Penalty, Plain, Term
from modelsel._design.terms.values import Values
from modelsel._design.terms.written import INTERCEPT
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._penalties.covariances import Autoregressive, Structure, Unstructured

_NEARLY_WHOLE = 0.15  # of a step, as months are


@attrs.frozen(eq=False, slots=False)
class Grouping:
    """The levels of a category, or those combinations of several that training had. With none, all rows are one group.

    Attributes:
        cells: For several categories, the combinations in order, numbered with the last running fastest.
    """

    categories: tuple[Category, ...]
    cells: Ints | None = None

    @classmethod
    def learn(cls, categories: tuple[Category, ...], values: Values) -> "Grouping":
        return cls(categories, np.unique(cls(categories).codes(values)) if len(categories) > 1 else None)

    @property
    def name(self) -> str:
        return ":".join(each.name for each in self.categories)

    @property
    def n_levels(self) -> int:
        return len(self.cells) if self.cells is not None else math.prod(self._shape)

    def codes(self, values: Values) -> Ints:
        """Give each row's level, or -1 for a new one."""
        if len(self.categories) == 1:
            return values.codes[self.name]
        cells = np.zeros(values.n_rows, dtype=np.intp)
        for column in self.categories:
            own = values.codes[column.name]
            cells = np.where((own < 0) | (cells < 0), -1, cells * len(column.levels) + own)
        if self.cells is None:
            return cells
        found = self.cells.searchsorted(cells).clip(max=len(self.cells) - 1)
        return np.where(self.cells[found] == cells, found, -1)

    def labels(self, codes: Ints) -> list[pd.Index]:
        """Give the names of these levels in each category."""
        positions = np.unravel_index(codes if self.cells is None else self.cells[codes], self._shape or (1,))
        pairs = zip(self.categories, positions, strict=False)
        return [pd.Index(column.level_names, name=column.name)[at] for column, at in pairs]

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(len(each.levels) for each in self.categories)


class Component(NamedTuple):
    """A variance in units of the weights' scale, or the correlation of the variances that are named in `between`."""

    name: str
    value: float
    between: tuple[str, ...] = ()


class Grouped(Term):
    """Weights that are drawn from a normal distribution. In each method, `kappa` has the term's own entries."""

    group: Grouping

    @property
    def optional_inputs(self) -> tuple[Input, ...]:
        return self.group.categories

    @property
    def n_effects(self) -> int:
        return self.group.n_levels

    @abstractmethod
    def components(self, kappa: Floats) -> Iterator[Component]: ...

    @abstractmethod
    def new_variances(self, values: Values, kappa: Floats) -> Floats:
        """Give the variance of what it adds to each row beyond its weights, in units of their scale."""

    @abstractmethod
    def effects(self) -> tuple[pd.Index, Ints, Block]:
        """Give the labels of its effects, the level that each belongs to, and the rows that compute them."""

    def tuned(self, kappa: Floats) -> "Grouped":
        """Give the term that predicts new rows."""
        return self


@attrs.frozen(eq=False, slots=False)
class Random(Grouped):
    """A random intercept for each level of `group`, or a random `slope`. A new level has 0."""

    text: str
    group: Grouping
    slope: Number | None

    saved_as = "random"

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.group.categories if self.slope is None else (self.slope, *self.group.categories)

    @property
    def width(self) -> int:
        return self.group.n_levels

    def block(self, values: Values) -> Block:
        codes = self.group.codes(values)[:, None]
        return Block(self._factors(values)[:, None] * (codes >= 0), codes.clip(0))

    def penalties(self) -> Iterator[Penalty]:
        yield Penalty(self.text, np.arange(self.width), np.ones(self.width))

    def components(self, kappa: Floats) -> Iterator[Component]:
        yield Component(
            f"sd({self.slope.name if self.slope else INTERCEPT} | {self.group.name})", 1 / (2 * kappa[0])
        )

    def new_variances(self, values: Values, kappa: Floats) -> Floats:
        return np.asarray((self.group.codes(values) < 0) * np.square(self._factors(values)) / (2 * kappa[0]))

    def effects(self) -> tuple[pd.Index, Ints, Block]:
        levels = np.arange(self.width)
        return _index(self.group.labels(levels)), levels, Block(np.ones((self.width, 1)), levels[:, None])

    def _factors(self, values: Values) -> Floats:
        return np.ones(values.n_rows) if self.slope is None else values.filled(self.slope)


@attrs.frozen(eq=False, slots=False)
class Correlated(Grouped):
    """Several effects for each level, with any covariance. The weights of one effect stand together.

    Attributes:
        slopes: The plain terms that each level has of its own. One without factors is the intercept.
        basis: Their columns times this are the term's, which are orthonormal in training.
        unit: The mean loss's curvature in one of the weights.
    """

    text: str
    group: Grouping
    slopes: tuple[Plain, ...]
    basis: Floats
    unit: float

    saved_as = "correlated"

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (
            *dict.fromkeys(each for slope in self.slopes for each in slope.inputs),
            *self.group.categories,
        )

    @property
    def entries_per_row(self) -> int:
        return len(self.basis)

    @property
    def width(self) -> int:
        return len(self.basis) * self.group.n_levels

    @cached_property
    def structure(self) -> Unstructured:
        return Unstructured(len(self.basis), self.group.n_levels)

    @property
    def names(self) -> list[str]:
        return [name or INTERCEPT for slope in self.slopes for name in slope.names]

    def block(self, values: Values) -> Block:
        codes = self.group.codes(values)
        return self._at(
            codes.clip(0), slope_columns(self.slopes, values) @ self.basis * (codes >= 0)[:, None]
        )

    def components(self, kappa: Floats) -> Iterator[Component]:
        root, group, names = self._root(kappa), self.group.name, self.names
        covariance, sds = root @ root.T, [f"sd({name} | {group})" for name in names]
        yield from map(Component, sds, covariance.diagonal())
        for i, j in zip(*np.triu_indices(len(names), 1), strict=True):
            correlation = covariance[i, j] / (np.sqrt(covariance[i, i] * covariance[j, j]) or 1)
            yield Component(f"cor({names[i]}, {names[j]} | {group})", correlation, (sds[i], sds[j]))

    def new_variances(self, values: Values, kappa: Floats) -> Floats:
        variances = np.square(slope_columns(self.slopes, values) @ self._root(kappa)).sum(axis=1)
        return np.asarray((self.group.codes(values) < 0) * variances)

    def effects(self) -> tuple[pd.Index, Ints, Block]:
        which, levels = np.indices((len(self.basis), self.group.n_levels)).reshape(2, -1)
        labels = [pd.Index(self.names, name="coefficient")[which], *self.group.labels(levels)]
        return _index(labels), levels, self._at(levels, self.basis[which])

    def _at(self, codes: Ints, entries: Floats) -> Block:
        return Block(entries, codes[:, None] + self.group.n_levels * np.arange(len(self.basis)))

    def _root(self, kappa: Floats) -> Floats:
        return np.asarray(self.basis @ self.structure.root(np.log(kappa)) / np.sqrt(self.unit))


@attrs.frozen(eq=False, slots=False)
class Autoregression(Grouped):
    """A weight for each training time in each series. Another time gets what its two neighbours say of it.

    Attributes:
        series, times: Those of the weights, sorted. A category's times are the positions of its levels.
        step: The time to which `correlation` refers, which is known only once it is tuned.
        unit: The mean loss's curvature in one of the weights.
    """

    text: str
    time: Input
    group: Grouping
    series: Ints
    times: Floats
    step: float
    unit: float
    correlation: float | None = None

    saved_as = "autoregression"

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.time, *self.group.categories)

    @property
    def optional_inputs(self) -> tuple[Input, ...]:
        return self.inputs

    @property
    def entries_per_row(self) -> int:
        return 1 if self.correlation is None else 2

    @property
    def n_effects(self) -> int:
        return self.width

    @property
    def width(self) -> int:
        return len(self.times)

    @cached_property
    def structure(self) -> Autoregressive:
        at = np.flatnonzero(np.diff(self.series) == 0)
        steps = np.diff(self.times)[at] / self.step
        is_whole = (np.abs(steps - steps.round()) < _NEARLY_WHOLE).all() and steps.min() > 0.5
        return Autoregressive(
            self.width, self._places[at], self._places[at + 1], steps.round() if is_whole else steps
        )

    def block(self, values: Values) -> Block:
        neighbours, (before, after) = self._neighbours(values)
        shares = (
            np.column_stack([before * (1 - after**2), after * (1 - before**2)])
            / (1 - (before * after) ** 2)[:, None]
        )
        return Block(shares[:, -self.entries_per_row :], self._places[neighbours[:, -self.entries_per_row :]])

    def components(self, kappa: Floats) -> Iterator[Component]:
        yield Component("sd(ar1)", np.sinh(np.log(kappa[0])) ** 2 / self.unit)
        yield Component("cor(ar1)", self.structure.correlation(np.log(kappa)), ("sd(ar1)",))

    def new_variances(self, values: Values, kappa: Floats) -> Floats:
        before, after = np.square(self._neighbours(values)[1])
        return np.asarray(
            next(self.components(kappa)).value * (1 - before) * (1 - after) / (1 - before * after)
        )

    def effects(self) -> tuple[pd.Index, Ints, Block]:
        if isinstance(self.time, Category):
            times = pd.Index(self.time.level_names, name=self.time.name)[self.times.astype(np.intp)]
        else:
            assert isinstance(self.time, Number)
            times = self.time.labels(self.times)
        rows = Block(np.ones((self.width, 1)), self._places[:, None])
        return _index([*self.group.labels(self.series), times]), np.full(self.width, -1), rows

    def tuned(self, kappa: Floats) -> "Autoregression":
        return attrs.evolve(self, correlation=self.structure.correlation(np.log(kappa)) * (1 - 1e-9))

    def _neighbours(self, values: Values) -> tuple[Ints, Floats]:
        """Find the last time before each row's and the first from it on, and its correlation with each."""
        series, times = self.group.codes(values), times_of(self.time, values)
        following = (self.series + 1j * self.times).searchsorted(series + 1j * np.nan_to_num(times))
        neighbours = following[:, None] + np.array([-1, 0])
        is_real = (neighbours >= 0) & (neighbours < self.width) & ~np.isnan(times)[:, None]
        neighbours %= self.width
        steps = np.abs(self.times[neighbours] - np.nan_to_num(times)[:, None]) / self.step
        correlation = self.correlation or 0.0
        links = abs(correlation) ** steps * np.where((correlation < 0) & (steps.round() % 2 == 1), -1, 1)
        return neighbours, (links * (is_real & (self.series[neighbours] == series[:, None]))).T

    @cached_property
    def _places(self) -> Ints:
        """Each time's column. Every second time comes first, and so on, so that elimination fills nothing in."""
        counts = 1 + np.arange(self.width) - self.series.searchsorted(self.series)
        return np.argsort(np.argsort(counts & -counts, kind="stable"))


def structure_of(term: Term) -> tuple[Structure, float] | None:
    """Give the covariance that links a term's weights and its unit, if it has one."""
    return (term.structure, term.unit) if isinstance(term, Correlated | Autoregression) else None


def slope_columns(slopes: tuple[Plain, ...], values: Values) -> Floats:
    return np.hstack([slope.block(values).times(np.eye(slope.width)) for slope in slopes])


def times_of(column: Input, values: Values) -> Floats:
    if isinstance(column, Category):
        return np.where((codes := values.codes[column.name]) < 0, np.nan, codes)
    return values.numbers[column.name]


def usual_step(gaps: Floats) -> float:
    """Give the time between neighbours: the least one if all others are multiples of it, and else the median."""
    step = float(gaps[gaps < (1 + _NEARLY_WHOLE) * gaps.min()].mean())
    is_regular = (np.abs(gaps / step - (gaps / step).round()) < _NEARLY_WHOLE).all() and np.median(
        gaps
    ) < 10 * step
    return step if is_regular else float(np.median(gaps))


def _index(labels: list[pd.Index]) -> pd.Index:
    return labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)
