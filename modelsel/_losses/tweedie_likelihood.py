"""The likelihood of Tweedie's power p, from the series of Dunn and Smyth (2005).

A target is a sum of j gamma amounts of shape a = (2 - p) / (p - 1), where j is a Poisson count. With the
dispersion phi and half the deviance D, the log density of a target above 0 is S(m) - log y - D / phi, and the
log probability of 0 is -D / phi. Here m = y^(2 - p) / (phi (2 - p)) is about the likeliest j, and

    S(m) = log sum_j (m^(1 + a) a^a)^j / (j! Gamma(j a)) - (1 + a) m.

S reads a row only through log y, so narrow bins of log y stand in for the rows.
"""

import math

import numpy as np

from modelsel._interfaces.arrays import Floats

USUAL_POWER = 1.5
_POWERS = (1.01, 1.99)  # as in mgcv
_POWER_TOLERANCE = 1e-3
_BINS = 150
_ROWS_AT_ONCE = 2000
_TERMS = np.arange(-15.0, 16.0)[:, None]  # steps from the largest term
_STEP = 0.75  # of j's standard deviation: the sum of a smooth peak needs no finer one
_LOG_LARGE_COUNT = math.log(1e6)  # beyond it the saddlepoint approximation is the more accurate
_MOST_NEWTON_STEPS = 10
_SMALL_GAIN = 1e-5  # in the mean log likelihood
_PERFECT_FIT = 1e-12  # in the log mean


def logarithms(y: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(y)


def half_deviances(log_means: Floats, log_ratios: Floats, excesses: Floats, power: float) -> Floats:
    """Compute half the deviances from log(y / mean) and y / mean - 1, so that a near-perfect fit keeps its digits."""
    relative = excesses - np.expm1((2 - power) * log_ratios) / (2 - power)
    return np.asarray(np.exp((2 - power) * log_means) * np.maximum(relative, 0) / (power - 1))


def saturated_logs(log_y: Floats, precisions: Floats, power: float) -> Floats:
    """Give the log density of amounts above 0 that equal their means. `precisions` are one over the dispersions."""
    log_counts = (2 - power) * log_y + np.log(precisions / (2 - power))
    parts = (
        series(log_counts[at : at + _ROWS_AT_ONCE], power)[0] for at in range(0, len(log_y), _ROWS_AT_ONCE)
    )
    return np.asarray(np.concatenate([[], *parts]) - log_y)


def likeliest_power(log_means: Floats, y: Floats, shares: Floats, fitted: float) -> float:
    """Maximize the restricted likelihood over the dispersion and the power. `fitted` is the mean leverage."""
    from scipy.optimize import minimize_scalar

    log_y, is_positive = logarithms(y), y > 0
    log_ratios = log_y - log_means
    if not is_positive.any() or np.abs(log_ratios).max() < _PERFECT_FIT:
        return USUAL_POWER
    excesses, level = np.expm1(log_ratios), float(shares @ log_means)
    centres, masses = _binned(log_y[is_positive], shares[is_positive])
    # With mostly zeros, a larger correction would reward a dispersion without bound.
    fitted = min(fitted, 0.9 * float(masses.sum()))

    def misfit(power: float) -> float:
        deviance = float(shares @ half_deviances(log_means, log_ratios, excesses, power))
        # The restricted likelihood takes off half the log of the information, mean^(2 - p) / phi.
        return fitted / 2 * (2 - power) * level - _profile(centres, masses, deviance, power, fitted)

    return float(minimize_scalar(misfit, bounds=_POWERS, options={"xatol": _POWER_TOLERANCE}).x)


def _binned(values: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The mean value and the total share of each bin that is not empty."""
    bins = ((values - values.min()) * (_BINS / (np.ptp(values) or 1))).astype(np.intp)
    masses, sums = np.bincount(bins, shares), np.bincount(bins, shares * values)
    return sums[masses > 0] / masses[masses > 0], np.asarray(masses[masses > 0], dtype=np.float64)


def _profile(log_y: Floats, masses: Floats, deviance: float, power: float, fitted: float) -> float:
    """The most that the mean log likelihood reaches over the dispersion, by Newton's method in -log phi."""
    log_counts = (2 - power) * log_y - math.log(2 - power)
    log_precision, best = math.log((masses.sum() - fitted) / (2 * deviance)), -math.inf
    for _ in range(_MOST_NEWTON_STEPS):
        value, slope, curvature = series(log_counts + log_precision, power) @ masses
        scaled = deviance * math.exp(log_precision)
        value, slope = value - scaled - fitted / 2 * log_precision, slope - scaled - fitted / 2
        step = slope / max(scaled - curvature, scaled / 2)
        if slope * step < _SMALL_GAIN:
            return max(best, float(value + slope * step / 2))
        log_precision, best = log_precision + min(max(step, -1), 1), max(best, float(value))
    return best


def series(log_counts: Floats, power: float) -> Floats:
    """S and its first two derivatives in log m, as three rows."""

    shape, growth = (2 - power) / (power - 1), 1 / (power - 1)
    capped = np.minimum(log_counts, _LOG_LARGE_COUNT)
    counts = np.exp(capped)
    steps = np.maximum(np.floor(_STEP * np.sqrt(counts / growth)), 1)
    j = np.maximum(np.rint(counts), 1 - _TERMS[0] * (steps == 1)) + steps * _TERMS
    exists = j >= 1
    j = np.maximum(j, 1)
    logs = np.where(exists, j * (growth * capped + shape * math.log(shape)) - _log_gammas(j, shape), -np.inf)
    top = logs.max(axis=0)
    terms = np.exp(logs - top)
    total = terms.sum(axis=0)
    mean = (terms * j).sum(axis=0) / total
    variance = (terms * np.square(j - mean)).sum(axis=0) / total
    value = top + np.log(steps * total) - growth * counts + (log_counts - capped) / 2
    is_summed = log_counts <= _LOG_LARGE_COUNT
    slope = np.where(is_summed, growth * (mean - counts), 0.5)
    return np.array([value, slope, is_summed * growth * (growth * variance - counts)])


def _log_gammas(j: Floats, shape: float) -> Floats:
    """log(j! Gamma(j a)). Most bins need the same few j."""
    from scipy.special import gammaln

    if j.max() > j.size:
        return np.asarray(gammaln(j + 1) + gammaln(j * shape))
    every = np.arange(1, j.max() + 1)
    return np.asarray((gammaln(every + 1) + gammaln(every * shape))[j.astype(np.intp) - 1])
