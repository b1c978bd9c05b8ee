"""Telling noise that is correlated along a column of times from a curve that needs more knots.

A curve has only slow waves. Correlated noise shows in the quick ones too, whose power goes on falling.
"""

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints

_FEWEST_ROWS = 20
_SLOW_WAVES, _ROWS_PER_WAVE = 40, 5  # as many as a spline can follow
_ABOVE_A_WALK = 5.0
_GLANCED, _FINEST_GRID = 1000, 5  # rows; and points of a grid for each row


def may_be_times(values: Floats) -> bool:
    """Tell at a glance whether the values could lie on a grid. That spares sorting those that cannot."""
    gaps = np.diff(np.unique(values[:_GLANCED]))
    return bool(len(gaps) and np.ptp(values) < _FINEST_GRID * len(values) * gaps.min())


def order_in_time(times: Floats, series: Ints) -> tuple[Ints, Ints] | None:
    """If each series has one row at each of about evenly spaced times, give the rows' order and the series' starts."""
    if len(times) < _FEWEST_ROWS or np.isnan(times).any():
        return None
    order = np.lexsort([times, series])
    follows = np.diff(series[order]) == 0
    gaps = np.diff(times[order])[follows]
    if len(gaps) < _FEWEST_ROWS - 1 or not 0 < gaps.min() * 1.15 >= np.median(gaps):
        return None
    return order, np.append(0, 1 + np.flatnonzero(~follows))


def correlation_score(residuals: Floats, starts: Ints) -> float:
    """Give a standard normal score for the correlation of neighbours, apart from the waves that a curve could have."""
    if len(residuals) < _FEWEST_ROWS * len(starts):  # short series leave no room for curves of their own
        products = np.delete(residuals[1:] * residuals[:-1], starts[1:] - 1)
        return float(products.sum() / (np.linalg.norm(products) or 1))
    quick = [_spectrum(each)[1:] for each in np.split(residuals, starts[1:]) if len(each) >= _FEWEST_ROWS]
    powers = np.concatenate([power / (power.mean() or 1) for power, _ in quick])
    cosines = np.concatenate([cosine - cosine.mean() for _, cosine in quick])
    return float(powers @ cosines / np.sqrt(2 * cosines @ cosines))


def could_be_noise(residuals: Floats, starts: Ints) -> bool:
    """Tell whether the slow waves are no stronger than a random walk would make them, given the quick ones."""
    spectra = [_spectrum(each) for each in np.split(residuals, starts[1:]) if len(each) >= _FEWEST_ROWS]
    return all(
        slow.mean() < _ABOVE_A_WALK * np.mean(quick * (1 - cosines)) for slow, quick, cosines in spectra
    )


def _spectrum(series: Floats) -> tuple[Floats, Floats, Floats]:
    """Give the slow waves' power over a random walk's, and then the quick ones' power and their angles' cosines."""
    from scipy.fft import dct

    powers, cosines = (
        np.square(dct(series, norm="ortho")),
        np.cos(np.pi * np.arange(len(series)) / len(series)),
    )
    count = min(_SLOW_WAVES, len(series) // _ROWS_PER_WAVE)
    return (powers * (1 - cosines))[:count], powers[count:], cosines[count:]
