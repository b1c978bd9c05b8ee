"""The factorization of an arrowhead by its Schur complement, at a cost that is linear in the size of its blocks."""

from functools import cached_property

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array, eye_array

from modelsel._interfaces.arrays import Bools, Floats, Matrix
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.columns import row_slices
from modelsel._linalg.factors import Restricted, factorize, submatrix


class Eliminated:
    """A factor of the `kept` part of an arrowhead plus a diagonal.

    A sparse triangular W makes the shaft diagonal: `W shaft W' = diag(pivots)`. It is None for a single block.
    """

    def __init__(self, matrix: Arrowhead, added: Floats, kept: Bools) -> None:
        self._shaft, self._border = shaft, border = matrix.order.shaft, matrix.order.border
        self._W, self._inverse_pivots = _diagonalized(matrix, matrix.diagonal + added[shaft], kept[shaft])
        self._coupling = matrix.coupling if self._W is None else matrix.coupling.summed(self._W)
        schur = self._coupling.gram(self._inverse_pivots)
        np.subtract(matrix.corner, schur, out=schur)
        np.einsum("ii->i", schur)[:] += added[border]
        self._in_border = in_border = kept[border]
        self._dense = factorize(lambda: submatrix(schur, in_border))
        self._schur = Restricted(self._dense, in_border)
        self.rank = self._schur.rank + int(np.count_nonzero(self._inverse_pivots))

    def solve(self, right: Floats) -> Floats:
        alone = right[self._shaft] if self._W is None else self._W @ right[self._shaft]
        alone = (self._inverse_pivots * alone.T).T
        of_border = self._schur.solve(right[self._border] - self._coupling.transposed_times(alone))
        of_shaft = alone - (self._inverse_pivots * self._coupling.times(of_border).T).T
        solution = np.empty_like(right)
        solution[self._border] = of_border
        solution[self._shaft] = of_shaft if self._W is None else self._W.T @ of_shaft
        return solution

    def inverse_diagonal(self) -> Floats:
        diagonal, inverse = np.empty(len(self._shaft) + len(self._border)), self._schur_inverse()
        diagonal[self._border] = inverse.diagonal()
        if self._W is None:
            through_border = self._coupling.quadratic_forms(inverse)
            diagonal[self._shaft] = self._inverse_pivots * (1 + self._inverse_pivots * through_border)
            return diagonal
        columns = self._W.T.tocsr()
        diagonal[self._shaft] = columns.power(2) @ self._inverse_pivots
        scaled = columns @ diags_array(self._inverse_pivots)
        for rows in row_slices(len(self._shaft), len(inverse)):
            diagonal[self._shaft[rows]] += self._coupling.summed(scaled[rows]).quadratic_forms(inverse)
        return diagonal

    def inverse_forms(self, on_shaft: Matrix, on_border: Floats) -> Floats:
        """Compute r' A^-1 r for each row r, which is given as its sparse part and its dense one."""
        alone = on_shaft if self._W is None else on_shaft @ self._W.T
        left = on_border - self._coupling.summed(alone.multiply(self._inverse_pivots).tocsr()).as_dense()
        through_border = np.einsum("ij,ij->i", left @ self._cached_schur_inverse, left)
        return np.asarray(alone.power(2) @ self._inverse_pivots + through_border)

    def log_determinant(self) -> float:
        inverse = self._inverse_pivots
        return self._schur.log_determinant() - float(np.log(inverse[inverse > 0]).sum())

    @cached_property
    def _cached_schur_inverse(self) -> Floats:
        """The inverse of the Schur complement, kept only for repeated use since a search may hold many factors."""
        return self._schur_inverse()

    def _schur_inverse(self) -> Floats:
        if self._in_border.all():
            return self._dense.inverse()
        inverse = np.zeros((len(self._border),) * 2)
        inverse[np.ix_(self._in_border, self._in_border)] = self._dense.inverse()
        return inverse


def _diagonalized(matrix: Arrowhead, diagonal: Floats, kept: Bools) -> tuple[Matrix | None, Floats]:
    """W, and the inverses of the pivots, which are 0 for what is left out."""
    W, inverse = None, _inverted(diagonal, kept)
    for block, links in zip(matrix.order.later_blocks, matrix.links, strict=True):
        before = inverse[: block.start]
        left = links if W is None else links @ W.T
        inverse[block] = _inverted(diagonal[block] - left.power(2) @ before, kept[block])
        W = eye_array(block.start, format="csr") if W is None else W
        rows = left @ diags_array(-before) @ W
        W = block_array([[W, csr_array(rows.shape[::-1])], [rows, eye_array(rows.shape[0], format="csr")]])
    return W, inverse


def _inverted(pivots: Floats, kept: Bools) -> Floats:
    return np.divide(1, pivots, out=np.zeros_like(pivots), where=kept & (pivots > 0))
