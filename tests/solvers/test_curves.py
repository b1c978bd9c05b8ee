"""Nonlinear least squares through a third party's model, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares
from support.curves import Curve, OneLayerNet, logistic_growth, noisy, peak, saturation

import modelsel as ms

# Each has the formula, the truth, x, and a start that is far off.
CASES = {
    "narrow peak": (peak, (1.5, 4, 451), np.linspace(400, 500, 35), (1, 10, 490)),
    "slow saturation": (saturation, (240, 5.5e-4), np.linspace(70, 800, 14), (500, 1e-4)),
    "level far too low": (saturation, (214, 0.55), np.arange(1, 11), (1, 1)),
    "growth": (logistic_growth, (72, 2.6, 0.067), np.linspace(9, 80, 12), (100, 1, 0.1)),
}


def reference(formula, truth, X, y):
    def residuals(weights):
        return formula(X[:, 0], *weights) - y

    return least_squares(residuals, truth, "cs", x_scale=np.abs(truth), ftol=1e-15, xtol=1e-15, gtol=1e-15).x


def fit(formula, start, X, y, **options):
    return ms.Problem(X, y, Curve(formula, start), validation=None, **options).fit(0.0)


@pytest.mark.parametrize("case", CASES)
def test_a_far_start_ends_where_scipy_does_from_the_truth(case):
    formula, truth, x, start = CASES[case]
    X, y = noisy(formula, truth, x)
    found = fit(formula, start, X, y)
    assert found.converged
    assert_allclose(found.weights, reference(formula, truth, X, y), rtol=1e-6)


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=settings().max_examples // 4)
@given(powers=st.lists(st.integers(-30, 30), min_size=4, max_size=4))
def test_the_units_of_the_weights_and_of_y_change_no_step(case, powers):
    formula, truth, x, start = CASES[case]
    X, y = noisy(formula, truth, x)
    units, y_unit = 2.0 ** np.array(powers[: len(start)]), 2.0 ** powers[-1]

    def rescaled(x, *weights):
        return y_unit * formula(x, *(weights * units))

    for steps in (3, 500):
        plain, scaled = (
            ms.Problem(X, target, Curve(f, tuple(begin)), validation=None).fit(
                0.0, start=begin, max_steps=steps
            )
            for f, begin, target in ((formula, start, y), (rescaled, start / units, y * y_unit))
        )
        assert scaled.converged == plain.converged
        assert_allclose(scaled.weights * units, plain.weights, rtol=1e-6)


@pytest.mark.parametrize("case", ["slow saturation", "growth"])
def test_training_by_products_alone_needs_no_common_unit_either(case):
    formula, truth, x, start = CASES[case]
    X, y = noisy(formula, truth, x)
    found = fit(formula, start, X, y, max_memory=1)
    assert found.converged
    assert_allclose(found.weights, reference(formula, truth, X, y), rtol=1e-5)


def test_initial_weights_that_do_not_scale_the_outputs_are_used_as_given():
    X, y = noisy(peak, (1.5, 4, 451), np.linspace(400, 500, 35))
    problem = ms.Problem(X, y, Curve(peak, (1.5, 5, 450)), validation=None)
    assert_array_equal(problem.fit(0.0, max_steps=0).weights, [1.5, 5, 450])


def test_a_net_starts_at_the_size_and_the_mean_of_y():
    X, y = noisy(peak, (1.5, 4, 451), np.linspace(400, 500, 35))
    small, large = (
        ms.Problem(X, each, OneLayerNet(3)).fit(0.0, max_steps=0).weights for each in (y, 100 * y + 7)
    )
    assert_allclose(large, np.append(small[:6], 100 * small[6:] + [0, 0, 0, 7]))


@pytest.mark.parametrize("options", [{}, {"max_memory": 1}], ids=["dense", "by products"])
def test_a_plateau_is_no_minimum(options):
    X, y = noisy(peak, (1.5, 4, 451), np.linspace(400, 500, 35))
    assert not fit(peak, (0.18, 0.6, 53.7), X, y, **options).converged


def test_weights_that_the_data_leave_open_are_no_minimum():
    X, y = noisy(lambda x, slope: slope * x, (3,), np.arange(1, 9))
    found = fit(lambda x, a, b: a * b * x, (1, 2), X, y)
    assert found.weights.prod() == pytest.approx(X[:, 0] @ y / np.square(X).sum())
    assert not found.converged


def test_a_slope_that_fades_as_a_weight_grows_is_no_minimum():
    X, y = np.arange(1.0, 7)[:, None], np.array([6.0, 5, 4, 5, 4, 5])  # best fitted by an infinite rate
    found = fit(saturation, (5, 1), X, y)
    assert found.training_error == pytest.approx(y.var())
    assert not found.converged


def test_a_wrong_derivative_is_no_minimum():
    class Wrong(Curve):
        def jvp(self, weights, X, tangent):
            return -super().jvp(weights, X, tangent)

    X, y = noisy(saturation, (214, 0.55), np.arange(1, 11))
    assert not ms.Problem(X, y, Wrong(saturation, (100, 1)), validation=None).fit(0.0).converged


def test_a_loss_that_is_flat_at_the_start_is_no_minimum():
    class Capped(ms.Loss):
        def value(self, outputs, targets):
            return np.minimum(np.square(outputs - targets), 1)[:, 0]

        def gradient(self, outputs, targets):
            return (outputs - targets) * self.hessian(outputs, targets)

        def hessian(self, outputs, targets):
            return 2.0 * (np.abs(outputs - targets) < 1)

    X = np.arange(6.0)[:, None]
    assert not ms.Problem(X, X[:, 0], loss=Capped(), validation=None).fit(0.0, start=[0, 50]).converged


def test_a_perfect_fit_is_a_minimum():
    X, y = noisy(saturation, (214, 0.55), np.arange(1, 11), noise=0)
    found = fit(saturation, (100, 1), X, y)
    assert found.converged
    assert_allclose(found.weights, (214, 0.55), rtol=1e-9)


def test_a_curve_gets_none_of_the_defaults_for_nets():
    X, y = noisy(saturation, (2, 0.55), np.linspace(0.2, 8, 30))
    result = ms.select(ms.Problem(X, y, Curve(saturation, (1, 1))), "auto")
    assert "auto: conjugate-gradient" in result.summary()
    assert_allclose(result.weights, (2, 0.55), rtol=0.03)


def narrow_peak(validation):
    formula, truth, x, _ = CASES["narrow peak"]
    X, y = noisy(formula, truth, x)
    return ms.Problem(X, y, Curve(formula, (1.5, 5, 450)), validation=validation), reference(
        formula, truth, X, y
    )


def test_a_search_whose_penalty_switches_the_curve_off_says_so():
    result = ms.select(narrow_peak(2)[0], "lbfgs", start=[1.5, 5, 450], max_evaluations=50)
    assert result.status is ms.Status.STALLED
    assert "much smaller kappa" in result.summary()


def test_the_evidence_takes_a_formula_that_divides_by_a_weight():
    problem, expected = narrow_peak(None)
    assert_allclose(
        ms.select(problem, "evidence", kappa=1e-12, start=[1.5, 5, 450]).weights, expected, rtol=1e-3
    )


def test_pruning_a_divisor_is_named_as_the_cause():
    with pytest.raises(ms.InputError, match=r"weights \[1\] pruned.*divide"):
        narrow_peak(None)[0].fit(0.0, mask=[True, False, True])
