import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import minimize, minimize_scalar
from sklearn.datasets import make_friedman1
from sklearn.linear_model import BayesianRidge, LogisticRegression

import modelsel as ms

LABELS = ["strong"] * 4 + ["weak"] * 4


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 8))
    return X, X @ (rng.normal(size=8) * np.repeat([2, 0.3], 4)) + rng.normal(size=50)


def test_one_decay_is_that_of_bayesian_ridge(rows):
    peer = BayesianRidge(fit_intercept=False, tol=1e-12, alpha_1=0, alpha_2=0, lambda_1=0, lambda_2=0)
    peer.fit(*rows)
    result = ms.select(ms.Problem(*rows, ms.Linear(bias=False)), ms.strategy("evidence", tol=1e-13))
    assert result.status is ms.Status.CONVERGED
    assert result.kappa[0] == pytest.approx(peer.lambda_ / peer.alpha_ / 50, rel=1e-4)
    assert_allclose(result.weights, peer.coef_, rtol=1e-5)


@pytest.mark.parametrize("shrink", [None, 0.5])
@pytest.mark.parametrize(
    "regularizer", [ms.WeightDecay(LABELS), ms.Quadratic([np.diag(row) for row in np.eye(2).repeat(4, 1)])]
)
def test_grouped_decays_maximize_the_marginal_likelihood(rows, regularizer, shrink):
    X, y = rows
    problem = ms.Problem(X, y, ms.Linear(bias=False), regularizer)

    def negative_log_evidence(logs):
        covariance = np.eye(50) + X / (50 * np.exp(logs).repeat(4)) @ X.T
        prior = np.var(logs - np.log(problem.default_kappa)) / shrink**2 if shrink else 0
        return 25 * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1] / 2 + prior

    result = ms.select(problem, ms.strategy("evidence", tol=1e-13, shrink=shrink))
    assert_allclose(np.log(result.kappa), minimize(negative_log_evidence, [-3, -3]).x, atol=2e-3)


def test_a_likelihood_ends_at_the_maximum_of_laplaces_approximation(rows):
    X, y = rows[0], (rows[1] > 0) ^ (np.arange(50) % 7 == 0)
    with_bias = np.column_stack([X, np.ones(50)])

    def negative_log_evidence(log):
        decays = np.append(np.full(X.shape[1], 100 * np.exp(log)), 0)
        peer = LogisticRegression(C=1 / decays[0], solver="newton-cholesky", tol=1e-12).fit(X, y)
        chances = peer.predict_proba(X)
        hessian = with_bias.T * chances.prod(axis=1) @ with_bias + np.diag(decays)
        cost = -np.log(chances[np.arange(50), 1 * y]).sum() + decays[0] * np.sum(peer.coef_**2) / 2
        return cost + (np.linalg.slogdet(hessian)[1] - np.log(decays[:-1]).sum()) / 2

    best = minimize_scalar(negative_log_evidence, bounds=(-12, 2), options={"xatol": 1e-7})
    result = ms.select(ms.Problem(X, y, loss="logistic"), ms.strategy("evidence", tol=1e-13))
    assert result.kappa[0] == pytest.approx(np.exp(best.x), rel=1e-4)


def test_the_fixed_point_ends_where_a_likelihoods_normal_approximation_has_the_most_evidence(rows):
    """MacKay's fixed point, from scikit-learn's fit and a numerical search over the rows' covariance."""
    X, y = rows[0], rows[1] > 0
    result = ms.select(ms.Problem(X, y, loss="logistic"), ms.strategy("evidence", tol=1e-13, exact=False))
    peer = LogisticRegression(C=1 / (100 * result.kappa[0]), solver="newton-cholesky", tol=1e-12).fit(X, y)
    chances = peer.predict_proba(X)[:, 1]
    noise = 1 / (chances * (1 - chances))
    contrasts = null_space(np.ones((1, 50))).T  # which the bias, with its flat prior, does not reach
    observed = contrasts @ (peer.decision_function(X) + noise * (y - chances))

    def negative_log_evidence(log):
        covariance = contrasts @ (np.diag(noise) + X @ X.T / (100 * np.exp(log))) @ contrasts.T
        return observed @ np.linalg.solve(covariance, observed) + np.linalg.slogdet(covariance)[1]

    best = minimize_scalar(negative_log_evidence, bounds=(-12, 2), options={"xatol": 1e-7})
    assert result.kappa[0] == pytest.approx(np.exp(best.x), rel=1e-4)
    assert_allclose(result.weights, [*peer.coef_[0], *peer.intercept_], rtol=1e-5)


@pytest.mark.parametrize("name", ["evidence", "auto"])
def test_a_net_learns_friedmans_function_and_damps_the_noise_inputs(name):
    X, y = make_friedman1(1200, noise=1, random_state=0)
    result = ms.select(ms.Problem(X[:200], y[:200], ms.MLP((8,)), ms.WeightDecay("input")), name)
    assert np.mean((result.predict(X[200:]) - y[200:]) ** 2) < 2.26
    assert result.kappa[:5].max() < result.kappa[5:10].min()


def test_evidence_refuses_another_kind_of_regularizer_before_training(rows):
    @attrs.frozen
    class Unknown(ms.WeightDecay):
        is_quadratic = False

    steps = []
    with pytest.raises(ms.InputError, match="needs a quadratic regularizer"):
        ms.select(ms.Problem(*rows, regularizer=Unknown()), ["lbfgs", "evidence"], callback=steps.append)
    assert not steps


@pytest.mark.parametrize(
    ("model", "by", "picked"),
    [
        (ms.Linear(), "shared", "auto: newton on the validation error\n"),
        (ms.Linear(), "input", "within a spread of 0.5"),
        (ms.Linear(), LABELS, "within a spread of 1"),
        (ms.MLP((2,)), "input", "auto: evidence"),
    ],
)
def test_auto_says_what_it_picked(rows, model, by, picked):
    assert picked in ms.select(ms.Problem(*rows, model, ms.WeightDecay(by)), "auto").summary()


def test_a_net_of_a_quantile_does_not_depend_on_the_units_of_y():
    X, y = make_friedman1(80, 5, noise=1, random_state=0)
    problems = (
        ms.Problem(X, unit * y, ms.MLP((2,)), ms.WeightDecay("layer"), ms.Quantile(0.8), None)
        for unit in (1, 1e4)
    )
    small, large = (ms.select(each, ms.strategy("evidence", max_steps=8)).predict(X) for each in problems)
    assert_allclose(large / 1e4, small, rtol=1e-2)


def test_a_restart_saves_a_net_that_starts_switched_off():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    y = X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 150)
    problem = ms.Problem(X, y, ms.MLP((4,)), validation=None)
    start = 1000 * problem.default_kappa
    once, restarted = (ms.select(problem, ms.strategy("evidence", restarts=n), kappa=start) for n in (0, 6))
    assert np.var(restarted.predict(X) - y) < 0.1 < 0.5 < np.var(once.predict(X) - y)
