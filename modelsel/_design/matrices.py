"""Sparse matrices, without importing SciPy until one is needed. That takes longer than most predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsel._data import limits
from modelsel._interfaces.arrays import Floats, Matrix, issparse


def csr(*contents: Any) -> Matrix:
    from scipy.sparse import csr_array

    return csr_array(*contents)


def by_rows(entries: Floats, columns: NDArray[np.integer], width: int) -> Matrix:
    """Make a sparse matrix whose rows all have equally many entries."""
    starts = np.arange(len(entries) + 1, dtype=np.int32) * np.int32(entries.shape[1])
    return csr((entries.ravel(), columns.astype(np.int32, copy=False).ravel(), starts), (len(entries), width))


def with_bias(rows: Matrix, value: float) -> Matrix:
    column = np.full((rows.shape[0], 1), value)
    if not issparse(rows):
        return np.hstack([rows, column])
    from scipy.sparse import hstack

    return csr(hstack([rows, csr(column)], format="csr"))


def made_dense(X: Matrix) -> Floats:
    if issparse(X):
        limits.check_cells(X.shape[0], X.shape[1], "dense encoded columns")
        return np.asarray(X.toarray())
    return np.asarray(X)
