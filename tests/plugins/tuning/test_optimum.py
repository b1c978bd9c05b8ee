"""The strategies against searches that use neither modelsel's errors nor its gradients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import modelsel as ms

PAIRS = ms.WeightDecay([0, 0, 1, 1, 2, 2])
TIGHT = {"tol": 1e-10, "max_steps": 2000}


def ridge_error(X, y, folds, kappa):
    design = np.column_stack([X, np.ones(len(X))])
    penalty = np.diag([*np.repeat(kappa, X.shape[1] // np.size(kappa)), 0])
    errors = []
    for train, held in folds:
        A = design[train]
        weights = np.linalg.solve(A.T @ A + len(train) * penalty, A.T @ y[train])
        errors.append(np.mean((design[held] @ weights - y[held]) ** 2))
    return np.mean(errors)


def logistic_error(X, y, split, kappa):
    (train, held), scaled = split, X / np.sqrt(np.repeat(kappa, X.shape[1] // np.size(kappa)))
    peer = LogisticRegression(C=1 / (2 * len(train)), solver="newton-cholesky", tol=1e-8)
    return log_loss(y[held], peer.fit(scaled[train], y[train]).predict_proba(scaled[held]))


def nelder_mead(function, size):
    simplex = np.vstack([np.zeros(size), np.eye(size)]) - 3
    options = {"xatol": 1e-3, "fatol": 1e-8, "initial_simplex": simplex}
    found = minimize(lambda x: function(np.exp(x)), simplex[0], method="Nelder-Mead", options=options)
    return np.exp(found.x), found.fun


def prior(kappa, shrink):
    return len(kappa) * np.log(kappa).var() / (2 * shrink**2)


@pytest.fixture(scope="module")
def best_shared(data, folds):
    return min((ridge_error(*data, folds, kappa), kappa) for kappa in np.geomspace(1e-3, 10, 1000))


@pytest.fixture(scope="module")
def best_of_pairs(data, folds):
    return nelder_mead(lambda kappa: ridge_error(*data, folds, kappa), 3)


@pytest.fixture(scope="module")
def best_shrunk(data, folds):
    return nelder_mead(lambda kappa: 60 / 2 * np.log(ridge_error(*data, folds, kappa)) + prior(kappa, 0.7), 3)


@pytest.fixture(scope="module")
def best_shrunk_logistic(data, folds):
    X, y = data

    def objective(kappa):
        return sum(20 * logistic_error(X, y > 1, split, kappa) for split in folds) + prior(kappa, 0.7)

    return nelder_mead(objective, 2)


@pytest.mark.parametrize("start", [None, 1e-4, 30])
def test_one_kappa_reaches_the_best_of_a_fine_grid(data, folds, best_shared, tuner, start):
    error, kappa = best_shared
    result = ms.select(ms.Problem(*data, validation=folds), tuner(), kappa=start)
    assert result.status is ms.Status.CONVERGED
    assert result.validation_error == pytest.approx(error, rel=1e-4)
    assert_allclose(result.kappa, kappa, rtol=0.1)


@pytest.mark.parametrize("start", [1e-10, 1e8])
def test_log_space_crosses_the_plateaus_at_both_ends(data, folds, best_shared, name, start):
    result = ms.select(ms.Problem(*data, validation=folds), name, kappa=start)
    assert result.validation_error == pytest.approx(best_shared[0], rel=1e-4)


def test_a_start_at_zero_is_left(data, folds, best_shared, tuner):
    result = ms.select(ms.Problem(*data, validation=folds), tuner(), kappa=0)
    assert result.validation_error == pytest.approx(best_shared[0], rel=1e-4)


def test_three_kappa_reach_the_optimum_of_nelder_mead(data, folds, best_of_pairs, tuner):
    kappa, error = best_of_pairs
    problem = ms.Problem(*data, regularizer=PAIRS, validation=folds)
    result = ms.select(problem, tuner(**TIGHT))
    assert result.status is ms.Status.CONVERGED
    assert result.validation_error == pytest.approx(error, rel=1e-6)
    assert_allclose(result.kappa, kappa, rtol=0.03)


def test_the_default_tolerance_comes_close(data, folds, best_of_pairs, name):
    result = ms.select(ms.Problem(*data, regularizer=PAIRS, validation=folds), name)
    assert result.validation_error == pytest.approx(best_of_pairs[1], rel=1e-3)


def test_shrink_minimizes_the_log_error_plus_the_prior(data, folds, best_shrunk, tuner):
    kappa, score = best_shrunk
    problem = ms.Problem(*data, regularizer=PAIRS, validation=folds)
    result = ms.select(problem, tuner(shrink=0.7, **TIGHT))
    assert_allclose(result.kappa, kappa, rtol=0.01)
    assert result.history[-1].score == pytest.approx(score, abs=1e-5)
    assert result.validation_error == pytest.approx(ridge_error(*data, folds, result.kappa))


def test_shrink_takes_a_likelihood_without_a_logarithm(data, folds, best_shrunk_logistic, name):
    (X, y), (kappa, score) = data, best_shrunk_logistic
    halves = ms.WeightDecay([0, 0, 0, 1, 1, 1])
    problem = ms.Problem(X, y > 1, regularizer=halves, loss="logistic", validation=folds)
    result = ms.select(problem, ms.strategy(name, shrink=0.7, **TIGHT))
    assert_allclose(result.kappa, kappa, rtol=0.01)
    assert result.history[-1].score == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize("name", ["gradient-descent", "conjugate-gradient", "steepest-descent", "lbfgs"])
def test_a_single_decay_goes_negative_in_linear_space_only(name):
    X = np.random.default_rng(0).normal(size=(40, 2))
    folds = [(np.arange(20), np.arange(20, 40))]
    y = X @ [1, -1] * np.repeat([1, 1.3], 20)  # the validation rows want larger weights
    best = minimize_scalar(lambda kappa: ridge_error(X, y, folds, kappa), bounds=(-0.3, 1))
    problem = ms.Problem(X, y, validation=folds)
    result = ms.select(problem, ms.strategy(name, space="linear"))
    assert result.kappa[0] < 0
    assert_allclose(result.kappa, best.x, rtol=0.01)
    assert ms.select(problem, name).kappa[0] > 0
    several = ms.Problem(X, y, regularizer=ms.WeightDecay("input"), validation=folds)
    assert ms.select(several, ms.strategy(name, space="linear")).kappa == pytest.approx([0, 0], abs=1e-15)


@pytest.mark.parametrize("shrink", [None, 1])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e5, 1e-6), (1e-5, 1e6)])
def test_units_do_not_matter_in_log_space(data, folds, name, shrink, x_unit, y_unit):
    (X, y), strategy = data, ms.strategy(name, shrink=shrink)
    plain = ms.select(ms.Problem(X, y, regularizer=PAIRS, validation=folds), strategy)
    scaled = ms.select(ms.Problem(X * x_unit, y * y_unit, regularizer=PAIRS, validation=folds), strategy)
    assert_allclose(scaled.kappa / x_unit**2, plain.kappa, rtol=1e-5)
    assert_allclose(scaled.predict(X * x_unit) / y_unit, plain.predict(X), atol=1e-6)


def test_a_tuned_net_comes_near_the_noise_floor(name):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, size=(300, 6))
    y = np.sin(2 * X[:, 0]) + 0.1 * rng.normal(size=300)
    problem = ms.Problem(
        X[:100], y[:100], ms.MLP(hidden=(3,)), ms.WeightDecay("input"), validation=ms.Holdout(0.5)
    )
    result = ms.select(problem, ms.strategy(name, max_steps=25))
    assert result.validation_error < result.history[0].validation_error / 4
    assert np.mean((result.predict(X[100:]) - y[100:]) ** 2) < 2 * 0.1**2
    if name == "conjugate-gradient":  # the others leave the noise inputs' kappa near their start
        assert np.median(result.kappa[1:6]) > 10 * result.kappa[0]
