"""The factorization of an arrowhead by its Schur complement, at a cost that is linear in the size of its blocks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.columns import row_slices
from modelsel._linalg.factors import Restricted, factorize, submatrix
from modelsel._linalg.mixed import Mixed, scaled_columns

_MOST_PADDED = 4


class Eliminated:
    """A factor of the `kept` part of an arrowhead plus a diagonal.

    A sparse triangular W makes the shaft diagonal: `W shaft W' = diag(pivots)`. It is None for a single block.
    """

    def __init__(self, matrix: Arrowhead, added: Floats, kept: Bools) -> None:
        self._order = order = matrix.order
        self._shaft, self._border = shaft, border = order.shaft, order.border
        self._W, self._inverse_pivots = self._diagonalize(matrix, matrix.diagonal + added[shaft], kept[shaft])
        self.coupling = matrix.coupling if self._W is None else matrix.coupling.summed(self._W)
        self.in_border = in_border = kept[border]
        schur = matrix.corner - self._through_shaft() if len(shaft) else matrix.corner.copy()
        np.einsum("ii->i", schur)[:] += added[border]
        self._dense = factorize(lambda: submatrix(schur, in_border))
        self._schur = Restricted(self._dense, in_border)
        self.rank = self._schur.rank + int(np.count_nonzero(self._inverse_pivots))

    def solve(self, right: Floats) -> Floats:
        if not len(self._shaft):
            return self._schur.solve(right)
        alone = self._divided(right[self._shaft] if self._W is None else self._W @ right[self._shaft])
        of_border = self._schur.solve(right[self._border] - self.coupling.transposed_times(alone))
        of_shaft = alone - self._divided_coupling.times(of_border)
        solution = np.empty_like(right)
        solution[self._border] = of_border
        solution[self._shaft] = of_shaft if self._W is None else self.W_columns @ of_shaft
        return solution

    def inverse_diagonal(self) -> Floats:
        every = np.arange(self._order.size)
        diagonal = self.inverse_entries(every, every)
        del self._schur_inverse  # a search may hold many factors
        return diagonal

    def inverse_entries(self, rows: Ints, columns: Ints) -> Floats:
        """Give single entries of the inverse, without forming more of it than the border's part."""
        places, size, inverse = self._order.places, len(self._shaft), self._schur_inverse
        if not self.in_border.any():  # as when only random effects are integrated out
            entries, inside = np.zeros(len(rows)), (places[rows] < size) & (places[columns] < size)
            entries[inside] = self._shaft_entries(places[rows[inside]], places[columns[inside]])
            return entries
        first, second = np.minimum(places[rows], places[columns]), np.maximum(places[rows], places[columns])
        entries, in_border = np.empty(len(rows)), first >= size
        entries[in_border] = inverse[first[in_border] - size, second[in_border] - size]
        pairs = np.flatnonzero(~in_border)
        pairs = pairs[np.argsort(first[pairs], kind="stable")]
        own = np.flatnonzero(np.bincount(first[pairs]))
        for block in row_slices(len(own), len(inverse)):
            some = own[block]
            at = pairs[slice(*first[pairs].searchsorted([some[0], some[-1] + 1]))]
            images, lines = self._following(some).times(inverse), some.searchsorted(first[at])
            out = second[at] >= size
            entries[at[out]] = -images[lines[out], second[at[out]] - size]
            at, lines = at[~out], lines[~out]
            through_border = self._following(second[at]).paired(images, lines)
            entries[at] = self._shaft_entries(first[at], second[at]) + through_border
        return entries

    def inverse_block(self, rows: Ints, columns: Ints) -> Floats:
        """Give a block of the inverse, whose columns must be in the border."""
        places, size = self._order.places, len(self._shaft)
        part, at = self._schur_inverse[:, places[columns] - size], places[rows]
        block, in_shaft = np.empty((len(rows), len(columns))), at < size
        block[~in_shaft] = part[at[~in_shaft] - size]
        if in_shaft.any():
            block[in_shaft] = -self._following(at[in_shaft]).times(part)
        return block

    def log_determinant(self) -> float:
        inverse = self._inverse_pivots
        return self._schur.log_determinant() - float(np.log(inverse[inverse > 0]).sum())

    def _diagonalize(self, matrix: Arrowhead, diagonal: Floats, kept: Bools) -> tuple[Matrix | None, Floats]:
        return diagonalized(matrix.links, diagonal, kept)

    def _divided(self, columns: Floats) -> Floats:
        """Solve with `W shaft W'`."""
        return (self._inverse_pivots * columns.T).T

    def _through_shaft(self) -> Floats:
        return self.coupling.gram(self._inverse_pivots)

    @cached_property
    def _divided_coupling(self) -> Mixed:
        return self.coupling.scaled(self._inverse_pivots)

    def _shaft_entries(self, rows: Ints, columns: Ints) -> Floats:
        """Give entries of the inverse of the shaft alone."""
        if self._W is None:
            return np.asarray(self._inverse_pivots[rows] * (rows == columns))
        if (padded := self._padded) is None:
            return np.asarray(self.W_columns[rows].multiply(self.W_columns[columns]) @ self._inverse_pivots)
        (own, values), (other, factors) = (
            [each.take(at, axis=1) for each in padded] for at in (rows, columns)
        )
        return np.asarray(np.einsum("ai,bi,abi->i", values, factors, own[:, None] == other))

    @cached_property
    def _padded(self) -> tuple[Ints, Floats] | None:
        """The places and values of W's columns over the pivots' roots, if all are short. SciPy's indexing is slow."""
        W, counts = self.W_columns, np.diff(self.W_columns.indptr)
        if (most := counts.max()) > _MOST_PADDED:
            return None
        at = np.minimum(W.indptr[:-1] + (slots := np.arange(most)[:, None]), W.nnz - 1)
        return W.indices[at], (W.data * np.sqrt(self._inverse_pivots)[W.indices])[at] * (slots < counts)

    def _following(self, rows: Ints) -> Mixed:
        """Give rows of `shaft^-1 coupling`, which says how the shaft follows the border."""
        if self._W is None or not self._divided_coupling.sparse_at.size:
            return self._all_following.take(rows)
        return self._divided_coupling.summed(self.W_columns[rows])  # all rows could be many times larger

    @cached_property
    def _all_following(self) -> Mixed:
        return self._divided_coupling if self._W is None else self._divided_coupling.summed(self.W_columns)

    @cached_property
    def W_columns(self) -> Matrix:
        assert self._W is not None
        return self._W.T.tocsr()

    @cached_property
    def _schur_inverse(self) -> Floats:
        if self.in_border.all():
            return self._dense.inverse()
        inverse = np.zeros((len(self._border),) * 2)
        inverse[np.ix_(self.in_border, self.in_border)] = self._dense.inverse()
        return inverse


