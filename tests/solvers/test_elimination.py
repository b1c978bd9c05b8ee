"""A category with many levels. `test_forms.py` holds every derivative to the dense form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

import modelsel as ms
from modelsel._linalg.arrowhead import longest_disjoint_run
from modelsel._problem.problem import task_of
from modelsel._solvers.choice import Form, form_of


def with_levels(n_rows, n_levels):
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(n_rows, 2)), rng.integers(n_levels, size=n_rows)
    X = sparse.hstack([numbers[:, :1], sparse.eye_array(n_levels, format="csr")[codes], numbers[:, 1:]])
    return X.tocsr(), numbers @ [1, -2] + rng.normal(size=n_levels)[codes] + rng.normal(size=n_rows)


@given(st.integers(0, 9999), st.sampled_from([0, 0.1, 0.3, 1]))
def test_the_block_is_the_longest_run_of_columns_that_share_no_row(seed, density):
    cells = np.random.default_rng(seed).random((5, 9)) < density
    runs = [
        end - start for end in range(10) for start in range(end) if cells[:, start:end].sum(axis=1).max() < 2
    ]
    found = cells[:, longest_disjoint_run(sparse.csr_array(cells))]
    assert found.shape[1] == max(runs)
    assert found.sum(axis=1).max() < 2


def test_many_levels_match_scikit_learn_without_a_matrix_over_them():
    X, y = with_levels(9000, 3000)
    ridge, logistic = (
        ms.Problem(X, target, loss=loss, validation=None, max_memory=1e6)
        for target, loss in [(y, "squared"), (y > 0, "logistic")]
    )
    assert form_of(task_of(ridge)) is form_of(task_of(logistic)) is Form.ELIMINATION
    peer = Ridge(alpha=2, tol=1e-12).fit(X, y)
    assert_allclose(ridge.fit(2 / 9000).weights, [*peer.coef_, peer.intercept_], atol=1e-7)
    peer = LogisticRegression(C=0.25, tol=1e-12, solver="newton-cg").fit(X, y > 0)
    assert_allclose(logistic.fit(2 / 9000).weights, [*peer.coef_[0], *peer.intercept_], atol=1e-6)


def test_no_penalty_gives_the_least_squares_fit_although_the_levels_sum_to_the_bias():
    X, y = with_levels(100, 40)
    design = np.column_stack([X.toarray(), np.ones(100)])
    fit = ms.Problem(X, y, validation=None).fit(0.0)
    assert_allclose(design @ fit.weights, design @ np.linalg.lstsq(design, y)[0], atol=1e-6)


def test_the_evidence_finds_the_variance_of_a_random_effect():
    X, y = with_levels(20_000, 4000)
    decay = ms.WeightDecay(["a", *["level"] * 4000, "b"])
    result = ms.select(ms.Problem(X, y, regularizer=decay, validation=None, max_memory=1e6), "evidence")
    assert result.kappa[1] * 20_000 == pytest.approx(1, rel=0.1)  # the noise's variance over the levels'


def test_a_category_starts_as_one_input():
    X, y = with_levels(5000, 500)
    inputs = ["a", *["level"] * 500, "b"]
    kappa = ms.Problem(X, y, regularizer=ms.WeightDecay(inputs), input_groups=inputs).default_kappa
    assert_allclose(kappa, kappa[1], rtol=0.1)
