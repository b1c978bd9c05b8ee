"""A matrix whose full columns go to BLAS, and whose nearly empty ones stay sparse."""

import attrs
import numpy as np
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Floats, Ints, Matrix

_FULL = 0.2  # of a column's entries: from here on, BLAS is quicker although it multiplies the zeros


@attrs.frozen(eq=False)
class Mixed:
    """The columns of `dense` stand at the positions `dense_at`, and those of `sparse` at `sparse_at`."""

    dense: Floats
    sparse: Matrix
    dense_at: Ints
    sparse_at: Ints

    @classmethod
    def of(cls, sparse: Matrix) -> "Mixed":
        n_rows, n_columns = sparse.shape
        return cls(np.empty((n_rows, 0)), sparse, np.arange(0), np.arange(n_columns)).sorted_out()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), len(self.dense_at) + len(self.sparse_at)

    def sorted_out(self) -> "Mixed":
        """The same matrix, with the sparse columns that are full among the dense ones."""
        sparse = csr_array(self.sparse)
        full = np.bincount(sparse.indices, minlength=sparse.shape[1]) >= _FULL * sparse.shape[0]
        return Mixed(
            np.hstack([self.dense, sparse[:, full].toarray()]),
            sparse[:, ~full],
            np.concatenate([self.dense_at, self.sparse_at[full]]),
            self.sparse_at[~full],
        )

    def summed(self, sums: Matrix) -> "Mixed":
        """`sums @ self`, for a sparse matrix `sums`."""
        return attrs.evolve(self, dense=sums @ self.dense, sparse=sums @ self.sparse)

    def rows(self, block: slice) -> "Mixed":
        return attrs.evolve(self, dense=self.dense[block], sparse=self.sparse[block])

    def times(self, columns: Floats) -> Floats:
        return np.asarray(self.dense @ columns[self.dense_at] + self.sparse @ columns[self.sparse_at])

    def transposed_times(self, columns: Floats) -> Floats:
        product = np.empty((self.shape[1], *columns.shape[1:]))
        product[self.dense_at], product[self.sparse_at] = self.dense.T @ columns, self.sparse.T @ columns
        return product

    def row_products(self, other: Floats) -> Floats:
        """The inner product of each row with the same row of `other`."""
        sparse = self.sparse.multiply(other[:, self.sparse_at]).sum(axis=1)
        return np.asarray(np.einsum("ij,ij->i", self.dense, other[:, self.dense_at]) + sparse)

    def gram(self, weights: Floats) -> Floats:
        """M' diag(weights) M."""
        gram, weighted = np.empty((self.shape[1],) * 2), weights[:, None] * self.dense
        gram[:, self.dense_at] = self.transposed_times(weighted)
        gram[self.dense_at] = gram[:, self.dense_at].T
        among_sparse = self.sparse.T @ self.sparse.multiply(weights[:, None])
        gram[np.ix_(self.sparse_at, self.sparse_at)] = among_sparse.toarray()
        return gram
