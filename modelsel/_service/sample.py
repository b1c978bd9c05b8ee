"""The mean loss over some rows, and its derivatives in the weights."""

from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._interfaces.model import curved
from modelsel._parts.mlp_pass import NetPass
from modelsel._service.passes import Pass, make_pass
from modelsel._service.task import Task, row_blocks


class Sample:
    """The training or validation rows of one fold, with `centre` taken off the columns."""

    def __init__(self, task: Task, rows: Ints, centre: Floats | None = None) -> None:
        self.task = task
        self.rows = rows
        self.centre = centre
        self.constant_hessian: Floats | None = None

    @cached_property
    def X(self) -> Floats:
        gathered = self.task.X[self.rows]
        if self.centre is not None:
            gathered -= self.centre
        return np.asfortranarray(gathered)  # the built-in models work along the rows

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
    def forward(self) -> Pass | NetPass:
        return make_pass(self._model, self.weights, self.sample.X)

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
        changes = self.forward.jvp(tangent)
        product = self.forward.vjp(curved(self.bend, changes[:, :, None])[:, :, 0])
        if exact and not self._model.is_linear:
            return product + self.forward.second_order(self.cotangent, tangent)
        return product

    def hessian(self, exact: bool) -> Floats:
        """The dense Hessian or its Gauss-Newton form, shared and so read-only."""
        if self.sample.task.is_least_squares:
            if self.sample.constant_hessian is None:
                self.sample.constant_hessian = self._build_hessian(exact=False)
            return self.sample.constant_hessian
        exact = exact and not self._model.is_linear
        if exact not in self._hessians:
            self._hessians[exact] = self._build_hessian(exact)
        return self._hessians[exact]

    def _build_hessian(self, exact: bool) -> Floats:
        blocks = row_blocks(np.arange(len(self.outputs)), len(self.weights) * self.outputs.shape[1])
        if len(blocks) == 1:
            return read_only(self.forward.hessian(self.bend, self.cotangent if exact else None))
        matrix = np.zeros((len(self.weights),) * 2)
        for block in blocks:
            rows = slice(block[0], block[-1] + 1)
            cotangent = self.cotangent[rows] if exact else None
            matrix += self._model.hessian(self.weights, self.sample.X[rows], self.bend[rows], cotangent)
        return read_only(matrix)
