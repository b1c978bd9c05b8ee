import subprocess
import sys

import pytest

PROGRAM = """
import joblib, numpy as np
import modelsel as ms

if __name__ == "__main__":
    X = np.random.default_rng(0).normal(size=(40, 3))
    arguments = ms.resample(ms.Problem(X[:, 1:], X.sum(axis=1)), repeats=3), {"a": "lbfgs", "b": "vobs"}
    here = ms.compare(*arguments).runs["test_error"]
    for backend in ("multiprocessing", "threading"):
        with joblib.parallel_config(backend):
            there = ms.compare(*arguments, n_jobs=2, progress=True).runs["test_error"]
        print(here.notna().all() and here.equals(there))
"""


@pytest.mark.ci
def test_every_backend_of_joblib_gives_the_same_numbers(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert done.stdout.split() == ["True", "True"], done.stderr
