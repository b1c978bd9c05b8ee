"""What the spread may depend on: the prediction, and the encoded columns or the values that terms read."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._tables.terms.values import Values

_MOST_INPUTS = 300
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.01  # of a level or a sparse column, to say anything of their spread


class Input(NamedTuple):
    """A matrix's column by its position, or one of `Values` by its name. With a level, it is 1 in that level's rows."""

    column: int | str
    level: int | None = None


def rows_of(X: Matrix | Values, rows: Ints) -> Matrix | Values:
    return X.take(rows) if isinstance(X, Values) else X[rows]


def inputs_of(X: Matrix | Values) -> list[Input]:
    """Of very many, those that the most rows have."""
    if isinstance(X, Values):
        counts = {Input(name): X.n_rows for name in X.numbers}
        for name, codes in X.codes.items():
            by_level = np.bincount(codes[codes >= 0])
            levels = np.flatnonzero(by_level >= max(_FEWEST_ROWS, _LEAST_SHARE * X.n_rows)).tolist()
            counts |= {Input(name, level): int(by_level[level]) for level in levels}
        return sorted(counts, key=lambda each: -counts[each])[:_MOST_INPUTS]
    filled = np.bincount(X.indices, minlength=X.shape[1]) if issparse(X) else np.full(X.shape[1], X.shape[0])
    commonest = np.argsort(-filled, kind="stable")[:_MOST_INPUTS]
    return [
        Input(column)
        for column in commonest[filled[commonest] >= max(_FEWEST_ROWS, _LEAST_SHARE * X.shape[0])].tolist()
    ]


def read(X: Matrix | Values, inputs: list[Input]) -> Floats:
    """A row for each input, with NaN for an empty cell."""
    if isinstance(X, Values):
        each = [
            X.numbers[str(name)] if level is None else X.codes[str(name)] == level for name, level in inputs
        ]
        return np.array(each, dtype=np.float64).reshape(len(inputs), X.n_rows)
    chosen = X[:, np.array([each.column for each in inputs], dtype=np.intp)]
    return np.ascontiguousarray((chosen.toarray() if issparse(chosen) else chosen).T, dtype=np.float64)
