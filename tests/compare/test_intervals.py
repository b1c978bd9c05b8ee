"""The intervals, against SciPy and against losses whose mean is known."""

import numpy as np
import pytest
from scipy import stats

from modelsel._assessing.caveats import on_interval
from modelsel._compare.intervals import Units, loss_interval, share_interval, student_interval


def each_row(values):
    return Units(np.asarray(values, dtype=float), np.ones(len(values)))


def intervals(noise, n_test, draws):
    losses = np.square(noise.rvs((draws, 5 * n_test), random_state=0) - noise.mean())
    return [loss_interval(each_row(each[:n_test]), each_row(each[n_test:])) for each in losses]


@pytest.mark.parametrize(
    "noise", [stats.norm(), stats.lognorm(1), stats.t(3), stats.expon()], ids=lambda noise: noise.dist.name
)
def test_the_interval_of_forty_rows_covers_the_variance_of_the_noise(noise):
    assert np.mean([each.low <= noise.var() <= each.high for each in intervals(noise, 40, 100)]) >= 0.9


@pytest.mark.parametrize(("n_test", "most"), [(40, 1.3), (20_000, 1.1)])
def test_on_gaussian_noise_it_is_little_wider_than_the_exact_interval(n_test, most):
    low, high = n_test / stats.chi2(n_test).ppf([0.975, 0.025])
    widths = [
        (each.high - each.low) / each.value for each in intervals(stats.norm(), n_test, 2000 // n_test + 3)
    ]
    assert 0.9 < np.median(widths) / (high - low) < most


def test_the_training_rows_lend_their_shape_but_not_their_size():
    test, training = np.split(np.random.default_rng(0).exponential(size=200), [40])
    usual, small, skewed = (
        loss_interval(each_row(test), each_row(each)) for each in (training, 1e-6 * training, training**4)
    )
    assert (small.low, small.high) == pytest.approx((usual.low, usual.high))
    assert skewed.high > 2 * usual.high


def test_copies_in_one_group_count_once():
    values = np.random.default_rng(0).exponential(size=30)
    copied = Units.of(np.tile(values, 5), np.ones(150), np.tile(np.arange(30), 5))
    interval = student_interval(copied)
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_few_heavy_rows_tell_no_more_than_those_rows_alone():
    values = np.random.default_rng(0).exponential(size=1000)
    weights = np.where(np.arange(1000) % 10, 1e-9, 1)
    weighted = loss_interval(Units(values[:200], weights[:200]), Units(values[200:], weights[200:]))
    low, high = 40 / stats.chi2(40).ppf([0.975, 0.025])  # exact for 20 exponential losses
    assert weighted.value == pytest.approx(values[:200:10].mean())
    assert (weighted.high - weighted.low) / weighted.value == pytest.approx(high - low, rel=0.3)


@pytest.mark.parametrize(
    ("test", "training"),
    [
        ([0, 0], [0, 0]),
        ([0, 0], [1, 2]),
        ([0, 0, 5], [0] * 9),
        ([-3, -1, 2], [-4, 0]),
        ([1e-300, 1e140], [1, 2]),
    ],
)
def test_odd_losses_get_a_finite_interval_around_their_mean(test, training):
    interval = loss_interval(each_row(test), each_row(training))
    assert interval.value == pytest.approx(np.mean(test))
    assert -np.inf < interval.low <= interval.value <= interval.high < np.inf


def test_a_share_is_no_surer_than_its_heavy_rows_allow():
    weights = np.where(np.arange(100) < 10, 1, 1e-9)
    assert share_interval(np.zeros(100, bool), weights, np.arange(100)).high == pytest.approx(1 - 0.025**0.1)


@pytest.mark.parametrize(("noise", "n_test", "warned"), [(stats.norm(), 200, 0), (stats.lognorm(1), 10, 10)])
def test_rows_that_cannot_tell_the_error_get_a_warning(rows, noise, n_test, warned):
    test = rows(np.zeros(n_test))
    assert len([text for each in intervals(noise, n_test, 10) for text in on_interval(each, test)]) == warned
