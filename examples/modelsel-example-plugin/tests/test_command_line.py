import json
import subprocess
import sysconfig
from pathlib import Path

import numpy as np

import modelsel as ms

COMMAND = Path(sysconfig.get_path("scripts")) / "modelsel"


def fit(folder, X, y, options):
    header = ",".join([*(f"x{column}" for column in range(X.shape[1])), "y"])
    np.savetxt(folder / "table.csv", np.c_[X, y], delimiter=",", header=header, comments="")
    arguments = [COMMAND, "fit", "table.csv", "--target", "y", "--json", *options.split()]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True)


def test_all_four_work_together_by_name(tmp_path, curved):
    parts = "--model radial-basis:units=2 --regularizer weight-elimination --loss huber:delta=0.5"
    done = fit(tmp_path, *curved, f"{parts} --strategy optuna:trials=4,decades=1")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["test_error"] < report["baseline_test_error"] / 5
    assert report["relevance"]["x0"] > 0.9
    assert (report["measure"], report["status"]) == ("mean loss", "budget")
    assert "study" not in done.stderr


def test_the_candidate_works_by_name(tmp_path, curved):
    done = fit(tmp_path, *curved, "--candidates linear,neighbours --out model.json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["test_error"] < report["baseline_test_error"] / 3
    assert ms.load(tmp_path / "model.json").shares_["neighbours"] > 0.8


def test_a_bad_option_gives_one_message(tmp_path, curved):
    done = fit(tmp_path, *curved, "--strategy optuna:trials=0")
    assert done.returncode == 2
    assert "trials must be a whole number" in done.stderr
    assert "Traceback" not in done.stderr
