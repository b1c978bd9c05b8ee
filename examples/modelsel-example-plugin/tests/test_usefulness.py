import numpy as np
import pytest

import modelsel as ms


def distance(result, coefficients):
    """The excess error on new standard normal rows, for a true bias of 0."""
    return np.sum((result.weights - np.append(coefficients, 0)) ** 2)


def test_huber_beats_the_squared_loss_under_outliers(sparse):
    X, y, coefficients = sparse
    y[::10] += 30
    huber, squared = (ms.select(ms.Problem(X, y, loss=loss), "lbfgs") for loss in ("huber", "squared"))
    assert distance(huber, coefficients) < distance(squared, coefficients) / 5


def test_radial_basis_beats_a_linear_model_on_a_curved_target(curved):
    X, y = curved

    def error_on_new_rows(model):
        result = ms.select(ms.Problem(X[:80], y[:80], model, validation=ms.Holdout(0.3)), "lbfgs")
        return np.mean((result.predict(X[80:]) - y[80:]) ** 2)

    assert error_on_new_rows("radial-basis") < error_on_new_rows("linear") / 5


def test_pruning_takes_the_idle_input_first_and_radial_basis_then_ignores_it(curved):
    X, y = curved
    problem = ms.Problem(X, y, "radial-basis", validation=ms.Holdout(0.5))
    mask = ms.select(problem, ms.strategy("vobs", unit="input")).history[1].mask
    np.testing.assert_array_equal(mask, problem.layout.input != 1)
    result = ms.select(problem, "lbfgs", mask=mask, max_evaluations=1)
    np.testing.assert_array_equal(result.predict(X), result.predict(X * [1, -5]))


def test_weight_elimination_tunes_w0_and_beats_decay_on_sparse_coefficients(sparse):
    X, y, coefficients = sparse
    problem = ms.Problem(X, y, regularizer="weight-elimination")
    result, decay = ms.select(problem, "lbfgs"), ms.select(ms.Problem(X, y), "lbfgs")
    assert result.kappa[1] < problem.default_kappa[1] / 2
    # No penalty can be expected to beat a fit that is told which coefficients are 0.
    told = distance(ms.Problem(X, y).fit(0, np.append(coefficients != 0, True)), coefficients)
    assert distance(result, coefficients) - told < (distance(decay, coefficients) - told) / 2


@pytest.mark.parametrize("start", [0, 10])
def test_optuna_finds_the_minimum_that_the_gradient_finds(sparse, start):
    problem = ms.Problem(*sparse[:2])
    result = ms.select(problem, "optuna", kappa=start)
    assert result.validation_error < result.history[0].validation_error
    assert result.validation_error == pytest.approx(ms.select(problem, "lbfgs").validation_error, rel=0.01)


def test_optuna_follows_the_seed_of_the_problem(sparse):
    results = [ms.select(ms.Problem(*sparse[:2], seed=s), "optuna", max_evaluations=2) for s in (0, 0, 1)]
    first, again, other = (result.history[1].kappa[0] for result in results)
    assert first == again != other
