"""Time is counted in calls of the model here, so that no test depends on the machine's speed."""

import time

import numpy as np
import pytest
from support.curves import OneLayerNet
from threadpoolctl import threadpool_limits

import modelsel as ms
from modelsel._linalg import columns
from modelsel._solvers import choice

CALLS_A_SECOND = 200


@pytest.fixture
def problem(monkeypatch):
    calls = []

    class Slow(OneLayerNet):
        def jvp(self, *arguments):
            calls.append(1)
            return super().jvp(*arguments)

    monkeypatch.setattr(time, "perf_counter", lambda: len(calls) / CALLS_A_SECOND)
    monkeypatch.setattr(columns, "_BLOCK", 5000)
    monkeypatch.setattr(choice, "_LEAST_WORK_FOR_FOLD_THREADS", 0)
    rng = np.random.default_rng(0)
    return lambda width: ms.Problem(
        rng.normal(size=(300, 64)), np.arange(300) % 10, Slow(width), loss="softmax"
    )


@pytest.mark.ci
@pytest.mark.parametrize("strategy", ["conjugate-gradient", "auto", "evidence", "vobs", "mean-field"])
def test_a_large_net_that_gives_only_products_ends_in_time(problem, strategy):
    with threadpool_limits(2):
        result = ms.select(problem(14), strategy, max_seconds=2)
    assert result.status is ms.Status.BUDGET
    # The search, the final training, and one block of a Hessian.
    assert result.seconds < 2 + 2 + len(result.weights) / CALLS_A_SECOND


@pytest.mark.ci
def test_effective_parameters_are_not_estimated_once_the_time_is_up(problem):
    result = ms.select(problem(32), "conjugate-gradient", max_seconds=2)
    assert result.seconds < 4.2
    assert np.isnan(result.effective_parameters)


@pytest.mark.ci
def test_the_limit_ends_with_its_search(problem):
    small = problem(1)
    ms.select(small, "lbfgs", max_seconds=0)
    assert small.fit(1.0).converged
