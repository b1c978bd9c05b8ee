"""The coverage that `fit` reports, and `predict --interval`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import modelsel as ms


@pytest.fixture
def table(monkeypatch, tmp_path):
    """The noise triples in the last fifth."""
    monkeypatch.chdir(tmp_path)
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    table = pd.DataFrame({"x": x, "y": x + noise * np.repeat([1, 3], [800, 200])})
    table.to_csv("table.csv", index=False)
    return table


def test_the_coverage_is_that_of_the_test_rows(modelsel, table):
    options = ("--target", "y", "--terms", "x", "--time-order", "--json", "--report", "report.html")
    answer = modelsel("fit", "table.csv", *options).answer
    reach = answer["interval_width"] / 2
    assert reach == pytest.approx(1.645, rel=0.1)
    assert answer["coverage"] == pytest.approx(
        ((table["y"] - table["x"])[800:].abs() < reach).mean(), abs=0.03
    )
    assert (
        f"held {answer['coverage']:.1%} of the test rows. That is too few" in Path("report.html").read_text()
    )


def test_predict_gives_the_intervals_of_each_output(modelsel, table):
    model = ms.AdaptiveRegressor("linear").fit(table[["x"]], np.outer(table["y"], [1, 5]))
    ms.save(model, "model.json")
    answers = pd.read_csv(io.StringIO(modelsel("predict", "model.json", "table.csv", "--interval", 0.8).out))
    assert list(answers) == ["prediction", "prediction_2", "lower", "upper", "lower_2", "upper_2"]
    assert_allclose(answers.iloc[:, 2:], model.predict_interval(table[["x"]], 0.8).reshape(-1, 4))
    assert "observation or mean" in modelsel("predict", "model.json", "table.csv", "--of", "median").refusal


def test_predict_reads_a_column_that_only_the_noise_depends_on(modelsel, table):
    X = table[["x"]].assign(is_late=1.0 * (table.index >= 800))
    model = ms.AdaptiveRegressor("linear", strategy=ms.strategy("subset", max_size=1)).fit(X, table["y"])
    assert not model.kept_["is_late"]
    ms.save(model, "model.json")
    X.to_csv("new.csv", index=False)
    answers = pd.read_csv(io.StringIO(modelsel("predict", "model.json", "new.csv", "--interval", 0.9).out))
    assert_allclose((answers["upper"] - answers["lower"])[[0, 999]], [3.29, 9.87], rtol=0.15)


def test_candidates_do_not_go_with_a_model(modelsel, table):
    options = ("--target", "y", "--model", "linear", "--candidates", "linear,nets")
    assert "either them or model" in modelsel("fit", "table.csv", *options).refusal
