"""How much to smooth the pinball loss.

Smoothing adds a bias of the order of the width squared, and takes away variance of the order of the width. As in
Fasiolo and others (2021), the balance is a width that shrinks with the cube root of the rows. Its unit is the
spacing of the residuals around the quantile itself, since far from there a skewed distribution has another scale.
"""

import math

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import fitted_share

_WIDTH_PER_REACH = 0.8
_MANY_PARAMETERS = 15.0  # fewer have less variance to take away, so they get a narrower width
_TIED_SPACING = 0.05  # of the residuals' scale
_ROUNDING = 1e-9  # of the targets' scale


def smoothing_width(
    q: float, outputs: Floats, y: Floats, weights: Floats, effective_parameters: float
) -> float:
    """The standard deviation of the smoothing kernel, in the units of y."""
    shares, residuals = weights / weights.sum(), y - outputs
    reach = min(_hall_sheather(q, 1 / float(shares @ shares)), q / 2, (1 - q) / 2)
    # A fit draws about one row for each parameter onto its quantile, so the window must reach past those.
    fitted = fitted_share(weights, effective_parameters)
    window = reach + fitted
    low, high = max(q - window, q / 3), min(q + window, 1 - (1 - q) / 3)
    order = np.argsort(residuals)
    levels = np.cumsum(shares[order]) - shares[order] / 2
    bottom, middle, top = np.interp([low, q, high], levels, residuals[order])
    spacing = (top - bottom) / max(high - low - fitted, (high - low) / 2)
    # Tied residuals have no spacing. Outliers inflate the first of these scales, and a strong signal the second.
    spread = _spread(y)
    scale = min(float(shares @ np.abs(residuals - middle)), spread)
    # For rows that were left out, the number of parameters is not known.
    narrowing = (
        np.clip(effective_parameters / _MANY_PARAMETERS, 0.2, 1) ** (1 / 3) if effective_parameters else 1
    )
    width = _WIDTH_PER_REACH * narrowing * reach * max(spacing, _TIED_SPACING * scale)
    return float(max(width, _ROUNDING * spread, 1e-12 * abs(float(np.median(y)))))


def _hall_sheather(q: float, n_rows: float) -> float:
    """How far on either side of q to measure the spacing (Hall and Sheather, 1988)."""
    from scipy.special import ndtri

    z = float(ndtri(q))
    squared_density = math.exp(-(z**2)) / (2 * math.pi)
    return float((1.96**2 * 1.5 * squared_density / (2 * z**2 + 1) / n_rows) ** (1 / 3))


def _spread(y: Floats) -> float:
    """The median distance from the median, among the rows that are not tied with it. It is never 0."""
    distances = np.abs(y - np.median(y))
    return float(np.median(distances[distances > 0])) if distances.any() else abs(float(y[0])) or 1.0
