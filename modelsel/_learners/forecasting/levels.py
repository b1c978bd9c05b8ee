"""The level of a series without seasons: the average of many Kalman filters, weighted by how they did in the past.

Each filter's series is the sum of a random walk, a slope that fades, a swing that fades, and noise of variance 1.
Time counts in usual steps between dates, and need not be regular.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._prediction.forecast import Level

_FILTERS = 256  # half as many gave about the same errors
_DURATIONS = 6  # few, since a saved level has a number for each
_SINGLE_DATES = 300  # earlier ones are pooled, the more the older they are, so that the time is bounded
_HORIZONS, _ORIGINS = 6, 150
# A filter's log weight is so much of its log likelihood, less so much of its log squared error from rolling origins.
# On 168 public series, halving the first or both changed the error by under 3%.
_TRUST_IN_LIKELIHOOD, _TRUST_IN_ORIGINS = 0.3, 8.0
_FIRST_SHARE = 0.05  # of the dates, whose mean is the level before them
_TINY = 1e-300


class Filters(NamedTuple):
    """For each filter: the variance of the walk's step, and the variances and durations of the slope and the swing."""

    walk: Floats
    slope: Floats
    slope_duration: Floats
    swing: Floats
    swing_duration: Floats

    def transitions(self, steps: Floats) -> tuple[Floats, Floats]:
        """Give the matrices that carry (walk, slope, swing) over so many steps, and the covariances that are added."""
        gone = steps[:, None] / self.slope_duration
        lost, left = -np.expm1(-gone), np.exp(-steps[:, None] / self.swing_duration)
        carry, added = np.zeros((2, *gone.shape, 3, 3))
        carry[..., 0, 0], carry[..., 0, 1] = 1, self.slope_duration * lost
        carry[..., 1, 1], carry[..., 2, 2] = 1 - lost, left
        # The slope is an Ornstein-Uhlenbeck process. Over a short time, the variance of its sum would lose its digits.
        summed = np.where(gone < 1e-3, 2 / 3 * gone**3, 2 * (gone - lost) - lost**2)
        added[..., 0, 0] = self.walk * steps[:, None] + self.slope * self.slope_duration**2 * summed
        added[..., 0, 1] = added[..., 1, 0] = self.slope * self.slope_duration * lost**2
        added[..., 1, 1], added[..., 2, 2] = self.slope * lost * (2 - lost), self.swing * (1 - left**2)
        return carry, added

    def predictions(self, states: Floats, steps: Floats) -> Floats:
        risen = -np.expm1(-steps[:, None] / self.slope_duration) * self.slope_duration
        left = np.exp(-steps[:, None] / self.swing_duration)
        return np.asarray(states[..., 0] + risen * states[..., 1] + left * states[..., 2])


class Filtered(NamedTuple):
    """The states after each date, their last covariance, and the errors at all later dates with their variances."""

    states: Floats
    covariance: Floats
    errors: Floats
    variances: Floats


class Tracked(NamedTuple):
    """The level, what was forecast for each date from the earlier ones, and the mean squared error of that."""

    level: Level
    forecasts: Floats
    error: float


def track(days: Floats, series: Floats, weights: Floats, lasting: float) -> Tracked:
    """Estimate the level of a series. Its trend fades within `lasting` times its span, at the latest."""
    step, pools = float(np.median(np.diff(days))), _pools(len(days))
    masses = np.bincount(pools, weights / weights.mean()).astype(float)
    times, means = (
        np.bincount(pools, weights * each) / np.bincount(pools, weights)
        for each in ((days - days[-1]) / step, series)
    )
    span = max(-times[0], len(days) - 1)
    durations = np.unique(np.append(np.geomspace(1.5, span, _DURATIONS), lasting * span))
    filters = _filters(span, durations)
    states, covariance, errors, variances = filtered(filters, times, means, masses)
    recency = softmax(times[1:] / span)
    noises = recency @ (errors**2 / variances) + _TINY
    likelihoods = -len(errors) / 2 * (np.log(noises) + recency @ np.log(variances))
    rolling = _rolling_errors(filters, states, times, means, masses)
    shares = softmax(_TRUST_IN_LIKELIHOOD * likelihoods - _TRUST_IN_ORIGINS * rolling)
    walks, slopes, swings = states[-1].T
    moves = (shares * slopes * filters.slope_duration) @ np.equal.outer(filters.slope_duration, durations)
    moves -= (shares * swings) @ np.equal.outer(filters.swing_duration, durations)
    horizons = np.geomspace(1, 2 * span, 2 * _HORIZONS)
    carry, added = filters.transitions(horizons)
    ahead = (carry @ covariance @ carry.swapaxes(2, 3) + added)[..., ::2, ::2].sum(axis=(2, 3))
    predictions = filters.predictions(states[-1], horizons)
    growth = (noises * ahead + np.square(predictions - (predictions @ shares)[:, None])) @ shares
    first = slice(max(int(_FIRST_SHARE * len(days)), 3))
    level = Level(
        first=float(np.average(series[first], weights=weights[first])),
        last=float(shares @ (walks + swings)),
        moves=moves,
        durations=durations * step,
        horizons=horizons * step,
        variances=np.maximum.accumulate(growth) - growth[0],
    )
    misses = errors @ shares
    return Tracked(level, (means - np.append(0, misses))[pools], float(recency @ misses**2))


