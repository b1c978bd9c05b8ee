"""The evidence with unpenalized directions and overlapping penalties, against the dense restricted likelihood.

The oracle works with the covariance of y over the rows, and shares no formula with the strategy.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, null_space, orth
from scipy.optimize import minimize

import modelsel as ms
from modelsel._design.terms.columns import Columns
from modelsel._design.terms.learning import learn_terms
from modelsel._design.terms.syntax import parse

N_ROWS = 90


def root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(values * (values > 1e-12 * values.max()))).T


def oracle(X, y, matrices, kappa):
    """The negative log density of the contrasts of y that no unpenalized direction moves, at the best noise."""
    penalized = orth(np.sum(matrices, axis=0))
    free = np.column_stack([np.ones(len(y)), X @ null_space(penalized.T)])
    contrasts = null_space(free.T)
    random = contrasts.T @ X @ penalized
    # By square roots: the precision itself loses the small penalty's digits where another kappa runs off.
    roots = np.vstack([np.sqrt(len(y) * k) * root(each) for k, each in zip(kappa, matrices, strict=True)])
    spread = random @ np.linalg.pinv(roots @ penalized)
    covariance, z = np.eye(len(random)) + spread @ spread.T, contrasts.T @ y
    return (len(z) * np.log(z @ np.linalg.solve(covariance, z)) + np.linalg.slogdet(covariance)[1]) / 2


def differences_along_both_sides(rng):
    """Weights on a grid of 5 by 4, with a penalty in each direction, and two more weights with none."""
    down, across = (np.diff(np.eye(size), 2, axis=0) for size in (5, 4))
    overlapping = [np.kron(down.T @ down, np.eye(4)), np.kron(np.eye(5), across.T @ across)]
    matrices = np.array([block_diag(each, np.zeros((2, 2))) for each in overlapping])
    X = rng.normal(size=(N_ROWS, 22))
    weights = np.append(np.outer(np.sin(1.2 * np.arange(5)), np.cos(np.arange(4))), [1, -1])
    return X, X @ weights + rng.normal(size=N_ROWS), matrices, ms.Quadratic(matrices)


def surface_and_random_effect(rng):
    table = pd.DataFrame(rng.random((N_ROWS, 3)), columns=list("abc")).assign(shop=np.arange(N_ROWS) % 9)
    columns = Columns(table, np.ones(N_ROWS), np.zeros((N_ROWS, 1)), {})
    encoding = learn_terms(parse("c + te(a, b, k=4) + re(shop)"), columns)
    y = np.sin(4 * table["a"]) * np.cos(3 * table["b"]) + rng.normal(size=9)[table["shop"]]
    matrices = np.array([np.diag(row) for row in encoding.penalties().strengths.toarray()])
    return (
        encoding.matrix(columns.values),
        y.to_numpy() + rng.normal(0, 0.2, N_ROWS),
        matrices,
        encoding.penalties(),
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", [differences_along_both_sides, surface_and_random_effect])
def test_the_evidence_is_the_restricted_likelihood_and_ends_at_its_maximum(case, seed):
    X, y, matrices, regularizer = case(np.random.default_rng(seed))
    result = ms.select(ms.Problem(X, y, regularizer=regularizer, validation=None), "evidence")
    expected = np.array([oracle(X, y, matrices, step.kappa) for step in result.history])
    assert_allclose(np.diff([step.score for step in result.history]), np.diff(expected), atol=1e-7)
    best = minimize(
        lambda logs: oracle(X, y, matrices, np.exp(logs)), np.log(result.kappa), method="L-BFGS-B"
    )
    assert oracle(X, y, matrices, result.kappa) < best.fun + 1e-4 < expected[0] - 0.1


def test_a_block_keeps_its_rank_when_another_kappa_is_twenty_decades_larger():
    rng = np.random.default_rng(0)
    X, differences = rng.normal(size=(N_ROWS, 8)), np.diff(np.eye(4), axis=0)
    y, zeros = X[:, :4] @ [1, 3, -2, 0] + rng.normal(size=N_ROWS), np.zeros((4, 4))
    first = differences.T @ differences
    both = ms.Problem(
        X,
        y,
        regularizer=ms.Quadratic([block_diag(first, zeros), block_diag(zeros, np.eye(4))]),
        validation=None,
    )
    alone = ms.Problem(X[:, :4], y, regularizer=ms.Quadratic([first]), validation=None)
    once = ms.strategy("evidence", max_steps=1)
    (_, with_other), (_, without) = (
        ms.select(*each[:2], kappa=each[2]).history
        for each in ((both, once, [1e-3, 1e17]), (alone, once, 1e-3))
    )
    assert with_other.kappa[0] == pytest.approx(without.kappa[0], rel=1e-6)
