"""Columns of numbers that terms also read through functions, such as the logarithm."""

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.column import Column, Input
from modelsel._design.columns.number import LARGEST_VALUE, Number
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError

FUNCTIONS = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
}


@attrs.frozen
class Transform:
    """One of `FUNCTIONS`, or "^" for a power. `number` describes its values, and has a name such as "log(x)"."""

    function: str = attrs.field(validator=attrs.validators.in_([*FUNCTIONS, "^"]))
    power: float
    number: Number

    @classmethod
    def learn(cls, name: str, function: str, power: float, given: pd.Series, weights: Floats) -> "Transform":
        values = cls(function, power, Number(name, 0, 0, 0, 0, 0))(given)
        return cls(function, power, Number.learn(pd.Series(values, name=name), weights, True))

    def __call__(self, given: pd.Series) -> Floats:
        cells = given.to_numpy()
        with np.errstate(all="ignore"):
            values = cells**self.power if self.function == "^" else FUNCTIONS[self.function](cells)
        for row in np.flatnonzero(~(np.abs(values) <= LARGEST_VALUE) & ~np.isnan(cells))[:1]:
            is_log_of_zero = self.function == "log" and cells[row] == 0
            advice = " For a column with zeros, log1p() will do." if is_log_of_zero else ""
            raise InputError(
                f"{self.number.name} has no finite value in row {given.index[row]}, where {given.name!r} is "
                f"{cells[row]:g}.{advice}"
            )
        return np.asarray(values)


@attrs.frozen(eq=False, slots=False)
class Transformed(Column):
    source: Number
    transforms: tuple[Transform, ...]

    saved_as = "transformed"

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.source.name

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.source, *(each.number for each in self.transforms))

    @property
    def as_given(self) -> Column:
        return self.source

    def parts(self, cells: pd.Series) -> dict[str, Floats]:
        given = pd.Series(self.source.read(cells), cells.index, name=self.name)
        return {each.number.name: each(given) for each in self.transforms}
