"""What `newton` has beyond the other gradient strategies, whose tests it shares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modelsel as ms

LABELS = np.arange(80) // 20


def grouped(loss="squared", unit=1.0, **options):
    """The first group is strong, the second weak, and the others are noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 80))
    y = X @ (rng.normal(size=80) * np.array([0.6, 0.2, 0, 0])[LABELS]) + rng.normal(size=200)
    y = y > 0 if loss == "logistic" else y
    return ms.Problem(unit * X, y, regularizer=ms.WeightDecay(LABELS), loss=loss, **options)


@pytest.mark.parametrize("validation", [5, "loo"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_it_ends_where_conjugate_gradient_does_in_fewer_evaluations(loss, validation):
    problem = grouped(loss, validation=validation)
    ours, theirs = (
        ms.select(problem, ms.strategy(name, shrink=2, tol=1e-7)) for name in ("newton", "conjugate-gradient")
    )
    assert ours.status is ms.Status.CONVERGED
    assert_allclose(ours.kappa, theirs.kappa, rtol=0.02)
    assert ours.evaluations < theirs.evaluations


@pytest.mark.parametrize("shrink", [None, 0.7])
def test_the_distance_to_the_optimum_is_about_squared_by_each_step(data, folds, shrink):
    problem = ms.Problem(*data, regularizer=ms.WeightDecay([0, 0, 1, 1, 2, 2]), validation=folds)
    best = ms.select(problem, ms.strategy("lbfgs", shrink=shrink, tol=1e-14)).kappa
    one_step = ms.strategy("newton", shrink=shrink, max_steps=1, tol=0)
    for distance in (0.1, 0.01):
        end = ms.select(problem, one_step, kappa=best * np.exp(distance * np.array([1, -1, 1]))).kappa
        assert np.abs(np.log(end / best)).max() < 2 * distance**2


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_first_guess_tells_the_groups_apart_in_any_units(loss):
    problem = grouped(loss)
    result = ms.select(problem, "newton")
    first, default = result.history[0], problem.evaluate(problem.default_kappa).error
    assert 10 * first.kappa[0] < first.kappa[2:].min()
    assert default - first.validation_error > 0.6 * (default - result.validation_error)
    scaled = ms.select(grouped(loss, unit=1e3), "newton", max_evaluations=2)
    assert_allclose(scaled.history[0].kappa, 1e6 * first.kappa, rtol=1e-6)


def test_a_given_start_is_kept():
    problem = grouped()
    assert_array_equal(ms.select(problem, "newton", kappa=0.3).history[0].kappa, 0.3)
    assert_array_equal(ms.select(problem, ms.strategy("newton", max_steps=0)).kappa, problem.default_kappa)
    assert_array_equal(ms.select(problem, "newton", max_evaluations=1).kappa, problem.default_kappa)


def test_the_first_guess_survives_a_pruned_group_and_a_constant_target():
    problem = grouped()
    assert ms.select(problem, "newton", mask=np.append(LABELS > 0, True)).status is ms.Status.CONVERGED
    X = np.random.default_rng(0).normal(size=(50, 80))
    constant = ms.select(ms.Problem(X, np.full(50, 3), regularizer=ms.WeightDecay(LABELS)), "newton")
    assert_allclose(constant.predict(X), 3)


def test_no_step_exceeds_max_factor():
    problem = grouped()
    result = ms.select(problem, ms.strategy("newton", max_factor=1.5, max_steps=5))
    logs = np.log([problem.default_kappa, *(step.kappa for step in result.history)])
    assert np.abs(np.diff(logs, axis=0)).max() == pytest.approx(np.log(1.5))


def test_other_spaces_are_refused():
    with pytest.raises(ms.InputError, match="space"):
        ms.strategy("newton", space="linear")
