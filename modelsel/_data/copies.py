"""Finding the rows that are copies of others, as opposed to rows that are equal by chance."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse

_MOST_EXPECTED_TWINS = 0.05  # a row that would have more by chance is not taken for a copy
_TIMES_CHANCE = 10  # and all copies together must be so many times as many as chance would give
# A few kinds of row that come again and again, as in a price list, are what new rows will be too.
_MOST_ROWS_PER_KIND, _KINDS_PER_COPY = 12, 4
_SHARED_INPUTS = 0.1  # if so many of the distinct rows differ from another only in y, inputs repeat by nature


def originals(values: Matrix, y: NDArray[Any], n_levels: Ints, rows: Ints) -> Ints:
    """For each row, give the position of the first row that it is a copy of, or else its own.

    Only `rows` are compared. `n_levels` has the number of levels of each column that is a category, and else 0.
    """
    first, y = np.arange(len(y)), y.reshape(len(y), -1)
    if issparse(values):  # equal rows have equal sums, and others all but never do
        values, n_levels = (values @ np.sqrt(2 + np.arange(values.shape[1])))[:, None], np.zeros(1, int)
    repeated, kinds = _repeated([*y.T, *values.T], rows)
    if not len(repeated):
        return first
    earliest = repeated[np.unique(kinds, return_index=True)[1]]
    distinct = np.union1d(np.setdiff1d(rows, repeated), earliest)
    if len(rows) / len(distinct) > min(_MOST_ROWS_PER_KIND, len(distinct) / _KINDS_PER_COPY):
        return first
    twins = _expected_twins(values[distinct], y[distinct], n_levels)
    is_rare = twins < _MOST_EXPECTED_TWINS
    is_copied = is_rare[distinct.searchsorted(earliest)]
    if is_copied.sum() > _TIMES_CHANCE * twins[is_rare].sum() / 2:  # each pair was counted twice
        first[repeated] = np.where(is_copied[kinds], earliest[kinds], repeated)
    return first


def _repeated(columns: list[NDArray[Any]], rows: Ints) -> tuple[Ints, Ints]:
    """Give those of `rows` that agree with another in all columns, and a number that equal ones share."""
    kinds = np.zeros(len(rows), dtype=np.intp)
    for column in columns:
        kinds = _codes(kinds * len(rows) + _codes(column[rows]))
        has_twin = np.bincount(kinds)[kinds] > 1
        rows, kinds = rows[has_twin], kinds[has_twin]
        if not len(rows):
            break
    return rows, _codes(kinds)


def _expected_twins(values: Floats, y: NDArray[Any], n_levels: Ints) -> Floats:
    """For each of some distinct rows, estimate how many others would be equal to it by chance."""
    twins = np.full(len(y), float(len(y)))
    for column, count in zip(values.T, n_levels, strict=True):
        twins *= np.maximum(_frequencies(column), 1 / count if count else 0)
    shared, kinds = _repeated(list(values.T), np.arange(len(y)))
    if len(shared) < _SHARED_INPUTS * len(y):  # y may follow from the inputs, and then it proves nothing
        return twins
    # Columns that go together agree more often than their frequencies say.
    twins[shared] = np.maximum(twins[shared], np.bincount(kinds)[kinds])
    targets = np.prod([_frequencies(column) for column in y.T], axis=0)
    return np.asarray(np.maximum(twins, 1) * np.maximum(targets, targets.mean()))


def _frequencies(column: NDArray[Any]) -> Floats:
    """Give the share of the other rows that have each row's value."""
    codes = _codes(column)
    return np.asarray((np.bincount(codes)[codes] - 1) / (len(codes) - 1))


def _codes(column: NDArray[Any]) -> Ints:
    return np.asarray(pd.factorize(column, use_na_sentinel=False)[0])