def filtered(filters: Filters, times: Floats, series: Floats, weights: Floats) -> Filtered:
    """Run all filters at once. Nothing is assumed of the walk before the first date."""
    count = len(filters.walk)
    state, covariance = np.zeros((count, 3, 1)), np.zeros((count, 3, 3))
    state[:, 0], covariance[:, 1, 1] = series[0], filters.slope
    covariance[:, ::2, ::2] = filters.swing[:, None, None] * [[1, -1], [-1, 1]]
    covariance[:, 0, 0] += 1 / weights[0]
    steps, kinds = np.unique(np.diff(times), return_inverse=True)
    carries, added = filters.transitions(steps)
    backs, states, errors, variances = carries.swapaxes(2, 3).copy(), [state], [], []
    for kind, value, weight in zip(kinds, series[1:], weights[1:], strict=True):
        state, covariance = carries[kind] @ state, carries[kind] @ covariance @ backs[kind] + added[kind]
        shared = covariance[:, :, :1] + covariance[:, :, 2:]
        variances.append(shared[:, 0] + shared[:, 2] + 1 / weight)
        errors.append(value - state[:, 0] - state[:, 2])
        gains = shared / variances[-1][:, None]
        states.append(state := state + gains * errors[-1][:, None])
        covariance = covariance - gains * shared.swapaxes(1, 2)
    return Filtered(
        np.array(states)[..., 0], covariance, np.array(errors)[..., 0], np.array(variances)[..., 0]
    )


def _pools(count: int) -> Ints:
    """Number the pool of each date."""
    ages = np.arange(count)[::-1] / _SINGLE_DATES
    slots = np.round(_SINGLE_DATES * np.where(ages < 1, ages, 1 + np.log(np.maximum(ages, 1))))
    return np.unique(-slots, return_inverse=True)[1]


def _filters(span: float, durations: Floats) -> Filters:
    """Spread filters evenly from a constant level to one that follows every date."""
    # Multiples of the roots of primes fill a cube evenly, without a seed.
    draws = iter(np.sqrt([2, 3, 5, 7, 11, 13, 17])[:, None] * np.arange(1, _FILTERS + 1) % 1)

    def between(least: float, most: float) -> Floats:
        return np.asarray(least * (most / least) ** next(draws))

    def among(choices: Floats) -> Floats:
        return np.asarray(choices[(next(draws) * len(choices)).astype(int)])

    # The least walk is lost in the error of the mean, and the greatest follows every date. Slopes beyond these, which
    # are in proportion to the level's own steps, chased the last few rows of public series and of random walks.
    walk, swing = between(1 / span**2, 30), between(0.3, 100) * (next(draws) < 1 / 2)
    swing_duration = among(durations[: _DURATIONS // 2])
    slope = (walk + swing / swing_duration + 1 / span) * between(0.3 / span, 0.3) * (next(draws) < 3 / 4)
    return Filters(walk, slope, among(durations[1:]), swing, swing_duration)


def _rolling_errors(
    filters: Filters, states: Floats, times: Floats, series: Floats, weights: Floats
) -> Floats:
    """Give each filter's log squared error from many origins, averaged over horizons up to a quarter of the span."""
    logs, span = [], -times[0]
    for horizon in np.geomspace(1, max(span / 4, 2), _HORIZONS):
        ends = np.maximum(np.searchsorted(times, times + horizon - 0.5), np.arange(len(times)) + 1)
        # From the very first dates, every filter only guesses.
        origins = np.flatnonzero(ends < len(times))[min(len(times) // 5, 10) :]
        origins = origins[:: 1 + len(origins) // _ORIGINS]
        if len(ends := ends[origins]):
            errors = filters.predictions(states[origins], times[ends] - times[origins]) - series[ends, None]
            logs.append(np.log(np.average(errors**2, 0, weights[ends] * np.exp(times[ends] / span)) + _TINY))
    return np.asarray(np.mean(logs, axis=0))
