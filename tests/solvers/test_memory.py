"""Problems that are really too large for their budget."""

import threading
import tracemalloc
from contextlib import contextmanager

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from support.mixed_models import effect
from support.outside import Waves
from threadpoolctl import threadpool_info, threadpool_limits

import modelsel as ms
from modelsel._interfaces import arrays
from modelsel._linalg import columns
from modelsel._objective import moments
from modelsel._problem.covariance import covariance_of
from modelsel._solvers import choice, ridge


@contextmanager
def within(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scattered(rng, shape, density):
    count = round(density * shape[0] * shape[1])
    places = np.unravel_index(rng.choice(shape[0] * shape[1], count, replace=False), shape)
    return sparse.coo_array((rng.random(count), places), shape=shape)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_memory_mapped_table_is_never_copied(tmp_path, monkeypatch, rng, dtype, loss):
    monkeypatch.setattr(columns, "_BLOCK", 50_000)
    np.save(tmp_path / "X.npy", rng.normal(size=(20_000, 100)).astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    expected = ms.Problem(np.array(X), y, loss=loss, validation=2).evaluate(0.01).gradient
    with threadpool_limits(1), within(8 * X.size / 2):
        evaluation = ms.Problem(X, y, loss=loss, validation=2, max_memory=2e6).evaluate(0.01)
        assert_allclose(evaluation.gradient, expected, rtol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_of_a_large_sparse_table_only_the_full_columns_are_copied_and_only_once(monkeypatch, rng, loss):
    monkeypatch.setattr(columns, "_BLOCK", 200_000)
    monkeypatch.setattr(arrays, "MOST_CELLS_TO_COPY", 1000)
    full = rng.normal(size=(20_000, 72))
    X = sparse.hstack([sparse.csr_array(full), effect(np.arange(20_000) % 200, 200)], format="csr")
    with within(1.7 * full.nbytes):
        problem = ms.Problem(X, rng.poisson(2, 20_000), loss=loss, validation=None)
        fit = problem.fit(problem.default_kappa, max_steps=1)
        assert covariance_of(fit, most=100).diagonal() == pytest.approx(fit.curvature.inverse_diagonal())


def test_a_large_sparse_table_out_of_order_is_not_sorted_in_place(monkeypatch):
    monkeypatch.setattr(arrays, "MOST_CELLS_TO_COPY", 1)
    X = sparse.csr_array(([1.0, 2, 3, 4], [1, 0, 1, 1], [0, 2, 4]))
    fit = ms.Problem(X, [1, 2], validation=None).fit(0.1)
    assert_array_equal(X.indices, [1, 0, 1, 1])
    assert_allclose(fit.weights, ms.Problem(X.toarray(), [1, 2], validation=None).fit(0.1).weights)


def test_after_one_pass_a_tall_table_is_not_read_again(tmp_path, rng):
    X = np.memmap(tmp_path / "X", np.float64, "w+", shape=(60_000, 10))
    X[:] = rng.normal(size=X.shape)
    y = X[:, 0] + rng.normal(size=len(X))
    problem, expected = ms.Problem(X, y), ms.select(ms.Problem(np.array(X), y), "conjugate-gradient", kappa=1)
    problem.evaluate(1.0)
    X[:] = np.nan
    assert_allclose(ms.select(problem, "conjugate-gradient", kappa=1).weights, expected.weights)


def test_the_pass_runs_on_the_workers_that_joblib_is_given(monkeypatch, rng):
    monkeypatch.setattr(columns, "_BLOCK", 500)
    X, y, seen, of_block = rng.normal(size=(600, 5)), rng.normal(size=600), set(), moments._of_block
    monkeypatch.setattr(
        moments, "_of_block", lambda *block: seen.add(threading.get_ident()) or of_block(*block)
    )
    with threadpool_limits(1):
        alone = ms.Problem(X, y).evaluate(0.1).error
        assert seen == {threading.get_ident()}
        with joblib.parallel_config("threading", n_jobs=2):
            assert ms.Problem(X, y).evaluate(0.1).error == alone
    assert len(seen) > 1


@pytest.mark.parametrize("shape", [(40, 20_000), (3000, 20_000)], ids=["wide", "sparse"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_many_columns_give_scikit_learns_weights(rng, shape, loss):
    X = rng.normal(size=shape) if shape[0] == 40 else sparse.coo_matrix(scattered(rng, shape, 1e-3))
    y, alpha = 1.0 * (rng.random(shape[0]) < 0.5), 3.0
    with within(1e8):
        problem = ms.Problem(X, y, loss=loss)
        assert np.isfinite(problem.evaluate(alpha / shape[0]).gradient).all()
        weights = problem.fit(alpha / shape[0]).weights
    peer = (
        Ridge(alpha, tol=1e-12)
        if loss == "squared"
        else LogisticRegression(C=0.5 / alpha, solver="newton-cg", tol=1e-11)
    )
    assert_allclose(weights[:-1], peer.fit(X, y).coef_.ravel(), atol=1e-4 * np.abs(weights[:-1]).max())


def test_a_wide_table_without_decay_gets_the_smallest_weights_that_fit(rng):
    X, y = rng.normal(size=(20, 6000)), rng.normal(size=20)
    X /= X.std(axis=0)
    weights = ms.Problem(X, y).fit(0.0).weights
    assert_allclose(weights[:-1], np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y, atol=1e-8)


def test_effective_parameters_are_estimated_without_a_factor(rng):
    X, y = scattered(rng, (500, 1100), 0.02), rng.normal(size=500)
    exact = ms.Problem(X.toarray(), y).fit(0.01).effective_parameters
    assert ms.Problem(X, y).fit(0.01).effective_parameters == pytest.approx(exact, rel=0.05)


def test_many_outputs_share_one_factorization(monkeypatch, rng):
    calls, factorize = [], ridge.factorize
    monkeypatch.setattr(ridge, "factorize", lambda build: calls.append(1) or factorize(build))
    X, Y = rng.normal(size=(100, 30)), rng.normal(size=(100, 1000))
    evaluation = ms.Problem(X, Y, regularizer=ms.WeightDecay("input"), validation=KFold(5)).evaluate(0.1)
    assert evaluation.gradient.shape == (30,)
    # Each output is a ridge regression on the first fold's rows, with a bias.
    variances = np.linalg.eigvalsh(np.cov(X[20:].T, bias=True))
    expected = 1000 * (1 + np.sum(variances / (variances + 0.1)))
    assert evaluation.fits[0].effective_parameters == pytest.approx(expected, rel=1e-9)
    assert len(calls) == 5


def test_folds_take_a_core_each_and_give_the_same_digits(monkeypatch, rng):
    monkeypatch.setattr(choice, "_LEAST_WORK_FOR_FOLD_THREADS", 0)
    seen, caller = set(), threading.get_ident()

    class Watched(ms.Linear):
        def hessian(self, *arguments):
            blas = max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
            # Each pass over the folds starts a new thread, so only the caller's has a lasting id.
            if (key := (threading.get_ident() == caller, blas)) not in seen:
                seen.add(key)
                together.wait(10)  # it raises unless the folds run at the same time
            return super().hessian(*arguments)

    X, y, gradients = rng.normal(size=(50, 4)), rng.random(50) < 0.5, []
    for cores in (1, 2):
        seen.clear()
        together = threading.Barrier(cores)
        with threadpool_limits(cores):
            gradients.append(
                ms.Problem(X, y, Watched(), loss="logistic", validation=2).evaluate(0.1).gradient
            )
        assert {blas for _, blas in seen} == {1}
        assert len(seen) == cores
    assert_array_equal(*gradients)


@pytest.mark.parametrize(
    "strategy", ["obs", "vobd", "mean-field", "evidence", ms.strategy("lbfgs", start="eigenvalue")], ids=str
)
def test_what_needs_a_dense_inverse_is_refused_before_any_training(rng, strategy):
    problem, steps = ms.Problem(rng.normal(size=(50, 300)), rng.normal(size=50), ms.MLP((100,))), []
    with pytest.raises(
        ms.InputError, match=r"30,201 weights, which would take 175 GB.*conjugate-gradient instead"
    ):
        ms.select(problem, ["lbfgs", strategy], callback=steps.append)
    assert not steps
    with pytest.raises(ms.InputError, match="175 GB"):
        problem.fit(0.1, max_steps=0).curvature.dense()


@pytest.mark.parametrize(
    ("options", "entry", "message"),
    [
        ({}, np.nan, "X must be finite.*row 2, column 1"),
        ({}, 1e200, "X must stay within.*row 2, column 1"),
        ({}, 1j, "real numbers"),
        ({"validation": "loo"}, 1, "needs a dense X"),
        ({"model": Waves()}, 1, "Waves does not declare accepts_sparse"),
        ({"max_memory": "4 GB"}, 1, "max_memory must be a number of bytes"),
    ],
)
def test_bad_sparse_input_is_named(options, entry, message):
    with pytest.raises(ms.InputError, match=message):
        ms.Problem(sparse.csc_array(([1, entry], ([0, 2], [0, 1])), shape=(9, 3)), np.arange(9), **options)


@pytest.mark.parametrize("kappa", [1e-8, 0])
def test_wide_columns_of_low_rank_need_no_decay(rng, kappa):
    factors = rng.normal(size=(40, 5))
    y = factors[:, 0] + rng.normal(size=40)
    wide = ms.Problem(np.asfortranarray(factors @ rng.normal(size=(5, 6000))), y)
    assert wide.evaluate(kappa).error == pytest.approx(ms.Problem(factors, y).evaluate(0).error, rel=1e-3)
    assert wide.fit(kappa).effective_parameters == pytest.approx(6, abs=0.01)


def test_the_gradient_of_a_wide_table_stays_near_its_limit_at_no_decay(rng):
    problem = ms.Problem(rng.normal(size=(40, 8000)), rng.normal(size=40))
    assert problem.evaluate(0).gradient == pytest.approx(problem.evaluate(1e-3).gradient, rel=0.02)
    assert problem.fit(0).effective_parameters == pytest.approx(40, abs=0.01)


def test_a_few_columns_without_decay_among_many(rng):
    X, y, decay = rng.normal(size=(40, 400)), rng.normal(size=40), ms.WeightDecay(np.arange(400) >= 3)
    problem = ms.Problem(X, y, regularizer=decay)
    step = (problem.evaluate([1e-5, 1]).error - problem.evaluate([1e-6, 1]).error) / 9e-6
    assert problem.evaluate([0, 1]).gradient[0] == pytest.approx(step, rel=1e-3)


def test_auto_tunes_by_gradient_where_evidence_has_no_room(rng):
    problem = ms.Problem(
        rng.normal(size=(30, 3)), rng.normal(size=30), ms.MLP((2,)), validation=2, max_memory=1e3
    )
    assert "auto: conjugate-gradient" in ms.select(problem, "auto").summary()
