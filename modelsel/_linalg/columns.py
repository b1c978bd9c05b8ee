"""Passes over a table that may be sparse or memory-mapped, and is never copied whole."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix

_BLOCK = 2**21  # numbers: 16 MB


def row_blocks(rows: Ints, width: int, fewest: int = 1) -> list[Ints]:
    """Cut `rows` so that a temporary of `width` numbers per row stays small."""
    size = max(fewest, _BLOCK // max(width, 1))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _cached_blocks(rows: Ints, width: int) -> list[Ints]:
    """For light work on each number, which is twice as fast while a block stays in the processor's cache."""
    return row_blocks(rows, 32 * width)


def row_slices(n_rows: int, width: int) -> list[slice]:
    """As `row_blocks`, for all rows."""
    size = max(1, _BLOCK // max(width, 1))
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def cached_slices(n_rows: int, width: int) -> list[slice]:
    """As `_cached_blocks`, for all rows."""
    return row_slices(n_rows, 32 * width)


def sparse_blocks(table: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """The rows of a CSR matrix in blocks, each with at least as many entries as there are columns."""
    (n_rows, n_columns), starts = table.shape, table.indptr
    count = table.nnz // max(_BLOCK // 8, n_columns) + 1
    cuts = np.unique([0, *starts.searchsorted(np.arange(1, count) * (table.nnz // count)), n_rows])
    for first, end in pairwise(cuts.tolist()):
        entries = slice(starts[first], starts[end])
        arrays = table.data[entries], table.indices[entries], starts[first : end + 1] - starts[first]
        yield slice(first, end), csr_array(arrays, shape=(end - first, n_columns))


def entry_counts(table: Matrix) -> Ints:
    """For each column of a CSR matrix."""
    counts = np.zeros(table.shape[1], dtype=np.intp)
    for _, part in sparse_blocks(table):
        counts += np.bincount(part.indices, minlength=len(counts))
    return counts


def weighted_gram(array: Floats, weights: Floats) -> Floats:
    """array' diag(weights) array. Weights of one sign allow a symmetric product, which is half the work."""
    gram = np.zeros((array.shape[1],) * 2)
    for rows in row_slices(len(array), array.shape[1] if array.shape[1] > 128 else 32 * array.shape[1]):
        part, each = array[rows].T, weights[rows]
        if each.min() < 0 < each.max():
            gram += (part * each) @ part.T
        else:
            scaled = part * np.sqrt(np.abs(each))
            gram += -(scaled @ scaled.T) if each.min() < 0 else scaled @ scaled.T
    return gram


def gathered(table: Floats, rows: Ints, centre: Floats | None = None) -> Floats:
    """A float64 copy of the rows of a dense table, less `centre`."""
    block = np.asarray(table[rows], dtype=np.float64)
    if centre is not None:
        block -= centre
    return block


def _needs_converting(table: Matrix) -> bool:
    """NumPy would convert the whole of such a table for one product."""
    return isinstance(table, np.ndarray) and table.dtype != np.float64


def times(table: Matrix, columns: Floats) -> Floats:
    if not _needs_converting(table):
        return np.asarray(table @ columns)
    blocks = row_blocks(np.arange(table.shape[0]), table.shape[1])
    return np.concatenate([gathered(table, block) @ columns for block in blocks])


def transposed_times(table: Matrix, columns: Floats) -> Floats:
    if not _needs_converting(table):
        return np.asarray(table.T @ columns)
    blocks = row_blocks(np.arange(table.shape[0]), table.shape[1])
    return np.asarray(sum(gathered(table, block).T @ columns[block] for block in blocks))


def column_means(table: Matrix, row_weights: Floats, rows: Ints) -> Floats:
    """Weighted means. A dense table's are taken about one of the rows, so that a constant column's is exact."""
    if issparse(table):
        return np.asarray(table[rows].T @ row_weights[rows] / row_weights[rows].sum())
    anchor = np.asarray(table[rows[0]], dtype=np.float64)
    blocks = _cached_blocks(rows, table.shape[1])
    sums = sum(row_weights[block] @ gathered(table, block, anchor) for block in blocks)
    return np.asarray(anchor + sums / row_weights[rows].sum())


def square_sums(table: Matrix, rows: Ints, weights: Floats, centre: Floats | None) -> Floats:
    """Each column's weighted sum of squares about `centre`. `weights` has a row or an entry for each of `rows`."""
    if not issparse(table):
        blocks = _cached_blocks(np.arange(len(rows)), table.shape[1])
        return np.asarray(
            sum(np.square(gathered(table, rows[block], centre)).T @ weights[block] for block in blocks)
        )
    part = table[rows]
    sums = part.multiply(part).T @ weights
    if centre is None:
        return np.asarray(sums)
    centred = sums + (centre * (np.multiply.outer(weights.sum(axis=0), centre) - 2 * (part.T @ weights).T)).T
    return np.asarray(centred * (centred > 1e-12 * sums))  # what is left of a constant column is rounding


def centred_and_scaled(table: Floats, shares: Floats, centred: bool) -> tuple[Floats, Floats]:
    """The mean, taken about a row so that a constant column's is exact, and the deviations times root shares."""
    anchor = table[0] * centred
    deviations = table - anchor
    shift = shares @ deviations * centred
    deviations -= shift
    deviations *= np.sqrt(shares)[:, None]
    return anchor + shift, deviations
