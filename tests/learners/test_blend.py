import itertools
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss

import modelsel as ms
from modelsel._estimators.attributes import fitted_of
from modelsel._learners import boosting, stacking
from modelsel._losses.classification import Logistic
from modelsel._losses.regression import Squared


def saddle(n_rows, seed):
    """A product, which neither a linear model nor a curve per column can learn. The noise is 0.01."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 3)), columns=["a", "b", "noise"])
    return X, (3 * X["a"] * X["b"] + rng.normal(0, 0.1, n_rows)).to_numpy()


def fit(X, y, **options):
    return ms.AdaptiveRegressor(random_state=0, **options).fit(X, y)


@pytest.fixture(scope="module")
def blend():
    return fit(*saddle(80, 0))


def test_flexible_models_take_over_where_they_are_needed(blend):
    X, y = saddle(1000, 1)
    assert np.mean((blend.predict(X) - y) ** 2) < 0.03
    assert blend.summary().startswith("status: converged\nmodel: ")
    assert list(blend.shares_.index) == ["linear", "trees", "additive", "kernel", "nets"]
    assert blend.shares_[["kernel", "nets"]].sum() > 0.9
    assert blend.shares_.sum() == pytest.approx(1)
    assert blend.relevance_["noise"] < 0.01


def test_on_a_linear_truth_it_is_as_good_as_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 6))
    y = X @ rng.normal(size=6) + rng.normal(size=1100)
    ours, ridge = (
        np.mean((each.predict(X[100:]) - y[100:]) ** 2)
        for each in (fit(X[:100], y[:100]), RidgeCV().fit(X[:100], y[:100]))
    )
    assert ours < 1.05 * ridge


def test_a_trend_goes_on_outside_the_training_range():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 80)
    fitted = fit(x[:, None], 10 * x + np.cos(4 * np.pi * x) + rng.normal(0, 0.1, 80))
    assert_allclose(fitted.predict([[0.25], [0.5]]), [1.5, 6], atol=0.2)
    # Waves leave some doubt of the line, so a little of it fades, and the intervals allow for that.
    far = np.array([-0.8, 1.8])
    assert_allclose(fitted.predict(far[:, None]) - 5, 10 * far - 5, rtol=0.2)
    lower, upper = fitted.predict_interval(far[:, None]).T
    assert ((lower < 10 * far) & (10 * far < upper)).all()


def test_an_irrelevant_column_out_of_range_does_not_hand_over(blend):
    X, y = saddle(200, 1)
    assert np.mean((blend.predict(X.assign(noise=2.5)) - y) ** 2) < 0.1


def test_two_cores_give_the_same_digits(blend):
    X, y = saddle(80, 0)
    assert_array_equal(fit(X, y, n_jobs=2).predict(X), blend.predict(X))


def test_units_do_not_matter(blend):
    X, y = saddle(80, 0)
    converted = X * [1e6, 1e-5, 1] + [0, 1e-4, 300]
    assert_allclose((fit(converted, 1e3 * y + 7).predict(converted) - 7) / 1e3, blend.predict(X), atol=1e-3)


def test_rows_of_no_weight_have_no_say(blend):
    X, y = saddle(80, 0)
    wild = pd.concat([X, 50 * X[:20]])
    weighted = ms.AdaptiveRegressor(random_state=0).fit(wild, [*y, *[1e3] * 20], np.arange(100) < 80)
    assert_allclose(weighted.predict(X), blend.predict(X), atol=0.1)


def test_groups_keep_the_nets_from_being_paid_for_their_memory():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(20), 4)
    X, y = rng.normal(size=(20, 3))[patient], rng.normal(size=20)[patient]
    fitted = ms.AdaptiveRegressor(random_state=0).fit(X, y, groups=patient)
    assert min(result.validation_error for result in fitted.results_) > 0.7 * y.var()


def test_no_time_at_all_still_gives_a_model(table):
    fitted = fit(*table, max_seconds=0)
    assert fitted.status_ is ms.Status.BUDGET
    assert "no time for more" in fitted.summary()
    assert fitted.score(*table) > 0.9


@pytest.mark.ci
@pytest.mark.parametrize("ticks", [30, 300, 1000, 2000, 3000, 5000, 10_000])
def test_time_may_run_out_at_any_stage(monkeypatch, ticks):
    """A second passes with every thousand looks at the clock."""
    count = itertools.count()
    for name in ("time", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: next(count) / 1000)
    X, y = saddle(60, 0)
    fitted = fit(X, y + X["a"] + 5, max_seconds=ticks / 1000)
    assert time.time() < ticks / 1000 + 0.7
    assert "failed" not in fitted.summary()
    assert sum(member.share for member in fitted_of(fitted).predictor.members) == pytest.approx(1)
    assert fitted.predict(X).mean() == pytest.approx((y + X["a"]).mean() + 5, abs=0.2)


def test_classes_that_no_line_separates():
    X, y = make_moons(1100, noise=0.15, random_state=0)
    fitted, linear = (
        ms.AdaptiveClassifier(model, random_state=0).fit(X[:100], y[:100]) for model in (None, ms.Linear())
    )
    ours, theirs = (log_loss(y[100:], each.predict_proba(X[100:])) for each in (fitted, linear))
    assert ours < theirs / 2
    assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)


def test_counts_with_a_hump():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (150, 2))
    rates = 10 * np.exp(-(X[:, 0] ** 2))
    assert np.abs(fit(X, rng.poisson(rates), loss="poisson").predict(X) - rates).mean() < 0.5


def test_a_named_strategy_gets_one_model_and_says_which(table):
    fitted = fit(*table, strategy=ms.strategy("conjugate-gradient", max_steps=3), validation=3)
    assert len(fitted.results_) == 1
    assert "model: a linear model" in fitted.summary()


def test_shares_are_the_inverse_variances_of_independent_errors():
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(3, 4000, 1)) * np.sqrt([1, 3, 300])[:, None, None]
    shares = stacking.shares(Squared(), outputs, np.zeros((4000, 1)), np.ones(4000))
    assert_allclose(shares, [0.75, 0.25, 0], atol=0.02)


def test_shares_are_the_posterior_mean_that_sampling_gives():
    rng = np.random.default_rng(1)
    outputs, targets = (
        rng.normal(size=(3, 40, 1)) * np.array([1.0, 1.3, 2.0])[:, None, None],
        np.zeros((40, 1)),
    )
    draws = np.vstack([np.tile([1.0, 0, 0], (100_000, 1)), rng.dirichlet([1, 0.5, 0.5], 100_000)])
    misfits = np.square(draws @ outputs[:, :, 0]).sum(axis=1) / (3 * np.square(outputs).mean(axis=1).min())
    expected = np.average(draws, axis=0, weights=np.exp(misfits.min() - misfits))
    assert_allclose(
        stacking.shares(Squared(), outputs, targets, np.ones(40)), expected, atol=0.05
    )  # Laplace's error


def test_timid_probabilities_are_sharpened():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, (5000, 1))
    targets = (rng.logistic(size=logits.shape) < logits).astype(float)
    outputs = np.array([logits, logits]) / 1.5
    factor = stacking.confidence(
        Logistic(), outputs, 0 * logits, np.array([0.5, 0.5]), targets, np.ones(5000)
    )
    assert factor == pytest.approx(1.5, rel=0.06)


@pytest.mark.ci
def test_a_generous_limit_buys_more_rounds():
    X, y = saddle(150, 0)
    forests = (
        fitted_of(fit(X, y, candidates=["trees"], max_seconds=limit)).predictor.members[0].features[-1]
        for limit in (None, 1000)
    )
    usual, generous = (len(each.sizes) for each in forests)
    assert generous > 2 * usual


@pytest.mark.ci
def test_many_rows_give_the_same_digits_on_any_number_of_cores(monkeypatch):
    """The second pair of fits has LightGBM's own threads, as a very large table would."""
    X, y = saddle(4200, 0)
    for cells, candidates in ((1e9, None), (0, ["trees"])):
        monkeypatch.setattr(boosting, "_FEWEST_CELLS_FOR_THREADS", cells)
        one, two = (fit(X, y, n_jobs=count, candidates=candidates).predict(X) for count in (1, 2))
        assert_array_equal(one, two)
