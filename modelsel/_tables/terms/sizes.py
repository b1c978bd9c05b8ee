"""How many knots a spline gets when the user does not say.

A basis that is too large costs time but hardly any accuracy, since the penalty decides the smoothness. One that
is too small biases the curve and its intervals. So a rough look at the target against the column is enough.
"""

import numpy as np
from scipy.special import chdtrc

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._tables.terms.splines import Spline

USUAL_SIZES = {1: 10, 2: 8, 3: 5}  # of each column's basis, by the number of columns
LARGEST_SIZE = 40

_BINS_PER_KNOT = 4
_ROUGH_FROM = 0.7  # of a basis: if its curves from here on are needed, it is too tight
_FALSE_ALARMS = 0.01
_MOST_ROWS = 100_000


def suited_spline(usual: Spline, x: Floats, targets: Floats, levels: Ints, most: int) -> Spline:
    """The `usual` one, doubled for as long as the target's means along x need its roughest curves."""
    spline, rows = usual, slice(None, None, 1 + (len(x) - 1) // _MOST_ROWS)
    while 2 * spline.size <= most and _needs_rough_curves(spline, x[rows], targets[rows], levels[rows]):
        if (larger := Spline.learn(x, 2 * spline.size, spline.period)).size == spline.size:
            break
        spline = larger
    return spline


def _needs_rough_curves(spline: Spline, x: Floats, targets: Floats, levels: Ints) -> bool:
    """A test of the bins' means against the smoother curves alone, with a fit for each level."""
    n_bins, x = _BINS_PER_KNOT * spline.size, spline.within_period(x)
    bins = levels * n_bins + spline.bins(x, n_bins)
    counts = np.bincount(bins)
    centres, *means = (np.bincount(bins, each) / np.maximum(counts, 1) for each in (x, *targets.T))
    heights, filled = np.column_stack(means), np.flatnonzero(counts)
    noise = np.square(targets - heights[bins]).sum(axis=0) / max(len(x) - len(filled), 1)
    n_smooth, misfit, freedom = round(_ROUGH_FROM * spline.size), np.zeros(len(noise)), 0
    for level in np.unique(filled // n_bins):
        own = filled[filled // n_bins == level]
        roots = np.sqrt(counts[own])[:, None]
        rough = np.linalg.qr(roots * spline(centres[own]))[0][:, n_smooth:]
        misfit += np.square(rough.T @ (roots * heights[own])).sum(axis=0)
        freedom += rough.shape[1]
    return bool(freedom and (chdtrc(freedom, misfit / np.maximum(noise, 1e-300)) < _FALSE_ALARMS).any())
