import contextlib
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import minimize

import modelsel as ms


@pytest.mark.parametrize(
    ("limit", "status", "kappa"),
    [(1, ms.Status.BUDGET, 10), (3, ms.Status.BUDGET, 1), (4, ms.Status.CONVERGED, 0.1)],
)
def test_a_limit_on_evaluations_returns_the_best_so_far(problem, grid, limit, status, kappa):
    result = ms.select(problem, grid(10, 1, 100, 0.1), max_evaluations=limit)
    assert (result.status, result.evaluations) == (status, limit)
    assert_array_equal(result.weights, problem.fit(kappa).weights)


def test_a_chain_shares_one_budget(problem, grid):
    result = ms.select(problem, [grid(10, 1), grid(0.1)], max_evaluations=2)
    assert (result.status, result.evaluations) == (ms.Status.BUDGET, 2)
    assert_array_equal(result.kappa, [1])


def test_a_search_that_ends_before_its_first_step_returns_its_start(problem, scripted):
    def search(problem, run):
        for kappa in (1, 2, 3):
            problem.fit(kappa)

    result = ms.select(problem, scripted(search), kappa=0.3, max_evaluations=2)
    assert (result.status, result.history) == (ms.Status.BUDGET, ())
    assert result.validation_error == pytest.approx(problem.evaluate(0.3).error)
    assert "no step taken" in result.summary()


def test_a_budget_passes_except_exception(problem, scripted):
    def search(problem, run):
        for kappa in range(1, 20):
            with contextlib.suppress(Exception):
                run.record(problem.evaluate(kappa))
        pytest.fail("the search went on")

    assert ms.select(problem, scripted(search), max_evaluations=3).status is ms.Status.BUDGET


@pytest.mark.parametrize("method", ["Nelder-Mead", "L-BFGS-B", "Powell", "SLSQP"])
def test_a_budget_ends_scipy_optimizers(problem, scripted, method):
    def search(problem, run):
        minimize(lambda x: run.record(problem.evaluate(np.exp(x))).score, [1.0], method=method)

    result = ms.select(problem, scripted(search), max_evaluations=4)
    assert (result.status, result.evaluations) == (ms.Status.BUDGET, 4)
    assert result.validation_error == min(step.score for step in result.history)


def test_a_budget_covers_a_search_within_a_strategy(problem, scripted, grid):
    steps = []

    def search(problem, run):
        inner = ms.select(problem, grid(*range(1, 20)), callback=steps.append)
        run.record(problem.evaluate(inner.kappa))

    result = ms.select(problem, scripted(search), max_evaluations=5)
    assert (result.status, result.evaluations, len(steps)) == (ms.Status.BUDGET, 5, 5)


def test_a_spent_budget_does_not_stay_with_the_problem(problem, grid):
    ms.select(problem, grid(1, 2), max_evaluations=1)
    assert ms.select(problem, grid(1, 2)).status is ms.Status.CONVERGED


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_no_time_at_all_still_gives_a_trained_model_and_its_error(data, loss):
    X, y = data
    problem = ms.Problem(X, y > 2, loss=loss)
    result = ms.select(problem, "conjugate-gradient", kappa=0.01, max_seconds=0)
    assert (result.status, result.evaluations) == (ms.Status.BUDGET, 1)
    assert result.weights == pytest.approx(problem.fit(0.01).weights, abs=1e-6)
    assert result.validation_error == pytest.approx(problem.evaluate(0.01).error)


def test_the_error_of_nets_that_had_no_time_to_train_is_flagged(data):
    problem = ms.Problem(*data, model=ms.MLP(hidden=(2,)))
    result = ms.select(problem, "conjugate-gradient", kappa=0.1, max_seconds=0)
    assert result.weights == pytest.approx(problem.fit(0.1).weights, abs=1e-4)
    assert "validation error is only rough" in result.summary()


def test_the_callback_gets_each_step(problem, grid):
    class Log(list):  # false while it is empty
        __call__ = list.append

    steps = Log()
    result = ms.select(problem, grid(1, 2, 3), callback=steps)
    assert tuple(steps) == result.history
    assert result.status is ms.Status.CONVERGED


def test_the_callback_ends_the_whole_chain(problem, grid):
    result = ms.select(problem, [grid(10, 1, 0.1), "lbfgs"], callback=lambda step: step.kappa[0] < 5)
    assert (result.status, result.evaluations) == (ms.Status.BUDGET, 2)
    assert_array_equal(result.kappa, [1])


def test_progress_goes_to_standard_error_and_only_on_request(problem, capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    ms.select(problem, "lbfgs")
    assert capsys.readouterr() == ("", "")
    result = ms.select(problem, "lbfgs", kappa=10, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "\x1b" not in err
    assert f"lbfgs: validation error {result.history[0].score:.5g}" in err.splitlines()[0]
    assert f"lbfgs: validation error {result.history[-1].score:.5g}" in err.splitlines()[-1]


ENDLESS = """
import signal
import numpy as np
import modelsel as ms

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"

class Endless(ms.SelectionStrategy):
    def search(self, problem, run):
        while True:
            try:
                run.record(problem.evaluate(1e-3))
            except Exception:
                pass

X = np.random.default_rng(0).normal(size=(60, 3))
problem = ms.Problem(X, np.sin(X[:, 0]), model=ms.MLP(hidden=(2,)), validation=ms.Holdout(0.5))
ms.select(problem, Endless(), progress=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_the_program():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Endless: validation error" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=20)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in err
