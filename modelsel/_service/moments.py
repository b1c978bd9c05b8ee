"""Gram matrices: one pass over all rows, and each fold's by subtraction."""

from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._service.task import Task, column_means, row_blocks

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


class MomentSource:
    """Gives the moments of any rows of a task."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def of(self, rows: Ints) -> Moments:
        everything = self._task.rows
        # The rows left out are not always the validation rows, and a row may be listed twice.
        left_out = np.setdiff1d(everything, rows, assume_unique=True)
        if len(left_out) + len(rows) != len(everything) or len(left_out) >= len(rows):
            return self._measure(rows)
        if not left_out.size:
            return self._total
        remainder = _without(self._total, self._measure(left_out))
        if remainder is None or (remainder.variances < _LEAST_REMAINDER * self._total.variances).any():
            return self._measure(rows)
        return remainder

    @cached_property
    def _total(self) -> Moments:
        return self._measure(self._task.rows)

    def _measure(self, rows: Ints) -> Moments:
        task = self._task
        mass = float(task.row_weights[rows].sum())
        x_centre, y_centre = (
            column_means(table, task.row_weights, rows) if task.has_intercept else np.zeros(table.shape[1])
            for table in (task.X, task.targets)
        )
        xx, xy = np.zeros((len(x_centre),) * 2), np.zeros((len(x_centre), len(y_centre)))
        yy = np.zeros_like(y_centre)
        for block in row_blocks(rows, len(x_centre)):
            roots = np.sqrt(task.row_weights[block] / mass)[:, None]
            x, y = task.X[block], (task.targets[block] - y_centre) * roots
            x -= x_centre
            x *= roots
            xx += x.T @ x
            xy += x.T @ y
            yy += np.square(y).sum(axis=0)
        return Moments(mass, x_centre, y_centre, xx, xy, yy)


def _without(total: Moments, part: Moments) -> Moments | None:
    """The moments of the other rows, or None if they weigh too little to be had by subtraction."""
    mass = total.mass - part.mass
    if mass < 0.01 * total.mass:
        return None
    whole, taken = total.mass / mass, part.mass / mass
    dx, dy = part.x_centre - total.x_centre, part.y_centre - total.y_centre
    xx = np.outer(whole * dx, dx)
    xx += part.xx
    xx *= -taken / whole
    xx += total.xx
    xx *= whole
    return Moments(
        mass,
        total.x_centre - taken * dx,
        total.y_centre - taken * dy,
        xx,
        whole * total.xy - taken * (part.xy + whole * np.outer(dx, dy)),
        whole * total.yy - taken * (part.yy + whole * dy**2),
    )
