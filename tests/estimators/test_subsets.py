from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelsel as ms


@pytest.fixture
def wide():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 60))).add_prefix("x")
    X["<town>"] = rng.choice(["Ayr", "Bude", "Cork"], 80)
    return X, 2 * X["x3"] + 3 * (X["<town>"] == "Bude") + rng.normal(0, 0.4, 80)


def test_a_subset_of_a_table_is_reported_by_its_columns_and_saved(wide, tmp_path):
    X, y = wide
    model = ms.AdaptiveRegressor(
        ms.Linear(), strategy=ms.strategy("subset", keep=["x9"]), random_state=0
    ).fit(X, y)
    assert list(X.columns[model.kept_]) == ["x3", "x9", "<town>"]
    assert list(X.columns[model.selection_frequency_ == 1]) == ["x3", "x9", "<town>"]
    assert model.coef_["x3"] == pytest.approx(2, abs=0.15)
    assert np.count_nonzero(model.coef_) == 5

    ms.save(model, tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    pd.testing.assert_series_equal(loaded.selection_frequency_, model.selection_frequency_)
    assert "Chosen inputs" in model.summary()
    assert loaded.summary() == model.summary()
    assert not hasattr(model.set_params(strategy="lbfgs").fit(X, y), "selection_frequency_")


def test_the_command_line_and_the_report_show_how_often_inputs_were_chosen(wide, fit):
    X, y = wide
    answer = fit(X.assign(price=y), "--strategy", "subset:max_size=2", "--report", "report.html").answer
    assert answer["kept"] == ["x3", "<town>"]
    assert answer["selection_frequency"]["<town>"] == 1
    assert "<td>&lt;town&gt;</td><td>yes</td><td>100%</td>" in Path("report.html").read_text()


@pytest.mark.ci
def test_the_default_model_finds_a_sparse_truth():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1080, 300))
    truth = X[:, :3].sum(axis=1)
    model = ms.AdaptiveRegressor(random_state=0).fit(X[:80], truth[:80] + rng.normal(0, 0.5, 80))
    assert np.mean((model.predict(X[80:]) - truth[80:]) ** 2) < 0.1
