"""Categories with many levels. `test_forms.py` holds every derivative to the dense form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from support.mixed_models import KINDS, mixed_design, targets

import modelsel as ms
from modelsel._linalg import columns, order
from modelsel._linalg.order import longest_disjoint_run
from modelsel._problem.covariance import covariance_of
from modelsel._problem.problem import task_of
from modelsel._solvers.choice import Form, form_of, has_factor
from modelsel._solvers.elimination.partition import Partition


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


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 999), st.sampled_from(KINDS), st.booleans(), st.sampled_from([1, 0.7]))
def test_blocks_in_turn_give_the_dense_inverse_over_many_decades(loss, seed, kind, bias, share_kept):
    rng = np.random.default_rng(seed)
    (X, names), y = mixed_design(rng, kind, 60, 9), targets(rng, loss, 60)
    options = ms.Linear(bias), ms.WeightDecay(names), loss, None, rng.integers(8, size=60)
    dense = ms.Problem(X.toarray(), y, *options)
    kappa = 10 ** rng.uniform(-4, 16, dense.n_kappa)
    kappa[[0, -1]] = 0
    mask = (rng.random(dense.n_weights) < share_kept) | ~dense.layout.penalized
    expected, vector = dense.fit(kappa, mask), rng.normal(size=len(mask))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(order, "_FEWEST_COLUMNS", 2)
        patch.setattr(columns, "_BLOCK", 400)
        found = ms.Problem(X, y, *options).fit(kappa, mask)
        ours, theirs = found.curvature, expected.curvature
        assert_allclose(found.weights, expected.weights, 1e-6, 1e-8)
        assert_allclose(ours.solve(vector), theirs.solve(vector), 1e-5, 1e-8)
        assert_allclose(ours.inverse_diagonal(), theirs.inverse_diagonal(), 1e-6)
        assert ours.log_determinant() == pytest.approx(theirs.log_determinant(), abs=1e-6)
        assert found.effective_parameters == pytest.approx(expected.effective_parameters, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "blocks", "left"),
    [
        ("intercepts", [600], 3),
        ("slopes", [600, 600, 600], 3),
        ("nested", [600, 200, 200], 5),
        ("crossed", [600, 600], 203),
    ],
)
def test_slopes_and_nested_effects_are_eliminated_too(kind, blocks, left):
    X, _ = mixed_design(np.random.default_rng(0), kind, 3000, 600)
    found = task_of(ms.Problem(X, np.zeros(3000))).elimination_order
    assert [len(block) for block in found.blocks] == blocks
    assert len(found.border) == left


def test_without_folds_a_factor_is_worth_more_columns():
    def factors(n_columns, **options):
        X = sparse.csr_array(np.eye(20, n_columns) + np.eye(20, n_columns, 1))
        X = sparse.vstack([X, np.ones((1, n_columns))])
        return has_factor(task_of(ms.Problem(X, np.arange(21), **options)))

    assert factors(5000, validation=None)
    assert not factors(5000, validation=2)
    assert not factors(5000, validation=None, max_memory=1e8)
    assert not factors(5001, validation=None)


def test_a_round_of_the_evidence_builds_one_gram_matrix(monkeypatch):
    built, gram = [], Partition.gram
    monkeypatch.setattr(Partition, "gram", lambda *arguments: built.append(1) or gram(*arguments))
    X, y = with_levels(300, 30)
    problem, fit = ms.Problem(X, y > 0, loss="logistic", validation=None), None
    for kappa in (0.1, 0.01, 0.001):
        fit = problem.fit(kappa, start=fit, max_steps=1)
        assert fit.effective_parameters > 1
    covariance_of(fit, most=10)
    assert len(built) == 4  # and one at the start
