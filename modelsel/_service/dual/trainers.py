"""Training a wide linear model."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._service import plan
from modelsel._service.basis import Basis, Rebased
from modelsel._service.blocks import as_blocks, square_roots
from modelsel._service.columns import centred_and_scaled, column_means
from modelsel._service.cost import Cost
from modelsel._service.dual.kernels import Kernels
from modelsel._service.dual.woodbury import Woodbury
from modelsel._service.factors import Factor, Leading, Restricted
from modelsel._service.least_squares import LeastSquares, Ridge
from modelsel._service.matrix_free.conjugate import Operator
from modelsel._service.matrix_free.trainer import MatrixFree
from modelsel._service.origin import Origin
from modelsel._service.passes import Design
from modelsel._service.sample import Sample
from modelsel._service.trainer import Solution


class DualRidge(LeastSquares):
    """Where few columns are kept, or a decay is too small to divide by, it factors those columns instead."""

    def __init__(self, sample: Sample, kernels: Kernels) -> None:
        super().__init__(sample)
        self._kernels = kernels

    @cached_property
    def _design(self) -> Design:
        return Design(self.task.X, self.sample.rows, self._kernels.centre)

    @cached_property
    def centres(self) -> tuple[Floats, Floats]:
        task, sample, centre = self.task, self.sample, self._kernels.centre
        if centre is None:
            return np.zeros(task.X.shape[1]), np.zeros(task.n_outputs)
        shift = self._design.transposed_times(sample.shares[:, None])[:, 0]
        return centre + shift, column_means(task.targets, task.row_weights, sample.rows)

    def gram(self, kept: Bools) -> Floats:
        scaled = self._scaled_columns(kept)
        return scaled.T @ scaled

    def solve(self, ridge: Ridge, kappa: Floats) -> tuple[Factor, Floats]:
        task, sample, least = self.task, self.sample, self._kernels.least_decays[ridge.kept]
        roots = np.sqrt(sample.shares)[:, None]
        targets, gives = (
            roots * (sample.targets - self.centres[1])[:, ridge.outputs],
            np.zeros(len(ridge.kept)),
        )
        is_narrow = len(least) <= len(targets) or (ridge.penalty < least).any()
        if is_narrow and plan.fits(task, len(least)):
            factor, moments = self.dense_factor(ridge, kappa), np.zeros((len(gives), len(ridge.outputs)))
            moments[ridge.kept] = self._scaled_columns(ridge.kept).T @ targets
            return factor, factor.solve(moments)
        if (kappa < 0).any():
            raise InputError(
                f"kappa={kappa[0]:g} is below 0, so with this many columns the cost has no minimum."
            )
        gives[ridge.kept] = 1 / np.maximum(ridge.penalty, least)
        n_biases = int(task.has_intercept)
        whole = Woodbury(self._design, self._kernels, roots[:, :, None], gives[:, None], n_biases)
        # Eliminating the bias leaves the centred `xx + P`. Its own entry is the sum of the shares, 1.
        return Leading(whole, n_biases), whole.regress(targets)

    def _scaled_columns(self, kept: Bools) -> Floats:
        columns = np.asarray(self.task.X[np.ix_(self.sample.rows, kept)], dtype=np.float64)
        return centred_and_scaled(columns, self.sample.shares, self.task.has_intercept)[1]


class DualNewton(MatrixFree):
    """For other losses. The dual factor is the preconditioner, so a Newton step takes one or two products."""

    def __init__(self, sample: Sample, origin: Origin, kernels: Kernels) -> None:
        super().__init__(sample, origin)
        self._kernels = kernels

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.task.biases, self._kernels.centre, self._origin.has_redundant_bias)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> Rebased:
        cost = Cost(self.centred_point(solution, mask), kappa, self.basis.free(mask))
        dual, is_exact = self._dual(cost)
        if is_exact or not plan.fits(self.task, len(mask)):
            return Rebased(dual, self.basis)
        return Rebased(cost.dense_factor(exact), self.basis)

    def preconditioner(self, cost: Cost) -> Operator:
        factor = self._dual(cost)[0]
        return lambda vector: factor.solve(cost.padded(vector))[cost.free]

    def _dual(self, cost: Cost) -> tuple[Factor, bool]:
        """The factor, and whether it is J's own: it raises tiny decays, and drops a loss's negative curvature."""
        shape = (self.task.X.shape[1], self.task.n_outputs)
        size = shape[0] * shape[1]
        decays, kept = (each[:size].reshape(shape) for each in (cost.penalty.diagonal(), cost.free))
        bend, roots = as_blocks(cost.point.bend), square_roots(cost.point.bend)
        least = self._kernels.least_decays[:, None] * max(np.square(roots).sum(), 1e-100)
        design, n_biases = (
            Design(self.task.X, self.sample.rows, self.basis.centre),
            int(cost.free[size:].sum()),
        )
        dual = Woodbury(design, self._kernels, roots, kept / np.maximum(decays, least), n_biases)
        is_exact = bool(
            (decays >= least)[kept].all() and np.abs(roots @ roots.mT - bend).max() <= 1e-12 * bend.max()
        )
        return Restricted(dual, np.arange(len(cost.free)) < size + n_biases), is_exact
