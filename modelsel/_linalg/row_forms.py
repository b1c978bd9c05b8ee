"""The leverages of many rows, from only those entries of an inverse that some row reads."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Floats
from modelsel._linalg.columns import cached_slices
from modelsel._linalg.eliminated import Eliminated
from modelsel._linalg.mixed import Mixed


class RowForms:
    """Computes `r' A^-1 r` for each of some rows. Their dense columns must be in the border of A's factor."""

    def __init__(self, rows: Mixed) -> None:
        sparse, self._dense, self._dense_at = rows.sparse, rows.dense, rows.dense_at
        used = np.flatnonzero(is_used := np.bincount(sparse.indices) > 0)
        codes = (np.cumsum(is_used) - 1)[sparse.indices]
        self._sparse = csr_array((sparse.data, codes, sparse.indptr), (len(rows.dense), len(used)))
        # Each entry is paired with itself, and with those after it in its row.
        counts = np.diff(sparse.indptr).astype(np.intp)
        partners = sparse.indptr[1:].repeat(counts) - np.arange(len(codes))
        first = np.arange(len(codes)).repeat(partners)
        second = first + np.arange(len(first)) - (np.cumsum(partners) - partners)[first]
        pairs, at = np.unique(codes[first] * len(used) + codes[second], return_inverse=True)
        products = sparse.data[first] * sparse.data[second] * (2 - (first == second))
        starts = np.append(0, np.cumsum(counts * (counts + 1) // 2))
        self._products = csr_array((products, at, starts), (len(rows.dense), len(pairs)))
        self._used = rows.sparse_at[used]
        self._pairs = [self._used[each] for each in np.divmod(pairs, max(len(used), 1))]

    def under(self, factor: Eliminated, n_outputs: int = 1) -> Floats:
        """Give a symmetric matrix over the outputs for each row. A has a row for each column and output."""
        forms = np.empty((len(self._dense), n_outputs, n_outputs))
        for j, k in combinations_with_replacement(range(n_outputs), 2):
            forms[:, j, k] = forms[:, k, j] = self._between(factor, n_outputs, j, k)
        return forms

    def _between(self, factor: Eliminated, n_outputs: int, j: int, k: int) -> Floats:
        dense, used = n_outputs * self._dense_at, n_outputs * self._used
        among, forms = factor.inverse_block(dense + j, dense + k), np.empty(len(self._dense))
        for rows in cached_slices(len(forms), len(dense), fewest=len(dense)):
            forms[rows] = np.einsum("ij,ij->i", self._dense[rows] @ among, self._dense[rows])
        sides = {(j, k), (k, j)} if len(used) else set()
        for own, other in sides:
            first, second = (n_outputs * each for each in self._pairs)
            across = self._sparse @ factor.inverse_block(used + own, dense + other)
            of_pairs = self._products @ factor.inverse_entries(first + own, second + other)
            forms += (of_pairs + 2 * np.einsum("ij,ij->i", across, self._dense)) / len(sides)
        return forms
