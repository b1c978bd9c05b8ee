"""Tuning regularizers whose validation error has kinks and a flat region."""

import numpy as np
import pytest
from support.lassos import Absolute, few_true

import modelsel as ms

STRATEGIES = ["lbfgs", "conjugate-gradient", "gradient-descent"]


def problem_of(regularizer):
    X, signal, rng = few_true(60, 24)
    return ms.Problem(X, signal + 0.5 * rng.normal(size=60), regularizer=regularizer, validation=3)


@pytest.fixture(scope="module")
def best_of_a_grid():
    problem = problem_of("lasso")
    return min(problem.evaluate(kappa).error for kappa in problem.zeroing_kappa * np.geomspace(1, 1e-2, 30))


@pytest.mark.parametrize("strategy", [*STRATEGIES, "auto"])
@pytest.mark.parametrize("kappa", [None, 1e6])
def test_one_strength_is_found_even_from_the_flat_region(strategy, kappa, best_of_a_grid):
    result = ms.select(problem_of("lasso"), strategy, kappa=kappa)
    assert result.status is ms.Status.CONVERGED
    assert result.validation_error < 1.002 * best_of_a_grid
    assert result.evaluations < 25


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_strength_per_group_frees_the_true_columns_and_drops_the_others(strategy, best_of_a_grid):
    result = ms.select(problem_of(ms.Lasso(np.arange(24) > 2)), strategy)
    assert result.status is ms.Status.CONVERGED
    assert result.validation_error < 0.95 * best_of_a_grid
    assert result.kappa[0] < result.kappa[1] / 3


def test_a_group_that_starts_switched_off_comes_back():
    result = ms.select(problem_of(ms.Lasso(np.arange(24) > 2)), "lbfgs", kappa=[1e6, 0.1])
    assert result.weights[:3].all()


def test_a_chosen_kappa_is_where_the_search_starts():
    result = ms.select(problem_of("lasso"), "lbfgs", kappa=0.05)
    assert result.history[0].kappa == 0.05
    assert result.history[1].validation_error < result.history[0].validation_error


def test_a_plugins_regularizer_is_tuned_alike(best_of_a_grid):
    assert ms.select(problem_of(Absolute()), "lbfgs").validation_error < 1.002 * best_of_a_grid


def test_the_scan_goes_on_past_a_stretch_where_no_single_column_helps():
    rng = np.random.default_rng(0)
    common, gap = rng.normal(size=(2, 80))
    X, y = np.column_stack([common + 0.02 * gap, common - 0.02 * gap]), gap + 0.1 * rng.normal(size=80)
    assert ms.select(ms.Problem(X, y, regularizer="lasso"), "lbfgs").validation_error < 0.02


def test_a_constant_target_leaves_all_weights_at_zero():
    result = ms.select(ms.Problem(few_true(20, 4)[0], np.ones(20), regularizer="elastic-net"), "lbfgs")
    assert result.status is ms.Status.CONVERGED
    assert result.weights.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("name", ["evidence", "mean-field", "vobd", "vobs", "obd", "obs", "subset"])
def test_a_strategy_that_cannot_take_a_lasso_refuses_before_any_training(name):
    steps = []
    with pytest.raises(ms.InputError, match=r"needs a (smooth regularizer|weight decay), unlike.*lbfgs"):
        ms.select(problem_of("lasso"), ["lbfgs", name], callback=steps.append)
    assert not steps


@pytest.mark.parametrize("name", ["auto", "lbfgs"])
def test_without_folds_no_strategy_is_suggested(name):
    problem = ms.Problem(*few_true(20, 4)[:2], regularizer="lasso", validation=None)
    with pytest.raises(ms.InputError, match=r"needs validation rows.*number of folds.*: fit\.$"):
        ms.select(problem, name)
