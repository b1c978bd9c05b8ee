"""Testing a linear model's slopes for a bend toward the end of each number's range.

A trend goes on with the slope of that end, and fades as fast as the slope was seen to change. So a line that held
throughout goes on, and a curve soon levels off. Arrays have a row for each number and a column for each output.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from modelsel._interfaces.arrays import Floats

_KNOTS = (0.25, 0.5, 0.75, 0.9)  # the quantiles at which a line may bend
_ODDS_OF_A_LINE = 0.1, 4.0  # the least and the most, before the rows are seen
_BLOCKS = 12  # of rows, in the order of a number
_WAVES = 3  # so few smooth shapes hold most of what the blocks show, and a bend is like one of them
_SHORTEST_STRETCH = 0.1
_SLOWEST_FADING = 1e-9


class Derivatives(NamedTuple):
    """The rows' weights, which sum to 1, and the derivatives of their losses in the linear model's outputs."""

    weights: Floats
    gradients: Floats
    curvatures: Floats


class End(NamedTuple):
    """The trend beyond one end of each number, as `Edges` has it, and the chance that the line has no bend."""

    slopes: Floats
    fadings: Floats
    doubts: Floats
    straightness: Floats


def upper_end(numbers: Floats, slopes: Floats, rows: Derivatives, twins: Floats) -> End:
    """Average over a straight line and a bend at each knot, by their posterior probabilities.

    `numbers` has a column for each, which runs from 0 to 1. All `twins` of a number show its bend, so they share it.
    """
    masses, pulls = rows.weights[:, None] * rows.curvatures, -rows.weights[:, None] * rows.gradients
    total, per_row = masses.sum(axis=0), rows.weights @ rows.weights
    pulls = pulls - masses * pulls.sum(axis=0) / total

    def covariance(first: Floats, second: Floats) -> Floats:
        return np.asarray((first * second).T @ masses - (first.T @ masses) * (second.T @ masses) / total)

    spread, drift = np.maximum(covariance(numbers, numbers), 1e-12 * total), numbers.T @ pulls
    knots = np.quantile(numbers, _KNOTS, axis=0)
    hinges = [np.maximum(numbers - each, 0) for each in knots]
    along = np.array([covariance(each, numbers) for each in hinges]) / spread
    information = np.maximum([covariance(each, each) for each in hinges] - along**2 * spread, 1e-12 * total)
    scores = np.array([each.T @ pulls for each in hinges]) - along * drift
    # Waves about a line count as noise too. They show in the blocks of rows that no bend explains.
    dispersion = rows.weights @ np.square(rows.gradients) / total + 1e-200
    waves = (
        _between_blocks(numbers, pulls, masses) - drift**2 / spread - (scores**2 / information).max(axis=0)
    )
    noise = per_row * dispersion + np.maximum(waves - _BLOCKS * per_row * dispersion, 0) / _WAVES
    # A bend is expected to be as large as the slope, or to explain as much as is left unexplained.
    prior, errors = np.square(slopes) + dispersion / spread, noise / information
    kept = prior / (prior + errors)
    bends = kept * scores / information
    # A target seldom follows a long tail in a straight line. In such a column, the median lies near one end.
    odds = np.clip(np.square(6 * (0.5 - np.abs(np.median(numbers, axis=0) - 0.5))), *_ODDS_OF_A_LINE)[:, None]
    evidences = (np.log(errors / (prior + errors)) + bends * scores / noise) / 2 - np.log(odds * len(_KNOTS))
    chances = softmax(np.concatenate([evidences, np.zeros_like(evidences[:1])]), axis=0)[:-1]
    changes, stretches = (
        np.sqrt(bends**2 + kept * errors),
        np.maximum(1 - knots, _SHORTEST_STRETCH)[..., None],
    )
    edge = slopes + (chances * bends * (1 - along)).sum(axis=0) / twins
    fadings = (chances * changes / stretches).sum(axis=0) / twins / (np.abs(edge) + 1e-100)
    variances = (chances * np.square(changes * (1 - along))).sum(axis=0) + noise / spread
    return End(
        edge,
        np.clip(fadings, _SLOWEST_FADING, 1 / _SLOWEST_FADING),
        np.sqrt(variances / twins),
        1 - chances.sum(axis=0),
    )


def _between_blocks(numbers: Floats, pulls: Floats, masses: Floats) -> Floats:
    """Give the sum of squares that a level for each block of rows would explain."""
    edges = np.quantile(numbers, np.arange(1, _BLOCKS) / _BLOCKS, axis=0, method="lower")
    blocks = (numbers > edges[:, None]).sum(axis=0).T
    inside = (blocks == block for block in range(_BLOCKS))
    return np.asarray(sum(np.square(each @ pulls) / (each @ masses + 1e-300) for each in inside))
