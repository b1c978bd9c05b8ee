"""Mistakes in a target that would spoil a model without making its fit fail."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._design.terms.pilot import responses
from modelsel._files.spelling.words import near_misses
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import listed
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.quoting import Quoting

_FEWEST_ROWS = 20
_MOST_OUTLIERS = 0.02  # of the rows
_DOMINANCE = 10  # an outlier's squared deviation, over the sum of all ordinary rows'


def suspicions(table: pd.DataFrame | None, y: NDArray[Any], weights: Floats, loss: Loss) -> Iterator[str]:
    """`table` is None if X had no column names."""
    rows = np.flatnonzero(weights)
    if loss.is_categorical and (pairs := near_misses(list(map(str, pd.unique(y[rows]))))):
        said = "y has classes that look alike but are kept apart"
        yield Quoting(f"{said}: {listed(pairs)}.", f"{said}.")
    if len(rows) < _FEWEST_ROWS:
        return
    is_survival = loss.is_survival
    for target in y[:, :2].T if is_survival else y.reshape(len(y), -1).T:
        pulls = None if loss.is_categorical or is_survival else target
        if pulls is not None and loss.predictors:  # a loss with long tails is not swayed
            pulls = responses(loss, loss.targets(y), weights)[:, 0]
        if pulls is not None and (far := rows[_outliers(pulls[rows])]).size:
            named = far if table is None else table.index[far]
            found = listed(
                [f"row {name} has {value:g}" for name, value in zip(named, target[far], strict=True)]
            )
            yield Quoting(
                f"The target lies so far from the other rows' that it will decide the fit: {found}, and the "
                f"median is {np.median(target[rows]):g}. Correct or delete such rows, or transform the target.",
                "Some targets lie so far from the other rows' that they will decide the fit.",
            )
        for name in () if table is None else _copies(table, target, rows):
            yield f"Column {name!r} is a copy of the target, so the model will just repeat it. Leave it out."


def _outliers(y: Floats) -> NDArray[np.intp]:
    """Find the few rows that each outweigh all the rest."""
    deviations = np.abs(y - np.median(y))
    relative = deviations / (deviations.max() or 1)
    if _DOMINANCE * (relative @ relative - _MOST_OUTLIERS * len(y) - 1) > 1:  # no need to sort
        return np.arange(0)
    order = np.argsort(-deviations, kind="stable")
    squares = np.square(relative[order])
    rest = np.cumsum(squares[::-1])[::-1][1 : 2 + int(_MOST_OUTLIERS * len(y))]
    ends = np.flatnonzero((squares[: len(rest)] > _DOMINANCE * rest) & (rest > 0))
    return order[: ends[-1] + 1 if ends.size else 0]


def _copies(table: pd.DataFrame, y: NDArray[Any], rows: NDArray[np.intp]) -> Iterator[str]:
    if (y[rows] == y[rows[0]]).all():
        return
    first = pd.Series(table.iloc[rows[0] : rows[0] + 1].to_numpy(object)[0], dtype=object)
    for position in np.flatnonzero(first.eq(y[rows[0]])):
        if table.iloc[rows, position].astype(object).eq(y[rows].astype(object)).all():
            yield table.columns[position]
