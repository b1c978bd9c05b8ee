"""Categories with too many levels for a dense matrix, and sparse matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from support.rows import training_rows

import modelsel as ms
from modelsel._learners.effects import cross_fitted, linear_model
from modelsel._learners.inputs import Summary

pytestmark = pytest.mark.filterwarnings("ignore:These levels were not seen")


def shops(n_rows, n_shops, seed=0, shape=lambda x, effect: x + effect):
    """The table, a target with noise of 0.5, and each row's true effect."""
    rng = np.random.default_rng(seed)
    x, codes = rng.normal(size=n_rows), rng.integers(n_shops, size=n_rows)
    effects = np.random.default_rng(99).normal(size=n_shops)[codes]
    X = pd.DataFrame({"x": x, "shop": [f"s{code}" for code in codes]})
    return X, shape(x, effects) + rng.normal(0, 0.5, n_rows), effects


def test_a_large_category_is_a_random_effect_and_is_never_dense():
    X, y, _ = shops(12_000, 3000)
    tracemalloc.start()
    fitted = ms.AdaptiveRegressor(ms.Linear(), random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 12_000 * 3000 / 5
    # The best linear unbiased predictor, from the true variances.
    rests = (y - X["x"]).groupby(X["shop"])
    best = rests.sum() / (rests.count() + 0.25)
    assert np.std(fitted.coef_["shop=" + best.index].to_numpy() - best) < 0.03
    assert 12_000 * fitted.results_[0].kappa[1] == pytest.approx(0.25, rel=0.1)
    assert fitted.predict(pd.DataFrame({"x": [0], "shop": ["new"]})) == pytest.approx(fitted.intercept_)


def test_the_relevance_of_a_category_is_about_its_mean_even_if_one_level_has_most_rows():
    X, y, _ = shops(3000, 600)
    usual = np.arange(3000) % 10 > 0
    X.loc[usual, "shop"], y[usual] = "main", X["x"][usual] + 3
    fitted = ms.AdaptiveRegressor(ms.Linear(), random_state=0).fit(X, y)
    parts = np.var([fitted.coef_["x"] * X["x"], fitted.coef_["shop=" + X["shop"]].to_numpy()], axis=1)
    assert_allclose(fitted.relevance_, parts / parts.sum())


@pytest.mark.parametrize("validation", [None, ms.Holdout(0.3)], ids=["folds", "hold-out"])
def test_the_effect_that_a_net_reads_does_not_hold_the_rows_own_target(validation):
    X, y, _ = shops(600, 200)
    estimator = ms.AdaptiveRegressor(validation=validation, random_state=0)
    (linear,) = linear_model(training_rows(estimator, X, y)).results

    def outputs_and_effects(target):
        rows = training_rows(estimator, X, target)
        inputs, outputs = cross_fitted(rows, linear, Summary.for_net(rows))
        return outputs[:, 0], inputs.X[:, 1] / inputs.effects.factors[inputs.effects.starts[1]]

    before = outputs_and_effects(y)
    for row in range(4):
        for old, new in zip(before, outputs_and_effects(y + 5 * (np.arange(600) == row)), strict=True):
            assert new[row] == pytest.approx(old[row], abs=1e-9)
            assert np.abs(new - old).max() > 0.3


def test_the_default_model_learns_how_a_large_category_acts_with_a_number():
    (X, y, _), (new, truth, _) = (shops(1200, 120, seed, lambda x, e: e + np.tanh(x) * e) for seed in (0, 1))
    blend, linear = (ms.AdaptiveRegressor(model, random_state=0).fit(X, y) for model in (None, ms.Linear()))
    assert np.var(blend.predict(new) - truth) < 0.65 * np.var(linear.predict(new) - truth)
    assert blend.kept_.all()


def test_a_net_can_keep_and_prune_such_a_category():
    X, y, effects = shops(500, 110)
    short = ms.strategy("evidence", max_steps=3)
    for keep, kept in [((), [True, False]), (["shop"], [True, True])]:
        pruning = ms.strategy("vobs", unit="input", keep=keep, choose="one-se")
        net = ms.AdaptiveRegressor(ms.MLP((2,)), strategy=[short, pruning], validation=2, random_state=0)
        assert list(net.fit(X, y - effects).kept_) == kept
        assert net.results_[0].kappa_names[:2] == ("x", "shop")


def test_levels_that_are_the_groups_tell_a_net_nothing():
    X, y, _ = shops(400, 110)
    net = ms.AdaptiveRegressor(ms.MLP((2,)), random_state=0).fit(X, y, groups=X["shop"])
    assert net.relevance_.to_dict() == {"x": 1, "shop": 0}


def test_several_classes_and_leave_one_out_work_too():
    X, y, _ = shops(700, 110)
    classes = np.digitize(y, [-0.7, 0.7])
    assert (
        ms.AdaptiveClassifier(ms.Linear(), validation=2, random_state=0).fit(X, classes).score(X, classes)
        > 0.75
    )
    assert ms.AdaptiveRegressor(ms.Linear(), validation="loo").fit(X, y).score(X, y) > 0.85


@pytest.mark.ci
def test_a_tf_idf_pipeline():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    texts = [
        " ".join([*(f"w{each}" for each in rng.integers(150, size=4)), ["bad", "good"][label]]) for label in y
    ]
    pipeline = make_pipeline(TfidfVectorizer(), ms.AdaptiveClassifier(random_state=0)).fit(
        texts[:300], y[:300]
    )
    assert pipeline.score(texts[300:], y[300:]) == 1
    assert set(pipeline[0].get_feature_names_out()[pipeline[1].relevance_.nlargest(2).index]) == {
        "bad",
        "good",
    }


@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP((1,))], ids=str)
def test_the_relevance_in_a_sparse_matrix_is_that_of_setting_a_column_to_0(regressor, model):
    rng = np.random.default_rng(0)
    X = 3 * rng.random((60, 101)) * (rng.random((60, 101)) < 0.05)
    short = ms.strategy("lbfgs", max_steps=1)
    fitted = regressor(model=model, strategy=short).fit(csr_array(X), X[:, :9].sum(axis=1))
    changes = [
        np.mean((fitted.predict(X * (1 - unit)) - fitted.predict(csr_array(X))) ** 2) for unit in np.eye(101)
    ]
    assert_allclose(fitted.relevance_, changes / np.sum(changes), atol=1e-9)


def test_a_sparse_matrix_is_a_ridge_regression_of_its_columns_as_they_are(regressor):
    rng = np.random.default_rng(0)
    X = csr_array(rng.random((80, 150)) * (rng.random((80, 150)) < 0.05))
    y = X @ rng.normal(size=150) + rng.normal(0, 0.1, 80)
    fitted = regressor().fit(X, y)
    peer = Ridge(alpha=80 * fitted.results_[0].kappa[0]).fit(X.toarray(), y)
    assert_allclose([*fitted.coef_, fitted.intercept_], [*peer.coef_, peer.intercept_], atol=1e-7)
