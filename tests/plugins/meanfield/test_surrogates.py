from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelsel as ms
from modelsel_meanfield._gates import Gates
from modelsel_meanfield._surrogates import Frozen, Retrained

KAPPA = 0.03
GROUPS = np.array([0, 1, 1, 2, 3, 1, 3])
FOLDS = [(np.arange(12, 40), np.arange(12)), (np.arange(20), np.arange(20, 40))]
SUBSETS = np.array(list(product([False, True], repeat=4)))
seeds = given(st.integers(0, 2**32 - 1))
quick = settings(max_examples=8, deadline=None, derandomize=True)


def draw(rng):
    X = rng.normal(size=(40, 7)) + rng.normal(size=(40, 1)) + 3
    return X, X @ rng.normal(size=7) + rng.normal(size=40)


def build(kind, X, y, mask=None, keep=(), **options):
    problem = ms.Problem(X, y, validation=FOLDS, input_groups=GROUPS, **options)
    evaluation = problem.evaluate(KAPPA, mask)
    gates = Gates(ms.Parts(problem, "input", keep), evaluation.mask, reopen=True)
    return problem, gates, kind(problem, evaluation, gates)


def chances(means):
    return np.where(SUBSETS, means, 1 - means).prod(axis=1)


def centred_folds(X, y):
    for train, test in FOLDS:
        A, b = X - X[train].mean(axis=0), y - y[train].mean()
        yield (
            A[train].T @ A[train] / len(train) + KAPPA * np.eye(7),
            b[train] @ A[train] / len(train),
            A[test],
            b[test],
        )


def retrained_error(X, y, means):
    """Minimize the training cost averaged over every subset, and validate the mean weights."""
    squares, gates = 0, SUBSETS[:, GROUPS]
    for gram, pull, A, b in centred_folds(X, y):
        expected = gram * np.einsum("s,si,sj->ij", chances(means), gates, gates)
        weights = np.linalg.lstsq(expected, pull * means[GROUPS])[0]
        squares += np.sum((A @ (means[GROUPS] * weights) - b) ** 2)
    return squares / 32


def frozen_error(X, y, means):
    """Average over every subset the validation error of the full model's gated weights."""
    squares = 0
    for gram, pull, A, b in centred_folds(X, y):
        weights = np.linalg.solve(gram, pull) * SUBSETS[:, GROUPS]
        squares += chances(means) @ np.sum((weights @ A.T - b) ** 2, axis=1)
    return squares / 32


@pytest.mark.parametrize(("kind", "error"), [(Retrained, retrained_error), (Frozen, frozen_error)])
@quick
@seeds
def test_gaps_equal_the_error_with_a_gate_open_less_shut(kind, error, seed):
    rng = np.random.default_rng(seed)
    X, y = draw(rng)
    means = rng.uniform(0.05, 0.95, 4)
    expected = [
        error(X, y, np.where(gate, 1, means)) - error(X, y, np.where(gate, 0, means)) for gate in np.eye(4)
    ]
    assert build(kind, X, y)[2].gaps(means) == pytest.approx(expected, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize(("kind", "error"), [(Retrained, retrained_error), (Frozen, frozen_error)])
@quick
@seeds
def test_flips_and_swaps_equal_the_change_in_error(kind, error, seed):
    rng = np.random.default_rng(seed)
    X, y = draw(rng)
    subset = rng.random(4) < 0.5
    value, changes = build(kind, X, y)[2].around(subset)
    assert value == pytest.approx(error(X, y, subset * 1.0))
    for size in (1, 2):
        moves = np.array(list(combinations(range(4), size)))
        expected = [error(X, y, (subset ^ np.isin(range(4), move)) * 1.0) for move in moves]
        assert value + changes(moves) == pytest.approx(expected)


@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("regularizer", [ms.WeightDecay(), ms.Quadratic([np.eye(7) + 1])])
def test_a_pruned_fit_predicts_every_subset_beside_a_kept_column(offset, regularizer):
    X, y = draw(np.random.default_rng(0))
    mask = np.append(GROUPS != 1, True)
    problem, gates, surrogate = build(Retrained, X + offset, y, mask, keep=[3], regularizer=regularizer)
    for subset in SUBSETS[:8, 1:]:
        assert surrogate.around(subset)[0] == pytest.approx(problem.evaluate(KAPPA, gates.mask(subset)).error)
