import subprocess
import sys

import pytest

PLUGIN = """
import os
import modelsel as ms

class Elsewhere(ms.SelectionStrategy):
    caller = os.getpid()

    def search(self, problem, run):
        run.record(problem.evaluate(0.1))
        return ms.Status.STALLED if os.getpid() == self.caller else ms.Status.CONVERGED

@ms.hookimpl
def modelsel_strategies():
    return {"elsewhere": Elsewhere}
"""
PROGRAM = f"""
import sys, types
import joblib, numpy as np
from distributed import Client, LocalCluster, get_worker
from sklearn.dummy import DummyRegressor
import modelsel as ms

class Away(DummyRegressor):
    def predict(self, X):
        return np.full(len(X), get_worker() is not None)

if __name__ == "__main__":
    plugin = sys.modules["only_here"] = types.ModuleType("only_here")  # no worker can import this
    exec({PLUGIN!r}, vars(plugin))
    ms.register(plugin)
    X = np.random.default_rng(0).normal(size=(40, 3))
    arguments = ms.resample(ms.Problem(X[:, 1:], X.sum(axis=1)), repeats=3), {{"a": "elsewhere", "b": "vobs"}}
    here = ms.compare(*arguments).runs
    options = dict(n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1")
    with LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"):
            there = ms.compare(*arguments).runs
            ranking = ms.compare_models({{"away": Away(), "mean": DummyRegressor()}}, X, np.ones(40))
    assert ranking.summary()["test_error"].tolist() == [0, 0]
    print(*here["status"][::2], *there["status"][::2], here["test_error"].equals(there["test_error"]))
"""


@pytest.mark.ci
def test_a_dask_cluster_runs_a_strategy_and_a_model_that_only_the_caller_has(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert done.stdout.split() == ["stalled"] * 3 + ["converged"] * 3 + ["True"], done.stderr
