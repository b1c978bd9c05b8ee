"""Cubic regression splines, in the basis in which their curvature penalty is diagonal (Demmler and Reinsch, 1975)."""

from functools import cached_property

import attrs
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import null_space, solve_triangular, svd
from scipy.sparse import csr_array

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
        starts, coefficients = self._pieces
        is_missing = np.isnan(values)
        x = self.within_period(np.where(is_missing, starts[0], values))
        piece = starts[1:].searchsorted(x, "right")
        # As a sparse product this is several times quicker than SciPy's own evaluation of many curves.
        powers = np.empty((len(x), 4))
        powers[:, 3], powers[:, 2] = 1, (step := (x - starts[piece]) / self._unit)
        powers[:, 1], powers[:, 0] = step * step, step * step * step
        columns = (4 * piece).astype(np.int32).repeat(4) + np.tile(np.arange(4, dtype=np.int32), len(x))
        row_starts = np.arange(0, powers.size + 1, 4, dtype=np.int32)
        rows: Floats = (
            csr_array((powers.ravel(), columns, row_starts), (len(x), len(coefficients))) @ coefficients
        )
        rows[is_missing] = np.eye(1, self.size)
        return rows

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
    def _curves(self) -> CubicSpline:
        """Over the range 0 to 1."""
        knots = (self.knots - self.knots[0]) / self._unit
        if self.period is None:
            return CubicSpline(knots, self.heights, bc_type="natural")
        return CubicSpline(
            np.append(knots, 1), np.vstack([self.heights, self.heights[0]]), bc_type="periodic"
        )

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        """Where each polynomial is anchored, and four rows of coefficients for each, from the cube down."""
        cubics = self._curves.c.swapaxes(0, 1)
        if self.period is not None:
            return self.knots, cubics.reshape(-1, self.size)
        lines = np.zeros((2, 4, self.size))
        lines[:, 2], lines[:, 3] = self._curves([0, 1], 1), self.heights[[0, -1]]
        coefficients = np.concatenate([lines[:1], cubics, lines[1:]])
        return np.append(self.knots[0], self.knots), coefficients.reshape(-1, self.size)

    @property
    def _curvature_root(self) -> Floats:
        """R, such that |R w|^2 integrates the squared second derivative. Two Gauss points per piece are exact."""
        starts, widths = self._curves.x[:-1], np.diff(self._curves.x)
        nodes = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
        return np.vstack(
            [self._curves(starts + at * widths, 2) * np.sqrt(widths / 2)[:, None] for at in nodes]
        )


def count_distinct(values: Floats, period: float | None) -> int:
    """How many knots the values can bear."""
    return len(_distinct(np.sort(_phases(values, period)))) if values.size else 0


def _distinct(ordered: Floats) -> Floats:
    return np.compress(np.append(True, np.diff(ordered) > _LEAST_GAP * np.ptp(ordered)), ordered)


def _phases(values: Floats, period: float | None) -> Floats:
    """The values within one period, if there is one."""
    return values if period is None else np.round(values / period % 1, _PHASE_DIGITS) % 1 * period
