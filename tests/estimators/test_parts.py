"""The estimators with parts that come from outside, and with the options of parts."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_series_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from support.curves import Gamma, amounts

import modelsel as ms
from modelsel._estimators.attributes import fitted_of


@pytest.mark.parametrize("bias", [True, False])
def test_subclasses_of_the_built_in_parts_take_the_same_path(table, regressor, bias):
    line, decay = (type("Mine", (base,), {}) for base in (ms.Linear, ms.WeightDecay))
    theirs = regressor(model=line(bias), regularizer=decay("input")).fit(*table)
    assert_series_equal(theirs.coef_, regressor(model=ms.Linear(bias)).fit(*table).coef_, check_exact=True)


@pytest.mark.parametrize("model", [ms.Linear(), None], ids=["linear", "blend"])
def test_a_loss_with_a_link_predicts_what_was_scored(model):
    (X, y, _), (new, _, mean) = amounts(120), amounts(300, seed=1)
    fitted = ms.AdaptiveRegressor(model, loss=Gamma(), random_state=0).fit(X, y)
    assert fitted.status_ is ms.Status.CONVERGED
    predictions, predictor = fitted.predict(new), fitted_of(fitted).predictor
    assert np.abs(np.log(predictions / mean)).mean() < (0.2 if model else 0.06)
    assert len(predictor.members) > 1 or model
    expected = mean / predictions - np.log(mean / predictions) - 1
    assert_allclose(predictor.losses(new, mean[:, None]), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["squared", "poisson"])
def test_a_loss_is_known_as_an_instance_as_well_as_by_name(name):
    instance = ms.Problem(np.eye(2), [1, 2], loss=name, validation=None).loss
    by_name, given = (get_tags(ms.AdaptiveRegressor(loss=each)).target_tags for each in (name, instance))
    assert given == by_name
    assert (given.positive_only, given.multi_output) == (name == "poisson", name == "squared")


@pytest.mark.parametrize("carried", [lambda each: each, clone, lambda each: pickle.loads(pickle.dumps(each))])
@pytest.mark.parametrize(("options", "sizes"), [({"unit": "weight"}, [7, 6, 5, 4, 3, 2, 1]), ({}, None)])
def test_an_explicit_unit_is_kept_and_none_means_whole_inputs(table, regressor, carried, options, sizes):
    fitted = carried(regressor(strategy=ms.strategy("vobs", **options))).fit(*table)
    path = [step.mask.sum() for step in fitted.results_[0].history]
    assert path == sizes if sizes else len(path) == 1 + table[0].shape[1]


@pytest.mark.parametrize(("options", "steps"), [({"unit": "weight"}, 7), ({}, 5)])
def test_that_survives_saving(table, regressor, tmp_path, options, steps):
    ms.save(regressor(strategy=ms.strategy("vobs", **options)).fit(*table), tmp_path / "model.json")
    assert len(ms.load(tmp_path / "model.json").fit(*table).results_[0].history) == steps


def test_a_nested_option_makes_a_new_part():
    net = ms.MLP(init="fan-in")
    estimator = ms.AdaptiveRegressor(net, strategy="lbfgs", validation=ms.Holdout())
    estimator.set_params(model__hidden=(3,), strategy__tol=0.1, validation__ratio=0.3)
    assert (estimator.model, net.hidden) == (ms.MLP((3,), init="fan-in"), (5,))
    assert (estimator.strategy, estimator.validation) == (ms.strategy("lbfgs", tol=0.1), ms.Holdout(0.3))
    assert estimator.get_params()["model__hidden"] == (3,)
    assert estimator.set_params(model__bias=False, model="linear").model == ms.Linear(bias=False)


def test_a_grid_search_over_nested_options_finds_the_better_one(table, regressor):
    X, y = table[0][["age", "dose"]], table[1] + 100
    grid = {"adaptiveregressor__model__bias": [False, True]}
    search = GridSearchCV(make_pipeline(regressor(model=ms.Linear(bias=False))), grid, cv=3).fit(X, y)
    assert_array_equal(search.predict(X), regressor().fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (ms.MLP(), {"model__hiden": 3}, "Did you mean 'hidden'"),
        (ms.MLP(), {"model__hidden": 0}, "at least 1"),
        (None, {"model__hidden": 3}, "model is None"),
        (None, {"modle__hidden": 3}, "Invalid parameter 'modle'"),
    ],
)
def test_a_bad_nested_option_is_named(model, change, message):
    with pytest.raises(ValueError, match=message):
        ms.AdaptiveRegressor(model).set_params(**change)
