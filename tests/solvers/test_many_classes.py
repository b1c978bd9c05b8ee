"""Softmax regression by products, against scikit-learn and against the dense solver."""

import attrs
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support.differences import assert_close

import modelsel as ms
from modelsel._losses.classification import Softmax
from modelsel._problem.problem import task_of
from modelsel._solvers.choice import Form, form_of


@attrs.frozen
class Undeclared(Softmax):
    is_softmax = False


def table(n_rows=900, n_classes=16):
    """The columns are correlated and far from 0."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_classes, 6))[y] + rng.normal(size=(n_rows, 6))
    return X + 2 * X[:, :1] + 10, y


def both(X, y, **options):
    ours, dense = (ms.Problem(X, y, loss=loss, **options) for loss in (Softmax(), Undeclared()))
    assert (form_of(task_of(ours)), form_of(task_of(dense))) == (Form.MATRIX_FREE, Form.DENSE)
    return ours, dense


def test_the_fit_is_that_of_scikit_learn():
    X, y = table()
    fit = both(X, y)[0].fit(1e-3)
    peer = LogisticRegression(C=1 / (2e-3 * len(y)), solver="newton-cg", tol=1e-12).fit(X - 10, y)
    assert fit.converged
    assert_close(fit.weights.reshape(7, -1)[:-1], peer.coef_.T)


@pytest.mark.parametrize("validation", [3, "loo"])
def test_an_evaluation_is_that_of_the_dense_solver(validation):
    (X, y), rng = table(), np.random.default_rng(1)
    rows = {"sample_weight": rng.uniform(0.2, 2, len(y)), "offset": rng.normal(size=(len(y), 16)) / 3}
    problems = both(X, y, regularizer=ms.WeightDecay("input"), validation=validation, **rows)
    mask = (rng.random(112) < 0.9) | ~problems[0].layout.penalized
    ours, dense = (each.evaluate(np.geomspace(1e-4, 0.1, 6), mask) for each in problems)
    assert ours.error == pytest.approx(dense.error, rel=1e-8)
    assert_close(ours.kappa * ours.gradient, dense.kappa * dense.gradient, 1e-5)
    assert_close(ours.fits[0].curvature.dense(), dense.fits[0].curvature.dense())
    assert ours.fits[0].effective_parameters == pytest.approx(dense.fits[0].effective_parameters)


def test_the_estimator_has_the_standard_errors_of_the_dense_solver(monkeypatch):
    estimator = ms.AdaptiveClassifier(ms.Linear(), strategy="evidence", validation=2, random_state=0)
    ours = estimator.fit(*table()).coefficients()
    monkeypatch.setattr(Softmax, "is_softmax", False)
    assert_close(ours.to_numpy(), estimator.fit(*table()).coefficients().to_numpy(), 1e-5)


def test_twin_and_constant_columns_and_classes_that_are_separable():
    X, y = table()
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 0], 7, np.cos(y), np.sin(y)
    ours, dense = (each.fit(1e-8) for each in both(X, y, validation=None))
    assert ours.converged
    assert ours.training_error == pytest.approx(dense.training_error, rel=1e-5)


def test_the_loss_is_never_asked_for_a_matrix_for_each_row(monkeypatch):
    asked, hessian = [], Softmax.hessian

    def counted(self, outputs, targets):
        asked.append(len(outputs))
        return hessian(self, outputs, targets)

    monkeypatch.setattr(Softmax, "hessian", counted)
    fitted = ms.AdaptiveClassifier(ms.Linear(), random_state=0).fit(*table(1200, 40))
    assert fitted.status_ is ms.Status.CONVERGED
    assert max(asked) <= 100
