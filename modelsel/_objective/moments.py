"""Gram matrices: one pass over all rows, and each fold's by subtraction."""

from collections.abc import Sequence
from functools import cached_property, reduce

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._linalg.columns import centred_and_scaled, gathered, row_blocks
from modelsel._objective.task import Task
from modelsel._runtime.threads import map_on_workers

_LEAST_REMAINDER = 1e-5  # of a column's variance: a smaller difference has lost too many digits


@attrs.frozen(eq=False)
class Moments:
    """Weighted means of x x', x y' and y^2, about the centres. Those are 0 without an intercept."""

    mass: float
    x_centre: Floats
    y_centre: Floats
    xx: Floats
    xy: Floats
    yy: Floats

    @property
    def variances(self) -> Floats:
        return np.concatenate([self.xx.diagonal(), self.yy])

    def about_zero(self) -> "Moments":
        x, y = self.x_centre, self.y_centre
        return Moments(
            self.mass, 0 * x, 0 * y, self.xx + np.outer(x, x), self.xy + np.outer(x, y), self.yy + y**2
        )


class MomentSource:
    """Gives the moments of any rows of a task. Those of `parts`, the validation rows, are measured once."""

    def __init__(self, task: Task, parts: Sequence[Ints]) -> None:
        self._task, self._parts = task, parts

    def of(self, rows: Ints) -> Moments:
        everything = self._task.data.rows
        if 2 * len(rows) <= len(everything):
            return self._measured(rows)
        # The rows left out are not always the validation rows, and a row may be listed twice.
        left_out = everything[self._counts(rows)[everything] == 0]
        if len(left_out) + len(rows) != len(everything):
            return self._measured(rows)
        if not left_out.size:
            return self._total
        part = self._measured(left_out)
        if part.mass < 0.99 * self._total.mass:
            remainder = joined(self._total, part, sign=-1)
            if (remainder.variances >= _LEAST_REMAINDER * self._total.variances).all():
                return remainder
        return self._measured(rows)

    @cached_property
    def _total(self) -> Moments:
        rows = self._task.data.rows
        if self._parts and np.array_equal(self._counts(np.concatenate(self._parts)), self._counts(rows)):
            return reduce(joined, self._of_parts)
        return self._pass_over(rows)

    @cached_property
    def _of_parts(self) -> list[Moments]:
        return [self._pass_over(rows) for rows in self._parts]

    def _counts(self, rows: Ints) -> Ints:
        return np.bincount(rows, minlength=len(self._task.data.weights))

    def _measured(self, rows: Ints) -> Moments:
        for number, part in enumerate(self._parts):
            if np.array_equal(part, rows):
                return self._of_parts[number]
        return self._pass_over(rows)

    def _pass_over(self, rows: Ints) -> Moments:
        task = self._task
        blocks = row_blocks(rows, task.features.shape[1], fewest=task.features.shape[1] + 1)
        each = (
            (gathered(task.features, b), task.data.targets[b], task.data.weights[b], task.has_intercept)
            for b in blocks
        )
        return reduce(joined, map_on_workers(_of_block, each, len(blocks)))


def _of_block(x: Floats, y: Floats, weights: Floats, centred: bool) -> Moments:
    shares = weights / weights.sum()
    (x_centre, x), (y_centre, y) = (centred_and_scaled(table, shares, centred) for table in (x, y))
    return Moments(float(weights.sum()), x_centre, y_centre, x.T @ x, x.T @ y, np.square(y).sum(axis=0))


def joined(first: Moments, second: Moments, sign: int = 1) -> Moments:
    """The moments of both sets of rows, or with a negative sign those of the first without the second."""
    mass = first.mass + sign * second.mass
    kept, added = first.mass / mass, sign * second.mass / mass
    dx, dy = second.x_centre - first.x_centre, second.y_centre - first.y_centre
    xx = np.outer(kept * dx, dx)
    xx += second.xx
    xx *= added / kept
    xx += first.xx
    xx *= kept
    return Moments(
        mass,
        first.x_centre + added * dx,
        first.y_centre + added * dy,
        xx,
        kept * first.xy + added * (second.xy + kept * np.outer(dx, dy)),
        kept * first.yy + added * (second.yy + kept * dy**2),
    )
