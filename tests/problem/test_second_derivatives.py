"""The Hessian of the validation error in kappa, against finite differences of retrained models' gradients."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.model_selection import ShuffleSplit
from support.differences import assert_close, slopes

import modelsel as ms
from modelsel._problem.problem import task_of
from modelsel._solvers.choice import Form, form_of


def table(shape, loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) + 2
    signal = (X[:, :3] - 2) @ rng.normal(size=(3, 2)) / 2 + rng.normal(size=(len(X), 2))
    targets = {
        "squared": signal,
        "logistic": signal[:, 0] > 0,
        "softmax": np.digitize(signal[:, 0], [-0.5, 0.5]),
        "poisson": rng.poisson(np.exp(signal[:, 0] / 2)),
    }
    return X, targets.get(loss, np.exp(signal[:, 0] / 2))


def thirds(X):
    return ms.WeightDecay(np.arange(X.shape[1]) % 3)


def hold_hessian(problem, mask=None):
    kappa = problem.default_kappa * np.geomspace(0.3, 3, problem.n_kappa)
    evaluation = problem.evaluate(kappa, mask)

    def gradient(position):
        return problem.evaluate(kappa * np.exp(position), mask, evaluation).gradient

    expected = kappa[:, None] * slopes(gradient, np.zeros(len(kappa)), step=1e-4)
    assert_close(kappa[:, None] * evaluation.hessian * kappa, expected, 1e-4, floor=0)


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax", "poisson", "gamma"])
@pytest.mark.parametrize("bias", [True, False])
def test_each_loss(loss, bias):
    X, y = table((50, 6), loss)
    hold_hessian(ms.Problem(X, y, ms.Linear(bias), thirds(X), loss, validation=3))


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_pruned_weights_with_row_weights_an_offset_and_folds_that_overlap(loss):
    (X, y), rng = table((50, 6), loss), np.random.default_rng(1)
    folds = ShuffleSplit(2, test_size=0.3, train_size=0.6, random_state=0)
    rows = {"sample_weight": rng.uniform(0.2, 2, 50), "offset": rng.normal(size=y.shape) / 4}
    problem = ms.Problem(X, y, regularizer=thirds(X), loss=loss, validation=folds, **rows)
    hold_hessian(problem, np.arange(problem.n_weights) != 1)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(
    ("shape", "form"), [((30, 310), Form.DUAL), ((60, 6), Form.ELIMINATION), ((10_000, 21), Form.DENSE)]
)
def test_wide_sparse_and_tall_tables(loss, shape, form):
    X, y = table(shape, loss)
    if form is Form.ELIMINATION:
        X = csr_array(np.hstack([X, np.eye(12)[np.arange(60) % 12]]))
    problem = ms.Problem(X, y, regularizer=thirds(X), loss=loss, validation=2)
    assert form_of(task_of(problem)) is form
    hold_hessian(problem)


def test_penalties_that_overlap():
    X, y = table((50, 6), "logistic")
    differences = [np.diff(np.eye(6), order, axis=0) for order in (1, 2)]
    penalty = ms.Quadratic([each.T @ each for each in differences])
    hold_hessian(ms.Problem(X, y, regularizer=penalty, loss="logistic", validation=3))


@pytest.mark.parametrize(
    "options",
    [
        {"model": ms.MLP((1,))},
        {"model": ms.Kernel()},
        {"regularizer": ms.Lasso()},
        {"regularizer": ms.WeightDecay("weight")},
        {"validation": "loo"},
    ],
    ids=str,
)
def test_there_is_none_where_it_is_unknown_or_costly(options):
    X, y = table((30, 60), "gamma")
    problem = ms.Problem(X, y, **{"validation": 2} | options)
    assert problem.evaluate(problem.default_kappa, max_steps=2).hessian is None
