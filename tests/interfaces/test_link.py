import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr, softmax
from sklearn.linear_model import GammaRegressor
from support.curves import Gamma, amounts
from support.outside import Huber

import modelsel as ms


def with_mean(mean):
    return type("Linked", (Huber,), {"mean": staticmethod(mean)})()


@pytest.mark.parametrize(
    ("mean", "outputs"),
    [
        (np.exp, [-600, -30, -1e-3, 0, 5.8, 600]),
        (expit, [-300, -2, 0, 0.3, 9]),
        (ndtr, [-20, -1, 0, 3]),
        (np.reciprocal, [-50, -1e-2, 1e-2, 3, 1e5]),
        (np.sqrt, [1e-2, 2, 1e8]),
        (lambda f: np.logaddexp(0, f), [-40, 0, 1e6]),
        (lambda f: f, [-1e30, 0, 7]),
    ],
)
def test_the_default_link_inverts_the_mean(mean, outputs):
    outputs = np.array(outputs, dtype=float)[:, None]
    assert_allclose(with_mean(mean).link(mean(outputs)), outputs, rtol=1e-9, atol=1e-12)


def test_the_default_link_inverts_a_mean_that_couples_the_outputs():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), 50)
    loss = with_mean(lambda f: softmax(f, axis=1))
    assert_allclose(loss.mean(loss.link(probabilities)), probabilities, atol=1e-12)


def test_a_mean_out_of_range_gets_the_nearest_outputs():
    assert_allclose(np.exp(with_mean(np.exp).link(np.array([[-3.0]]))), 0, atol=1e-12)


@pytest.mark.parametrize("name", ["squared", "logistic", "softmax", "poisson"])
def test_the_built_in_links_are_the_numerical_ones(name):
    loss = ms.Problem(np.eye(4), [0, 1, 0, 1], loss=name, validation=None).loss
    outputs = np.random.default_rng(0).normal(size=(9, 3 if name == "softmax" else 1))
    means = loss.mean(outputs)
    difference = loss.link(means) - ms.Loss.link(loss, means)
    # Softmax ignores a shift of all of a row's outputs.
    assert_allclose(np.diff(difference) if name == "softmax" else difference, 0, atol=1e-6)


def test_training_starts_through_the_link_and_gives_scikit_learns_glm():
    X, y, _ = amounts(80)
    problem = ms.Problem(X, y, loss=Gamma())
    assert_allclose(problem.fit(0.01, max_steps=0).weights, [0, 0, np.log(y.mean())])
    peer = GammaRegressor(alpha=0.02, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(problem.fit(0.01).weights, [*peer.coef_, peer.intercept_], rtol=1e-7)


def test_under_a_log_link_the_default_kappa_does_not_follow_the_units_of_y():
    X, y, _ = amounts(80)
    small, large = (ms.Problem(X, each, ms.MLP(2), loss=Gamma()).default_kappa for each in (y, 1e6 * y))
    assert_allclose(small, large, rtol=1e-6)
