"""Passes over a table that may be sparse or memory-mapped, and is never copied whole.

SciPy is imported only for a sparse table, so that a prediction starts quickly.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import iadd

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._runtime.threads import map_in_place_of_blas

_BLOCK = 2**21  # numbers: 16 MB
_WORK_OF_A_PART, _MOST_PARTS = 1.5e8, 4  # of a Gram matrix, for one thread
_ROWS_PER_COLUMN = 16  # with fewer in a block, adding up the blocks' Gram matrices takes a share of the time


def row_blocks(rows: Ints, width: int, fewest: int = 1) -> list[Ints]:
    """Cut `rows` so that a temporary of `width` numbers per row stays small."""
    return [rows[block] for block in row_slices(len(rows), width, fewest)]


def row_slices(n_rows: int, width: int, fewest: int = 1) -> list[slice]:
    """Cut all rows into slices, so that a temporary of `width` numbers per row stays small."""
    size = max(fewest, _BLOCK // max(width, 1))
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def cached_slices(n_rows: int, width: int, fewest: int = 1) -> list[slice]:
    """Cut all rows into slices that fit the processor's cache, where light work on each number is twice as fast."""
    return row_slices(n_rows, 32 * width, fewest)


def sparse_blocks(table: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """Views of a CSR matrix's rows in blocks, which are large enough to pay for work on each column."""
    from scipy.sparse import csr_array

    (n_rows, n_columns), starts = table.shape, table.indptr
    count = table.nnz // max(_BLOCK // 8, n_columns) + 1
    cuts = np.unique([0, *starts.searchsorted(np.arange(1, count) * (table.nnz // count)), n_rows])
    for first, end in pairwise(cuts.tolist()):
        part, entries = csr_array((end - first, n_columns)), slice(starts[first], starts[end])
        # The constructor would copy these.
        part.data, part.indices = table.data[entries], table.indices[entries]
        part.indptr = starts[first : end + 1] - starts[first]
        yield slice(first, end), part


def pattern_of(table: Matrix) -> Matrix:
    """Return a CSR matrix that is True for each entry that `table` stores, also for a 0."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(table.nnz, dtype=bool), table.indices, table.indptr), table.shape)


def entry_counts(table: Matrix) -> Ints:
    """Count the stored entries in each column of a CSR matrix."""
    counts = np.zeros(table.shape[1], dtype=np.intp)
    for _, part in sparse_blocks(table):
        counts += np.bincount(part.indices, minlength=len(counts))
    return counts


def weighted_gram(array: Floats, weights: Floats) -> Floats:
    """Compute array' diag(weights) array. Weights of one sign allow a symmetric product, which is half the work."""
    roots, has_negative, has_positive = np.sqrt(np.abs(weights)), (weights < 0).any(), (weights > 0).any()
    slices = cached_slices(len(array), width := array.shape[1], fewest=_ROWS_PER_COLUMN * width + 1)

    def of(own: list[slice]) -> Floats:
        gram = np.zeros((width, width))
        for rows in own:
            scaled = array[rows].T * roots[rows]
            gram += (scaled * np.sign(weights[rows]) if has_negative and has_positive else scaled) @ scaled.T
        return gram

    count = int(np.clip(array.size * width / _WORK_OF_A_PART, 1, _MOST_PARTS))
    gram: Floats = reduce(iadd, map_in_place_of_blas(of, [slices[first::count] for first in range(count)]))
    return gram if has_positive else -gram


def gathered(table: Floats, rows: Ints, centre: Floats | None = None) -> Floats:
    """A float64 copy of the rows of a dense table, less `centre`."""
    if centre is not None and len(rows) and rows[0] >= 0 and are_all(rows, rows[-1] - rows[0] + 1):
        return np.asarray(np.subtract(table[rows[0] : rows[-1] + 1], centre, dtype=np.float64, order="C"))
    block = np.asarray(table[rows], dtype=np.float64)
    if centre is not None:
        block -= centre
    return block


def are_all(rows: Ints, n_rows: int) -> bool:
    """Whether `rows` lists each row of a table once, in order."""
    return len(rows) == n_rows and bool((rows[1:] > rows[:-1]).all())


def spread(values: Floats, rows: Ints, n_rows: int) -> Floats:
    """Scatter the values of `rows` over all rows of the table, with 0 elsewhere. It may return `values` itself."""
    if are_all(rows, n_rows):
        return values
    sums = [np.bincount(rows, each, n_rows) for each in values.reshape(len(rows), -1).T]
    return np.asarray(np.column_stack(sums), dtype=np.float64).reshape(n_rows, *values.shape[1:])


def _needs_converting(table: Matrix) -> bool:
    """Tell whether the table is dense but not float64, so that NumPy would convert all of it for one product."""
    return isinstance(table, np.ndarray) and table.dtype != np.float64


def times(table: Matrix, columns: Floats) -> Floats:
    if not _needs_converting(table):
        is_by_columns = isinstance(table, np.ndarray) and table.flags.f_contiguous
        # In the table's order, so that sums over a few outputs run along the many rows.
        return np.asarray((columns.T @ table.T).T if is_by_columns else table @ columns)
    blocks = row_blocks(np.arange(table.shape[0]), table.shape[1])
    return np.concatenate([gathered(table, block) @ columns for block in blocks])


def transposed_times(table: Matrix, columns: Floats) -> Floats:
    if not _needs_converting(table):
        return np.asarray(table.T @ columns)
    blocks = row_blocks(np.arange(table.shape[0]), table.shape[1])
    return np.asarray(sum(gathered(table, block).T @ columns[block] for block in blocks))


def column_means(table: Matrix, row_weights: Floats, rows: Ints) -> Floats:
    """Weighted means. A dense table's are taken about one of the rows, so that a constant column's is exact."""
    weights = row_weights[rows]
    if issparse(table):
        return np.asarray(table.T @ spread(weights, rows, table.shape[0]) / weights.sum())
    anchor = np.asarray(table[rows[0]], dtype=np.float64)
    blocks = cached_slices(len(rows), table.shape[1])
    sums = sum(weights[block] @ gathered(table, rows[block], anchor) for block in blocks)
    return np.asarray(anchor + sums / weights.sum())


def means_and_variances(table: Matrix, row_weights: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """A dense table's are taken in one pass about its heaviest row, which cannot lie many deviations from the mean."""
    shares = row_weights[rows] / row_weights[rows].sum()
    if issparse(table):
        means = column_means(table, row_weights, rows)
        return means, square_sums(table, rows, shares, means)
    anchor = np.asarray(table[rows[shares.argmax()]], dtype=np.float64)
    shifts, squares = np.zeros((2, len(anchor)))
    for block in cached_slices(len(rows), len(anchor)):
        deviations = gathered(table, rows[block], anchor)
        shifts += shares[block] @ deviations
        squares += shares[block] @ np.square(deviations, out=deviations)
    return anchor + shifts, squares - shifts**2


def square_sums(table: Matrix, rows: Ints, weights: Floats, centre: Floats | None) -> Floats:
    """Each column's weighted sum of squares about `centre`. `weights` has a row or an entry for each of `rows`."""
    sums = np.zeros((table.shape[1], *weights.shape[1:]))
    if not issparse(table):
        for block in cached_slices(len(rows), table.shape[1]):
            deviations = gathered(table, rows[block], centre)
            sums += np.square(deviations, out=deviations).T @ weights[block]
        return sums
    by_row = spread(weights, rows, table.shape[0])
    for block, part in sparse_blocks(table):
        part.data = np.square(part.data)
        sums += part.T @ by_row[block]
    if centre is None:
        return sums
    centred = sums + (centre * (np.multiply.outer(weights.sum(axis=0), centre) - 2 * (table.T @ by_row).T)).T
    return np.asarray(centred * (centred > 1e-12 * sums))  # what is left of a constant column is rounding


def centred_and_scaled(table: Floats, shares: Floats, centred: bool) -> tuple[Floats, Floats]:
    """Return the mean, and the deviations from it times root shares. A constant column's mean is exact."""
    anchor = table[0] * centred
    deviations = table - anchor
    shift = shares @ deviations * centred
    deviations -= shift
    deviations *= np.sqrt(shares)[:, None]
    return anchor + shift, deviations
