"""Intervals that follow the distribution of a loss."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modelsel as ms
from modelsel._inference.intervals.laws import Amounts, Counts

DRAWS = {
    "poisson": lambda means, rng: rng.poisson(means),
    "negative-binomial": lambda means, rng: rng.poisson(rng.gamma(2, means / 2)),
    "tweedie": lambda means, rng: rng.gamma(rng.poisson(np.sqrt(means)), np.sqrt(means)),
}


def rows(loss, days, rate, rng):
    X = pd.DataFrame({"x": rng.normal(size=len(days)), "days": days})
    return X, DRAWS[loss](rate * days * np.exp(0.4 * X["x"].to_numpy()), rng)


@pytest.mark.parametrize(
    "options", [{"terms": "x"}, {"candidates": ["linear", "additive"]}], ids=["terms", "blend"]
)
@pytest.mark.parametrize("rate", [0.01, 0.1])
@pytest.mark.parametrize("loss", DRAWS)
def test_intervals_hold_for_a_far_larger_exposure(loss, rate, options):
    rng = np.random.default_rng(0)
    model = ms.AdaptiveRegressor(loss=loss, exposure="days", random_state=0, **options)
    model.fit(*rows(loss, rng.integers(28, 32, 1500), rate, rng))
    X, y = rows(loss, np.full(4000, 365), rate, rng)
    lower, upper = model.predict_interval(X, 0.9).T
    assert 0.85 < np.mean((lower <= y) & (y <= upper)) < 0.96
    if loss != "tweedie":
        assert_array_equal([lower, upper], np.round([lower, upper]))


def test_counts_that_vary_more_than_the_poisson_loss_assumes_get_wider_intervals():
    rng = np.random.default_rng(0)
    model = ms.AdaptiveRegressor(loss="poisson", terms="x + exposure(days)")
    model.fit(*rows("negative-binomial", rng.integers(28, 32, 1500), 0.1, rng))
    X, y = rows("negative-binomial", np.full(4000, 365), 0.1, rng)
    lower, upper = model.predict_interval(X, 0.9).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("mean", [0.3, 4.0, 200.0])
def test_the_law_of_amounts_has_the_quantiles_of_a_compound_poisson_sum(mean):
    rng = np.random.default_rng(0)
    means = rng.lognormal(size=20_000)
    law = Amounts.learn(DRAWS["tweedie"](means, rng), means, np.full(20_000, 1 / 20_000), 1.5)
    y, levels = DRAWS["tweedie"](np.full(200_000, mean), rng), np.array([0.05, 0.5, 0.8, 0.95])
    assert_allclose(law.quantile(levels, np.full(4, mean)), np.quantile(y, levels), rtol=0.03, atol=0.01)


@pytest.mark.parametrize(
    ("law", "loss"), [(Counts(0.5), "negative-binomial"), (Amounts(1.5, 1, 1, 1), "tweedie")]
)
def test_scores_are_standard_normal_also_where_most_targets_are_0(law, loss):
    rng = np.random.default_rng(0)
    means = rng.lognormal(-1.5, 1, 50_000)
    scores = law.scores(DRAWS[loss](means, rng), means, rng)
    assert_allclose(np.quantile(scores, [0.05, 0.5, 0.95]), [-1.645, 0, 1.645], atol=0.03)


def test_intervals_for_a_huge_total_of_amounts_allow_for_the_error_of_its_mean():
    shares = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        model = ms.AdaptiveRegressor(loss=ms.Tweedie(1.5), terms="x + exposure(days)")
        model.fit(*rows("tweedie", rng.integers(28, 32, 300), 0.1, rng))
        X, y = rows("tweedie", np.full(300, 3e9), 0.1, rng)
        lower, upper = model.predict_interval(X, 0.9).T
        shares.append(np.mean((lower <= y) & (y <= upper)))
    assert np.mean(shares) > 0.75
