import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modelsel as ms

BY_INPUT = ms.WeightDecay("input")


@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP(hidden=(2,))], ids=["linear", "net"])
@pytest.mark.parametrize("shrink", [None, 1])
def test_every_target_equal_to_three(data, tuner, model, shrink):
    problem = ms.Problem(data[0], np.full(60, 3), model, BY_INPUT, validation=2)
    result = ms.select(problem, tuner(shrink=shrink))
    assert (result.status, result.validation_error) == (ms.Status.CONVERGED, 0)
    assert_allclose(result.predict(data[0]), 3)


@pytest.mark.ci
@pytest.mark.parametrize("shrink", [None, 1])
def test_separable_classes(tuner, shrink):
    X = np.array([[-3], [-2], [-1], [1], [2], [3]])
    problem = ms.Problem(X, X[:, 0] > 0, loss="logistic", validation=3)
    result = ms.select(problem, tuner(shrink=shrink))
    assert result.status is ms.Status.CONVERGED
    assert np.isfinite([*result.weights, *(step.score for step in result.history)]).all()
    assert_allclose(result.predict(X), X[:, 0] > 0, atol=0.05)


def test_a_step_limit_equal_to_the_steps_needed(data, folds, tuner):
    problem = ms.Problem(*data, regularizer=ms.WeightDecay([0, 0, 0, 1, 1, 1]), validation=folds)

    def search(**limit):
        return ms.select(problem, tuner(**limit), kappa=1)

    free = search()
    needed = len(free.history) - 1
    enough, short = search(max_steps=needed), search(max_steps=needed - 1)
    assert (enough.status, short.status) == (ms.Status.CONVERGED, ms.Status.BUDGET)
    assert_array_equal(enough.kappa, free.kappa)
    assert_array_equal(short.kappa, free.history[-2].kappa)


def test_noise_free_targets_are_fitted(data, folds, name):
    X, y = data[0], data[0] @ np.arange(6)
    result = ms.select(ms.Problem(X, y, validation=folds), name)
    assert result.status is ms.Status.CONVERGED
    assert_allclose(result.predict(X), y, atol=1e-6)


@pytest.mark.parametrize("constant", [0, 7.3])
@pytest.mark.parametrize("by", ["shared", "input"])
def test_a_constant_column_changes_nothing(data, folds, name, by, constant):
    X, y = data[0][:, 2:], data[1]
    wider = np.column_stack([X, np.full(60, constant)])
    plain, padded = (
        ms.select(ms.Problem(each, y, regularizer=ms.WeightDecay(by), validation=folds), name, kappa=0.1)
        for each in (X, wider)
    )
    assert_allclose(padded.predict(wider), plain.predict(X), atol=1e-6)


def test_a_model_pruned_to_its_bias(data, name):
    result = ms.select(ms.Problem(*data), name, mask=[False] * 6 + [True])
    assert result.status is ms.Status.CONVERGED
    assert_allclose(result.predict(data[0]), data[1].mean())
