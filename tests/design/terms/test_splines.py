"""The spline basis, against SciPy's interpolating splines and numerical integration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import make_interp_spline

from modelsel._design.terms.splines import Spline


@given(st.integers(0, 999), st.integers(3, 15), st.sampled_from([None, 2.0]), st.sampled_from([0.0, 2e4]))
def test_the_curves_are_orthonormal_splines_with_a_diagonal_penalty(seed, size, period, origin):
    x = origin + np.random.default_rng(seed).gamma(3, size=150)
    spline = Spline.learn(x, size, period)
    assert_allclose(spline(x).T @ spline(x) / len(x), np.eye(size), atol=1e-5)

    knots, heights = spline.knots, spline.heights
    if period:
        knots, heights = np.append(knots, knots[0] + period), np.vstack([heights, heights[0]])
    curves = make_interp_spline(knots, heights, bc_type="periodic" if period else "natural")
    grid = np.linspace(knots[0], knots[-1], 20_001)
    assert_allclose(spline(grid), curves(grid), atol=1e-7)
    bends = curves((grid[1:] + grid[:-1]) / 2, 2)
    penalty, first = bends.T @ bends, np.flatnonzero(spline.roughness)[0]
    sizes = np.sqrt(np.maximum(spline.roughness, 1))
    assert_allclose(
        (penalty / penalty[first, first] - np.diag(spline.roughness)) / np.outer(sizes, sizes), 0, atol=1e-3
    )


def test_outside_the_knots_a_curve_goes_on_along_its_tangent():
    spline = Spline.learn(np.linspace(0, 1, 50), 6, None)
    for end, step in ((0.0, -1e-6), (1.0, 1e-6)):
        inside, edge, far = spline(np.array([end - step, end, end + 3e6 * step]))
        assert_allclose(far, edge + 3e6 * (edge - inside), atol=1e-4)


def test_a_cyclic_curve_repeats_and_counts_hours_of_other_days_once():
    days = 19_000 + np.arange(600) / 6
    spline = Spline.learn(days, 10, 1.0)
    assert spline.size == 6
    assert_allclose(spline(np.array([0.3, -7.7, 19_000.3])), spline(np.full(3, 0.3)), atol=1e-9)


@pytest.mark.parametrize("spread", [3, 8])
def test_very_skewed_values_still_give_a_basis(spread):
    x = np.random.default_rng(0).lognormal(0, spread, 400)
    spline = Spline.learn(x, 10, None)
    assert_allclose(spline(x).T @ spline(x) / len(x), np.eye(spline.size), atol=1e-3)


@given(st.integers(0, 999), st.integers(3, 15), st.sampled_from([None, 2.0]), st.integers(1, 3))
def test_weights_folded_into_the_pieces_give_the_weighted_curves(seed, size, period, n_outputs):
    rng = np.random.default_rng(seed)
    spline = Spline.learn(rng.normal(size=100), size, period)
    weights, x = rng.normal(size=(size, n_outputs)), np.append(rng.normal(0, 3, 50), [np.nan, *spline.knots])
    assert_allclose(spline.weighted(weights)(x), spline(x) @ weights, atol=1e-8)
    assert_allclose(spline.weighted(weights)(np.array([np.nan])), weights[:1])
    assert spline.weighted(weights)(x[:0]).shape == (0, n_outputs)
