import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import modelsel as ms


def minimum(hessian, target, kept):
    """Of `w' hessian w / 2 - target' w` over the kept weights, and the inverse there."""
    inverse = np.zeros_like(hessian)
    inverse[np.ix_(kept, kept)] = np.linalg.inv(hessian[np.ix_(kept, kept)])
    return inverse @ target, inverse


@given(seed=st.integers(0, 999), size=st.integers(1, 4), all_kept=st.booleans())
def test_a_flip_is_the_minimum_over_the_new_set(seed, size, all_kept):
    rng = np.random.default_rng(seed)
    root, target, kept = rng.normal(size=(12, 6)), rng.normal(size=6), (rng.random(6) < 0.5) | all_kept
    hessian, flipped = root.T @ root, rng.permutation(6)[:size]
    weights, inverse = minimum(hessian, target, kept)
    rest = {} if all_kept else {"kept": kept, "hessian": hessian, "gradient": hessian @ weights - target}
    sweep = ms.Sweep(inverse, weights, **rest)
    directions, (lengths,), (pivot,) = (
        sweep.directions[:, flipped],
        sweep.lengths(flipped[None]),
        sweep.inverse_pivots(flipped[None]),
    )
    new_weights, new_inverse = minimum(hessian, target, kept ^ np.isin(np.arange(6), flipped))
    assert_allclose(weights + directions @ lengths, new_weights, atol=1e-10)
    assert_allclose(inverse + directions @ pivot @ directions.T, new_inverse, atol=1e-10)
