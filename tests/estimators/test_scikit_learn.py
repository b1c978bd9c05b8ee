import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import modelsel as ms

ESTIMATORS = [
    ms.AdaptiveRegressor(ms.Linear()),
    ms.AdaptiveRegressor(ms.Linear(), loss="poisson"),
    ms.AdaptiveClassifier(ms.Linear()),
]


def expected_failures(estimator):
    reason = "Validation leaves out a weighted row whole, but the copies of a repeated row one at a time."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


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
