"""The options, and the papers' procedures that they give."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modelsel as ms


@pytest.fixture
def problem(data, folds):
    return ms.Problem(*data, regularizer=ms.WeightDecay([0, 0, 1, 1, 2, 2]), validation=folds)


def path(result):
    return np.array([step.kappa for step in result.history])


def direction(vector):
    return vector / np.linalg.norm(vector)


def test_gradient_descent_retraces_the_1996_procedure(problem):
    here, size = problem.evaluate(1.0), 30.0
    expected = [here.kappa]
    while True:
        trial = problem.evaluate(np.maximum(here.kappa - size * here.gradient, 0))
        if trial.error >= here.error:
            size /= 2
            continue
        expected.append(trial.kappa)
        if 1 - trial.error / here.error < 2e-4:
            break
        here, size = trial, 1.2 * size

    options = {"space": "linear", "step_size": 30, "tol": 2e-4, "patience": 1, "max_factor": None}
    result = ms.select(problem, ms.strategy("gradient-descent", **options), kappa=1)
    assert_allclose(path(result), expected, atol=1e-9)
    assert result.evaluations > len(expected)  # some steps were halved


def collinear_problem(seed, x_unit=1.0, y_unit=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 4)) @ np.vander([0.3, 0.5, 0.6, 0.9]).T
    y = X[:, 0] + rng.normal(size=40)
    parts = ms.Linear(bias=False), ms.WeightDecay("weight")
    return ms.Problem(x_unit * X, y_unit * y, *parts, validation=ms.Holdout(0.5))


@pytest.mark.parametrize("space", ["linear", "log"])
def test_the_default_first_step_follows_the_units_of_the_data(space):
    strategy = ms.strategy("gradient-descent", space=space, max_steps=3)
    plain = path(ms.select(collinear_problem(0), strategy, kappa=1e-6))
    scaled = path(ms.select(collinear_problem(0, x_unit=100, y_unit=1e-3), strategy, kappa=1e-2))
    assert len(plain) == 4
    assert_allclose(scaled, 1e4 * plain, rtol=1e-5)


def test_a_decay_that_stops_at_zero_does_not_shorten_the_first_step(monkeypatch):
    tried, evaluate = [], ms.Problem.evaluate

    def watched(self, kappa, *rest):
        tried.append(kappa)
        return evaluate(self, kappa, *rest)

    monkeypatch.setattr(ms.Problem, "evaluate", watched)
    strategy = ms.strategy("gradient-descent", space="linear", max_factor=None, max_steps=1)
    steepest_fell = []
    for problem in map(collinear_problem, range(8)):
        gradient = problem.evaluate(1e-10).gradient / problem.default_kappa
        tried.clear()
        ms.select(problem, strategy, kappa=1e-10)
        if gradient.min() < 0:
            assert max(tried[1] / problem.default_kappa) == pytest.approx(np.e - 1)
            steepest_fell.append(gradient.max() > -gradient.min())
    assert any(steepest_fell)


def test_gradient_descent_finishes_training_before_its_first_step(monkeypatch):
    evaluations, evaluate = [], ms.Problem.evaluate

    def cut_short_at_first(self, *arguments):
        evaluations.append(evaluate(self, *arguments, max_steps=None if evaluations else 2))
        return evaluations[-1]

    monkeypatch.setattr(ms.Problem, "evaluate", cut_short_at_first)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = np.tanh(X[:, 0]) + 0.3 * rng.normal(size=40)
    problem = ms.Problem(X, y, ms.MLP(hidden=(2,)), validation=ms.Holdout(0.5))
    ms.select(problem, ms.strategy("gradient-descent", max_steps=1), kappa=0.01)
    first, finished, stepped = evaluations[:3]
    assert [each.fits[0].converged for each in (first, finished)] == [False, True]
    assert_allclose(finished.kappa, 0.01)
    assert not np.allclose(stepped.kappa, 0.01)


@pytest.mark.parametrize("name", ["steepest-descent", "conjugate-gradient"])
def test_line_searches_take_the_1998_directions(problem, name):
    kappas = path(ms.select(problem, ms.strategy(name, space="exp-linear", max_steps=5), kappa=[2, 0.5, 3]))
    moves = np.diff(np.where(kappas < 1, np.log(kappas), kappas - 1), axis=0)
    # The objective is the log of the error.
    gradients = [
        at.gradient / at.error * np.minimum(at.kappa, 1) for at in map(problem.evaluate, kappas[:-1])
    ]
    expected = [-gradients[0]]
    for before, now in pairwise(gradients):
        polak_ribiere = max(0, now @ (now - before) / (before @ before))
        conjugate = polak_ribiere * expected[-1] - now
        expected.append(conjugate if name == "conjugate-gradient" and conjugate @ now < 0 else -now)
    assert len(moves) == 5
    assert_allclose([*map(direction, moves)], [*map(direction, expected)], atol=1e-6)


def test_the_1998_start_is_the_largest_eigenvalue_over_ten_thousand(data, folds):
    design = np.column_stack([data[0], np.ones(60)])[folds[0][0]]
    largest = np.linalg.eigvalsh(2 * design.T @ design / len(design)).max()
    strategy = ms.strategy("conjugate-gradient", start="eigenvalue")
    result = ms.select(ms.Problem(*data, validation=folds[:1]), strategy, kappa=5)
    assert_allclose(result.history[0].kappa, largest / 1e4, rtol=1e-5)


def test_conjugate_gradient_needs_fewer_evaluations_than_steepest_descent(problem):
    conjugate, steepest = (
        ms.select(problem, ms.strategy(name, tol=1e-9)) for name in ("conjugate-gradient", "steepest-descent")
    )
    assert conjugate.evaluations < steepest.evaluations


def test_every_step_goes_down_and_keeps_within_max_factor(problem, name):
    result = ms.select(problem, ms.strategy(name, max_factor=2), kappa=100)
    assert np.abs(np.diff(np.log(path(result)), axis=0)).max() == pytest.approx(np.log(2))
    assert (np.diff([step.score for step in result.history]) < 1e-12).all()


def test_a_looser_tolerance_stops_sooner(problem, name):
    loose, tight = (ms.select(problem, ms.strategy(name, tol=tol), kappa=1) for tol in (1e-2, 1e-8))
    assert loose.evaluations < tight.evaluations
    assert loose.validation_error > tight.validation_error


def test_the_mask_is_kept_and_a_pruned_group_keeps_its_kappa(problem, name):
    mask = [False, False, True, True, True, False, True]
    result = ms.select(problem, name, kappa=0.5, mask=mask)
    assert_array_equal([step.mask for step in result.history], [mask] * len(result.history))
    assert_allclose(result.kappa[0], 0.5)
    assert result.validation_error < result.history[0].validation_error


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("space", "logarithmic"),
        ("space", None),
        ("tol", -1),
        ("tol", np.nan),
        ("tol", "1e-3"),
        ("max_steps", -1),
        ("max_steps", 2.5),
        ("max_steps", True),
        ("shrink", 0),
        ("shrink", np.inf),
        ("patience", 0),
        ("max_factor", 1),
        ("start", "random"),
        ("step_size", 0),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(ms.InputError, match=f"{option} must be"):
        ms.strategy("gradient-descent", **{option: value})
