"""Distributions and survival, from a file to a verdict, a report and predictions."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.predictors import GRADES, draw

import modelsel as ms
from modelsel._assessing.measures import Answers
from modelsel._assessing.survival import Brier, OneCurve


def table_of(loss):
    X, y = draw(loss)
    return pd.concat([X, y], axis=1) if loss == "cox" else X.assign(y=y)


@pytest.mark.ci
def test_a_distribution_gets_terms_a_report_and_quantiles(fit, modelsel):
    options = "--loss", "normal", "--terms", "mean ~ x + k + (1 | g); scale ~ s(z)", "--model", "auto"
    answer = fit(
        table := table_of("normal"), *options, "--out", "m.json", "--report", "r.html", target="y"
    ).answer
    assert answer["measure"] == "log score"
    assert answer["test_error_interval"][0] < answer["test_error"] < answer["test_error_interval"][1]
    assert [each["predictor"] for each in answer["terms"]] == ["mean", "mean", "mean", "scale"]
    assert "log scale ratio" in Path("r.html").read_text(encoding="utf-8")
    found = pd.read_csv(io.StringIO(modelsel("predict", "m.json", "table.csv", "--quantiles", "0.1,0.5").out))
    assert_allclose(found["quantile_0.1"], ms.load("m.json").predict_distribution(table).ppf(0.1))
    assert_allclose(found["quantile_0.5"], found["prediction"])


@pytest.mark.ci
def test_ordered_classes_need_their_order(fit):
    assert "ordinal:order=" in fit(table_of("ordinal"), "--loss", "ordinal", target="y").refusal
    answer = fit(None, "--loss", f"ordinal:order={','.join(GRADES)}", "--report", "r.html", target="y").answer
    assert list(answer["test_rows_by_class"]) == GRADES


@pytest.mark.ci
def test_survival_is_judged_beside_kaplan_and_meiers_curve(fit, modelsel):
    table = table_of("cox")
    options = "--event", "event", "--start", "start", "--out", "m.json", "--report", "r.html"
    answer = fit(table.assign(event=table["event"].map({0: "No", 1: "Yes"})), *options, target="time").answer
    assert (answer["task"], answer["measure"], answer["naive_repeats"]) == (
        "survival",
        "Brier score",
        "Kaplan-Meier",
    )
    assert set(answer["relevance"]) == {"x", "z", "k", "g"}
    assert answer["test_error"] < answer["naive_test_error"]
    assert answer["concordance_interval"][0] < answer["concordance"] < answer["concordance_interval"][1]
    assert "high risk" in Path("r.html").read_text(encoding="utf-8")
    found = pd.read_csv(io.StringIO(modelsel("predict", "m.json", "table.csv", "--times", "3,8").out))
    assert_allclose(found[["survival_3", "survival_8"]], ms.load("m.json").predict_survival(table, [3, 8]))


@pytest.mark.ci
def test_losses_and_survival_models_are_compared(modelsel, tmp_path):
    table_of("student").to_csv(path := tmp_path / "table.csv", index=False)
    options = path, "--target", "y", "--terms", "x + k + g", "--loss", "normal", "--loss", "student", "--json"
    assert modelsel("compare", *options, "--jobs", 1, "--folds", 3).answer["best"] == "student: x + k + g"
    table_of("ordinal").assign(y=lambda table: table["y"].cat.codes).to_csv(path, index=False)
    options = path, "--target", "y", "--terms", "x", "--loss", "ordinal", "--loss", "softmax", "--json"
    assert [each["parameters"] for each in modelsel("anova", *options).answer.values()] == [4, 6]
    table_of("cox").to_csv(path, index=False)
    options = path, "--target", "time", "--event", "event", "--terms", "z", "--terms", "z + x", "--json"
    assert modelsel("compare", *options, "--jobs", 1, "--folds", 3).answer["best"] == "z + x"
    assert modelsel("anova", *options).answer["z + x"]["p_value"] < 1e-6


@pytest.mark.parametrize(
    ("column", "cell", "options", "message"),
    [
        ("time", -2, ["--event", "event"], "row 7 of 'time' has -2"),
        ("event", "dead", ["--event", "event"], "row 7 of 'event' has 'dead'"),
        ("start", 99, ["--event", "event", "--start", "start"], "row 7 of 'start' has 99"),
        ("time", 1.5, ["--loss", "zero-inflated-poisson"], "row 7 of 'time' is 1.5"),
        ("time", 1, ["--start", "start"], "needs --event"),
    ],
)
def test_a_bad_cell_is_named_by_its_row_in_the_file(fit, column, cell, options, message):
    table = table_of("cox").astype(object)
    table.loc[5, column] = cell
    assert message in fit(table, *options, target="time").refusal


def test_censoring_does_not_move_the_brier_score(rows):
    rng = np.random.default_rng(0)
    ends, censored = rng.exponential(size=(2, 20_000))
    seen = rows(np.minimum(ends, censored), events=np.column_stack([ends < censored, 0 * ends]))
    brier = Brier.of(seen)
    chances = np.exp(-brier.horizons)
    found = brier.losses(Answers(OneCurve.of(seen), seen), np.arange(20_000)).mean()
    assert found == pytest.approx(np.mean(chances * (1 - chances)), rel=0.02)
