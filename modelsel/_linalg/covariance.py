"""The inverse of a precision matrix over a linear model's weights, which is never formed."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy.sparse import csr_array, eye_array, issparse, triu

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.crossed import factor_of
from modelsel._linalg.eliminated import Eliminated
from modelsel._linalg.mixed import FULL, Mixed
from modelsel._linalg.order import Order, diagonal_blocks, longest_disjoint_run, rows_of_pairs
from modelsel._linalg.row_forms import RowForms

_FEW_COLUMNS = 300  # so few are multiplied quickly, however empty they are


@attrs.frozen(eq=False, slots=False)
class Covariance:
    """The covariance of the weights of each column and output, and then of the biases, factored on first use.

    Attributes:
        triangle: The upper triangle of the precision, as CSR. A weight whose row is 0 has no variance.
        centre: What was taken off each column. The precision is that of the biases at this centre, since
            that of the biases at 0 would lose the digits of a column such as a year.
        is_crossed: Whether its groupings are too large for a dense factor.
    """

    triangle: Matrix
    centre: Floats
    n_outputs: int
    is_crossed: bool = False

    @classmethod
    def of(cls, precision: Matrix, centre: Floats, n_outputs: int, coupled: Ints) -> "Covariance":
        """Store a precision matrix. The pairs of weights in the columns of `coupled` get an entry even if it is 0.

        Blocks are found from the entries. In a balanced design many cancel, which would hide what is nested.
        """
        entries = triu(precision, format="coo")
        places = np.hstack([[entries.row, entries.col], np.sort(coupled, axis=0)])
        values = np.append(entries.data, np.zeros(coupled.shape[1]))
        triangle = csr_array((values, tuple(places)), precision.shape)
        triangle.sum_duplicates()  # which SciPy 1.13 leaves undone
        return cls(triangle, centre, n_outputs)

    @property
    def n_weights(self) -> int:
        return int(self.triangle.shape[0])

    def variances(self, rows: Matrix) -> Floats:
        """The variance of `rows @ weights`, for a dense or CSR matrix."""
        (dense_at, sparse_at), centred = self._by_fullness, self.centred(rows)
        mixed = Mixed(_dense(centred[:, dense_at]), csr_array(centred[:, sparse_at]), dense_at, sparse_at)
        return np.maximum(RowForms(mixed).under(self._factor).ravel(), 0)

    def between(self, rows: Matrix) -> Floats:
        """The covariance matrix of `rows @ weights`."""
        centred = self.centred(rows)
        matrix = centred @ self._factor.solve(_dense(centred).T)
        return np.asarray((matrix + matrix.T) / 2)

    def diagonal(self) -> Floats:
        """The variance of each weight."""
        diagonal = self._factor.inverse_diagonal()
        diagonal[self._biases] = self.variances(eye_array(self.n_weights, format="csr")[self._biases])
        return diagonal

    def centred(self, rows: Matrix) -> Matrix:
        """Give the rows that compute the same from the weights with the biases at the centre."""
        return rows - rows[:, self._biases] @ self._shift

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it without the factor, which may be far larger."""
        return Covariance, (self.triangle, self.centre, self.n_outputs, self.is_crossed)

    @property
    def _biases(self) -> Ints:
        return np.arange(len(self.centre) * self.n_outputs, self.n_weights)

    @cached_property
    def _shift(self) -> Matrix:
        """For each bias, the multiples of the weights that centring adds to it."""
        shift = np.kron(np.append(self.centre, 0), np.eye(self.n_outputs))
        return csr_array(shift[: len(self._biases), : self.n_weights])

    @cached_property
    def _order(self) -> Order:
        """The order of elimination. Blocks are sought among the columns, and give one block for each output."""
        entries, n_outputs = self.triangle.tocoo(), self.n_outputs
        rows = rows_of_pairs(entries.row // n_outputs, entries.col // n_outputs, self.n_weights // n_outputs)
        blocks = diagonal_blocks(rows, longest_disjoint_run(rows))
        order = Order(blocks, self.n_weights // n_outputs).for_outputs(n_outputs)
        return order.with_crossed(rows) if self.is_crossed else order

    @cached_property
    def _matrix(self) -> Arrowhead:
        return Arrowhead.of(csr_array(self.triangle + triu(self.triangle, 1).T), self._order)

    @cached_property
    def _by_fullness(self) -> tuple[Ints, Ints]:
        """The weights that most rows read, and the others. The former are coupled to much of the border."""
        border = self._order.border
        is_full = np.count_nonzero(self._matrix.corner, axis=1) >= FULL * len(border)
        is_full[self._matrix.coupling.dense_at] = True
        full = border if len(border) <= _FEW_COLUMNS else border[is_full]
        return full, np.delete(np.arange(self.n_weights), full)

    @cached_property
    def _factor(self) -> Eliminated:
        return factor_of(self._matrix, np.zeros(self.n_weights), self.triangle.diagonal() != 0)


def _dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix, dtype=np.float64)
