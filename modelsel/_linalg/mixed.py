"""A matrix whose full columns go to BLAS, and whose nearly empty ones stay sparse."""

from functools import lru_cache

import attrs
import numpy as np
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.columns import entry_counts, weighted_gram

FULL = 0.2  # of a column's entries: from here on, BLAS is quicker although it multiplies the zeros


@attrs.frozen(eq=False)
class Mixed:
    """A matrix with the columns of `dense` at the positions `dense_at`, and those of `sparse` at `sparse_at`.

    Where there is no sparse column, products pass SciPy by: its overhead would be much of their time.
    """

    dense: Floats
    sparse: Matrix
    dense_at: Ints
    sparse_at: Ints

    @classmethod
    def of(cls, sparse: Matrix) -> "Mixed":
        n_rows, n_columns = sparse.shape
        return cls(np.empty((n_rows, 0)), sparse, np.arange(0), np.arange(n_columns)).sorted_out()

    @classmethod
    def of_dense(cls, dense: Floats) -> "Mixed":
        return cls(dense, _without_columns(len(dense)), np.arange(dense.shape[1]), np.arange(0))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), len(self.dense_at) + len(self.sparse_at)

    def sorted_out(self) -> "Mixed":
        """Move the sparse columns that are full enough for BLAS among the dense ones."""
        if not self.sparse_at.size or not (full := entry_counts(self.sparse) >= FULL * len(self.dense)).any():
            return self
        return Mixed(
            np.hstack([self.dense, self.sparse[:, full].toarray()]),
            self.sparse[:, ~full],
            np.concatenate([self.dense_at, self.sparse_at[full]]),
            self.sparse_at[~full],
        )

    def as_dense(self) -> Floats:
        return np.hstack([self.dense, self.sparse.toarray()]).take(self._places(), axis=1)

    def take(self, rows: Ints) -> "Mixed":
        sparse = self.sparse[rows] if self.sparse_at.size else _without_columns(len(rows))
        return attrs.evolve(self, dense=self.dense.take(rows, axis=0), sparse=sparse)

    def scaled(self, factors: Floats) -> "Mixed":
        """Multiply each row by its factor."""
        sparse = scaled_rows(self.sparse, factors) if self.sparse_at.size else self.sparse
        return attrs.evolve(self, dense=self.dense * factors[:, None], sparse=sparse)

    def plus(self, rows: Ints, columns: Ints, values: Floats) -> "Mixed":
        """Add distinct entries."""
        places, width, dense = self._places()[columns], len(self.dense_at), self.dense.copy()
        at = places < width
        dense[rows[at], places[at]] += values[at]
        added = csr_array((values[~at], (rows[~at], places[~at] - width)), self.sparse.shape)
        return attrs.evolve(self, dense=dense, sparse=self.sparse + added)

    def summed(self, sums: Matrix) -> "Mixed":
        """`sums @ self`, for a sparse matrix `sums`."""
        sparse = (sums @ self.sparse).tocsr() if self.sparse_at.size else _without_columns(sums.shape[0])
        return Mixed(sums @ self.dense, sparse, self.dense_at, self.sparse_at)

    def times(self, columns: Floats) -> Floats:
        product = self.dense @ columns[self.dense_at]
        if self.sparse_at.size:
            product += self.sparse @ columns[self.sparse_at]
        return product

    def transposed_times(self, columns: Floats) -> Floats:
        product = np.empty((self.shape[1], *columns.shape[1:]))
        product[self.dense_at] = self.dense.T @ columns
        if self.sparse_at.size:
            product[self.sparse_at] = self.sparse.T @ columns
        return product

    def paired(self, others: Floats, lines: Ints) -> Floats:
        """Multiply each row by the one of `others` that `lines` names."""
        products = np.einsum("ij,ij->i", self.dense, others[:, self.dense_at].take(lines, axis=0))
        if self.sparse_at.size:
            owners = np.arange(len(lines)).repeat(np.diff(self.sparse.indptr))
            terms = self.sparse.data * others[lines[owners], self.sparse_at[self.sparse.indices]]
            products += np.bincount(owners, terms, len(lines))
        return np.asarray(products)

    def gram(self, weights: Floats) -> Floats:
        """M' diag(weights) M."""
        dense_at, sparse_at, gram = self.dense_at, self.sparse_at, np.zeros((self.shape[1],) * 2)
        if sparse_at.size:
            weighted = scaled_rows(self.sparse, weights).T
            entries = (weighted @ self.sparse).tocoo()
            gram[sparse_at[entries.row], sparse_at[entries.col]] = entries.data
            gram[np.ix_(sparse_at, dense_at)] = across = weighted @ self.dense
            gram[np.ix_(dense_at, sparse_at)] = across.T
        gram[np.ix_(dense_at, dense_at)] = weighted_gram(self.dense, weights)
        return gram

    def _places(self) -> Ints:
        """Where each column is when the sparse ones follow the dense ones."""
        return np.argsort(np.concatenate([self.dense_at, self.sparse_at]))


@lru_cache(maxsize=16)
def _without_columns(n_rows: int) -> Matrix:
    return csr_array((n_rows, 0))


def scaled_rows(matrix: Matrix, factors: Floats) -> Matrix:
    data = matrix.data * factors.repeat(np.diff(matrix.indptr))
    return csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def scaled_columns(matrix: Matrix, factors: Floats) -> Matrix:
    return csr_array((matrix.data * factors[matrix.indices], matrix.indices, matrix.indptr), matrix.shape)
