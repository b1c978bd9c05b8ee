"""The filters and the seasons behind a forecast, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from modelsel._design.design import Calendar
from modelsel._learners.forecasting.levels import Filters, filtered, track
from modelsel._learners.forecasting.seasons import fit_seasons


def covariance(times, walk, slope, slope_duration, swing, swing_duration):
    """Of the sum of a random walk, a summed Ornstein-Uhlenbeck process and a plain one, from the time 0."""
    apart, first = np.abs(times[:, None] - times), np.minimum.outer(times, times)
    fading = np.exp(-times / slope_duration)
    ends = fading[:, None] + fading - np.exp(-apart / slope_duration) - 1
    summed = slope * slope_duration * (2 * first + slope_duration * ends)
    return walk * first + summed + swing * np.exp(-apart / swing_duration)


@pytest.mark.parametrize(
    "settings", [(0.5, 0.2, 4.0, 2.0, 1.5), (0.01, 1.0, 5000.0, 0.0, 2.0), (3.0, 0, 2.0, 1, 9.0)]
)
def test_a_filter_predicts_as_the_gaussian_process_does_at_irregular_times(settings):
    rng = np.random.default_rng(0)
    times = np.append(0, rng.exponential(size=30).cumsum())
    y, weights = rng.normal(size=31).cumsum(), rng.uniform(0.3, 3, 31)
    filters = Filters(*np.array(settings)[:, None])
    found = filtered(filters, times, y, weights)
    # The level at the start is unknown, and differences from the first value do not depend on it.
    differences = np.eye(31)[1:] - np.eye(31)[0]
    factor = np.linalg.cholesky(
        differences @ (covariance(times, *settings) + np.diag(1 / weights)) @ differences.T
    )
    errors = factor.diagonal() * np.linalg.solve(factor, differences @ y)
    assert_allclose(found.errors[:, 0], errors, atol=1e-5)
    assert_allclose(found.variances[:, 0], factor.diagonal() ** 2, rtol=1e-5)
    ahead = filters.predictions(found.states[-2], np.diff(times)[-1:])
    assert ahead.item() == pytest.approx(y[-1] - errors[-1], abs=1e-5)


def level_of(y):
    return track(np.arange(len(y), dtype=float), y, np.ones(len(y)), 100.0).level


def test_the_variance_of_a_random_walk_grows_by_that_of_a_step():
    rng, ahead = np.random.default_rng(0), np.array([11.0, 41.0])
    variances = [level_of(2 * rng.normal(size=400).cumsum()).doubt(ahead) ** 2 for _ in range(5)]
    assert_allclose(np.median(variances, axis=0), 4 * (ahead - 1), rtol=0.35)


def test_noise_keeps_its_mean_and_adds_little_doubt():
    y = np.random.default_rng(0).normal(5, 1, 400)
    level, ahead = level_of(y), np.array([1.0, 100.0])
    assert_allclose(level(ahead), y.mean(), atol=0.15)
    assert level.doubt(ahead)[1] < 0.4


def test_a_trend_goes_on_only_if_the_past_supports_it():
    steps, noise, ahead = np.arange(400), np.random.default_rng(0).normal(size=400), np.array([200.0])
    assert level_of(steps / 10 + noise)(ahead).item() == pytest.approx(59.9, abs=1)
    zigzag = np.abs((steps + 1) % 40 - 20) + noise  # it ends at 20, rising by 1 a step
    assert 0 < level_of(zigzag)(ahead).item() < 30


def test_seasons_that_drift_are_those_of_the_end():
    days = np.arange(1400.0)
    size, wave = 1 + days / 700, np.sin(2 * np.pi * days / 7)
    y = size * wave + np.random.default_rng(0).normal(0, 0.3, 1400) + days / 100
    found = fit_seasons(Calendar("when", 0, 0, 1399, "", {"weekly": 3}), days, y, np.ones(1400), np.inf)
    assert_allclose(found.seasons(days[:7] + 1400), 3 * wave[:7], atol=0.2)
