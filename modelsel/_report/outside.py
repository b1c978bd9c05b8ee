"""Looking at a model from outside: what it predicts when rows get one cell from other rows."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from modelsel._assessing.given import as_table
from modelsel._data.dataset import rows_at
from modelsel._files.roles import Rows
from modelsel._interfaces.arrays import Floats, Ints

_MOST_COLUMNS = 500  # each costs a call of the model
_ROWS = 500


def shuffled_relevance(model: Any, data: Rows) -> pd.Series:
    """Give each column's share of the mean squared change in prediction when its cells are shuffled.

    It is empty unless X is a table or a dense matrix of modest width.
    """
    shape = list(getattr(data.X, "shape", ()))
    if len(shape) != 2 or shape[1] > _MOST_COLUMNS or hasattr(data.X, "nnz"):
        return pd.Series(dtype=float)
    rng, count = np.random.default_rng(0), len(data.y)
    rows, donors = rng.choice(count, (2, _ROWS), p=data.weights / data.weights.sum())
    usual = with_cells(model, data.X, rows, 0, rows)
    changes = np.array(
        [np.square(with_cells(model, data.X, rows, at, donors) - usual).sum() for at in range(shape[1])]
    )
    return pd.Series(changes / (changes.sum() or 1), as_table(rows_at(data.X, rows[:1])).columns)


def with_cells(model: Any, X: Any, rows: Ints, position: int, donors: Ints) -> Floats:
    """Predict these rows, each with its donor's cell in one column. Of two classes, only the second is given."""
    changed, given = rows_at(X, rows), rows_at(X, donors)
    if isinstance(X, pd.DataFrame):
        changed = changed.copy()
        changed.isetitem(position, given.iloc[:, position].set_axis(changed.index))
    elif isinstance(X, np.ndarray):
        changed[:, position] = given[:, position]
    else:
        table, other = (nw.from_native(each, eager_only=True) for each in (changed, given))
        changed = table.with_columns(other[other.columns[position]]).to_native()
    with warnings.catch_warnings(action="ignore"):  # the fit has given them
        if not is_classifier(model):
            return np.reshape(model.predict(changed), (len(rows), -1)).astype(np.float64)
        has_chances = hasattr(model, "predict_proba")
        chances = (
            model.predict_proba(changed) if has_chances else model.predict(changed)[:, None] == model.classes_
        )
    return np.asarray(chances[:, 1:] if chances.shape[1] == 2 else chances, dtype=np.float64)


def with_values(model: Any, X: Any, rows: Ints, position: int, known: Floats, values: Floats) -> Floats:
    """Predict these rows with other `values` in a column whose cells have the values `known`.

    Only real cells are sure to suit the model, so a value between two of them gets a mean of their predictions.
    """
    order = np.argsort(known, kind="stable")  # empty cells come last
    distinct, firsts = np.unique(known[order[: np.count_nonzero(~np.isnan(known))]], return_index=True)
    places = np.nan_to_num(np.interp(values, distinct, np.arange(len(distinct))))
    below, above = (
        np.where(np.isnan(values), order[-1], order[firsts[each.astype(np.intp)]])
        for each in (np.floor(places), np.ceil(places))
    )
    low, high = np.split(with_cells(model, X, np.tile(rows, 2), position, np.append(below, above)), 2)
    return np.asarray(low + (places % 1)[:, None] * (high - low))
