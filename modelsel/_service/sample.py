"""The mean loss over some rows, and its derivatives in the weights."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import hstack

from modelsel._interfaces.arrays import Floats, Ints, Matrix, read_only
from modelsel._interfaces.model import curved
from modelsel._parts.linear import Linear
from modelsel._parts.mlp_pass import NetPass
from modelsel._service import plan
from modelsel._service.basis import Basis
from modelsel._service.blocks import as_blocks
from modelsel._service.columns import gathered, row_blocks, square_sums
from modelsel._service.passes import Design, LinearPass, Pass, make_pass
from modelsel._service.task import Task


class Sample:
    """The training or validation rows of one fold, with `centre` taken off the columns."""

    def __init__(self, task: Task, rows: Ints, centre: Floats | None = None) -> None:
        self.task = task
        self.rows = rows
        self.centre = centre
        self.constant_hessian: Floats | None = None
        self.shares_X = type(task.model) is Linear and (task.is_sparse or not plan.can_copy(task, len(rows)))

    @cached_property
    def X(self) -> Matrix:
        """A copy of the rows."""
        if self.task.is_sparse:
            return self.task.X[self.rows]
        # The built-in models work along the rows.
        return np.asfortranarray(gathered(self.task.X, self.rows, self.centre))

    @cached_property
    def targets(self) -> Floats:
        return self.task.targets[self.rows]

    @cached_property
    def mass(self) -> float:
        return float(self.task.row_weights[self.rows].sum())

    @cached_property
    def shares(self) -> Floats:
        """Each row's part of the mean."""
        return self.task.row_weights[self.rows] / self.mass

    def at(self, weights: Floats) -> "Point":
        return Point(self, weights)


class Point:
    """A sample's error S(w) at one w. Each derivative is computed once, on first use."""

    def __init__(self, sample: Sample, weights: Floats) -> None:
        self.sample = sample
        self.weights = weights
        self._model, self._loss = sample.task.model, sample.task.loss
        self._hessians: dict[bool, Floats] = {}

    @cached_property
    def forward(self) -> Pass | NetPass | LinearPass:
        sample, task = self.sample, self.sample.task
        if sample.shares_X:
            return LinearPass(Design(task.X, sample.rows, sample.centre), task.has_intercept, self.weights)
        return make_pass(self._model, self.weights, sample.X)

    @cached_property
    def outputs(self) -> Floats:
        return self.forward.outputs()

    @cached_property
    def losses(self) -> Floats:
        return self._loss.value(self.outputs, self.sample.targets)

    @cached_property
    def error(self) -> float:
        return float(self.sample.shares @ self.losses)

    @cached_property
    def cotangent(self) -> Floats:
        """dS / d outputs."""
        return self.sample.shares[:, None] * self._loss.gradient(self.outputs, self.sample.targets)

    @cached_property
    def bend(self) -> Floats:
        """d2S / d outputs2, row by row."""
        hessians = self._loss.hessian(self.outputs, self.sample.targets)
        return (self.sample.shares * hessians.T).T

    @cached_property
    def gradient(self) -> Floats:
        return read_only(self.forward.vjp(self.cotangent))

    def hessian_product(self, tangent: Floats, exact: bool) -> Floats:
        forward = self.forward
        if isinstance(forward, NetPass):
            return forward.hessian_product(self.bend, self.cotangent if exact else None, tangent)
        product = forward.vjp(curved(self.bend, forward.jvp(tangent)[:, :, None])[:, :, 0])
        if exact and isinstance(forward, Pass) and not self._model.is_linear:
            return product + forward.second_order(self.cotangent, tangent)
        return product

    def hessian_diagonal(self, exact: bool) -> Floats:
        task = self.sample.task
        if type(self._model) is Linear and self.sample.constant_hessian is None:
            own = self.bend if self.bend.ndim == 2 else self.bend.diagonal(axis1=1, axis2=2)
            slopes = square_sums(task.X, self.sample.rows, own, self.sample.centre).ravel()
            return np.concatenate([slopes, own.sum(axis=0)[: len(task.biases)]])
        if plan.has_room(task, len(self.weights)):
            return self.hessian(exact).diagonal()
        return np.array([column[i] for i, column in enumerate(self._columns(exact))])

    def hessian(self, exact: bool) -> Floats:
        """The dense Hessian or its Gauss-Newton form, shared and so read-only."""
        plan.require_dense(self.sample.task, "This", "Use matvec and solve, or raise max_memory.")
        if self.sample.task.is_least_squares:
            if self.sample.constant_hessian is None:
                self.sample.constant_hessian = self._build_hessian(exact=False)
            return self.sample.constant_hessian
        exact = exact and not self._model.is_linear
        if exact not in self._hessians:
            self._hessians[exact] = self._build_hessian(exact)
        return self._hessians[exact]

    def _build_hessian(self, exact: bool) -> Floats:
        sample, forward = self.sample, self.forward
        if sample.task.is_sparse:
            return read_only(self._sparse_gram() if sample.shares_X else np.array(list(self._columns(exact))))
        blocks = row_blocks(np.arange(len(self.outputs)), len(self.weights) * self.outputs.shape[1])
        if len(blocks) == 1 and not isinstance(forward, LinearPass):
            return read_only(forward.hessian(self.bend, self.cotangent if exact else None))
        matrix = np.zeros((len(self.weights),) * 2)
        for block in blocks:
            rows = slice(block[0], block[-1] + 1)
            cotangent = self.cotangent[rows] if exact else None
            X = (
                gathered(sample.task.X, sample.rows[rows], sample.centre)
                if sample.shares_X
                else sample.X[rows]
            )
            matrix += self._model.hessian(self.weights, X, self.bend[rows], cotangent)
        return read_only(matrix)

    def _sparse_gram(self) -> Floats:
        """A linear model's Hessian. The columns are centred afterwards, which keeps them sparse."""
        sample, bend = self.sample, as_blocks(self.bend)
        design = hstack([sample.X, np.ones((len(bend), int(sample.task.has_intercept)))], format="csr")
        size, n_outputs = design.shape[1], bend.shape[1]
        blocks = np.zeros((size, n_outputs, size, n_outputs))
        for j, k in np.argwhere(bend.any(axis=0)):
            blocks[:, j, :, k] = (design.T @ design.multiply(bend[:, j, k, None])).toarray()
        matrix, basis = blocks.reshape(len(self.weights), -1), Basis(sample.task.biases, sample.centre)
        return basis.transpose(basis.transpose(matrix).T)

    def _columns(self, exact: bool) -> Iterator[Floats]:
        positions = np.arange(len(self.weights))
        return (self.hessian_product(1.0 * (positions == i), exact) for i in positions)
