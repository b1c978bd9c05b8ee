"""Cubic regression splines, in the basis in which their curvature penalty is diagonal (Demmler and Reinsch, 1975)."""

from collections.abc import Callable
from functools import cached_property, partial

import attrs
import numpy as np

from modelsel._design.matrices import by_rows
from modelsel._interfaces.arrays import Floats, Ints

_MOST_SAMPLED = 2000  # values, to centre and scale the curves on
_PHASE_DIGITS = 9  # phases that differ by less are one, as the hours of different days are
_LEAST_GAP = 1e-13  # between knots, as a share of their range


@attrs.frozen(eq=False, slots=False)
class Spline:
    """A basis of cubic splines, which go on as straight lines outside the knots, or repeat with a `period`.

    The first curve is the constant 1. On the training values the others have a mean of 0 and a variance of 1,
    and are uncorrelated. Without a period, the second is a straight line. Saved models rely on these formulas.

    Attributes:
        heights: Each curve's values at the knots, in a column.
        roughness: Each curve's integrated squared second derivative, relative to the smoothest that bends.
            That of a weighted sum of the curves is the sum of these times the squared weights.
    """

    knots: Floats
    period: float | None
    heights: Floats
    roughness: Floats

    @classmethod
    def learn(cls, values: Floats, size: int, period: float | None) -> "Spline":
        """With `size` knots at quantiles of the distinct values, or fewer if there are not so many."""
        from scipy.linalg import null_space, solve_triangular, svd

        ordered = np.sort(_phases(values, period))
        distinct = _distinct(ordered)
        steps = np.linspace(
            0, len(distinct) - (period is None), min(size, len(distinct)), endpoint=period is None
        )
        knots = distinct[steps.round().astype(int)]
        cardinal = cls(knots, period, np.eye(len(knots)), np.zeros(len(knots)))
        sample = ordered[
            np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_SAMPLED)).round().astype(int)
        ]
        at_sample = cardinal(sample) / np.sqrt(len(sample))
        # A sample can miss rare values, so each knot has a little weight of its own.
        root = np.linalg.qr(np.vstack([at_sample, 1e-4 * cardinal.heights / np.sqrt(len(ordered))]), mode="r")
        unbent = np.vander(knots - ordered.mean(), 1 if period else 2, increasing=True)
        flat, triangle = np.linalg.qr(root @ unbent)
        bent = solve_triangular(root, null_space(flat.T))
        _, sizes, turns = svd(cardinal._curvature_root @ bent, full_matrices=False)
        heights = np.hstack([unbent @ np.linalg.inv(triangle), bent @ turns[::-1].T])
        heights[:, 0] = 1
        sizes = np.maximum(sizes[::-1], 1e-14 * sizes[0])
        return cls(knots, period, heights, np.append(np.zeros(flat.shape[1]), np.square(sizes / sizes[0])))

    @property
    def size(self) -> int:
        return len(self.knots)

    def __call__(self, values: Floats) -> Floats:
        """A row of the curves' heights for each value. A missing one gets their means."""
        piece, step = self._located(values)
        # As a sparse product, this is quicker than evaluating many curves by Horner's rule.
        powers = np.column_stack([step * step * step, step * step, step, np.ones(len(step))])
        columns = piece[:, None] + self._pieces.shape[1] * np.arange(4)
        rows: Floats = by_rows(powers, columns, 4 * self._pieces.shape[1]) @ self._pieces.reshape(
            -1, self.size
        )
        rows[np.isnan(values)] = np.eye(1, self.size)
        return rows

    def weighted(self, weights: Floats) -> Callable[[Floats], Floats]:
        """Return a quick function for `self(values) @ weights`, where the weights are (size, outputs)."""
        return partial(self._evaluate, self._pieces @ weights, weights[0].copy())

    def within_period(self, values: Floats) -> Floats:
        """Moved by whole periods to the one that begins at the first knot."""
        return values if self.period is None else self.knots[0] + (values - self.knots[0]) % self.period

    def bins(self, values: Floats, count: int) -> Ints:
        """Each value's number among `count` bins that divide the knots' intervals evenly. NaN gets `count`."""
        knots = self.knots if self.period is None else np.append(self.knots, self.knots[0] + self.period)
        edges = np.interp(np.arange(1, count) / count, np.linspace(0, 1, len(knots)), knots)
        return np.append(edges, np.inf).searchsorted(self.within_period(values))

    @cached_property
    def _unit(self) -> float:
        return self.period or float(np.ptp(self.knots))

    @cached_property
    def _starts(self) -> Floats:
        """Where each piece is anchored. Without a period, the first is the line before the knots."""
        return np.append(self.knots[0], self.knots) if self.period is None else self.knots

    @cached_property
    def _widths(self) -> Floats:
        """A column of the gaps between the knots, as shares of their range or period."""
        knots = (self.knots - self.knots[0]) / self._unit
        return np.diff(knots if self.period is None else np.append(knots, 1))[:, None]

    @cached_property
    def _cubics(self) -> Floats:
        """The polynomials between the knots, as (powers from the cube down, pieces, curves)."""
        widths = self._widths
        start = np.eye(len(widths), self.size)  # these pick the knots at the two ends of each piece
        end = np.roll(start, 1, axis=1)
        chords = (end - start) @ self.heights / widths
        # The second derivatives at the knots make the slopes meet. At the ends of a natural spline they are 0.
        system = (start.T @ (widths * (2 * start + end)) + end.T @ (widths * (start + 2 * end))) / 6
        free, bends = slice(1, -1) if self.period is None else slice(None), np.zeros_like(self.heights)
        bends[free] = np.linalg.solve(system[free, free], ((start - end).T @ chords)[free])
        first, last = start @ bends, end @ bends
        slopes = chords - widths * (2 * first + last) / 6
        return np.array([(last - first) / (6 * widths), first / 2, slopes, start @ self.heights])

    @cached_property
    def _pieces(self) -> Floats:
        """The cubics, and without a period their tangents before the first knot and after the last."""
        if self.period is not None:
            return self._cubics
        pieces, (cube, square, slope, _) = np.pad(self._cubics, [(0, 0), (1, 1), (0, 0)]), self._cubics
        pieces[2, 0], pieces[3, [0, -1]] = slope[0], self.heights[[0, -1]]
        pieces[2, -1] = (slope + self._widths * (2 * square + 3 * self._widths * cube))[-1]
        return pieces

    @property
    def _curvature_root(self) -> Floats:
        """R, such that |R w|^2 integrates the squared second derivative. Two Gauss points per piece are exact."""
        (cube, square, *_), widths = self._cubics, self._widths
        nodes = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
        return np.vstack([(6 * cube * at * widths + 2 * square) * np.sqrt(widths / 2) for at in nodes])

    def _located(self, values: Floats) -> tuple[Ints, Floats]:
        """Find each value's piece, and how far into it the value lies."""
        piece = self._starts[1:].searchsorted(x := self.within_period(values), "right")
        return piece, (x - self._starts[piece]) / self._unit

    def _evaluate(self, pieces: Floats, if_missing: Floats, values: Floats) -> Floats:
        """Evaluate each value's piece by Horner's rule."""
        piece, step = self._located(values)
        (cube, square, slope, height), step = pieces.take(piece, axis=1), step[:, None]
        rows: Floats = ((cube * step + square) * step + slope) * step + height
        rows[np.isnan(values)] = if_missing
        return rows


def count_distinct(values: Floats, period: float | None) -> int:
    """How many knots the values can bear."""
    return len(_distinct(np.sort(_phases(values, period)))) if values.size else 0


def _distinct(ordered: Floats) -> Floats:
    return np.compress(np.append(True, np.diff(ordered) > _LEAST_GAP * np.ptp(ordered)), ordered)


def _phases(values: Floats, period: float | None) -> Floats:
    """The values within one period, if there is one."""
    return values if period is None else np.round(values / period % 1, _PHASE_DIGITS) % 1 * period
