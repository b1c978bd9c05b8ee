import builtins
import subprocess
import sys

import numpy as np
import pytest

import modelsel as ms
from modelsel._learners import kernel, linear
from modelsel._runtime.deadline import BudgetSpent

X = np.random.default_rng(0).normal(size=(60, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1]


def test_a_bug_in_a_built_in_candidate_raises(monkeypatch):
    monkeypatch.setattr(kernel, "_scale_names", lambda rows: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ms.AdaptiveRegressor(candidates=["linear", "kernel"]).fit(X, Y)


def test_without_openmp_the_error_says_what_to_install(monkeypatch):
    def load(name, *arguments, usual=builtins.__import__, **options):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return usual(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", load)
    with pytest.raises(ms.ModelselError, match=r"libgomp\.so\.1.*brew install libomp"):
        ms.AdaptiveRegressor().fit(X, Y)


@pytest.mark.ci
def test_a_fit_leaves_the_warnings_of_lightgbm_alone():
    program = """
import lightgbm, numpy as np, modelsel as ms
X = np.random.default_rng(0).normal(size=(60, 2))
ms.AdaptiveRegressor(candidates=["trees"]).fit(X, np.sin(2 * X[:, 0]))
print("fitted", flush=True)
lightgbm.train({"num_leafs": 3}, lightgbm.Dataset(X, X[:, 0]), 1)
"""
    before, _, after = subprocess.check_output([sys.executable, "-c", program], text=True).partition("fitted")
    assert not before
    assert "Unknown parameter: num_leafs" in after


def test_a_plugins_searches_are_listed_and_saved(tmp_path):
    class Tuned(ms.Candidate):
        def cost(self, rows):
            return 0.01

        def fit(self, rows):
            return ms.Learnt.of(ms.select(ms.Problem(rows.X, rows.y, ms.Kernel(20)), "evidence"))

        def outputs(self, learnt, X, loss):
            return learnt.outputs(X)

    model = ms.AdaptiveRegressor(candidates=[Tuned()], random_state=0).fit(10 * X, Y)
    ms.save(model, tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    assert loaded.score(10 * X, Y) == model.score(10 * X, Y) > 0.95
    assert loaded.results_[0].kappa_names == model.results_[0].kappa_names


def test_the_linear_model_stays_in_the_blend_without_time_to_tune_its_folds(monkeypatch):
    def run_out_of_time(*arguments):
        raise BudgetSpent

    monkeypatch.setattr(linear, "_retuned", run_out_of_time)
    model = ms.AdaptiveRegressor(candidates=["linear", "trees"], random_state=0).fit(X, X @ [1, 2] + Y / 10)
    assert model.shares_["linear"] > 0.9
