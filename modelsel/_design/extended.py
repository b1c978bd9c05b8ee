"""An encoding with further categories, which are computed from a table's values."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Input
from modelsel._design.encoding import Encoding
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix

_FURTHEST_DAY = 1e9  # from 1970


def keys_of(cells: Floats, by_day: bool) -> NDArray[Any]:
    """Give each row of one or two columns a number that can be sorted. It is NaN if a cell is."""
    if not by_day:
        return cells[:, 0] if cells.shape[1] == 1 else cells[:, 0] + 1j * cells[:, 1]
    days = np.floor(np.nan_to_num(cells[:, 0]).clip(-_FURTHEST_DAY, _FURTHEST_DAY)).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    # By month and day, so that a leap year does not move the holidays.
    return np.asarray(32.0 * (months.astype(int) % 12) + (days - months).astype(int) + 0 * cells[:, 0])


@attrs.frozen(eq=False, slots=False)
class Derived:
    """A category with a level for each value of a number, each day of the year, or each pair of two inputs' values.

    Attributes:
        positions: Those of its one or two inputs among the values.
        keys: A row for each level, in order, and a column for each input.
    """

    name: str
    positions: Ints
    by_day: bool
    keys: Floats
    shares: Floats

    def __attrs_post_init__(self) -> None:
        if self.keys.shape != (len(self.shares), len(self.positions)):
            raise ValueError(f"the levels of {self.name} do not match their inputs")

    @classmethod
    def learn(cls, name: str, positions: Ints, by_day: bool, values: Floats, weights: Floats) -> "Derived":
        keys = keys_of(values[:, positions], by_day)
        is_known = ~np.isnan(keys) & (weights > 0)
        distinct, codes = np.unique(keys[is_known], return_inverse=True)
        parts = np.column_stack([distinct.real, distinct.imag][: len(positions)])
        return cls(name, positions, by_day, parts, np.bincount(codes, weights[is_known]) / weights.sum())

    def codes(self, values: Floats) -> Floats:
        keys = keys_of(values[:, self.positions], self.by_day)
        found = self._sorted.searchsorted(keys)
        return np.where(self._sorted.take(found, mode="clip") == keys, found, np.nan)

    @cached_property
    def category(self) -> Category:
        return Category(
            self.name, tuple(map(str, range(len(self.shares)))), tuple(self.shares.tolist()), False
        )

    @cached_property
    def _sorted(self) -> NDArray[Any]:
        return keys_of(self.keys, by_day=False)


@attrs.frozen(eq=False, slots=False)
class Extended(Encoding):
    """The `derived` categories' levels follow the plain values. So a forecast can move a date and keep its holiday."""

    derived: tuple[Derived, ...]

    saved_as = "extended encoding"

    @cached_property
    def used(self) -> list[Input]:
        return [*self._plain.used, *(each.category for each in self.derived)]

    @cached_property
    def inputs(self) -> list[Input]:
        return [*self._plain.inputs, *(each.category for each in self.derived)]

    @cached_property
    def positions(self) -> dict[str, int]:
        """A pair belongs to its first input."""
        plain = self._plain
        return {each.name: int(plain.sources[each.positions[0]]) for each in self.derived} | plain.positions

    @cached_property
    def summaries(self) -> set[str]:
        return self._plain.summaries | {each.name for each in self.derived}

    @cached_property
    def owners(self) -> Ints:
        firsts = self.sources[-len(self.derived) :]
        return np.append(self._plain.owners, np.repeat(firsts, [len(each.shares) for each in self.derived]))

    @cached_property
    def groups(self) -> list[str]:
        return [*self._plain.groups, *(each.name for each in self.derived for _ in each.shares)]

    def read(self, table: pd.DataFrame | Matrix) -> tuple[Matrix, list[str]]:
        values, concerns = self._plain.read(table)
        return self.completed(values), concerns

    def completed(self, values: Matrix) -> Matrix:
        return np.column_stack(
            [values[:, : len(self._plain.inputs)], *(each.codes(values) for each in self.derived)]
        )

    def __call__(self, values: Matrix) -> Matrix:
        return super().__call__(self._of_used(values))

    def decoded(self, values: Floats, known: dict[Any, Matrix]) -> Floats:
        return super().decoded(values if (self, "decoded") in known else self._of_used(values), known)

    def reading(self, is_kept: Bools) -> Bools:
        is_read = super().reading(is_kept)
        for each, block in zip(self.derived, self.blocks[-len(self.derived) :], strict=True):
            is_read[self.sources[each.positions]] |= is_kept[block].any()
        return is_read

    def moves(self, values: Matrix, slopes: Floats) -> Iterator[Floats]:
        def outputs(rows: Floats) -> Floats:
            offset = self.offset(rows)
            return np.asarray(self(rows) @ slopes[: self.width] + (0.0 if offset is None else offset))

        whole = outputs(values)
        return (whole - outputs(self.without(values, position)) for position in range(len(self.columns)))

    def plain(self, values: Matrix) -> Matrix:
        return self._plain(values)

    @property
    def plain_sources(self) -> Ints:
        return self._plain.owners

    def _of_used(self, values: Floats) -> Floats:
        return np.hstack([values[:, : len(self._plain.used)], values[:, -len(self.derived) :]])

    @cached_property
    def _plain(self) -> Encoding:
        return Encoding(self.columns, self.terms, self.centred, self.sparse)
