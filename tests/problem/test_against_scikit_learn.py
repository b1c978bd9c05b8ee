"""Linear fits and fold errors, against scikit-learn's estimators at the matching penalty."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from support.differences import assert_close

import modelsel as ms
from modelsel import testing

ROWS = np.arange(36)
FOLDS = [
    list(KFold(3).split(ROWS)),
    list(TimeSeriesSplit(2, test_size=5, gap=1).split(ROWS)),
    [(ROWS[:30], ROWS[25:]), (ROWS[4:], ROWS[:3]), (np.r_[ROWS[:28], 0, 0, 5], ROWS[[30, 30, 31]])],
]
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}


def reference(loss, X, y, weights, kappa, bias):
    """scikit-learn's fit, and its weights in modelsel's order."""
    if loss == "squared":
        estimator = Ridge(kappa * weights.sum(), solver="svd")
    elif loss == "poisson":
        estimator = PoissonRegressor(alpha=2 * kappa, **NEWTON)
    else:
        estimator = LogisticRegression(C=1 / (2 * kappa * weights.sum()), **NEWTON)
    estimator.set_params(fit_intercept=bias).fit(X, y, sample_weight=weights)
    return estimator, np.append(estimator.coef_.T, estimator.intercept_ if bias else [])


def error_of(loss, estimator, X, y, weights):
    if loss == "squared":
        return y[0].size * metrics.mean_squared_error(y, estimator.predict(X), sample_weight=weights)
    if loss == "poisson":
        return metrics.mean_poisson_deviance(y, estimator.predict(X), sample_weight=weights) / 2
    return metrics.log_loss(y, estimator.predict_proba(X), sample_weight=weights, labels=estimator.classes_)


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax", "poisson"])
@settings(max_examples=settings().max_examples * 3 // 4)
@given(bias=st.booleans(), weighted=st.booleans(), folds=st.sampled_from(FOLDS), data=st.data())
def test_weights_and_errors_are_the_same(loss, bias, weighted, folds, data):
    X, y = data.draw(testing.datasets(loss, n_rows=36))
    if loss == "softmax":
        y = np.where(ROWS % 4, y, 2)  # with two classes, scikit-learn is binomial
    (kappa,) = data.draw(testing.kappas(1))
    weights = np.random.default_rng(0).uniform(0.2, 3, 36) if weighted else np.ones(36)
    problem = ms.Problem(
        X, y, ms.Linear(bias), loss=loss, validation=folds, sample_weight=weights if weighted else None
    )
    evaluation, errors = problem.evaluate(kappa), []
    for fit, (training, held) in zip(evaluation.fits, folds, strict=True):
        estimator, expected = reference(loss, X[training], y[training], weights[training], kappa, bias)
        errors.append(error_of(loss, estimator, X[held], y[held], weights[held]))
        assert_close(fit.weights, expected)
        assert fit.validation_error == pytest.approx(errors[-1], rel=1e-6)
    masses = np.array([weights[held].sum() for _, held in folds])
    assert_close(evaluation.shares, masses / masses.sum(), 1e-12)
    assert evaluation.error == pytest.approx(np.average(errors, weights=masses), rel=1e-6)
    assert_close(problem.fit(kappa).weights, reference(loss, X, y, weights, kappa, bias)[1])


@given(st.sampled_from([(30, 4), (8, 20)]), st.data())
def test_each_output_is_a_ridge_of_its_own_kept_and_rescaled_columns(shape, data):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=(shape[0], 3))
    problem = ms.Problem(X, y, regularizer=ms.WeightDecay("weight"))
    kappa, mask = data.draw(testing.kappas(problem.n_kappa)), data.draw(testing.masks(problem.layout))
    fitted = problem.fit(kappa, mask).weights.reshape(-1, 3)
    scales = (mask[:-3] / np.sqrt(kappa)).reshape(-1, 3)
    for output in range(3):
        ridge = Ridge(len(X), solver="svd").fit(X * scales[:, output], y[:, output])
        assert_close(fitted[:, output], np.append(ridge.coef_ * scales[:, output], ridge.intercept_), 1e-9)


@given(testing.datasets(n_rows=36, ill_conditioned=True))
def test_ill_conditioned_fold_errors_are_the_same(dataset):
    X, y = dataset
    errors = []
    for training, held in FOLDS[0]:
        estimator, _ = reference("squared", X[training], y[training], np.ones(24), 0.01, bias=True)
        errors.append(error_of("squared", estimator, X[held], y[held], None))
    assert ms.Problem(X, y, validation=FOLDS[0]).evaluate(0.01).error == pytest.approx(np.mean(errors))
