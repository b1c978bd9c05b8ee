"""Columns of a plugin's kind."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column, Input, Note, Telling
from modelsel._design.columns.number import Number
from modelsel._design.columns.sums import Blocks, Sums, components_of
from modelsel._interfaces.arrays import Floats, issparse
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._interfaces.errors import InputError, PluginError, listed
from modelsel._registry.registry import registry


@attrs.frozen(eq=False, slots=False)
class Plugged(Column):
    """A column that `plugin` turns into `numbers`, which have names such as "wind[cos]".

    Attributes:
        sums: Those of the numbers that sum up its blocks.
        levels: The same cells as a category, if they are read in both ways.
    """

    name: str
    plugin: ColumnKind
    learnt: Any
    numbers: tuple[Number, ...]
    sums: tuple[Sums, ...] = ()
    levels: Category | None = None
    telling: tuple[Telling, ...] = ()

    saved_as = "plugin"

    @staticmethod
    def learn(plugin: ColumnKind, cells: pd.Series, weights: Floats, centred: bool) -> "InTraining":
        with _naming(cells.name):
            learnt = plugin.learn(cells[weights > 0], weights[weights > 0])
        parts, blocks = _encoded(plugin, learnt, cells)
        column = InTraining(
            name=cells.name,
            plugin=plugin,
            learnt=learnt,
            numbers=(),
            known={},
            blocks=blocks,
            centred=centred,
        ).with_parts(parts, weights)
        if not blocks:
            return column
        sums = components_of(cells.name, blocks, weights)
        return column.with_parts(sums.of(blocks), weights, sums)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.levels, *self.numbers) if self.levels else self.numbers

    @property
    def as_given(self) -> Column:
        return self.levels or self

    @property
    def summaries(self) -> tuple[Input, ...]:
        return self.numbers if self.sums else ()

    @property
    def main_inputs(self) -> tuple[Input, ...]:
        """Those are its effects, or without them its components."""
        last = self.sums[-1].names if self.sums else ()
        return tuple(each for each in self.numbers if each.name in last) or self.inputs

    def parts(self, cells: pd.Series) -> dict[str, Floats]:
        parts, blocks = _encoded(self.plugin, self.learnt, cells)
        for sums in self.sums:
            if (shape := {name: each.shape[1] for name, each in blocks.items()}) != sums.shape:
                raise PluginError(
                    f"{_method(self.plugin)} gave the blocks {shape}, but in training {sums.shape}."
                )
            parts |= sums.of(blocks)
        if list(parts) != (names := [each.name for each in self.numbers]):
            raise PluginError(
                f"{_method(self.plugin)} gave {listed(list(parts))}, but in training it gave {listed(names)}."
            )
        return parts

    def notes(self) -> Iterator[Note]:
        if self.sums:
            yield f"columns read as {registry.name_of(self.plugin)}: {{}}", self.name
        else:
            yield "columns of a plugin's kind: {}", f"{self.name} ({type(self.plugin).__name__})"


@attrs.frozen(eq=False, slots=False, kw_only=True)
class InTraining(Plugged):
    """Such a column with its training rows, which are costly to encode and whose effects come from the folds.

    Attributes:
        otherwise: How to read a column whose kind was only guessed, should its blocks tell nothing.
    """

    known: dict[str, Floats]
    blocks: Blocks
    centred: bool
    otherwise: Column | None = None

    def with_parts(self, parts: dict[str, Floats], weights: Floats, *sums: Sums) -> "InTraining":
        numbers = (
            Number.learn(pd.Series(each, name=name), weights, self.centred) for name, each in parts.items()
        )
        return attrs.evolve(
            self, numbers=(*self.numbers, *numbers), sums=self.sums + sums, known=self.known | parts
        )

    def parts(self, cells: pd.Series) -> dict[str, Floats]:
        return self.known

    def settled(self) -> Plugged:
        return Plugged(
            self.name, self.plugin, self.learnt, self.numbers, self.sums, self.levels, self.telling
        )


def _encoded(plugin: ColumnKind, learnt: Any, cells: pd.Series) -> tuple[dict[str, Floats], Blocks]:
    """Give the single numbers by their full names, and the blocks by the plugin's."""
    with _naming(cells.name):
        answer = plugin.encode(learnt, cells)
    if not isinstance(answer, Mapping) or not answer:
        raise PluginError(f"{_method(plugin)} must return a dict from names to numbers, not {answer!r:.80}.")
    arrays = {
        name: each if issparse(each) else np.asarray(each, dtype=np.float64) for name, each in answer.items()
    }
    if any(each.shape[:1] != cells.shape or each.ndim > 2 for each in arrays.values()):
        raise PluginError(
            f"{_method(plugin)} must give one number for each row under each name, or a matrix."
        )
    parts = {f"{cells.name}[{name}]": each for name, each in arrays.items() if each.ndim == 1}
    return parts, {str(name): each for name, each in arrays.items() if each.ndim == 2}


def _method(plugin: ColumnKind) -> str:
    return f"{type(plugin).__name__}.encode"


@contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"Column {column!r} cannot be read: {error}") from error
