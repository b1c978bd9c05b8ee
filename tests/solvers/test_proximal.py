"""Training under regularizers with a proximal step."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from support.differences import assert_close
from support.lassos import Absolute, Sum, assert_minimum, few_true
from support.outside import Huber

import modelsel as ms

PAIRS = np.arange(12) // 2
BY_PRODUCTS = {"max_memory": 1}
LOSSES = ["squared", "logistic", "softmax", "poisson", "gamma", "tweedie", "negative-binomial", "quantile"]


def noisy(rows, columns):
    X, signal, rng = few_true(rows, columns)
    return X, 5 + signal + 0.5 * rng.normal(size=rows)


def targets(loss, signal, rng):
    y = signal + rng.normal(size=len(signal))
    return {
        "logistic": y > 0,
        "softmax": np.digitize(y, [-1, 0, 1]),
        "gamma": np.exp(y / 2),
        **dict.fromkeys(["poisson", "tweedie", "negative-binomial"], rng.poisson(np.exp(y / 2))),
    }.get(loss, y)


def assert_same_fit(fit, peer, tolerance):
    assert fit.converged
    assert_close(fit.weights, np.append(peer.coef_, peer.intercept_), tolerance)
    np.testing.assert_array_equal(fit.weights[:-1] != 0, peer.coef_.ravel() != 0)
    assert 1 < fit.active.sum() < len(fit.weights)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, BY_PRODUCTS])
@pytest.mark.parametrize("shape", [(60, 12), (30, 600)])
@pytest.mark.parametrize("share", [1.0, 0.6])
def test_weights_and_zeros_are_scikit_learns(share, shape, options, form):
    (X, y), weights, alpha = noisy(*shape), np.linspace(0.5, 2, shape[0]), 0.05
    peer = linear_model.ElasticNet(alpha, l1_ratio=share, tol=1e-13, max_iter=10**5).fit(X, y, weights)
    regularizer, kappa = (
        ("lasso", 2 * alpha) if share == 1 else ("elastic-net", [2 * alpha * share, alpha * (1 - share)])
    )
    problem = ms.Problem(form(X), y, regularizer=regularizer, sample_weight=weights, **options)
    assert_same_fit(problem.fit(kappa), peer, 1e-8)


@pytest.mark.parametrize("regularizer", [ms.Lasso(), Absolute()])
def test_logistic_regression_is_scikit_learns(regularizer):
    X, y = noisy(80, 12)
    peer = linear_model.LogisticRegression(
        C=0.3, l1_ratio=1, solver="saga", tol=1e-11, max_iter=10**5, random_state=0
    )
    fit = ms.Problem(X, y > 5, regularizer=regularizer, loss="logistic").fit(1 / (0.3 * 80))
    assert_same_fit(fit, peer.fit(X, y > 5), 1e-7)


def test_several_outputs_are_scikit_learns_multi_task_lasso():
    X, y = noisy(50, 12)
    Y = np.column_stack([y, X[:, 0] - y, X[:, 5]])
    peer = linear_model.MultiTaskLasso(0.2, tol=1e-13).fit(X, Y)
    fit = ms.Problem(X, Y, regularizer="group-lasso").fit(2 * 0.2 / np.sqrt(3))
    assert_close(fit.weights.reshape(-1, 3), np.vstack([peer.coef_.T, peer.intercept_]), 1e-8)
    np.testing.assert_array_equal(fit.active.reshape(-1, 3)[:-1], peer.coef_.T != 0)


@pytest.mark.parametrize("regularizer", [ms.ElasticNet(PAIRS), ms.GroupLasso(PAIRS)], ids=["net", "group"])
@pytest.mark.parametrize("loss", [*LOSSES, Huber(0.3)], ids=str)
def test_every_loss_with_offsets_weights_and_masks(loss, regularizer):
    X, signal, rng = few_true(60, 12)
    offset = None if loss == "softmax" else rng.normal(0, 0.3, 60)
    problem = ms.Problem(
        X, targets(loss, signal, rng), None, regularizer, loss, None, rng.uniform(1, 3, 60), offset=offset
    )
    zeroing, penalized = problem.zeroing_kappa, problem.layout.penalized
    top = np.where(np.isfinite(zeroing), zeroing, 0.01)
    assert not problem.fit(top).weights[penalized].any()
    assert problem.fit(0.999 * top).weights[penalized].any()
    fit = problem.fit(0.4 * top, mask=problem.layout.input != 1)
    assert_minimum(problem, fit)
    assert 0 < fit.active[penalized].sum() < fit.mask[penalized].sum()


@pytest.mark.parametrize("options", [{}, BY_PRODUCTS])
@pytest.mark.parametrize(
    "regularizer",
    [ms.Lasso(), ms.GroupLasso(np.arange(40) // 4), Sum(ms.Lasso(), ms.GroupLasso(np.arange(40) // 4))],
    ids=["lasso", "group", "outside"],
)
def test_twins_constants_and_more_columns_than_rows(regularizer, options):
    X, y = noisy(12, 40)
    X[:, 4], X[:, 8], X[:, 9] = X[:, 0], -2 * X[:, 1], 7.0
    problem = ms.Problem(X, y, regularizer=regularizer, validation=2, **options)
    fit = problem.fit(1e-3, start=np.ones(41))
    assert_minimum(problem, fit)
    assert abs(fit.weights[9]) < 1e-9
    assert np.isfinite(problem.evaluate(0.05).gradient).all()


@pytest.mark.parametrize("seed", range(3))
def test_blocks_that_are_not_declared_still_leave_whole(seed):
    X, signal, rng = few_true(12, 60, seed)
    lasso, y = ms.GroupLasso(np.arange(60) // 5), targets("softmax", signal, rng)
    plain, bare = (ms.Problem(X, y, None, each, "softmax", None) for each in (lasso, Sum(lasso)))
    assert_close(bare.zeroing_kappa, plain.zeroing_kappa, 1e-10)
    expected, fit = (problem.fit(plain.zeroing_kappa / 2) for problem in (plain, bare))
    assert_minimum(bare, fit)
    np.testing.assert_array_equal(fit.active, expected.active)


def test_a_linear_model_needs_no_design_matrix():
    class ByProducts(ms.Linear):
        def outputs(self, weights, X):
            return super().outputs(weights, X)

    X, y = noisy(40, 12)
    expected = ms.Problem(X, y, regularizer="lasso").evaluate(0.1)
    for options in ({}, BY_PRODUCTS):
        found = ms.Problem(X, y, ByProducts(), "lasso", **options).evaluate(0.1)
        assert_close(found.fits[0].weights, expected.fits[0].weights)
        assert_close(found.gradient, expected.gradient)


def test_a_wide_table_is_read_only_in_its_active_columns():
    X, y = noisy(40, 8000)
    problem = ms.Problem(X, y, regularizer="lasso", validation=2, max_memory=1e6)
    fit = problem.evaluate(problem.zeroing_kappa / 3).fits[0]
    assert_minimum(problem, fit)
    fit = problem.fit(problem.zeroing_kappa / 3)
    assert_minimum(problem, fit)
    assert fit.training_error == pytest.approx(np.mean((X @ fit.weights[:-1] + fit.weights[-1] - y) ** 2))


def test_a_kappa_of_zero_leaves_its_group_unpenalized():
    X, y = noisy(40, 12)
    fit = ms.Problem(X, y, regularizer=ms.GroupLasso(PAIRS, separate=True)).fit([99, 99, 0, 99, 99, 99])
    peer = linear_model.LinearRegression().fit(X[:, 4:6], y)
    assert_close(fit.weights[fit.active], np.append(peer.coef_, peer.intercept_))


@pytest.mark.parametrize(
    "regularizer", [ms.Lasso(), ms.ElasticNet(), ms.GroupLasso(PAIRS)], ids=["l1", "net", "group"]
)
def test_curvature_and_effective_parameters_are_those_of_the_active_weights(regularizer):
    X, y = noisy(60, 12)
    fit = ms.Problem(X, y, regularizer=regularizer).fit(0.15)
    part = np.ix_(fit.active, fit.active)
    inverse = np.zeros((13, 13))
    inverse[part] = np.linalg.inv(fit.curvature.dense()[part])
    assert fit.curvature.rank == fit.active.sum() < 13
    assert_close(fit.curvature.solve(np.eye(13)), inverse)
    assert_close(fit.curvature.inverse_diagonal(), inverse.diagonal())
    assert fit.effective_parameters == pytest.approx(np.trace(inverse @ fit.training_hessian.dense()))
    by_products = ms.Problem(X, y, regularizer=regularizer, **BY_PRODUCTS).fit(0.15)
    assert_close(by_products.curvature.solve(np.eye(13)), inverse)
    assert by_products.effective_parameters == pytest.approx(fit.effective_parameters, rel=0.5)


def test_training_that_is_cut_short_says_so_and_can_go_on():
    problem = ms.Problem(*noisy(30, 200), regularizer="lasso")
    rough = problem.fit(0.01, max_steps=1)
    assert not rough.converged
    assert_minimum(problem, problem.fit(0.01, start=rough))


def test_the_default_and_the_zeroing_kappa_follow_the_units():
    (X, y), units = noisy(40, 12), 10.0 ** np.arange(-6, 6)
    plain, scaled = (
        ms.Problem(*each, regularizer=ms.Lasso("input")) for each in [(X, y), (X * units, 7 * y)]
    )
    np.testing.assert_allclose(scaled.default_kappa, 7 * units * plain.default_kappa)
    np.testing.assert_allclose(scaled.zeroing_kappa, 7 * units * plain.zeroing_kappa)
    expected, found = (problem.fit(problem.default_kappa).weights[:-1] for problem in (plain, scaled))
    np.testing.assert_allclose(found * units / 7, expected)


def test_a_smooth_regularizer_holds_no_weight_at_zero():
    problem = ms.Problem(*noisy(40, 12))
    assert np.isinf(problem.zeroing_kappa).all()
    assert problem.fit(1e9, np.arange(13) > 0).active.tolist() == [False] + 12 * [True]


def test_what_cannot_take_a_lasso_refuses_it():
    X, y = noisy(40, 12)
    with pytest.raises(ms.InputError, match=r"Lasso needs a model that is linear.*vobs"):
        ms.Problem(X, y, ms.MLP(), "lasso")
    with pytest.raises(ms.InputError, match=r"'loo' needs a smooth regularizer.*lbfgs"):
        ms.Problem(X, y, regularizer="lasso", validation="loo")
    with pytest.raises(ms.InputError, match="separate must be True or False"):
        ms.GroupLasso(separate="no")
