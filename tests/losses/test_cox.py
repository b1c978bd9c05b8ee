"""The partial likelihood and its relatives, against sums over every pair of rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.predictors import draw

import modelsel as ms
from modelsel import testing
from modelsel._inference.survival.concordance import concordance
from modelsel._inference.survival.kaplan_meier import KaplanMeier
from modelsel._losses.cox import Cox
from modelsel._losses.risk_sets import PartialLikelihood


@st.composite
def rows(draw):
    """Few distinct times and outputs, so that there are ties of every kind."""
    rng, count = np.random.default_rng(draw(st.integers(0, 1000))), draw(st.integers(1, 25))
    times, events = rng.integers(0, 7, count), np.append(1, rng.random(count - 1) < 0.7)
    starts = np.floor(times * rng.random(count)) * draw(st.booleans())
    targets = np.column_stack([times, events, starts, rng.integers(draw(st.integers(1, 4)), size=count)])
    return targets, rng.uniform(0.2, 3, count), rng.normal(size=(count, 1)).round()


def at_risk(targets, time):
    return (targets[:, 0] >= time) & ((targets[:, 2] < time) | (targets[:, 2] == 0))


@given(rows())
def test_the_likelihood_is_efrons(drawn):
    (targets, weights, outputs), expected = drawn, 0.0
    risks = weights * np.exp(outputs[:, 0])
    for time, stratum in np.unique(targets[targets[:, 1] > 0][:, [0, 3]], axis=0):
        among = at_risk(targets, time) & (targets[:, 3] == stratum)
        tied = among & (targets[:, 0] == time) & (targets[:, 1] > 0)
        sums = risks[among].sum() - np.arange(tied.sum()) / tied.sum() * risks[tied].sum()
        expected += weights[tied] @ outputs[tied, 0] - weights[tied].mean() * np.log(sums).sum()
    assert Cox().log_density(outputs, targets, weights, 1.0).sum() == pytest.approx(expected)


@given(rows())
def test_the_hessian_product_is_the_change_of_the_gradient(drawn):
    targets, weights, outputs = drawn
    sums, way = Cox().over_rows(targets, weights), np.cos(np.arange(len(outputs)))[:, None]
    change = (sums(outputs + 1e-5 * way).gradient - sums(outputs - 1e-5 * way).gradient) / 2e-5
    assert_allclose(sums(outputs).hessian_product(way), change, atol=1e-7)


@given(rows())
def test_the_concordance_counts_every_pair(drawn):
    (targets, weights, outputs), right, pairs = drawn, 0.0, 0.0
    for at in np.flatnonzero(targets[:, 1]):
        time, outlive = targets[at, 0], (targets[:, 0] > targets[at, 0]) | (targets[:, 1] == 0)
        masses = (
            weights[at] * weights * (at_risk(targets, time) & outlive & (targets[:, 3] == targets[at, 3]))
        )
        right, pairs = right + masses @ (1 + np.sign(outputs[at] - outputs)[:, 0]) / 2, pairs + masses.sum()
    assert_allclose(
        concordance(targets, outputs[:, 0], weights), right / pairs if pairs else np.nan, atol=1e-12
    )


@given(rows())
def test_the_curve_is_a_product_over_the_events(drawn):
    targets, weights, _ = drawn
    deaths = [weights @ ((targets[:, 0] == time) * targets[:, 1]) for time in range(7)]
    steps = [1 - dead / (weights @ at_risk(targets, time)) if dead else 1 for time, dead in enumerate(deaths)]
    assert_allclose(KaplanMeier.of(targets, weights).at(np.arange(7.0)), np.cumprod(steps), atol=1e-12)


@pytest.mark.parametrize("parts", [{}, {"regularizer": "lasso"}, {"model": ms.MLP((2,))}], ids=str)
def test_the_gradient_of_the_validation_error_matches_finite_differences(parts):
    X, y = draw("cox", 80)
    problem = ms.Problem(X[["x", "z"]], y, loss="cox", validation=2, **parts)
    at = problem.evaluate(problem.default_kappa / 2)
    up, down = (problem.evaluate(at.kappa * np.exp(step), start=at).error for step in (1e-4, -1e-4))
    assert at.gradient @ at.kappa == pytest.approx((up - down) / 2e-4, rel=1e-3)


def test_the_kit_passes_and_finds_a_wrong_product(monkeypatch):
    testing.check_loss("cox")
    monkeypatch.setattr(
        PartialLikelihood, "hessian_product", lambda self, tangents: self.curvature * tangents
    )
    with pytest.raises(AssertionError, match="hessian_product"):
        testing.check_loss("cox")
