"""Plugins with real entry points, each program in a process of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest

import modelsel as ms

GOOD = '''
import attrs
import modelsel as ms

@attrs.frozen
class Once(ms.SelectionStrategy):
    """Try one value.

    More words."""

    value: float = 0.5

    def search(self, problem, run):
        run.record(problem.evaluate(self.value, run.mask))
        return ms.Status.CONVERGED

@ms.hookimpl
def modelsel_strategies():
    return {NAMES}
'''
CANDIDATE = '''
import modelsel as ms

class Mean(ms.Candidate):
    """Predict the mean."""

    cost = fit = outputs = None

modelsel_candidates = ms.hookimpl(lambda: {"mean": Mean})
'''
PLUGINS = {
    "a_import": "raise RuntimeError('no licence')",
    "b_hook": GOOD.replace("{NAMES}", "1 / 0"),
    "c_misspelt": GOOD.replace("modelsel_strategies", "modelsel_strategys"),
    "d_empty": GOOD.replace("NAMES", ""),
    "e_exits": "raise SystemExit(3)",
    "first": GOOD.replace("NAMES", "'once': Once, 'twice': Once"),
    "second": GOOD.replace("NAMES", "'twice': Once"),
    "third": CANDIDATE,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, source in PLUGINS.items():
        (folder / f"{name}.py").write_text(source)
        info = folder / f"{name}_package-1.5.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}_package\nVersion: 1.5\n")
        (info / "entry_points.txt").write_text(f"[modelsel]\n{name} = {name}\n")
    rows = np.random.default_rng(0).normal(size=(40, 2))
    np.savetxt(folder / "t.csv", rows, delimiter=",", header="x,y", comments="")
    program = [sys.executable, "-c", "from modelsel._cli.app import main; main()"]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return lambda *words: subprocess.run(
        [*program, *words], cwd=folder, env=environment, capture_output=True, text=True
    )


def test_the_list_has_every_name_and_every_failure(run):
    listed = run("plugins")
    assert (listed.returncode, listed.stderr) == (0, "")
    assert (
        "once  (strategy, from first_package 1.5)\n    Try one value.\n    options: value=0.5\n"
        in listed.stdout
    )
    for name in [*ms.strategies(), "linear", "mlp", "kernel", "weight-decay", "poisson"]:
        assert f"\n{name}  (" in f"\n{listed.stdout}"
    for name in ["linear", "additive", "trees", "kernel", "nets"]:
        assert f"\n{name}  (candidate, from modelsel " in listed.stdout
    assert "mean  (candidate, from third_package 1.5)\n    Predict the mean.\n" in listed.stdout
    assert listed.stdout.count("Unusable: several plugins offer this name") == 2
    reasons = {
        "a_import": "It raised RuntimeError: no licence",
        "b_hook": "It raised ZeroDivisionError",
        "c_misspelt": "'modelsel_strategys' is not a hook. Did you mean 'modelsel_strategies'?",
        "d_empty": "It offers nothing.",
        "e_exits": "It raised SystemExit",
    }
    for name, reason in reasons.items():
        assert f"Plugin '{name}' ({name}_package 1.5) did not load.\n    {reason}" in listed.stdout


@pytest.mark.ci
def test_a_working_plugin_fits_beside_broken_ones(run):
    fitted = run("fit", "t.csv", "--target", "y", "--model", "linear", "--strategy", "once:value=2")
    assert fitted.returncode == 0
    assert "Warning: modelsel left out the plugin 'a_import'" in fitted.stderr


@pytest.mark.ci
def test_a_name_offered_twice_is_refused_with_both_owners(run):
    fitted = run("fit", "t.csv", "--target", "y", "--strategy", "twice")
    assert fitted.returncode == 2
    assert "'first' (first_package 1.5)" in fitted.stderr.splitlines()[-1]
    assert "'second' (second_package 1.5)" in fitted.stderr.splitlines()[-1]
