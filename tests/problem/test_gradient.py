"""The gradient of the validation error, against finite differences of retrained models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import ShuffleSplit
from support.differences import assert_close, slopes
from support.outside import Elimination, Huber, Waves

import modelsel as ms
from modelsel import testing

LOSSES = ["squared", "logistic", "softmax", "poisson"]
LINEAR = st.sampled_from([ms.Linear(), ms.Linear(bias=False)])
NETS = st.sampled_from([ms.MLP((2,)), ms.MLP((2, 2)), ms.MLP((2, 1, 2))])
SCHEMES = st.sampled_from(
    [ms.Holdout(0.4), 3, ShuffleSplit(2, test_size=0.3, train_size=0.6, random_state=0)]
)
FEW = settings(max_examples=settings().max_examples // 2)


def hold_gradient(problem, data, masked, tolerance, low=1e-3, high=1.0):
    kappa = data.draw(testing.kappas(problem.n_kappa, low, high))
    mask = data.draw(testing.masks(problem.layout)) if masked else None
    evaluation = problem.evaluate(kappa, mask)
    assert all(fit.converged for fit in evaluation.fits)
    # In log kappa, as the strategies use it. Many kappa are moved along a few random directions.
    size = problem.n_kappa
    ways = np.eye(size) if size <= 4 else np.random.default_rng(0).normal(size=(4, size))

    def error(position):
        return problem.evaluate(kappa * np.exp(position @ ways), mask, evaluation).error

    expected = slopes(error, np.zeros(len(ways)), step=1e-4)
    assert_close(ways @ (kappa * evaluation.gradient), expected, tolerance, floor=1e-4 * evaluation.error)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
@FEW
@given(data=st.data())
def test_linear_models(loss, masked, data):
    problem = data.draw(testing.problems(model=LINEAR, loss=loss, validation=SCHEMES))
    hold_gradient(problem, data, masked, 1e-6)


@pytest.mark.ci
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
@FEW
@given(data=st.data())
def test_nets(loss, masked, data):
    problem = data.draw(testing.problems(model=NETS, loss=loss))
    hold_gradient(problem, data, masked, 1e-3, high=1e-2)  # more would switch most nets off


@given(loss=st.sampled_from(["squared", "logistic", "poisson"]), masked=st.booleans(), data=st.data())
def test_quadratic_penalties(loss, masked, data):
    X, y = data.draw(testing.datasets(loss))
    size = X.shape[1] * y[0].size
    differences = np.diff(np.eye(size), axis=0)
    regularizer = ms.Quadratic([differences.T @ differences, np.eye(size)])
    hold_gradient(ms.Problem(X, y, regularizer=regularizer, loss=loss, validation=3), data, masked, 1e-6)


@FEW
@given(masked=st.booleans(), data=st.data())
def test_third_party_parts(masked, data):
    problem = data.draw(testing.problems(model=Waves(), loss=Huber(2), regularizer=Elimination()))
    hold_gradient(problem, data, masked, 1e-3, low=0.1)


@given(testing.problems(model=ms.Linear(), ill_conditioned=True), st.data())
def test_ill_conditioned_columns(problem, data):
    kappa = problem.default_kappa * data.draw(testing.kappas(problem.n_kappa, 0.1, 10))
    evaluation = problem.evaluate(kappa)
    expected = slopes(
        lambda move: problem.evaluate(kappa * np.exp(move), start=evaluation).error, [0.0], 1e-3
    )
    assert_close([kappa @ evaluation.gradient], expected, 1e-4)


def test_a_single_decay_may_be_zero_or_negative():
    rng = np.random.default_rng(0)
    problem = ms.Problem(rng.normal(size=(40, 3)), rng.normal(size=40))
    for kappa in (0.0, -0.05):
        assert_close(problem.evaluate(kappa).gradient, slopes(lambda k: problem.evaluate(k).error, [kappa]))
    with pytest.raises(ms.InputError, match="no minimum"):
        problem.evaluate(-5)
