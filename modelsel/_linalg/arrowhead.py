"""Symmetric matrices with a large diagonal block, and their factorization by its Schur complement."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._linalg.columns import row_blocks
from modelsel._linalg.factors import Restricted, factorize, submatrix
from modelsel._linalg.mixed import Mixed


def longest_disjoint_run(matrix: Matrix) -> slice:
    """The most neighbouring columns of a CSR matrix that share no row, as the levels of a category do.

    Their block of any weighted Gram matrix is diagonal. The indices of each row must be sorted.
    """
    n_columns, columns = matrix.shape[1], matrix.indices
    following = np.append(columns[1:], n_columns)
    following[matrix.indptr[1:][np.diff(matrix.indptr) > 0] - 1] = n_columns  # a row's last entry has none
    nearest = np.full(n_columns + 1, n_columns, dtype=following.dtype)
    np.minimum.at(nearest, columns, following)
    # A run from each column ends where any later column meets its nearest companion.
    ends = np.minimum.accumulate(nearest[::-1])[::-1]
    start = int(np.argmax(ends - np.arange(n_columns + 1)))
    return slice(start, int(ends[start]))


@attrs.frozen(eq=False)
class Arrowhead:
    """[[diag(d), C], [C', B]], where d stands at the positions `block`, and B at those of `border`."""

    block: slice
    border: Ints
    diagonal: Floats
    coupling: Mixed
    corner: Floats


class Eliminated:
    """A factor of the `kept` part of an arrowhead plus a diagonal. Its cost is linear in the size of the block."""

    def __init__(self, matrix: Arrowhead, added: Floats, kept: Bools) -> None:
        self._matrix = matrix
        pivots = (matrix.diagonal + added[matrix.block]) * kept[matrix.block]
        self._inverse = np.divide(1, pivots, out=np.zeros_like(pivots), where=pivots > 0)
        schur = matrix.corner - matrix.coupling.gram(self._inverse)
        np.einsum("ii->i", schur)[:] += added[matrix.border]
        in_border = kept[matrix.border]
        self._schur = Restricted(factorize(lambda: submatrix(schur, in_border)), in_border)
        self.rank = self._schur.rank + int(np.count_nonzero(self._inverse))

    def solve(self, right: Floats) -> Floats:
        block, border, coupling = self._matrix.block, self._matrix.border, self._matrix.coupling
        solution, alone = np.empty_like(right), (self._inverse * right[block].T).T
        solution[border] = self._schur.solve(right[border] - coupling.transposed_times(alone))
        solution[block] = alone - (self._inverse * coupling.times(solution[border]).T).T
        return solution

    def inverse_diagonal(self) -> Floats:
        matrix, size = self._matrix, len(self._matrix.border)
        inverse, through_border = self._schur.solve(np.eye(size)), np.zeros_like(self._inverse)
        for rows in row_blocks(np.arange(len(through_border)), size):
            part = matrix.coupling.rows(slice(rows[0], rows[-1] + 1))
            through_border[rows] = part.row_products(part.times(inverse))
        diagonal = np.empty(size + len(through_border))
        diagonal[matrix.border] = inverse.diagonal()
        diagonal[matrix.block] = self._inverse * (1 + self._inverse * through_border)
        return diagonal

    def log_determinant(self) -> float:
        return self._schur.log_determinant() - float(np.log(self._inverse[self._inverse > 0]).sum())
