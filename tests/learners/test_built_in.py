"""Each built-in candidate by itself."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import modelsel as ms
from modelsel._estimators.attributes import fitted_of
from modelsel._learners import additive
from modelsel._learners.boosting import Grown
from modelsel._learners.tree_export import as_forest

FLEXIBLE = ["additive", "trees", "kernel", "nets"]


def hump(n_rows, seed):
    """A table with a category and gaps, and a curve that no line fits."""
    rng = np.random.default_rng(seed)
    x, kind = rng.uniform(-2, 2, n_rows), rng.choice(["a", "b", "c"], n_rows)
    other = np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows))
    return (
        pd.DataFrame({"x": x, "kind": kind, "other": other}),
        2 * np.exp(-(x**2)) + 0.5 * (kind == "b"),
        rng,
    )


@pytest.mark.parametrize("name", FLEXIBLE)
@pytest.mark.parametrize(
    "loss",
    [
        "squared",
        *(pytest.param(each, marks=pytest.mark.ci) for each in ("poisson", "gamma", "quantile", "outputs")),
    ],
)
def test_each_finds_a_curve_under_each_loss(name, loss):
    (X, truth, rng), (new, expected, _) = hump(400, 0), hump(300, 1)
    y, expected = {
        "squared": (truth + rng.normal(0, 0.2, 400), expected),
        "quantile": (truth + rng.laplace(0, 0.2, 400), expected),
        "poisson": (rng.poisson(3 * np.exp(truth)), 3 * np.exp(expected)),
        "gamma": (rng.gamma(25, np.exp(truth) / 25), np.exp(expected)),
        "outputs": (np.c_[truth, -truth] + rng.normal(0, 0.2, (400, 2)), np.c_[expected, -expected]),
    }[loss]
    fitted = ms.AdaptiveRegressor(loss=loss.replace("outputs", "squared"), candidates=[name], random_state=0)
    assert fitted.fit(X, y).shares_.to_dict() == {name: pytest.approx(1)}
    assert np.mean((fitted.predict(new) - expected) ** 2) < 0.06 * expected.var(axis=0).mean()


@pytest.mark.ci
@pytest.mark.parametrize("name", FLEXIBLE)
def test_each_tells_three_classes_apart(name):
    (X, truth, _), (new, expected, _) = hump(200, 0), hump(300, 1)
    fitted = ms.AdaptiveClassifier(candidates=[name], random_state=0).fit(X, np.digitize(truth, [0.7, 1.5]))
    assert fitted.shares_[name] == pytest.approx(1)
    assert fitted.score(new, np.digitize(expected, [0.7, 1.5])) > 0.88


@pytest.mark.ci
def test_trees_that_correct_the_additive_model_predict_their_sum(monkeypatch):
    monkeypatch.setattr(additive, "_FEWEST_ROWS_TO_CORRECT", 100)
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1500, 6))
    truth = np.sin(7 * X).sum(axis=1) + X[:, 0] * X[:, 1]
    fitted = ms.AdaptiveRegressor(candidates=["trees"], random_state=0)
    fitted.fit(X[:1000], truth[:1000] + rng.normal(0, 0.1, 1000))
    assert sum(member.share for member in fitted_of(fitted).predictor.members if member.base) > 0.8
    assert np.mean((fitted.predict(X[1000:]) - truth[1000:]) ** 2) < 0.5 * np.var(X[:, 0] * X[:, 1])


@pytest.mark.parametrize("n_classes", [1, 3])
def test_a_forest_predicts_what_lightgbm_does(n_classes):
    """With gaps that training saw and did not see, new levels, values on a threshold, and 64 leaves."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(2000, 2)).round(1), rng.integers(20, size=(2000, 2))])
    y = np.sin(3 * X[:, 0]) * X[:, 1] + np.cos(X[:, 2] ** 2) + rng.normal(size=2000)
    X[::7, 0] = np.nan
    task = {"objective": "multiclass", "num_class": 3} if n_classes > 1 else {}
    options = {"num_leaves": 64, "min_data_in_leaf": 2, "verbose": -1, "num_threads": 1, **task}
    data = lightgbm.Dataset(X, np.digitize(y, [-1, 1]) if task else y, categorical_feature=[2])
    booster = lightgbm.train(options, data, 270 // n_classes)
    forest = as_forest(Grown(booster, 261 // n_classes), np.zeros(n_classes))
    new = X[:300].copy()
    new[::5, 1], new[::11, 2], new[1::11, 2], new[:50, 3] = (
        np.nan,
        np.nan,
        25,
        forest.thresholds[forest.columns == 3][:50],
    )
    for rows in (new, new[:1], new[1:2]):
        expected = booster.predict(rows, num_iteration=261 // n_classes, raw_score=True)
        assert_allclose(forest(rows), expected.reshape(len(rows), -1), atol=1e-5)
    assert forest.sizes.max() == 64
