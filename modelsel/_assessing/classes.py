"""How well a classifier's probabilities rank the test rows, and whether they can be taken at their word.

`probabilities` and `scores` have a column for each class, and `observed` holds each row's column.
"""

from typing import Any

import attrs
import numpy as np
from scipy.special import stdtrit

from modelsel._compare.intervals import UPPER_END, Mean, Units, worth
from modelsel._interfaces.arrays import Bools, Floats, Ints

_MOST_BINS = 10
_ROWS_PER_BIN = 20
_GRID = 100_001  # of true AUCs


@attrs.frozen(eq=False)
class Calibration:
    """Rows in bins by a predicted probability: the second class's of two, or else the likeliest class's.

    Attributes:
        predicted: Each bin's mean probability.
        observed: The share of each bin's rows in which that class came true.
        n_rows: How many rows each bin has.
        error: The mean distance between the two, which is known as the expected calibration error.
        by_chance: The mean of that error over test rows like these, if the probabilities were exactly right.
    """

    predicted: Floats
    observed: Floats
    n_rows: Ints
    error: float
    by_chance: float


def auc(scores: Floats, observed: Ints, weights: Floats, units: Ints) -> Mean | None:
    """Average each observed class's AUC against the rest. One class alone has none.

    The interval holds each true AUC from which the measured one lies within Student's reach. The variance at a true
    AUC is Newcombe's (2006), which stays honest near 1. It is scaled up where DeLong's, by units, is larger.
    """
    if len(present := np.unique(observed)) < 2:
        return None
    scored = [1] if scores.shape[1] == 2 else list(present)
    found = [_placements(scores[:, each], observed == each, weights) for each in scored]
    area, influences = (np.mean(each, axis=0) for each in zip(*found, strict=True))
    by_unit = Units.of(influences, weights, units)
    sizes = [[worth(weights[is_own]) for is_own in (observed == each, observed != each)] for each in scored]

    def variance(true: Any) -> Any:
        spread = (1 - true) / (2 - true) + true / (1 + true)
        return (
            sum(true * (1 - true) * (1 + ((m + n) / 2 - 1) * spread) / (m * n) for m, n in sizes)
            / len(sizes) ** 2
        )

    scale = max(by_unit.standard_error**2 / variance(area), 1) if 0 < area < 1 else 1
    reach = stdtrit(by_unit.freedom, UPPER_END) ** 2 * scale
    grid = np.union1d(np.linspace(0, 1, _GRID), area)
    held = grid[np.square(grid - area) <= reach * variance(grid)]
    return Mean(float(area), float(held.min()), float(held.max()))


def _placements(scores: Floats, is_own: Bools, weights: Floats) -> tuple[float, Floats]:
    """Give the AUC of one class, and each row's influence on it, of which the weighted mean is 0."""
    ranks = np.unique(scores, return_inverse=True)[1]
    own, others = (np.bincount(ranks, weights * each) / (weights @ each) for each in (is_own, ~is_own))
    # The share of the other side's rows that a row is in the right order with. A tie counts half.
    placed = np.where(is_own, (others.cumsum() - others / 2)[ranks], 1 - (own.cumsum() - own / 2)[ranks])
    area, share = np.average(placed[is_own], weights=weights[is_own]), np.average(is_own, weights=weights)
    return float(np.clip(area, 0, 1)), (placed - area) / np.where(is_own, share, 1 - share)


def calibration(probabilities: Floats, observed: Ints, weights: Floats) -> Calibration:
    """Compare probabilities with shares in bins that have equally many rows, as far as ties allow."""
    claimed = np.ones_like(observed) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    chances = probabilities[np.arange(len(observed)), claimed].clip(0, 1)
    n_bins = min(max(len(observed) // _ROWS_PER_BIN, 2), _MOST_BINS)
    edges = np.quantile(chances, np.arange(1, n_bins) / n_bins)
    bins = np.unique(edges.searchsorted(chances), return_inverse=True)[1]
    shares = weights / weights.sum()
    masses, expected, happened, variances = (
        np.bincount(bins, shares * each)
        for each in (1, chances, observed == claimed, shares * chances * (1 - chances))
    )
    return Calibration(
        predicted=expected / masses,
        observed=happened / masses,
        n_rows=np.bincount(bins),
        error=float(np.abs(happened - expected).sum()),
        by_chance=float(np.sqrt(2 / np.pi * variances).sum()),  # the mean size of a normal variable
    )
