"""Finding the rows that must not be tested on once another was trained on, in a table that no design has read."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel._assessing.given import as_table
from modelsel._data.copies import kin, originals
from modelsel._estimators.intake.kin import without_rare_classes
from modelsel._files.roles import Rows
from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse

_ROWS_PER_LEVEL = 12


class Copies(NamedTuple):
    """`originals` has the position of the first row like each. `kin` numbers sets of near copies, if there are any."""

    originals: Ints
    kin: Ints | None


def copies_in(data: Rows) -> Copies:
    values, n_levels = _as_numbers(as_table(data.X))
    y, counted = data.y.to_numpy(), np.flatnonzero(data.weights)
    first = originals(values, y, n_levels, counted)
    distinct = counted[first[counted] == counted]
    if (groups := kin(values, y, n_levels, distinct)) is None:
        return Copies(first, None)
    groups = without_rare_classes(groups, y) if data.loss.is_categorical else groups
    return Copies(first, groups[first])


def _as_numbers(table: pd.DataFrame | Matrix) -> tuple[Matrix, Ints]:
    """Number the levels of each column that holds no numbers, and count them. One that names the rows is left out."""
    if issparse(table):
        return table, np.zeros(table.shape[1], dtype=np.intp)
    columns, n_levels = list[Floats](), []
    for _, cells in table.items():
        if cells.dtype.kind in "biuf":
            columns.append(cells.to_numpy(np.float64, na_value=np.nan))
            n_levels.append(0)
        elif len((found := pd.factorize(cells.astype(str), use_na_sentinel=False))[1]) < len(cells):
            columns.append(found[0].astype(np.float64))
            # Among so many texts, two rows have the same one no more by chance than they have the same number.
            n_levels.append(len(found[1]) * (len(found[1]) * _ROWS_PER_LEVEL < len(cells)))
    if not columns:
        return np.arange(float(len(table)))[:, None], np.zeros(1, dtype=np.intp)
    return np.array(columns).T, np.array(n_levels)
