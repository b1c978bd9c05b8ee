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
