import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import modelsel as ms


def fit_peer(peer, estimator, X, y, weights=None):
    """Fit `peer`, whose decay is 1, at the estimator's kappa. Give its slopes in X's units, and its rows."""
    blocks = [pd.get_dummies(X[[name]], prefix_sep="=", dtype=float) for name in X]
    scales = [1 if name == "town" else np.cov(X[name], aweights=weights, ddof=0) ** 0.5 for name in X]
    divisors = np.repeat(scales * np.sqrt(estimator.results_[0].kappa), [block.shape[1] for block in blocks])
    rows = pd.concat(blocks, axis=1) / divisors
    return peer.fit(rows, y, sample_weight=weights).coef_ / divisors, rows


@pytest.mark.parametrize("weights", [None, np.arange(90) % 3 + 1.0], ids=["plain", "weighted"])
def test_coefficients_are_those_of_ridge_in_the_units_of_the_table(table, regressor, weights):
    X, y = table
    fitted = regressor().fit(X, y, sample_weight=weights)
    ridge = Ridge(alpha=90 if weights is None else weights.sum())
    slopes, rows = fit_peer(ridge, fitted, X, y, weights)
    assert list(fitted.coef_.index) == ["age", "town=Ayr", "town=Bude", "town=Cork", "dose", "noise"]
    assert_allclose(fitted.coef_, slopes, atol=1e-6)
    assert fitted.intercept_ == pytest.approx(ridge.intercept_, abs=1e-6)
    assert_allclose(fitted.predict(X), ridge.predict(rows), strict=True)


def test_several_outputs(table, regressor):
    X, y = table
    Y = np.column_stack([y, 5 - y + X["noise"]])
    fitted, ridge = regressor().fit(X, Y), Ridge(alpha=90)
    slopes, rows = fit_peer(ridge, fitted, X, Y)
    assert_allclose(fitted.coef_, slopes, atol=1e-6)
    assert_allclose(fitted.intercept_, ridge.intercept_, atol=1e-6)
    assert_allclose(fitted.predict(X), ridge.predict(rows), atol=1e-6, strict=True)


def test_counts(table, regressor):
    X, counts = table[0], np.random.default_rng(1).poisson(np.exp(table[1] / 4))
    fitted = regressor(loss="poisson", strategy=ms.strategy("lbfgs", shrink=1)).fit(X, counts)
    peer = PoissonRegressor(alpha=2, solver="newton-cholesky", tol=1e-12)
    slopes, rows = fit_peer(peer, fitted, X, counts)
    assert_allclose(fitted.coef_, slopes, rtol=1e-5)
    assert fitted.intercept_ == pytest.approx(peer.intercept_, abs=1e-5)
    assert_allclose(fitted.predict(X), peer.predict(rows), rtol=1e-5, strict=True)


@pytest.mark.parametrize("names", [["low", "high"], [False, True], ["low", "middle", "high"], [7, -1, 3]])
def test_classes(table, classifier, names):
    X, y = table
    noisy = y + np.random.default_rng(1).normal(size=90)
    labels = pd.Series(np.array(names)[pd.qcut(noisy, len(names), labels=False)])
    fitted = classifier(strategy=ms.strategy("lbfgs", shrink=1)).fit(X, labels)
    peer = LogisticRegression(C=1 / 180, solver="newton-cg", tol=1e-10)
    slopes, rows = fit_peer(peer, fitted, X, labels)
    assert_array_equal(fitted.classes_, peer.classes_)
    assert_allclose(fitted.coef_, slopes, rtol=1e-4, atol=1e-6)
    assert_allclose(fitted.intercept_, peer.intercept_, atol=1e-4)
    assert_allclose(fitted.predict_proba(X), peer.predict_proba(rows), atol=1e-5)
    assert_array_equal(fitted.predict(X), peer.predict(rows))


def test_a_model_without_a_bias_passes_through_the_origin(table, regressor):
    X, y = table[0][["age", "dose"]].to_numpy(), table[1]
    fitted = regressor(model=ms.Linear(bias=False)).fit(X, y)
    assert fitted.intercept_ == 0
    assert isinstance(fitted.coef_, np.ndarray)
    assert_allclose(fitted.predict(X), X @ fitted.coef_)


def test_only_a_linear_model_has_coefficients(table, regressor):
    fitted = regressor(strategy=ms.strategy("lbfgs", max_steps=1)).fit(*table)
    fitted.set_params(model=ms.MLP(hidden=(2,))).fit(*table)
    assert not hasattr(fitted, "coef_")
    assert not hasattr(fitted, "intercept_")


