"""A saved model gives away no training row, and no target."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import modelsel as ms
from modelsel._estimators.attributes import fitted_of


def salaries(n_rows=150):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.normal(size=(n_rows, 3)) * [10, 4, 6] + [45, 12, 38], columns=["age", "years", "hours"]
    )
    return X, 50_000 + 9000 * np.sin(X["age"] / 6) * X["years"] / 12 + rng.normal(0, 2000, n_rows)


def numbers_in(written):
    if isinstance(written, dict | list):
        return [
            x
            for each in (written.values() if isinstance(written, dict) else written)
            for x in numbers_in(each)
        ]
    return [written] if isinstance(written, float) else []


def saved(estimator, tmp_path):
    ms.save(estimator, tmp_path / "model.json")
    return ms.load(tmp_path / "model.json"), json.loads((tmp_path / "model.json").read_text())["model"]


@pytest.mark.parametrize(
    "estimator",
    [
        ms.AdaptiveRegressor(candidates=["linear", "kernel"], random_state=0),
        ms.AdaptiveRegressor(ms.Kernel(), strategy="evidence", random_state=0),
        ms.AdaptiveClassifier(candidates=["kernel"], random_state=0),
    ],
    ids=["blend", "named", "classes"],
)
def test_a_kernel_holds_no_row(estimator, tmp_path):
    X, y = salaries()
    loaded, _ = saved(estimator.fit(X, y > 50_000 if hasattr(estimator, "predict_proba") else y), tmp_path)
    predictor = fitted_of(loaded).predictor
    (member,) = (each for each in predictor.members if isinstance(each.model, ms.Kernel))
    rows = predictor.design.read(X)[0]
    for feature in member.features:
        rows = feature(rows)
    distances, among_rows = cdist(rows, member.model.points).min(axis=1), np.sort(cdist(rows, rows))[:, 1]
    # Points are hardly nearer to the rows than other rows are, and share no cell with them.
    assert np.median(distances) > 0.6 * np.median(among_rows)
    assert np.abs(rows[:, None] - member.model.points).min() > 1e-7


def test_the_seed_alone_does_not_tell_how_the_points_were_mixed():
    X = np.random.default_rng(0).normal(size=(8, 2))
    other = X.copy()
    other[X[:, 1].argmin(), 1] = 9
    first, second = (
        ms.Kernel().for_rows(each, np.arange(2), np.random.default_rng(0)).points[:, 0] for each in (X, other)
    )
    assert np.abs(first - second).min() > 1e-4


@pytest.mark.parametrize("loss", ["squared", "gamma", "tweedie"])
def test_no_target_follows_from_the_bounds_or_the_intervals(loss, tmp_path):
    """Without inputs that tell anything, a residual is a target less a constant."""
    X, y = salaries(60)
    y = np.random.default_rng(1).permutation(y.to_numpy())
    loaded, _ = saved(
        ms.AdaptiveRegressor(loss=loss, candidates=["trees"], random_state=0).fit(X, y), tmp_path
    )
    (member,), (noise,) = fitted_of(loaded).predictor.members, fitted_of(loaded).intervals.noises
    assert len(noise.quantiles.values) <= len(y) / 3
    highest = np.exp(member.ceiling) if member.floor is None else (5 * member.ceiling + member.floor) / 6
    assert abs(highest / y.max() - 1) > 1e-3


def test_no_target_is_written_in_the_file(tmp_path):
    X, y = salaries(60)
    _, written = saved(ms.AdaptiveRegressor(random_state=0).fit(X, y), tmp_path)
    assert np.abs(np.array(numbers_in(written))[:, None] / y.to_numpy() - 1).min() > 1e-7
