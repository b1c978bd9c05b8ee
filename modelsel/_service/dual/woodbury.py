"""A linear model's J, inverted through its rows.

With each row's loss Hessian written as R R', let Z = R'X and U = R'1 for the slopes and the free biases, and D be
the regularizer's diagonal. J is [Z U]' [Z U] + D. Only A = I + Z D^-1 Z' and the biases' S = U' A^-1 U are factored.
"""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._service.columns import row_blocks
from modelsel._service.dual.kernels import Kernels
from modelsel._service.factors import factorize
from modelsel._service.passes import Design


class Woodbury:
    """A factor over the slopes, in the order of `gives`, and then the first `n_biases` biases.

    Args:
        design: The rows, less the centre of `kernels`.
        roots: R, shaped (rows, outputs, outputs).
        gives: D^-1, shaped (columns, outputs), with 0 where pruned.
    """

    def __init__(self, design: Design, kernels: Kernels, roots: Floats, gives: Floats, n_biases: int) -> None:
        self._design, self._kernels, self._roots, self._gives = design, kernels, roots, gives
        self._rows = factorize(self._matrix)
        self._border = roots.mT.reshape(-1, roots.shape[1])[:, :n_biases]
        self._solved_border = self._rows.solve(self._border)
        self._biases = factorize(lambda: self._border.T @ self._solved_border)
        self.rank = int(np.count_nonzero(gives)) + self._biases.rank

    def solve(self, right: Floats) -> Floats:
        columns = right.reshape(len(right), -1)
        freely = self._gives.reshape(-1, 1) * columns[: self._gives.size]
        changes = self._design.times(freely.reshape(len(self._gives), -1)).reshape(*self._roots.shape[:2], -1)
        scaled = (self._roots.mT @ changes).reshape(-1, columns.shape[1])
        biases = self._biases.solve(columns[self._gives.size :] - self._solved_border.T @ scaled)
        slopes = freely - self._slopes(self._rows.solve(scaled) + self._solved_border @ biases)
        return np.vstack([slopes, biases]).reshape(right.shape)

    def regress(self, targets: Floats) -> Floats:
        """The slopes that minimize |Z s + U b - targets|^2 + s'Ds. Unlike `solve`, this subtracts nothing large."""
        biases = self._biases.solve(self._solved_border.T @ targets)
        return self._slopes(self._rows.solve(targets) - self._solved_border @ biases)

    def inverse_diagonal(self) -> Floats:
        n_rows, n_outputs, _ = self._roots.shape
        inverse = self._rows.solve(np.eye(n_rows * n_outputs))
        inverse -= self._solved_border @ self._biases.solve(self._solved_border.T)
        inverse = inverse.reshape(n_rows, n_outputs, n_rows, n_outputs)
        by_output = np.einsum("ika,iajb,jkb->kij", self._roots, inverse, self._roots, optimize=True)
        explained = np.empty_like(self._gives)
        for block in row_blocks(np.arange(len(explained)), n_rows * n_outputs):
            x = self._kernels.columns(block)[self._design.rows]
            explained[block] = np.einsum("kip,ip->pk", by_output @ x, x)
        slopes = self._gives * (1 - self._gives * explained)
        return np.concatenate([slopes.ravel(), self._biases.inverse_diagonal()])

    def log_determinant(self) -> float:
        of_decays = -np.log(self._gives[self._gives > 0]).sum()
        return float(of_decays + self._rows.log_determinant() + self._biases.log_determinant())

    def _slopes(self, forces: Floats) -> Floats:
        """D^-1 Z' times columns."""
        by_row = self._roots @ forces.reshape(*self._roots.shape[:2], -1)
        pulled = self._design.transposed_times(by_row.reshape(len(by_row), -1))
        return self._gives.reshape(-1, 1) * pulled.reshape(self._gives.size, -1)

    def _matrix(self) -> Floats:
        n_rows, n_outputs, _ = self._roots.shape
        matrix, rows = np.eye(n_rows * n_outputs), self._design.rows
        blocks = matrix.reshape(n_rows, n_outputs, n_rows, n_outputs)
        for gives, roots in zip(self._gives.T, self._roots.swapaxes(0, 1), strict=True):
            kernel = self._kernels.of(gives).take(rows, axis=0).take(rows, axis=1)
            blocks += (kernel[:, :, None] * roots)[:, None] * roots[:, :, None, None]
        return matrix