def test_relevance_is_the_change_when_a_column_is_set_to_its_mean(table, regressor, either_model):
    X, y = table[0].drop(columns="town"), table[1]
    weights = np.arange(90) % 3
    fitted = regressor(**either_model).fit(X, y, sample_weight=weights)
    at_mean = [fitted.predict(X.assign(**{name: np.average(X[name], weights=weights)})) for name in X]
    moves = at_mean - fitted.predict(X)
    changes = (moves - np.average(moves, axis=1, weights=weights, keepdims=True)) ** 2 @ weights
    assert list(fitted.relevance_.index) == list(X)
    assert_allclose(fitted.relevance_, changes / changes.sum(), atol=1e-12)


def test_the_relevance_of_a_category_covers_all_its_levels(table, regressor):
    X, y = table
    fitted = regressor().fit(X, y)
    parts = pd.get_dummies(X, prefix_sep="=", dtype=float) * fitted.coef_
    variances = np.array([parts.filter(like=name).sum(axis=1).var() for name in X])
    assert_allclose(fitted.relevance_, variances / variances.sum(), atol=1e-12)
    assert fitted.relevance_.idxmin() == "noise"
    assert f"relevance: age {fitted.relevance_['age']:.1%}" in fitted.summary()


def test_units_do_not_matter(table, regressor, either_model):
    X, y = table
    converted = X.assign(age=X["age"] * 1e9, dose=X["dose"] * 1e-7 + 1e-6)
    plain, other = regressor(**either_model).fit(X, y), regressor(**either_model).fit(converted, 1e4 * y + 5)
    assert_allclose((other.predict(converted) - 5) / 1e4, plain.predict(X), rtol=1e-4)
    assert_allclose(other.relevance_, plain.relevance_, atol=1e-4)
    assert_allclose(other.results_[0].validation_error, 1e8 * plain.results_[0].validation_error, rtol=1e-4)


def test_weights_are_repeats_of_rows_within_their_folds(table, regressor):
    X, y = table
    counts, folds = np.arange(90) % 4, np.arange(90) % 3
    rows = np.repeat(np.arange(90), counts)
    options = {"validation": LeaveOneGroupOut(), "strategy": ms.strategy("lbfgs", shrink=None, tol=1e-12)}
    weighted = regressor(**options).fit(X, np.where(counts, y, 1e6), sample_weight=counts, groups=folds)
    repeated = regressor(**options).fit(X.iloc[rows], y[rows], groups=folds[rows])
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-3)
    assert_allclose(weighted.relevance_, repeated.relevance_, atol=1e-4)


def test_groups_keep_copies_of_a_row_from_validating_each_other(regressor):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(15), 6)
    X, y = rng.normal(size=(15, 30))[patient], rng.normal(size=15)[patient]
    leaky = regressor(regularizer=ms.WeightDecay()).fit(X, y)
    honest = regressor(regularizer=ms.WeightDecay()).fit(X, y, groups=[f"patient {i}" for i in patient])
    assert leaky.results_[0].validation_error < 0.1 * y.var()
    assert honest.results_[0].validation_error > 0.5 * y.var()


def test_the_default_validation_suits_few_groups(table, regressor):
    assert regressor(validation=None).fit(*table, groups=np.arange(90) % 3).score(*table) > 0.9


def test_every_target_equal_to_three(table, regressor, either_model):
    fitted = regressor(**either_model).fit(table[0], np.full(90, 3))
    assert_allclose(fitted.predict(table[0]), 3)
    assert fitted.status_ is ms.Status.CONVERGED
    assert not fitted.relevance_.any()


def test_no_time_at_all_still_gives_a_model(table, regressor, either_model):
    fitted = regressor(**either_model, max_seconds=0).fit(*table)
    assert fitted.status_ is ms.Status.BUDGET
    assert fitted.score(*table) > 0.9


def test_clones_and_pickles_predict_the_same(table, regressor, either_model):
    X, y = table
    before = X.copy()
    fitted = regressor(**either_model).fit(X, y)
    assert_array_equal(clone(fitted).fit(X, y).predict(X), fitted.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))
    pd.testing.assert_frame_equal(X, before)


def test_it_is_cross_validated_in_a_pipeline(table, regressor):
    assert cross_val_score(make_pipeline(regressor()), *table, cv=3).min() > 0.9
