"""The values that terms read, by the names of their columns."""

import attrs
import numpy as np

from modelsel._design.columns.category import Category
from modelsel._design.columns.number import Number
from modelsel._interfaces.arrays import Floats, Ints


@attrs.frozen(eq=False)
class Values:
    """Numbers have NaN for an empty cell, and the positions of levels have -1 for a new one."""

    n_rows: int
    numbers: dict[str, Floats] = attrs.Factory(dict)
    codes: dict[str, Ints] = attrs.Factory(dict)

    def take(self, rows: slice | Ints) -> "Values":
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        numbers = {name: each[rows] for name, each in self.numbers.items()}
        return Values(n_rows, numbers, {name: each[rows] for name, each in self.codes.items()})

    def filled(self, column: Number) -> Floats:
        """Give a column's numbers, with the training mean in the empty cells."""
        values = self.numbers[column.name]
        return np.where(np.isnan(values), column.mean, values)

    def known_codes(self, column: Category) -> Ints:
        """Give a column's levels, with the commonest one in place of new ones."""
        codes = self.codes[column.name]
        return np.where(codes < 0, column.commonest, codes)


def as_codes(values: Floats) -> Ints:
    return np.where(np.isnan(values), -1, values).astype(np.intp)
