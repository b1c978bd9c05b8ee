"""A training table's columns, as terms ask for them."""

from collections.abc import Mapping
from functools import cache, cached_property

import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column, Input, LeftOut
from modelsel._design.columns.date import Date
from modelsel._design.columns.kinds import Learn, guess
from modelsel._design.columns.number import Number
from modelsel._design.columns.transformed import Transform
from modelsel._design.design import with_parts
from modelsel._design.terms import pilot
from modelsel._design.terms.splines import count_distinct
from modelsel._design.terms.values import Values, as_codes
from modelsel._design.terms.written import Variable, quoted
from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import has_several
from modelsel._losses.regression import Squared

_MOST_FRACTIONAL_LEVELS = 100


class Columns:
    """Each column is learnt and read once, and only if a term asks for it. In errors, `text` is that term's."""

    def __init__(
        self,
        frame: pd.DataFrame,
        weights: Floats,
        targets: Floats,
        kinds: Mapping[str, Learn],
        loss: Loss | None = None,
    ) -> None:
        self.declared = {name: learn(frame[name], weights, True) for name, learn in kinds.items()}
        self.names, self.frame = list(frame.columns), with_parts(frame, self.declared.values())
        self.targets, self.weights, self.counted = targets, weights, np.flatnonzero(weights)
        self.values, self.loss = Values(len(frame)), loss or Squared()
        self.transforms: dict[str, dict[str, Transform]] = {}
        self.natural, self.as_levels = cache(self._natural), cache(self._as_levels)

    @property
    def predictors(self) -> tuple[str, ...]:
        """Their names, if there are several."""
        return tuple(self.loss.predictors) if has_several(self.loss) else ()

    @cached_property
    def responses(self) -> Floats:
        return pilot.responses(self.loss, self.targets, self.weights)

    @cached_property
    def curvatures(self) -> Floats:
        return pilot.usual_curvatures(self.loss, self.targets, self.weights)

    def distinct(self, column: Number, period: float | None = None) -> int:
        return count_distinct(self.known(column), period)

    def known(self, column: Number) -> Floats:
        """Give the values of the rows that count, without the empty cells."""
        return self.values.numbers[column.name][self.is_known(column)]

    def is_known(self, column: Number) -> Bools:
        return (self.weights > 0) & ~np.isnan(self.values.numbers[column.name])

    def is_category(self, variable: Variable) -> bool:
        is_text = not variable.function and isinstance(self.natural(variable.source), Category)
        return is_text or variable.function == "factor"

    def input(self, variable: Variable, text: str) -> Input:
        if variable.function:
            return (
                self._transformed(variable, text) if variable.is_transformed else self.levels(variable, text)
            )
        column = self.natural(variable.source)
        if isinstance(column, LeftOut):
            as_text = "free text. To read its words, give it the kind 'text'"
            kind = as_text if column.reason == "text" else "a different label in nearly every row"
            raise InputError(f"The term {text} cannot use {variable.source!r}, which holds {kind}.")
        assert isinstance(column, Input)
        return column

    def measure(self, variable: Variable, text: str) -> Number:
        column, name = self.input(variable, text), variable.source
        if isinstance(column, Category):
            word = column.stray_text
            remedy = f"Use the plain term {quoted(name)}, or re({quoted(name)})."
            remedy = remedy if word is None else f"It has text such as {word!r} among its numbers."
            raise InputError(f"{text} needs numbers, but {name!r} is a category. {remedy}")
        assert isinstance(column, Number)
        return column

    def levels(self, variable: Variable, text: str) -> Category:
        cells = self.frame[name := variable.source]
        if (
            cells.dtype.kind == "f"
            and (cells.dropna() % 1).any()
            and cells.nunique() > _MOST_FRACTIONAL_LEVELS
        ):
            raise InputError(
                f"{text} needs a category, but {name!r} holds {cells.nunique():,} different amounts. "
                f"For a curve, use s({quoted(name)}), and for random slopes ({quoted(name)} | group)."
            )
        return checked_levels(self.as_levels(name), text)

    def _transformed(self, variable: Variable, text: str) -> Number:
        source, name = self.measure(Variable(variable.source), text), str(variable)
        if isinstance(source, Date) or source.name not in self.names:
            raise InputError(
                f"{text} needs plain numbers, unlike those of {source.name!r}. Compute it in the table."
            )
        if name in self.names:
            raise InputError(
                f"The table has a column {name!r}. To use it write {quoted(name)}, or else rename it."
            )
        if name not in (known := self.transforms.setdefault(source.name, {})):
            given = pd.Series(self.values.numbers[source.name], self.frame.index, name=source.name)
            known[name] = Transform.learn(name, variable.function, variable.power, given, self.weights)
            self.values.numbers[name] = known[name](given)
        return known[name].number

    def _natural(self, name: str) -> Column:
        # A column of numbers that a term names is one, even if it is named like an identifier.
        learn = Number.learn if (cells := self.frame[name]).dtype.kind in "biuf" else guess
        column = self.declared.get(name) or learn(cells, self.weights, True)
        if isinstance(column, Number):
            self.values.numbers[name] = np.ascontiguousarray(column.read(cells))
        return self._read(column) if isinstance(column, Category) else column

    def _as_levels(self, name: str) -> Category:
        if (cells := self.frame[name]).dtype.kind not in "iu" or not isinstance(cells.dtype, np.dtype):
            return self._read(Category.learn(cells, self.weights))
        column, self.values.codes[name] = Category.of_whole_numbers(cells, self.weights)
        return column

    def _read(self, column: Category) -> Category:
        column = column.in_declared_order(self.frame[column.name])
        self.values.codes[column.name] = as_codes(column.read(self.frame[column.name]))
        return column


def checked_levels(column: Category, text: str) -> Category:
    if len(column.levels) < 2:
        raise InputError(
            f"The term {text} needs two levels or more, but {column.name!r} has one, apart from case and outer spaces."
        )
    return column
