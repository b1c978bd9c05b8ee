"""The naive forecast among the baselines of a fit in time order."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelsel as ms

WHEN = pd.date_range("2018-01-01", periods=1500)


def test_a_model_that_is_worse_than_repeating_last_year_does_not_beat_the_baseline(fit):
    rng = np.random.default_rng(0)
    y = np.resize(rng.normal(0, 5, 364), 1500) + rng.normal(size=1500)
    done = fit(pd.DataFrame({"when": WHEN, "price": y}), "--time", "when", "--report", "report.html")
    expected = np.mean((y[1200:] - y[1200 - 364 : 1500 - 364]) ** 2)
    assert done.answer["naive_test_error"] == done.answer["baseline_test_error"] == pytest.approx(expected)
    assert done.answer["verdict"].startswith(
        "The model is worse than the baseline that repeats the last year"
    )
    assert "naive baseline (the last year)" in Path("report.html").read_text(encoding="utf-8")


def test_each_shop_repeats_its_own_months(fit):
    rng = np.random.default_rng(0)
    y = np.tile(rng.normal(0, 5, (12, 2)), (10, 1)) + rng.normal(size=(120, 2))
    months = pd.date_range("2010-01-01", periods=120, freq="MS").repeat(2)
    table = pd.DataFrame({"when": months, "shop": ["a", "b"] * 120, "price": y.ravel()})
    answer = fit(table.sample(frac=1, random_state=0), "--time", "when").answer
    assert answer["naive_test_error"] == pytest.approx(np.mean((y[96:] - np.tile(y[84:96], (2, 1))) ** 2))


def test_a_time_that_is_a_number_repeats_the_last_value(fit):
    y = np.random.default_rng(0).normal(size=100).cumsum()
    answer = fit(pd.DataFrame({"step": np.arange(100) / 2, "price": y}), "--time", "step").answer
    assert answer["naive_repeats"] == "the last values"
    assert answer["naive_test_error"] == pytest.approx(np.mean((y[80:] - y[79]) ** 2))


def test_it_says_when_the_saved_intervals_are_not_those_that_were_tested(fit):
    y = np.random.default_rng(0).normal(size=300) + 20 * (np.arange(300) >= 250)
    assert (
        "not the final model's" in fit(pd.DataFrame({"when": WHEN[:300], "price": y}), "--time", "when").err
    )


@pytest.mark.ci
def test_the_printed_figures_hold_for_the_saved_model_on_later_rows(modelsel, tmp_path):
    rng, days = np.random.default_rng(0), np.arange(1500)
    y = np.minimum(days, 500) / 50 + 2 * np.sin(2 * np.pi * days / 7) + rng.normal(size=1500)
    table = pd.DataFrame({"when": WHEN, "price": y})
    source, out = str(tmp_path / "table.csv"), str(tmp_path / "model.json")
    table[:1250].to_csv(source, index=False)
    answer = modelsel("fit", source, "--target", "price", "--time", "when", "--json", "--out", out).answer
    saved, later = ms.load(out), table[1250:]
    lower, upper = saved.predict_interval(later[["when"]], 0.9).T
    assert answer["coverage"] == pytest.approx(later["price"].between(lower, upper).mean(), abs=0.07)
    error = np.mean((saved.predict(later[["when"]]) - later["price"]) ** 2)
    assert answer["test_error"] == pytest.approx(error, rel=0.3)
    assert error < answer["naive_test_error"]
