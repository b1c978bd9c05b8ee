"""Both ways of summing a forest, against a plain recursive walk."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from modelsel._prediction.forest import MOST_LEAVES, Forest

# The first two columns are numbers, and the others categories.
THRESHOLDS = [-np.inf, -1.0, 0.0, 0.5, 2.0, np.inf]
VALUES = [*THRESHOLDS, np.nan, 1.0, 3.0, 4.0, 300.0]


def grow(size, rng, is_lopsided):
    """A leaf's value, or a rule and two trees."""
    if size == 1:
        return rng.normal()
    column, on_left = (
        int(rng.integers(4)),
        rng.choice([1, size - 1]) if is_lopsided else rng.integers(1, size),
    )
    levels = tuple(rng.choice([0, 1, 2, 3, 300], rng.integers(1, 4)).tolist()) if column >= 2 else ()
    rule = column, 0.0 if levels else rng.choice(THRESHOLDS), levels, rng.random() < 0.5
    return rule, grow(on_left, rng, is_lopsided), grow(size - on_left, rng, is_lopsided)


def walk(tree, row):
    if not isinstance(tree, tuple):
        return tree
    (column, threshold, levels, gaps_go_left), left, right = tree
    value = row[column]
    goes_left = gaps_go_left if np.isnan(value) else value in levels if levels else value <= threshold
    return walk(left if goes_left else right, row)


def flatten(trees, start):
    leaves, splits = [], []

    def visit(tree, first):
        if not isinstance(tree, tuple):
            leaves.append(tree)
            return first + 1
        middle = visit(tree[1], first)
        splits.append((*tree[0], first, middle))
        return visit(tree[2], middle)

    sizes = np.array([visit(tree, 0) for tree in trees], dtype=int)
    types = {
        "columns": int,
        "thresholds": float,
        "levels": None,
        "gaps_go_left": bool,
        "firsts": int,
        "middles": int,
    }
    fields = {name: [split[i] for split in splits] for i, name in enumerate(types)}
    arrays = {name: np.array(fields[name], dtype) for name, dtype in types.items() if dtype}
    return Forest(start=start, sizes=sizes, leaves=np.array(leaves), levels=fields["levels"], **arrays)


@pytest.mark.parametrize("n_rows", [0, 1, 30, 1001, 25_003])
@given(st.integers(0, 999), st.integers(0, 20), st.integers(1, MOST_LEAVES), st.integers(1, 3), st.booleans())
def test_a_forest_sums_the_leaves_that_a_walk_reaches(n_rows, seed, rounds, largest, n_outputs, is_lopsided):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 2 * largest, rounds * n_outputs).clip(max=largest)
    trees, start = [grow(size, rng, is_lopsided) for size in sizes], rng.normal(size=n_outputs)
    X, rows = rng.choice(VALUES, (40, 4)), rng.integers(40, size=n_rows)
    reached = np.array([[walk(tree, row) for tree in trees] for row in X])
    expected = start + reached.reshape(len(X), rounds, n_outputs).sum(axis=1)
    assert_allclose(flatten(trees, start)(X[rows]), expected[rows], atol=1e-12)


def test_predicting_adds_nothing_to_a_pickle():
    rng = np.random.default_rng(0)
    forest, X = flatten([grow(9, rng, False)], np.zeros(1)), rng.choice(VALUES, (1000, 4))
    pickled, outputs = pickle.dumps(forest), forest(X)
    assert pickle.dumps(forest) == pickled
    assert_array_equal(pickle.loads(pickled)(X), outputs)
