import itertools
import sys
import time
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import modelsel as ms

ESTIMATORS = [
    ms.AdaptiveRegressor(ms.Linear()),
    ms.AdaptiveRegressor(ms.Linear(), loss="poisson"),
    ms.AdaptiveClassifier(ms.Linear()),
]
LIMITED = [ms.AdaptiveRegressor(max_seconds=2), ms.AdaptiveClassifier(max_seconds=2)]


def expected_failures(estimator):
    reason = "Validation leaves out a weighted row whole, but the copies of a repeated row one at a time."
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:Some values lie far outside")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some values lie far outside")
@parametrize_with_checks(
    [ms.AdaptiveRegressor(), ms.AdaptiveClassifier()], expected_failed_checks=expected_failures
)
def test_the_estimator_checks_on_the_default_blend(estimator, check):
    check(estimator)


@pytest.mark.ci
@pytest.mark.filterwarnings("ignore:Some values lie far outside")
@parametrize_with_checks(
    [ms.AdaptiveRegressor(terms="auto"), ms.AdaptiveClassifier(terms="auto")],
    expected_failed_checks=expected_failures,
    xfail_strict=False,
)
def test_the_estimator_checks_with_terms(estimator, check):
    check(estimator)


@pytest.fixture
def steady_clock(monkeypatch):
    """A clock for modelsel that moves only when it is read, so that a limit cuts equal fits at equal points.

    Many checks compare two fits or ask for a score, and a real clock would fail them on a busy machine.
    Two of these seconds let the blend finish on small tables, and stop it among the candidates on larger ones.
    """
    readings = itertools.count(2**30)  # far from 0, so that deadlines round alike in every fit

    def now():
        return next(readings) / 1024

    for name, module in list(sys.modules.items()):
        if name.startswith("modelsel") and vars(module).get("time") is time:
            monkeypatch.setattr(module, "time", SimpleNamespace(time=now, perf_counter=now, monotonic=now))


@pytest.mark.ci
@pytest.mark.usefixtures("steady_clock")
@pytest.mark.filterwarnings("ignore:Some values lie far outside")
@parametrize_with_checks(LIMITED, expected_failed_checks=expected_failures)
def test_the_estimator_checks_on_the_default_blend_with_a_time_limit(estimator, check):
    check(estimator)


@pytest.mark.ci
@pytest.mark.usefixtures("steady_clock")
@pytest.mark.parametrize("estimator", LIMITED, ids=str)
def test_that_limit_cuts_a_blend_of_nets_short_at_the_same_point_each_time(estimator):
    X, y = make_friedman1(200, 5, noise=1, random_state=0)

    def fit(seconds):
        options = {"random_state": 0, "candidates": ["linear", "nets"], "max_seconds": seconds}
        return clone(estimator).set_params(**options).fit(X, y > 14)

    one = next(each for tenths in range(20, 0, -1) if (each := fit(tenths / 10)).status_ is ms.Status.BUDGET)
    other = fit(one.max_seconds)
    assert "% nets of" in one.summary()
    for ours, theirs in zip(one.results_, other.results_, strict=True):
        assert ours.seconds == theirs.seconds
        assert_array_equal(ours.weights, theirs.weights)


def test_a_grid_search_finds_the_better_setting(table, regressor):
    X, y = table
    grid = {"model": [ms.Linear(bias=False), ms.Linear()]}
    search = GridSearchCV(regressor(), grid, cv=3).fit(X[["age", "dose"]], y + 100)
    assert search.best_params_ == {"model": ms.Linear()}


def test_a_selector_keeps_the_relevant_columns(table, regressor):
    X, y = table[0].drop(columns="town"), table[1]
    for estimator in (regressor(), regressor(model=ms.MLP((2,)), strategy="auto")):
        selector = SelectFromModel(estimator, threshold=0.05).fit(X, y)
        assert list(selector.get_feature_names_out()) == ["age", "dose"]
