"""Finding the cells of a column of numbers that are probably mistakes, or codes for a missing value."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from modelsel._design.columns.column import Input
from modelsel._design.columns.number import Number
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import listed
from modelsel._interfaces.quoting import Quoting

_FEWEST_ROWS, _MOST_SHARE = 20, 0.1
_FAR = 10  # times as far from the median as any other cell. A lognormal column has one such in some hundreds
_LEAST_SCORE = 2.9  # in standard deviations, which a tenth of the rows reach by themselves
_MOST_NAMED, _MOST_COLUMNS = 3, 500
_CODES = frozenset(sign * (10.0**digits - 1) for digits in range(2, 12) for sign in (-1, 1))  # such as 9999


def on_far_cells(frame: pd.DataFrame, inputs: Iterable[Input], weights: Floats) -> Iterator[str]:
    """Point out the few cells that decide a column's slope. `frame` may lack the inputs that plugins derive."""
    rows = np.flatnonzero(weights)
    columns = [each for each in inputs if type(each) is Number and each.name in frame and _is_lopsided(each)]
    columns.sort(key=lambda each: (each.low - each.high) / each.scale)
    for column in columns[:_MOST_COLUMNS] if len(rows) >= _FEWEST_ROWS else ():
        values = column.read(frame[column.name])
        filled = rows[~np.isnan(values[rows])]
        if (far := np.sort(filled[_far(values[filled])])).size:
            cells = listed([f"{values[row]:g} in row {frame.index[row]}" for row in far], _MOST_NAMED)
            yield Quoting(
                f"Column {column.name!r} has {cells}, so far from its other values that it can hide their effect. "
                "If that is a mistake, or stands for no value, leave such cells empty.",
                f"Column {column.name!r} has cells so far from its other values that they can hide their effect.",
            )


def _is_lopsided(column: Number) -> bool:
    """Tell from what is already known whether a column needs a look. A wide table has too many to sort."""
    if column.scale and _CODES & {column.low, column.high}:
        return True
    near, far = sorted((column.mean - column.low, column.high - column.mean))
    return far > _LEAST_SCORE * column.scale > 0 and (
        far > 2 * near or near > 2 * _LEAST_SCORE * column.scale
    )


def _far(values: Floats) -> Ints:
    for code in _CODES & {values.min(), values.max()}:  # it may fill many cells, or stand among flags
        others = values[values != code]
        if 0 < _FAR * np.ptp(others) < np.abs(others - code).min():
            return np.flatnonzero(values == code)
    deviations = np.abs(values - np.median(values))
    order = np.argsort(-deviations, kind="stable")
    sizes, most = deviations[order] / deviations.max(), int(_MOST_SHARE * len(values))
    # The others must vary, and not only in a few rows, as those of a column that is mostly 0 do.
    is_cut = (sizes[:most] > _FAR * sizes[1 : most + 1]) & (sizes[2 * most] > 0)
    is_cut &= np.cumsum(sizes[:most] ** 2) > sizes @ sizes / 2
    return order[: np.flatnonzero(is_cut).max(initial=-1) + 1]
