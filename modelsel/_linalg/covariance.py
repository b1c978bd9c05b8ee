"""The inverse of a precision matrix over a linear model's weights, which is never formed."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy.sparse import csr_array, eye_array, issparse, kron, triu

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.arrowhead import Arrowhead, Order, diagonal_blocks, longest_disjoint_run
from modelsel._linalg.columns import row_slices
from modelsel._linalg.eliminated import Eliminated


@attrs.frozen(eq=False, slots=False)
class Covariance:
    """The covariance of the weights of each column and output, and then of the biases, factored on first use.

    Attributes:
        triangle: The upper triangle of the precision, as CSR. A weight whose row is 0 has no variance.
        centre: What was taken off each column. The precision is that of the biases at this centre, since
            that of the biases at 0 would lose the digits of a column such as a year.
    """

    triangle: Matrix
    centre: Floats
    n_outputs: int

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
        order, variances = self._order, np.empty(rows.shape[0])
        shift_of_shaft, shift_of_border = self._shift[:, order.shaft], self._shift[:, order.border].toarray()
        for block in row_slices(len(variances), 4 * (len(order.border) if issparse(rows) else order.size)):
            part = rows[block]
            of_biases = _dense(part[:, self._biases])
            variances[block] = self._factor.inverse_forms(
                csr_array(part[:, order.shaft]) - csr_array(of_biases) @ shift_of_shaft,
                _dense(part[:, order.border]) - of_biases @ shift_of_border,
            )
        return np.maximum(variances, 0)

    def diagonal(self) -> Floats:
        """The variance of each weight."""
        diagonal = self._factor.inverse_diagonal()
        diagonal[self._biases] = self.variances(eye_array(self.n_weights, format="csr")[self._biases])
        return diagonal

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it without the factor, which may be far larger."""
        return Covariance, (self.triangle, self.centre, self.n_outputs)

    @property
    def _biases(self) -> Ints:
        return np.arange(len(self.centre) * self.n_outputs, self.n_weights)

    @cached_property
    def _shift(self) -> Matrix:
        """For each bias, the multiples of the weights that centring adds to it."""
        shift = csr_array(kron(csr_array(np.append(self.centre, 0)[None]), eye_array(self.n_outputs)))
        return shift[: len(self._biases), : self.n_weights]

    @cached_property
    def _order(self) -> Order:
        """The order of elimination. Blocks are sought among the columns, and give one block for each output."""
        entries, n_outputs = self.triangle.tocoo(), self.n_outputs
        pairs = np.column_stack([entries.row, entries.col]) // n_outputs
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        # Each entry couples two columns, as a row of data that held just those two would.
        as_rows = csr_array(
            (np.ones(pairs.size, dtype=bool), pairs.ravel(), np.arange(0, pairs.size + 1, 2)),
            shape=(len(pairs), self.n_weights // n_outputs),
        )
        blocks = diagonal_blocks(as_rows, longest_disjoint_run(as_rows))
        return Order([block * n_outputs + k for block in blocks for k in range(n_outputs)], self.n_weights)

    @cached_property
    def _factor(self) -> Eliminated:
        matrix = Arrowhead.of(csr_array(self.triangle + triu(self.triangle, 1).T), self._order)
        return Eliminated(matrix, np.zeros(self.n_weights), self.triangle.diagonal() != 0)


def _dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix, dtype=np.float64)