def diagonalized(links: Sequence[Matrix], diagonal: Floats, kept: Bools) -> tuple[Matrix | None, Floats]:
    """Give W, and the inverses of the pivots, which are 0 for what is left out."""
    W, inverse = None, inverted(diagonal, kept)
    for own in links:
        block = slice(own.shape[1], sum(own.shape))
        left = own if W is None else own @ W.T
        rows = scaled_columns(left, -inverse[: block.start])
        owners = np.arange(own.shape[0]).repeat(np.diff(left.indptr))
        pivots = diagonal[block] + np.bincount(owners, rows.data * left.data, own.shape[0])
        inverse[block] = inverted(pivots, kept[block])
        W = _extended(eye_array(block.start, format="csr"), rows) if W is None else _extended(W, rows @ W)
    return W, inverse


def inverted(pivots: Floats, kept: Bools) -> Floats:
    return np.divide(1, pivots, out=np.zeros_like(pivots), where=kept & (pivots > 0))


def _extended(W: Matrix, rows: Matrix) -> Matrix:
    """Give [[W, 0], [rows, I]], in a tenth of the time of SciPy's `block_array`."""
    size, ends, count = sum(rows.shape), rows.indptr[1:], rows.shape[0]
    data = np.concatenate([W.data, np.insert(rows.data, ends, 1.0)])
    columns = np.concatenate([W.indices, np.insert(rows.indices, ends, np.arange(size - count, size))])
    starts = np.concatenate([W.indptr, W.indptr[-1] + ends + np.arange(1, count + 1)])
    return csr_array((data, columns, starts), (size, size))
