"""scikit-learn's estimators as candidates of the blend."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import modelsel as ms


def by_name(last):
    steps = (OneHotEncoder(), ["town"]), ("passthrough", ["dose"])
    return make_pipeline(make_column_transformer(*steps), last)


@pytest.mark.parametrize("kind", [object, "category"])
def test_a_pipeline_gets_the_table_with_its_names_and_units(table, kind):
    X, y = table
    X, own = X.astype({"town": kind}), by_name(Ridge(1e-4))
    blend = ms.AdaptiveRegressor(candidates=[own]).fit(X, y)
    assert blend.shares_["Ridge"] == 1
    assert blend.predict(X) == pytest.approx(clone(own).fit(X, y).predict(X))
    assert not hasattr(own[-1], "coef_")
    with pytest.warns(UserWarning, match="not seen in training"):
        assert np.isfinite(blend.predict({"age": 50, "town": "Diss", "dose": None, "noise": 0})).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_gives_its_probabilities(table, n_classes):
    X, y = table
    y, own = pd.qcut(y, n_classes, list("cab")[:n_classes]).astype(str), by_name(LogisticRegression())
    blend = ms.AdaptiveClassifier(candidates=[own]).fit(X, y)
    assert blend.predict_proba(X) == pytest.approx(clone(own).fit(X, y).predict_proba(X), abs=1e-3)


def test_under_a_link_its_means_and_weights_count(table):
    X, y = table
    X, y, weights = X[["age"]].to_numpy(), y.round(), 1.0 + np.arange(90) % 2
    own = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
    blend = ms.AdaptiveRegressor(loss="poisson", candidates=[own]).fit(X, y, weights)
    assert blend.predict(X) == pytest.approx(clone(own).fit(X, y, weights).predict(X))


def test_one_that_takes_no_text_or_gaps_gets_numbers(table):
    X, y = table
    X = X.assign(noise=X["noise"].where(X.index > 5), day=pd.date_range("2024-01-01", periods=90)[::-1])
    blend = ms.AdaptiveRegressor(candidates=[LinearRegression()]).fit(X, y)
    assert blend.shares_["LinearRegression"] == 1
    assert blend.score(X, y) > 0.9


def test_it_earns_its_share_and_one_that_fails_is_dropped(table, tmp_path):
    X, y = table
    y = 5.0 * (abs(X["age"] - 50) > 7) + X["noise"] / 10
    blend = ms.AdaptiveRegressor(candidates=["linear", DecisionTreeRegressor(max_depth=2), Ridge(-1)])
    with pytest.warns(UserWarning, match="Ridge failed, so it has no share.*alpha"):
        blend.fit(X, y)
    assert blend.shares_["DecisionTreeRegressor"] > 0.7
    assert "The candidate Ridge failed, and was dropped. InvalidParameterError" in blend.summary()
    assert pickle.loads(pickle.dumps(blend)).predict(X) == pytest.approx(blend.predict(X))
    with pytest.raises(ms.InputError, match=r"DecisionTreeRegressor: a saved model holds only data.*pickle"):
        ms.save(blend, tmp_path / "model.json")
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize(
    ("kind", "candidate", "cause"),
    [
        (ms.AdaptiveRegressor, LogisticRegression(), "is a classifier"),
        (ms.AdaptiveClassifier, Ridge(), "is a regressor"),
        (ms.AdaptiveClassifier, LinearSVC(), "no predict_proba"),
        (ms.AdaptiveRegressor, OneHotEncoder(), "neither"),
    ],
)
def test_one_of_the_wrong_kind_is_refused(table, kind, candidate, cause):
    with pytest.raises(ms.InputError, match=cause):
        kind(candidates=["linear", candidate]).fit(table[0], table[1] > 9)
