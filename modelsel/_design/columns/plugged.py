"""Columns of a plugin's kind."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.column import Column, Input, Note
from modelsel._design.columns.number import Number
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._interfaces.errors import InputError, PluginError, listed


@attrs.frozen(eq=False, slots=False)
class Plugged(Column):
    """A column that `plugin` turns into `numbers`, which have names such as "wind[cos]"."""

    name: str
    plugin: ColumnKind
    learnt: Any
    numbers: tuple[Number, ...]

    saved_as = "plugin"

    @classmethod
    def learn(cls, plugin: ColumnKind, cells: pd.Series, weights: Floats, centred: bool) -> "Plugged":
        with _naming(cells.name):
            column = cls(cells.name, plugin, plugin.learn(cells[weights > 0], weights[weights > 0]), ())
        parts = (pd.Series(each, name=name) for name, each in column.parts(cells).items())
        return attrs.evolve(column, numbers=tuple(Number.learn(each, weights, centred) for each in parts))

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.numbers

    def parts(self, cells: pd.Series) -> dict[str, Floats]:
        method = f"{type(self.plugin).__name__}.encode"
        with _naming(self.name):
            answer = self.plugin.encode(self.learnt, cells)
        if not isinstance(answer, Mapping) or not answer:
            raise PluginError(f"{method} must return a dict from names to numbers, not {answer!r:.80}.")
        parts = {f"{self.name}[{name}]": np.asarray(each, dtype=np.float64) for name, each in answer.items()}
        if any(each.shape != cells.shape for each in parts.values()):
            raise PluginError(f"{method} must give one number for each row under each name.")
        if self.numbers and list(parts) != (names := [each.name for each in self.numbers]):
            raise PluginError(
                f"{method} gave {listed(list(parts))}, but in training it gave {listed(names)}."
            )
        return parts

    def notes(self) -> Iterator[Note]:
        yield "columns of a plugin's kind: {}", f"{self.name} ({type(self.plugin).__name__})"


@contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"Column {column!r} cannot be read: {error}") from error
