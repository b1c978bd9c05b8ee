"""Gram matrices: one pass over all rows, and each fold's by subtraction."""

from collections.abc import Sequence
from functools import cached_property, partial, reduce

import attrs
import numpy as np
from scipy.linalg import blas

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._linalg.columns import centred_and_scaled, gathered, row_blocks
from modelsel._linalg.squares import Squares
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
    """Gives the moments of any rows of a task. Those of `parts`, the validation rows, are measured once.

    Unless `keeps_parts`, each is handed out once, and its memory then holds the moments of the other rows.
    """

    def __init__(self, task: Task, parts: Sequence[Ints], keeps_parts: bool) -> None:
        self._task, self._parts, self._keeps_parts = task, parts, keeps_parts
        self._of_parts: dict[int, Moments] = {}

    @cached_property
    def squares(self) -> Squares:
        """Room for the moments of each fold and of all rows, and for two factors of each."""
        return Squares(self._task.features.shape[1], 3 * (len(self._parts) + 1))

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
        total, part = self._total, self._measured(left_out)
        if part.mass < 0.99 * total.mass:
            remainder = joined(total, part, sign=-1, overwrite=not self._keeps_parts)
            if (remainder.variances >= _LEAST_REMAINDER * total.variances).all():
                return remainder
        return self._measured(rows)

    @cached_property
    def _total(self) -> Moments:
        rows = self._task.data.rows
        if not (
            self._parts and np.array_equal(self._counts(np.concatenate(self._parts)), self._counts(rows))
        ):
            return self._pass_over(rows)
        parts = [self._of_part(number) for number in range(len(self._parts))]
        total = _pooled(parts, self.squares.empty())
        self._of_parts.update(enumerate(parts))  # only now may another thread take one
        return total

    def _of_part(self, number: int) -> Moments:
        found = self._of_parts.pop(number, None) or self._pass_over(self._parts[number])
        if self._keeps_parts:
            self._of_parts[number] = found
        return found

    def _counts(self, rows: Ints) -> Ints:
        return np.bincount(rows, minlength=len(self._task.data.weights))

    def _measured(self, rows: Ints) -> Moments:
        for number, part in enumerate(self._parts):
            if np.array_equal(part, rows):
                return self._of_part(number)
        return self._pass_over(rows)

    def _pass_over(self, rows: Ints) -> Moments:
        task = self._task
        blocks = row_blocks(rows, task.features.shape[1], fewest=task.features.shape[1] + 1)
        each = (
            (gathered(task.features, b), task.data.targets[b], task.data.weights[b], task.has_intercept)
            for b in blocks
        )
        return reduce(joined, map_on_workers(partial(_of_block, self.squares), each, len(blocks)))


def _of_block(squares: Squares, x: Floats, y: Floats, weights: Floats, centred: bool) -> Moments:
    shares = weights / weights.sum()
    (x_centre, x), (y_centre, y) = (centred_and_scaled(table, shares, centred) for table in (x, y))
    xx = np.matmul(x.T, x, out=squares.empty())
    return Moments(float(weights.sum()), x_centre, y_centre, xx, x.T @ y, np.square(y).sum(axis=0))


def _pooled(parts: Sequence[Moments], xx: Floats) -> Moments:
    """Join the moments of all parts at once, in a third of the passes that joining them one by one takes."""
    masses = np.array([part.mass for part in parts])
    shares = masses / masses.sum()
    x_centre, dx = centred_and_scaled(np.array([part.x_centre for part in parts]), shares, centred=True)
    y_centre, dy = centred_and_scaled(np.array([part.y_centre for part in parts]), shares, centred=True)
    np.matmul(dx.T, dx.copy(), out=xx)  # the copy spares a mirroring
    xy, yy = dx.T @ dy, np.square(dy).sum(axis=0)
    for share, part in zip(shares, parts, strict=True):
        _add(xx, share, part.xx)
        xy += share * part.xy
        yy += share * part.yy
    return Moments(float(masses.sum()), x_centre, y_centre, xx, xy, yy)


def _add(matrix: Floats, factor: float, other: Floats) -> None:
    """Add `factor * other` to a matrix in row order. It works in place, since a temporary would double the time."""
    if matrix.size:
        blas.daxpy(other.ravel(), matrix.ravel(), a=factor)


def joined(first: Moments, second: Moments, sign: int = 1, overwrite: bool = False) -> Moments:
    """The moments of both sets of rows, or with a negative sign those of the first without the second.

    With `overwrite`, the second is used up.
    """
    mass = first.mass + sign * second.mass
    kept, added = first.mass / mass, sign * second.mass / mass
    dx, dy = second.x_centre - first.x_centre, second.y_centre - first.y_centre
    xx = second.xx
    if xx.size:
        xx = blas.dgemm(kept * added, dx[:, None], dx[None], beta=added, c=xx.T, overwrite_c=overwrite).T
    _add(xx, kept, first.xx)
    return Moments(
        mass,
        first.x_centre + added * dx,
        first.y_centre + added * dy,
        xx,
        kept * first.xy + added * (second.xy + kept * np.outer(dx, dy)),
        kept * first.yy + added * (second.yy + kept * dy**2),
    )
