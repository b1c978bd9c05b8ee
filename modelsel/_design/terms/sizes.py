"""How many knots a spline gets when the user does not say.

A basis that is too large costs time but hardly any accuracy, since the penalty decides the smoothness. One that
is too small biases the curve and its intervals. So a rough look at the target against the column is enough.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from modelsel._design.terms import series
from modelsel._design.terms.splines import Spline
from modelsel._interfaces.arrays import Floats, Ints

USUAL_SIZES = {1: 10, 2: 8, 3: 5}  # of each column's basis, by the number of columns
LARGEST_SIZE = 40

_N_BINS = 4 * LARGEST_SIZE
_ROUGH_FROM = 0.7  # of a basis: if its curves from here on are needed, it is too tight
_FALSE_ALARMS = 0.005
_LEAST_SCORE = 1.5
_MOST_ROWS = 100_000


def suited_size(usual: Spline, x: Floats, targets: Floats, levels: Ints) -> int:
    """Choose the size of the `usual` spline, or two or four times as much."""
    rows = slice(None, None, 1 + (len(x) - 1) // _MOST_ROWS)
    spectra = list(_spectra(usual, usual.within_period(x[rows]), targets[rows], levels[rows]))
    ends = [round(_ROUGH_FROM * size) for size in (usual.size, 2 * usual.size)]
    for size, band in (
        (LARGEST_SIZE, slice(LARGEST_SIZE, None)),
        (LARGEST_SIZE, slice(ends[1], LARGEST_SIZE)),
        (2 * usual.size, slice(*ends)),
    ):
        squares = np.concatenate([each[band] for each in spectra])
        if len(squares) and (chdtrc(len(squares), squares.sum(axis=0)) < _FALSE_ALARMS).any():
            return usual.size if _has_correlated_noise(usual, x, targets, levels) else size
    return usual.size


def _has_correlated_noise(usual: Spline, x: Floats, targets: Floats, levels: Ints) -> bool:
    """More knots would only follow such noise."""
    if targets.shape[1] > 1 or not series.may_be_times(x) or not (found := series.order_in_time(x, levels)):
        return False
    order, starts = found
    parts = zip(np.split(usual(x[order]), starts[1:]), np.split(targets[order, 0], starts[1:]), strict=True)
    residuals = np.concatenate([y - curves @ np.linalg.lstsq(curves, y)[0] for curves, y in parts])
    return series.correlation_score(residuals, starts) > _LEAST_SCORE and series.could_be_noise(
        residuals, starts
    )


def _spectra(usual: Spline, x: Floats, targets: Floats, levels: Ints) -> Iterator[Floats]:
    """For each level, give the squared parts of the bins' means along ever rougher curves, over the noise."""
    bins = levels * _N_BINS + usual.bins(x, _N_BINS)
    counts = np.bincount(bins)
    centres, *means = (np.bincount(bins, each) / np.maximum(counts, 1) for each in (x, *targets.T))
    heights, filled = np.column_stack(means), np.flatnonzero(counts)
    if len(x) < len(filled) + LARGEST_SIZE:  # too few rows share a bin to show the noise
        noise = np.square(np.diff(targets[np.lexsort([x, levels])], axis=0)).mean(axis=0) / 2
    else:
        noise = np.square(targets - heights[bins]).sum(axis=0) / (len(x) - len(filled))
    for level in np.unique(filled // _N_BINS):
        own = filled[filled // _N_BINS == level]
        waves = np.cos(np.pi * np.outer((own % _N_BINS + 0.5) / _N_BINS, np.arange(usual.size, LARGEST_SIZE)))
        roots = np.sqrt(counts[own])[:, None]
        curves = np.linalg.qr(roots * np.hstack([usual(centres[own]), waves]), mode="complete")[0]
        yield np.square(curves.T @ (roots * heights[own])) / np.maximum(noise, 1e-300)
