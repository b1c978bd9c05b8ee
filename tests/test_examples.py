import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import modelsel as ms

EXAMPLES = Path(__file__).parents[1] / "examples"


def load(name):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


@pytest.fixture
def quick(monkeypatch, capsys):
    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, "--quick", *options])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def table(lines):
    header, *rows = lines
    columns = header.split()
    cells = [row.rsplit(maxsplit=len(columns)) for row in rows]
    return pd.DataFrame([row[1:] for row in cells], [row[0] for row in cells], columns).astype(float)


def titled_tables(output):
    blocks = [block.splitlines() for block in output.strip().split("\n\n")]
    return {title: table(lines) for title, *lines in blocks}


@pytest.mark.ci
def test_decay_improves_on_the_unregularized_linear_fit(quick):
    pooled = titled_tables(quick("linear"))["pooled"]
    assert {"vobd", "vobs", "obd", "mean field", "untuned"} < set(pooled.index)
    assert not pooled["failed"].any()
    decays = pooled.loc[["one decay, 0.5", "per weight from 0.01"]]
    assert (decays["p_improve"] > 0.6).all()
    assert (decays["gain"] > 0).all()
    assert (decays["evaluations"] > 3).all()


def test_the_true_linear_error_is_the_error_on_many_new_rows():
    linear = load("linear")
    data = [linear.data_set(0, number) for number in range(1000)]
    X, y = (np.concatenate([one[side] for one in data]) for side in (0, 1))
    for weights in (linear.TRUE_WEIGHTS, np.linspace(-1, 1, 10)):
        true_error = data[0][2](SimpleNamespace(weights=weights))
        assert true_error == pytest.approx(np.mean((X @ weights - y) ** 2), rel=0.03)


def test_pooling_weighs_each_draw_by_its_improved_cases():
    draws = pd.DataFrame({"strategy": "a", "p_improve": [0.25, 0.75, 0], "rgi": [4, 8, np.nan]})
    assert load("linear").pooled(draws.set_index("strategy")).loc["a"].tolist() == pytest.approx([1 / 3, 7])


def test_a_figure_is_inside_the_range_only_between_the_lowest_and_the_highest_draw():
    draws = pd.DataFrame({"strategy": list("abcabc"), "rgi": [4, 1, 8, 6, 2, 9]}).set_index("strategy")
    figures = pd.DataFrame({"rgi": {"c": 5, "a": 5, "b": 5}})
    assert load("linear").inside_range(draws, figures)["rgi"].to_dict() == {"a": 1, "b": 0, "c": 0}


@pytest.mark.ci
def test_small_nets_predict_mackey_glass_better_than_its_mean(quick):
    means = pd.DataFrame(
        {name: one.loc["mean"] for name, one in titled_tables(quick("mackey_glass")).items()}
    )
    assert list(means) == ["gradient descent", "obd", "untuned", "conjugate gradient"]
    assert (means.loc["test_error"] < 0.6).all()
    assert (means.loc["effective_parameters"] <= means.loc["weights"]).all()


def test_the_series_obeys_its_equation_and_stretches_follow_one_another():
    example = load("mackey_glass")
    x = example.series(300)
    slope, now, past = (x[19:] - x[17:-2]) / 2, x[18:-1], x[1:-18]
    assert slope == pytest.approx(0.2 * past / (1 + past**10) - 0.1 * now, abs=3e-3)
    X, y, X_test, y_test = example.data_set(0)
    assert (X.shape, X_test.shape) == ((500, 4), (8500, 4))
    assert np.array_equal(y[:-100], X[100:, 0])
    assert np.array_equal(y_test[-100:], example.data_set(1)[0][:100, 0])


@pytest.mark.ci
def test_a_tuned_net_beats_a_linear_model_on_friedman(quick):
    *lines, decays, speed = quick("friedman", "--hessian", "exact").splitlines()
    median = table(lines).loc["median"]
    assert 1 < median["test"] < median["linear_test"]
    assert median["noise_decay"] > median["true_decay"]
    assert decays.endswith("in 1 of 1.")
    assert speed.endswith(f"sooner in {int(median['cg_evaluations'] < median['sd_evaluations'])} of 1.")
    assert np.isfinite(median["sd_evaluations"])


@pytest.mark.parametrize(
    ("errors", "evaluations", "sooner"),
    [([9, 2, 1, 1], 20, 1), ([9, 8, 2, 1], 30, 0), ([9, 8, 7, 3], np.inf, 0)],
)
def test_friedman_counts_the_evaluations_to_the_error_of_steepest_descent(
    quick, monkeypatch, errors, evaluations, sooner
):
    """Which method wins one real draw hangs on the minimum that it finds, so these searches are scripted."""

    def select(problem, strategy):
        is_steepest = strategy == ms.strategy("steepest-descent", space="exp-linear", start="eigenvalue")
        path = enumerate([9, 5, 2, 2] if is_steepest else errors, 1)
        steps = [SimpleNamespace(evaluations=10 * count, validation_error=error) for count, error in path]
        ending = {"validation_error": steps[-1].validation_error, "kappa": np.ones(11)}
        return SimpleNamespace(history=steps, predict=lambda X: X[:, 0], **ending)

    monkeypatch.setattr(ms, "select", select)
    *lines, _, speed = quick("friedman").splitlines()
    assert table(lines).loc["0", ["sd_evaluations", "cg_evaluations"]].tolist() == [30, evaluations]
    assert speed == f"Conjugate gradient is sooner in {sooner} of 1."
