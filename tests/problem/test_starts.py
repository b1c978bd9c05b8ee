"""Starts from a vector of weights, and problems without validation rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.curves import Curve, noisy, peak

import modelsel as ms

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3)) + 5
Y = X[:, 0] - X[:, 1] + RNG.normal(size=40)


@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP(2)], ids=str)
def test_a_vector_is_used_as_given_however_poor_it_is(model):
    problem = ms.Problem(X, Y > 0, model, loss="logistic", validation=2)
    start = np.linspace(3, 9, problem.n_weights)
    mask = np.arange(problem.n_weights) > 0
    fits = [
        problem.fit(0.1, mask, start, max_steps=0),
        *problem.evaluate(0.1, mask, list(start), max_steps=0).fits,
    ]
    for fit in fits:
        assert_allclose(fit.weights, start * mask, atol=1e-12)
    assert start.flags.writeable


def test_the_start_of_a_search_decides_its_minimum():
    x = np.linspace(0, 100, 101)
    table, y = noisy(lambda x: peak(x, 3, 3, 25) + peak(x, 3, 3, 75), (), x)
    problem = ms.Problem(table, y, Curve(peak, (1, 4, 20)), validation=2)
    found = [ms.select(problem, "lbfgs", kappa=1e-9, start=start).weights[2] for start in (None, [1, 4, 70])]
    assert_allclose(found, [25, 75], atol=0.5)


def test_a_strategy_gets_the_start_as_a_fit():
    class Peek(ms.SelectionStrategy):
        def search(self, problem, run):
            assert_array_equal(run.start.weights, [1, 2, 3, 4])
            assert not run.start.converged
            run.record(problem.evaluate(run.kappa, run.mask, run.start))
            return ms.Status.CONVERGED

    assert ms.select(ms.Problem(X, Y), Peek(), start=[1, 2, 3, 4]).status is ms.Status.CONVERGED


def test_without_validation_rows_fit_works_and_evaluate_raises():
    problem = ms.Problem(X[:2], Y[:2], validation=None)
    assert problem.n_validation_rows == 0
    assert_allclose(problem.fit(0.1).weights, ms.Problem(X[:2], Y[:2], validation=2).fit(0.1).weights, 1e-12)
    with pytest.raises(ms.InputError, match="validation=None"):
        problem.evaluate(0.1)


@pytest.mark.parametrize(
    ("name", "same_as"), [("evidence", "evidence"), ("obs", "obs"), ("auto", "evidence")]
)
def test_strategies_that_need_no_validation_rows_work_without_them(name, same_as):
    result = ms.select(ms.Problem(X, Y, validation=None), name)
    assert_allclose(result.weights, ms.select(ms.Problem(X, Y), same_as).weights, rtol=1e-10)
    assert np.isnan(result.validation_error)
    assert "validation error " not in result.summary()


@pytest.mark.parametrize("name", ["lbfgs", "vobd", "mean-field"])
def test_the_others_refuse_before_any_training(name):
    steps = []
    with pytest.raises(ms.InputError, match="needs validation rows"):
        ms.select(ms.Problem(X, Y, validation=None), ["evidence", name], callback=steps.append)
    assert not steps


def test_resamples_have_no_validation_rows_either():
    pairs = ms.resample(ms.Problem(X, Y, validation=None), repeats=2)
    assert [problem.n_validation_rows for problem, _ in pairs] == [0, 0]
    assert not ms.compare(pairs, {"evidence": "evidence"}).summary()["failed"].any()
