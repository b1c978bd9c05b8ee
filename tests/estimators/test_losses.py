"""Losses with parameters of their own, on a truth that a linear model misses."""

import numpy as np
import pandas as pd
import pytest
from support.amounts import drawn
from support.outside import Waves

import modelsel as ms

NAMES = ["gamma", "tweedie", "negative-binomial", "quantile"]


def curved(name, n_rows=500, amplitude=1.5):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n_rows, 2))
    X -= X.mean(axis=0)  # as the estimators do, which would shift the phase of a wave
    signal = 1.5 + amplitude * np.sin(2 * X[:, 0])
    return X, drawn(name, rng, signal), signal


def check(model, name, X, signal):
    predicted = model.predict(X)
    assert np.sqrt(np.mean(((predicted if name == "quantile" else np.log(predicted)) - signal) ** 2)) < 0.2
    assert {result.loss for result in model.results_} == {model.loss_}
    # The linear model's estimates are a power of 1.6, a theta of 0.9 and a width of 0.35.
    if name == "tweedie":
        assert model.loss_.power == pytest.approx(1.3, abs=0.06)
    if name == "negative-binomial":
        assert model.loss_.theta == pytest.approx(4, rel=0.3)
    if name == "quantile":
        assert model.loss_.width < 0.12


@pytest.mark.ci
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("options", [{}, {"model": ms.MLP()}, {"strategy": "evidence"}], ids=str)
def test_the_estimate_is_that_of_the_model_that_fits(name, options):
    X, y, signal = curved(name)
    check(ms.AdaptiveRegressor(loss=name, **options).fit(X, y), name, X, signal)


@pytest.mark.ci
def test_a_blend_with_a_large_category_settles_its_loss():
    X, y, signal = curved("negative-binomial", 800)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(shop=[f"shop {row % 160}" for row in range(800)])
    check(ms.AdaptiveRegressor(loss="negative-binomial").fit(table, y), "negative-binomial", table, signal)


@pytest.mark.ci
def test_a_net_is_chosen_although_its_own_theta_gives_it_no_lower_an_error():
    X, y, _ = curved("negative-binomial", 200)
    model = ms.AdaptiveRegressor(loss="negative-binomial", strategy="evidence", validation=2).fit(X, y)
    assert "model: a net" in model.summary()


@pytest.mark.parametrize("name", NAMES)
def test_the_estimate_is_saved(name, tmp_path):
    X, y, _ = curved(name, 60)
    model = ms.AdaptiveRegressor(ms.Linear(), loss=name).fit(X, y)
    ms.save(model, tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    assert loaded.loss_ == model.loss_
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.ci
@pytest.mark.parametrize("name", NAMES)
def test_a_plugins_model_works(name):
    class StartedNearby(Waves):
        def initial_weights(self, X, n_outputs, rng):
            return np.array([2.0, 0, 0])

    X, y, signal = curved(name, amplitude=1)
    check(ms.AdaptiveRegressor(StartedNearby(), loss=name).fit(X, y), name, X, signal)
