"""Reaching a problem's rows: the gradient in their weights, and the problem on some of them."""

import numpy as np
import pytest
from scipy import sparse

import modelsel as ms

RNG = np.random.default_rng(0)
X, NOISE, WEIGHTS = RNG.normal(size=(30, 3)), RNG.normal(size=30), RNG.uniform(1, 5, 30)
Y = np.tanh(X[:, 0]) + X[:, 1] / 2 + NOISE / 3
CASES = {
    "linear": {},
    "two targets": {"y": np.column_stack([Y, NOISE]), "model": ms.Linear(bias=False)},
    "sparse": {"X": sparse.csr_array(X * (X > 0))},
    "wide": {"X": np.column_stack([X, RNG.normal(size=(30, 400)) / 9])},
    "logistic": {"y": Y + NOISE > 0, "loss": "logistic"},
    "softmax": {"y": np.digitize(Y + NOISE, [-0.5, 0.5]), "loss": "softmax"},
    "poisson": {"y": np.exp(Y).round(), "loss": "poisson", "offset": NOISE / 5},
    "gamma": {"y": np.exp(Y), "loss": "gamma"},
    "lasso": {"regularizer": "lasso"},
    "kernel": {"model": ms.Kernel(points=X[:8])},
    "net": {"model": ms.MLP((2,))},
    "net of classes": {"model": ms.MLP((2,)), "y": Y + NOISE > 0, "loss": "logistic"},
}
FOLDS = [(np.flatnonzero(np.arange(30) % 3 != at), np.arange(at, 30, 3)) for at in range(3)]


def problem_of(case, weights=WEIGHTS, validation=FOLDS):
    return ms.Problem(**{"X": X, "y": Y} | CASES[case], sample_weight=weights, validation=validation)


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_in_the_weights_of_the_rows_matches_finite_differences(case):
    evaluation = problem_of(case).evaluate(0.02)
    assert all(fit.converged for fit in evaluation.fits)

    def error(weights):
        """Only the training rows of each fold get the other weights."""
        folds = [
            problem_of(case, np.where(np.isin(np.arange(30), pair[0]), weights, WEIGHTS), [pair])
            for pair in FOLDS
        ]
        errors = [
            each.evaluate(evaluation.kappa, start=fit).error
            for each, fit in zip(folds, evaluation.fits, strict=True)
        ]
        return evaluation.shares @ errors

    for direction in (np.eye(30)[7], NOISE):
        slope = (error(WEIGHTS + 1e-3 * direction) - error(WEIGHTS - 1e-3 * direction)) / 2e-3
        assert evaluation.sample_weight_gradient @ direction == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("case", ["linear", "two targets", "wide", "poisson", "softmax"])
def test_under_leave_one_out_too(case):
    def error(weights):
        left_out = problem_of(case, weights, "loo")
        outputs = left_out.evaluate(0.05)._held_out().outputs
        return np.average(left_out.loss.value(outputs, left_out._task.data.targets), weights=WEIGHTS)

    slope = (error(WEIGHTS + 1e-3 * NOISE) - error(WEIGHTS - 1e-3 * NOISE)) / 2e-3
    gradient = problem_of(case, validation="loo").evaluate(0.05).sample_weight_gradient
    assert gradient @ NOISE == pytest.approx(slope, rel=1e-4)


def test_a_wrong_target_has_the_largest_gradient_and_a_row_without_weight_has_none():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30_000, 4))  # so tall that the folds work on moments
    y = X.sum(axis=1) + rng.normal(size=len(X))
    X[17], y[17] = 8, -200
    gradient = ms.Problem(X, y, sample_weight=np.arange(len(X)) != 3).evaluate(1e-4).sample_weight_gradient
    assert (gradient.argmax(), gradient[3]) == (17, 0)


@pytest.mark.parametrize("rows", [np.arange(25, 3, -1), X[:, 2] > -0.5])
@pytest.mark.parametrize("validation", [3, "loo", ms.Holdout()])
def test_with_rows_is_the_problem_of_those_rows(rows, validation):
    def make(at):
        return ms.Problem(X[at], Y[at], sample_weight=WEIGHTS[at], offset=NOISE[at], validation=validation)

    found, expected = make(slice(None)).with_rows(rows).evaluate(0.1), make(rows).evaluate(0.1)
    assert found.error == pytest.approx(expected.error)
    assert found.sample_weight_gradient == pytest.approx(expected.sample_weight_gradient)


def test_listed_folds_keep_their_rows_and_copies_stay_together():
    rows = np.array([20, 3, 3, 7, 8, 9, 9, 28, 1, 14])
    listed = [tuple(np.flatnonzero(np.isin(rows, side)) for side in pair) for pair in FOLDS]
    expected = ms.Problem(X[rows], Y[rows], sample_weight=WEIGHTS[rows], validation=listed).evaluate(0.1)
    assert problem_of("linear").with_rows(rows).evaluate(0.1).error == pytest.approx(expected.error)
    resampled = ms.Problem(np.eye(30), NOISE).with_rows(np.arange(90) % 30)
    assert resampled.row_groups.tolist() == list(range(30)) * 3
    assert resampled.evaluate(1e-6).error > 0.9 * NOISE.var()


def test_with_rows_is_charged_to_the_search():
    class Endless(ms.SelectionStrategy):
        def search(self, problem, run):
            run.record(problem.evaluate(run.kappa))
            while True:
                problem.with_rows(np.arange(20)).fit(run.kappa)

    assert ms.select(ms.Problem(X, Y), Endless(), max_evaluations=4).evaluations == 4


@pytest.mark.parametrize(
    ("rows", "cause"), [([], "one or more"), ([0.5], "whole numbers"), ([1, 30], "from 0 to 29")]
)
def test_bad_rows_are_named(rows, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.Problem(X, Y).with_rows(rows)


def test_a_strategy_can_require_a_linear_model():
    problem_of("kernel").require("linear", by="mine")
    with pytest.raises(ms.InputError, match="mine needs a model that is linear in its weights, unlike MLP"):
        problem_of("net").require("linear", by="mine")
