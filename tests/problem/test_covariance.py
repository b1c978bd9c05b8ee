"""The covariance of a fit, against the dense inverse of its Hessian."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, hstack
from support.mixed_models import KINDS, effect, mixed_design, targets

import modelsel as ms
from modelsel._linalg import columns, eliminated, order
from modelsel._linalg.factors import factorize
from modelsel._problem.covariance import covariance_of


def forms(rows, matrix):
    return np.einsum("ij,jk,ik->i", rows, matrix, rows)


@pytest.mark.parametrize("loss", ["squared", "poisson", "softmax"])
@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 999), st.sampled_from(KINDS), st.booleans(), st.booleans(), st.sampled_from([1, 0.7]))
def test_it_is_the_inverse_of_the_hessian(loss, seed, kind, is_sparse, bias, share_kept):
    rng = np.random.default_rng(seed)
    X, names = mixed_design(rng, kind, 40, 9)
    X.data[X.data > 1000] -= 2000  # which the dense inverse could not bear
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(order, "_FEWEST_COLUMNS", 2)
        patch.setattr(columns, "_BLOCK", 800)
        parts = ms.Linear(bias), ms.WeightDecay(names), loss
        problem = ms.Problem(
            X if is_sparse else X.toarray(), targets(rng, loss, 40), *parts, None, rng.uniform(0.5, 2, 40)
        )
        mask = (rng.random(problem.n_weights) < share_kept) | ~problem.layout.penalized
        fit = problem.fit(10 ** rng.uniform(-2, 0, problem.n_kappa), mask)
        covariance = covariance_of(fit, most=1000)
        inverse = np.linalg.pinv(fit.curvature.dense() * np.outer(mask, mask), 1e-11)
        rows = rng.normal(size=(30, len(mask))) * (rng.random((30, len(mask))) < 0.5)
        if loss == "softmax":
            rows[:, -1] = -rows[:, -3:-1].sum(axis=1)
        for stored in (np.asarray, csr_array):
            assert_allclose(covariance.variances(stored(rows)), forms(rows, inverse), 1e-7, 1e-20)
        determined = problem.layout.penalized | (loss != "softmax")
        assert_allclose(covariance.diagonal()[determined], inverse.diagonal()[determined], 1e-7, 1e-11)
        assert not covariance.diagonal()[~mask].any()


@pytest.mark.parametrize("stored", [np.asarray, csr_array])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_large_offset_costs_no_digits(stored, loss):
    rng = np.random.default_rng(0)
    X, y = np.column_stack([np.eye(5)[np.arange(50) % 5], rng.integers(20, size=50)]), rng.poisson(3, 50)
    near, far = (
        covariance_of(ms.Problem(stored(table), y, loss=loss, validation=None).fit(0.01), 10).variances(
            stored(np.column_stack([table, np.ones(50)]))
        )
        for table in (X, X + 1e7 * np.eye(6)[5])
    )
    assert_allclose(far, near, rtol=1e-7)


@pytest.mark.parametrize("stored", [np.asarray, csr_array])
def test_it_takes_the_expected_hessian_and_any_regularizer(stored):
    class Surprised(type(ms.Problem([[0]], [1], loss="poisson", validation=None).loss)):
        def expected_hessian(self, outputs, targets):
            return 1 + targets

    rng = np.random.default_rng(0)
    X, y, root = rng.normal(size=(30, 4)), rng.poisson(3, 30), rng.normal(size=(4, 4))
    fit = ms.Problem(stored(X), y, None, ms.Quadratic([root @ root.T]), Surprised(), None).fit(0.1)
    design = np.column_stack([X, np.ones(30)])
    precision = design.T * (1 + y) @ design / 30 + np.pad(0.2 * root @ root.T, (0, 1))
    assert_allclose(covariance_of(fit, 5).diagonal(), np.linalg.inv(precision).diagonal())


@pytest.mark.parametrize("stored", [np.asarray, csr_array])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("shape", [(8, 0), (8, 320)], ids=["no column", "wide"])
def test_any_shape_and_solver_will_do(stored, loss, shape):
    X = np.random.default_rng(0).normal(size=shape)
    fit = ms.Problem(stored(X), np.arange(8), loss=loss, validation=2).fit(0.1)
    covariance = covariance_of(fit, most=400)
    assert_allclose(covariance.diagonal(), np.linalg.inv(fit.curvature.dense()).diagonal())
    assert covariance.variances(stored(np.zeros((0, shape[1] + 1)))).shape == (0,)


@pytest.mark.parametrize("stored", [np.asarray, csr_array])
def test_without_a_penalty_a_level_has_the_variance_of_its_mean(stored):
    codes = np.arange(400) % 150
    X, rows = np.eye(150)[codes], np.column_stack([np.eye(150), np.ones(150)])
    covariance = covariance_of(ms.Problem(stored(X), codes**0.5, validation=None).fit(0.0), most=200)
    assert_allclose(covariance.variances(rows), 400 / 2 / np.bincount(codes), rtol=1e-6)


def test_there_is_none_for_a_net_or_for_too_many_weights():
    rng = np.random.default_rng(0)
    (X, _), y = mixed_design(rng, "crossed", 900, 120), rng.normal(size=900)
    fit = ms.Problem(X, y, validation=None).fit(0.1)
    assert covariance_of(fit, most=42) is None
    assert covariance_of(fit, most=43).n_weights == 283
    assert covariance_of(ms.Problem(X.toarray(), y, validation=None).fit(0.1), most=282) is None
    net = ms.Problem(X[:, -1:].toarray(), y, ms.MLP(2), validation=None)
    assert covariance_of(net.fit(0.1, max_steps=0), most=100) is None


def test_a_balanced_design_is_eliminated_like_any_other():
    """Its centred times cancel, so by its values alone a fixed slope looks like one more level."""
    subjects, times = np.arange(600).repeat(3), np.tile([-1.0, 0, 1], 600)
    terms = [effect(subjects // 6, 100, times), effect(subjects, 600), csr_array(times[:, None])]
    X = hstack([*terms, effect(subjects // 6, 100), effect(subjects, 600, times)], format="csr")
    fit = ms.Problem(X, np.sin(subjects), validation=None).fit(0.01)
    covariance, sizes = covariance_of(fit, most=2), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(eliminated, "factorize", lambda build: sizes.append(len(build())) or factorize(build))
        diagonal = covariance.diagonal()
    assert sizes == [2]
    assert_allclose(diagonal, fit.curvature.inverse_diagonal())


def test_it_is_pickled_without_its_factor():
    rng = np.random.default_rng(0)
    X, _ = mixed_design(rng, "crossed", 900, 120)
    covariance = covariance_of(ms.Problem(X, rng.normal(size=900), validation=None).fit(0.1), 100)
    size, diagonal = len(pickle.dumps(covariance)), covariance.diagonal()
    assert len(pickle.dumps(covariance)) == pytest.approx(size, abs=100)  # SciPy notes a flag or two
    assert_array_equal(pickle.loads(pickle.dumps(covariance)).diagonal(), diagonal)
