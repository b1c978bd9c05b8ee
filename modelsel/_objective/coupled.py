"""The error under a loss whose rows depend on each other, such as Cox's. Its Hessian comes from products."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.model import ForwardPass
from modelsel._interfaces.row_sum import RowSum
from modelsel._models.linear_pass import LinearPass
from modelsel._objective.point import Point
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task
from modelsel._runtime.deadline import check_time

_FIRM = 1e3  # on the hold of a linear model's level, which then adds nothing to a prediction's variance
_STEP, _SHORT_STEP = 1e-3, 1e-5  # in the outputs, for second and for first differences
_CELLS_AT_ONCE = 2_000_000


class HeldOutSample(Sample):
    """A fold's training rows, and then its validation rows.

    The error is the sum over all of them less that over the former (Verweij and van Houwelingen, 1993). A small fold
    by itself would have few rows to compare each with.
    """

    def __init__(self, task: Task, training: Ints, own: Ints) -> None:
        super().__init__(task, np.concatenate([training, own]), is_copied=False)
        self.own = slice(len(training), None)

    @cached_property
    def row_sums(self) -> Callable[[Floats], RowSum]:
        first, loss = slice(self.own.start), self.task.loss
        whole, part = (loss.over_rows(self.targets[at], self.shares[at]) for at in (slice(None), first))
        return lambda outputs: _Difference(whole(outputs), part(outputs[first]), first)


class _Difference(RowSum):
    def __init__(self, whole: RowSum, part: RowSum, first: slice) -> None:
        self._whole, self._part, self._first = whole, part, first

    @property
    def values(self) -> Floats:
        return self._less(self._whole.values, self._part.values)

    @property
    def gradient(self) -> Floats:
        return self._less(self._whole.gradient, self._part.gradient)

    @property
    def curvature(self) -> Floats:
        return self._less(self._whole.curvature, self._part.curvature)

    def hessian_product(self, tangents: Floats) -> Floats:
        part = self._part.hessian_product(tangents[self._first])
        return self._less(self._whole.hessian_product(tangents), part)

    def _less(self, whole: Floats, part: Floats) -> Floats:
        return np.concatenate([whole[self._first] - part, whole[self._first.stop :]])


class CoupledPoint(Point):
    """The loss ignores the outputs' level, so training adds a square of their mean. The bias takes that to 0.

    `curvature` is only a bound on the Hessian. A nonlinear model's Gauss-Newton form makes do with it.
    """

    is_by_row = False

    @cached_property
    def hold(self) -> float:
        """The second derivative in the outputs' mean."""
        task = self.task
        if isinstance(self.sample, HeldOutSample) or not task.biases.size:
            return 0.0
        return task.usual_curvature * (_FIRM if task.has_design else 1)

    @cached_property
    def error(self) -> float:
        return float(self.sample.shares @ self._sum.values + self.hold * self._level**2 / 2)

    @cached_property
    def cotangent(self) -> Floats:
        return self._sum.gradient + self.hold * self._level * self.sample.shares[:, None]

    @cached_property
    def curvature(self) -> Floats:
        return self._sum.curvature

    @property
    def has_curvature(self) -> bool:
        return bool(self.curvature.any())

    def row_errors(self) -> Floats:
        """Those at equal outputs are taken off, since they differ from row to row whatever the model."""
        return self._sum.values - self.sample.row_sums(np.zeros_like(self.outputs)).values

    def row_slopes(self, changes: Floats) -> Floats:
        step = _SHORT_STEP / (np.abs(changes).max() or 1)
        up, down = (self.sample.row_sums(self.outputs + side * changes).values for side in (step, -step))
        return np.asarray((up - down) / (2 * step))

    def times_curvature(self, changes: Floats) -> Floats:
        shares, product = self.sample.shares, np.empty_like(changes)
        for own in self._column_ranges(changes.shape[2]):
            columns = changes[:, 0, own]
            product[:, 0, own] = self._sum.hessian_product(columns)
            if self.hold:
                product[:, 0, own] += np.outer(shares, self.hold * shares @ columns)
        return product

    def product_through(self, forward: ForwardPass, tangent: Floats) -> Floats:
        return forward.vjp(self.times_curvature(forward.jvp(tangent)[:, :, None])[:, :, 0])

    def hessian_through(self, forward: LinearPass) -> Floats:
        size = len(forward.weights)
        parts = [forward.vjp(product).reshape(size, -1) for _, product in self._products(forward)]
        return np.asarray(((matrix := np.hstack(parts)) + matrix.T) / 2)

    def hessian_product(self, tangent: Floats, exact: bool) -> Floats:
        if self.task.model.is_linear:
            return self.product_through(self.forward, tangent)
        if not exact:
            return super().hessian_product(tangent, exact)
        return self.product_through(self.forward, tangent) + self.forward.second_order(
            self.cotangent, tangent
        )

    def hessian_along(self, tangents: Floats) -> Floats:
        if not isinstance(self.forward, LinearPass):
            return super().hessian_along(tangents)
        changes = self.forward.jvp(tangents)
        return np.asarray(changes.T @ self.times_curvature(changes[:, None])[:, 0])

    def hessian_diagonal(self, exact: bool) -> Floats:
        if not isinstance(self.forward, LinearPass):
            return super().hessian_diagonal(exact)
        return np.concatenate([np.einsum("ij,ij->j", *pair) for pair in self._products(self.forward)])

    def build_hessian(self, exact: bool) -> Floats:
        if isinstance(self.forward, LinearPass):
            return self.hessian_through(self.forward)
        if not (exact or self.task.model.is_linear):
            return self.forward.hessian(self.curvature, None)
        jacobian = np.hstack([self.forward.jvp(unit) for unit in np.eye(len(self.weights))])
        matrix = jacobian.T @ self.times_curvature(jacobian[:, None])[:, 0]
        return (matrix + matrix.T) / 2 + self.forward.hessian(0 * self.curvature, self.cotangent)

    def expected_hessian(self) -> Floats:
        return self.hessian(exact=False)

    def expected_curvature(self) -> Floats:
        return self.curvature

    def through_determinant(self, inverse: Floats) -> Floats:
        """Differentiate half the log determinant of a linear model's Hessian in the outputs, given its inverse."""
        values, vectors = np.linalg.eigh(inverse)
        total, sums = np.zeros_like(self.outputs), self.sample.row_sums
        for root in (vectors * np.sqrt(values.clip(0))).T[values > 1e-14 * values.max()]:
            step = _STEP / (np.abs(move := self.forward.jvp(root)).max() or 1)
            up, down = (sums(self.outputs + side * move).gradient for side in (step, -step))
            total += (up + down - 2 * self._sum.gradient) / (2 * step**2)
        return total

    @cached_property
    def _sum(self) -> RowSum:
        return self.sample.row_sums(self.outputs)

    @cached_property
    def _level(self) -> float:
        return float(self.sample.shares @ self.outputs[:, 0])

    def _products(self, forward: LinearPass) -> Iterator[tuple[Floats, Floats]]:
        """Give a few of the Jacobian's columns at a time, with their products."""
        for own in self._column_ranges(len(forward.weights)):
            check_time()
            columns = forward.columns(own)
            yield columns, self.times_curvature(columns[:, None])[:, 0]

    def _column_ranges(self, size: int) -> Iterator[slice]:
        count = max(_CELLS_AT_ONCE // len(self.outputs), 4)
        return (slice(first, min(first + count, size)) for first in range(0, size, count))
