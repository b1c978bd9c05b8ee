"""A linear model's Hessian, inverted through its rows by the Woodbury identity.

With each row's loss Hessian written as R R', let Z = R'X and U = R'1 for the slopes and the free biases, and D be
the regularizer's diagonal. The Hessian is [Z U]' [Z U] + D. Only A = I + Z D^-1 Z' and the biases'
S = U' A^-1 U are factored.
"""

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._linalg.columns import row_blocks
from modelsel._linalg.factors import factorize
from modelsel._solvers.dual.kernels import Kernels


class Woodbury:
    """A factor over the slopes, in the order of `inverse_decays`, and then the first `n_biases` biases.

    Args:
        roots: R, shaped (rows, outputs, outputs).
        inverse_decays: D^-1, shaped (columns, outputs), with 0 where pruned.
    """

    def __init__(
        self, kernels: Kernels, rows: Ints, roots: Floats, inverse_decays: Floats, n_biases: int
    ) -> None:
        self._design, self._kernels, self._roots, self.inverse_decays = (
            kernels.design(rows),
            kernels,
            roots,
            inverse_decays,
        )
        self._positions = rows
        self._rows = factorize(self._matrix)
        self._border = roots.mT.reshape(-1, roots.shape[1])[:, :n_biases]
        self._solved_border = self._rows.solve(self._border)
        self._biases = factorize(lambda: self._border.T @ self._solved_border)
        self.rank = int(np.count_nonzero(inverse_decays)) + self._biases.rank

    def solve(self, right: Floats) -> Floats:
        columns = right.reshape(len(right), -1)
        unconstrained = self.inverse_decays.reshape(-1, 1) * columns[: self.inverse_decays.size]
        changes = self._design.times(unconstrained.reshape(len(self.inverse_decays), -1)).reshape(
            *self._roots.shape[:2], -1
        )
        scaled = (self._roots.mT @ changes).reshape(-1, columns.shape[1])
        biases = self._biases.solve(columns[self.inverse_decays.size :] - self._solved_border.T @ scaled)
        slopes = unconstrained - self._slopes(self._rows.solve(scaled) + self._solved_border @ biases)
        return np.vstack([slopes, biases]).reshape(right.shape)

    def regress(self, targets: Floats) -> Floats:
        """The slopes that minimize |Z s + U b - targets|^2 + s'Ds. Unlike `solve`, this subtracts nothing large."""
        biases = self._biases.solve(self._solved_border.T @ targets)
        return self._slopes(self._rows.solve(targets) - self._solved_border @ biases)

    def residual_maker(self) -> Floats:
        """A^-1 less its part along U. It turns targets into the residuals of `regress`."""
        matrix, border = self._matrix(), self._border
        if (size := np.square(border).sum()) > 0:
            # The result is the same with any multiple of U U' added. A large one keeps the difference from cancelling.
            matrix += matrix.diagonal().mean() / size * border @ border.T
        inverse = factorize(matrix.copy).solve(np.eye(len(matrix)))
        solved = inverse @ border
        return np.asarray(inverse - solved @ factorize(lambda: border.T @ solved).solve(solved.T))

    def inverse_diagonal(self) -> Floats:
        n_rows, n_outputs, _ = self._roots.shape
        inverse = self.residual_maker().reshape(n_rows, n_outputs, n_rows, n_outputs)
        by_output = np.einsum("ika,iajb,jkb->kij", self._roots, inverse, self._roots, optimize=True)
        explained = np.empty_like(self.inverse_decays)
        for block in row_blocks(np.arange(len(explained)), n_rows * n_outputs):
            x = self._kernels.columns(block)[self._positions]
            explained[block] = np.einsum("kip,ip->pk", by_output @ x, x)
        slopes = self.inverse_decays * (1 - self.inverse_decays * explained)
        return np.concatenate([slopes.ravel(), self._biases.inverse_diagonal()])

    def log_determinant(self) -> float:
        of_decays = -np.log(self.inverse_decays[self.inverse_decays > 0]).sum()
        return float(of_decays + self._rows.log_determinant() + self._biases.log_determinant())

    def _slopes(self, duals: Floats) -> Floats:
        """D^-1 Z' times columns."""
        by_row = self._roots @ duals.reshape(*self._roots.shape[:2], -1)
        products = self._design.transposed_times(by_row.reshape(len(by_row), -1))
        return self.inverse_decays.reshape(-1, 1) * products.reshape(self.inverse_decays.size, -1)

    def _matrix(self) -> Floats:
        n_rows, n_outputs, _ = self._roots.shape
        matrix, rows = np.eye(n_rows * n_outputs), self._positions
        blocks = matrix.reshape(n_rows, n_outputs, n_rows, n_outputs)
        for inverse_decays, roots in zip(self.inverse_decays.T, self._roots.swapaxes(0, 1), strict=True):
            kernel = self._kernels.of(inverse_decays).take(rows, axis=0).take(rows, axis=1)
            blocks += (kernel[:, :, None] * roots)[:, None] * roots[:, :, None, None]
        return matrix
