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
_MOST_HEAPS = 3  # so are a few rows that come far more often than any other, such as one of empty cells
_SHARED_INPUTS = 0.1  # if so many of the distinct rows differ from another only in y, inputs repeat by nature
_LEAST_KIN = 0.3  # so large a share of the rows must repeat another's target and several of its cells
_MOST_CELLS_FOR_KIN, _MOST_TARGETS, _ANCHORS = 5e6, 10, 3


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
    counts = np.bincount(kinds)
    peers = len(counts) - np.sort(counts).searchsorted(counts / 3)
    own = np.where((counts == 2) | (peers > _MOST_HEAPS), twins[distinct.searchsorted(earliest)], np.inf)
    n_copied = np.count_nonzero(own < _MOST_EXPECTED_TWINS)
    if n_copied > _TIMES_CHANCE * twins[is_rare].sum() / 2:  # each pair was counted twice
        # The more of the rare rows have copies, the likelier it is that a commoner row's twin is one too.
        is_copied = own < max(_MOST_EXPECTED_TWINS, n_copied / is_rare.sum())
        first[repeated] = np.where(is_copied[kinds], earliest[kinds], repeated)
    return first


def kin(values: Matrix, y: NDArray[Any], n_levels: Ints, rows: Ints) -> Ints | None:
    """Number the sets of rows that would be copies but for some columns or the last digits, as after a join."""
    if issparse(values) or values.shape[1] < 2:
        return None
    found = (_kin(values, _coarse(each), n_levels, rows) for each in y.reshape(len(y), -1).T[:_MOST_TARGETS])
    return next((each for each in found if each is not None), None)


def _kin(values: Floats, y: NDArray[Any], n_levels: Ints, rows: Ints) -> Ints | None:
    rows_with_twins, targets = _repeated([y], rows)
    if len(rows_with_twins) < (least := _LEAST_KIN * len(rows)):
        return None
    # A column with many values that repeats with the target pairs the rows, and the pairs show what else they share.
    found = []
    for column in values.T[:: 1 + int(values.size // _MOST_CELLS_FOR_KIN)]:
        cells = _codes(_coarse(column[rows_with_twins]))
        if (cells.max() + len(rows) - len(cells)) * _MOST_ROWS_PER_KIND >= len(rows):
            at, kinds = _repeated([cells, targets], np.arange(len(cells)))
            found += [(len(np.unique(cells[at])), rows_with_twins[at], kinds)] * (len(at) >= least)
    for _, paired, kinds in sorted(found, key=lambda each: -each[0])[:_ANCHORS]:
        partners = paired[np.unique(kinds, return_index=True)[1]][kinds]
        some = np.flatnonzero(paired != partners)[:1000]
        own, other = _coarse(values[paired[some]]), _coarse(values[partners[some]])
        is_shared = ((own == other) | (np.isnan(own) & np.isnan(other))).mean(axis=0) > 0.9
        if is_shared.sum() < np.clip(_LEAST_KIN * len(is_shared), 2, 3):
            continue
        first = originals(_coarse(values[:, is_shared]), y, n_levels[is_shared], rows)
        if np.count_nonzero(np.bincount(first)[first] > 1) >= least:
            return np.unique(first, return_inverse=True)[1]
    return None


def _coarse(cells: NDArray[Any]) -> NDArray[Any]:
    """Drop the digits that a file with 32 bits to a number loses. Large numbers may be codes, and keep theirs."""
    if cells.dtype != np.float64:
        return cells
    return np.where(np.abs(cells) < 2**23, np.clip(cells, -(2**23), 2**23).astype(np.float32), cells)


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
