"""`fit --terms`, and `predict --interval`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import modelsel as ms

TERMS = "sex + s(Age) + re(shop) + exposure(years)"


@pytest.fixture
def claims():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Age": rng.integers(18, 80, 300), "sex": rng.choice(["f", "<m>"], 300)})
    table = table.assign(shop=rng.choice(pd.date_range("2024-01-01", periods=15).astype(str), 300))
    table = table.assign(years=rng.uniform(0.5, 2, 300).round(2), unclear="03/04/2024")
    effects = dict(zip(table["shop"].unique(), rng.normal(0, 0.5, 15), strict=True))
    return table.assign(
        n=rng.poisson(table["years"] * np.exp(np.sin(table["Age"] / 12) + table["shop"].map(effects)))
    )


@pytest.fixture
def fit_claims(modelsel, claims, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    claims.to_csv("claims.csv", index=False)
    return lambda *options: modelsel("fit", "claims.csv", "--target", "n", "--loss", "poisson", *options)


def test_the_command_fits_what_python_does_and_shows_its_tables_and_bands(modelsel, fit_claims, claims):
    ran = fit_claims(
        "--terms", TERMS.lower(), "--group", "shop", "--out", "model.json", "--report", "report.html"
    )
    assert ran.status == 0
    model = ms.AdaptiveRegressor(terms=TERMS, loss="poisson").fit(claims, claims["n"].to_numpy())
    ratio = f"{np.exp(model.coefficients()['estimate']['sex[f]']):.4g}"
    page = Path("report.html").read_text()
    for text in (ran.out, page):
        assert all(part in text for part in ("sex[f]", "rate ratio", ratio, "s(Age)"))
    assert page.count("<polygon") == 2
    assert "&lt;m&gt;" in page
    assert "<m>" not in page

    claims[["years", "shop", "sex", "Age"]].to_csv("new.csv", index=False)
    answers = pd.read_csv(
        io.StringIO(modelsel("predict", "model.json", "new.csv", "--interval", "0.8", "--of", "mean").out)
    )
    assert list(answers) == ["prediction", "lower", "upper"]
    assert_allclose(
        answers, np.column_stack([model.predict(claims), model.predict_interval(claims, 0.8, "mean")]), 1e-6
    )


def test_json_has_the_coefficients_and_the_terms(fit_claims):
    answer = json.loads(fit_claims("--terms", TERMS, "--json").out)
    assert [row["name"] for row in answer["coefficients"]] == ["Intercept", "sex[f]"]
    assert {row["term"]: row["sd"] is None for row in answer["terms"]}["re(shop)"] is False
    p_value = pytest.approx(answer["coefficients"][1]["p_value"])
    assert answer["terms"][0] == {"term": "sex", "edf": 1, "kappa": 0, "sd": None, "p_value": p_value}
    assert [row["name"] for row in answer["variance_components"]] == ["sd(Intercept | shop)"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--terms", "sex + s(Age"], "\n  sex + s(Age\n             ^\n"),
        (["--terms", "s(Agee)"], "Did you mean 'Age'"),
        (["--terms", "sex + n"], "'n', which is the target"),
        (["--terms", "sex", "--ignore", "sex"], "'sex', which is ignored"),
        (["--terms", "s(sex)"], "Error: s(sex) needs numbers"),
        (["--terms", "sex", "--model", "mlp"], "leave model out"),
    ],
)
def test_bad_terms_are_refused_before_any_fit(fit_claims, options, cause):
    ran = fit_claims(*options)
    assert ran.status == 2
    assert cause in ran.err
    assert "baseline" not in ran.err


def test_anova_gives_the_table_of_python(modelsel, fit_claims, claims):
    terms = ["1", "Age", "Age + (1 | shop)"]
    options = [part for each in terms for part in ("--terms", each.lower())]
    command = ["anova", "claims.csv", "--target", "n", "--exposure", "years", *options]
    models = {each: ms.AdaptiveRegressor(terms=each, loss="poisson", exposure="years") for each in terms}
    found = pd.DataFrame(modelsel(*command, "--json").answer).T.astype(float)
    assert_allclose(found, ms.anova(models, claims, claims["n"].to_numpy()), rtol=1e-6)
    assert f"{found['aic'].iloc[2]:.2f}" in modelsel(*command).out
    assert "'auto'" in modelsel(*command, "--terms", "auto").refusal


def test_a_saved_mixed_model_gives_its_means_its_parts_and_the_population(modelsel, fit_claims):
    terms = "sex + log(Age) + (years | shop)"
    ran = fit_claims("--terms", terms, "--out", "model.json", "--report", "report.html")
    assert all("cor(Intercept, years | shop)" in each for each in (ran.out, Path("report.html").read_text()))
    assert "<h2>Residuals" in Path("report.html").read_text()
    model, new = ms.load("model.json"), pd.DataFrame({"sex": ["f"], "Age": [30], "years": [1.5]})
    found = pd.DataFrame(modelsel("means", "model.json", "sex", "--pairs", "--json").answer).T
    assert_allclose(found, model.marginal_means("sex", pairs=True))
    assert "needs a category" in modelsel("means", "model.json", "Age").refusal

    new.to_csv("new.csv", index=False)
    ran = modelsel("predict", "model.json", "new.csv", "--contributions", "--interval", 0.9, "--of", "mean")
    expected = [model.predict(new)[:, None], model.predict_interval(new, of="mean"), model.contributions(new)]
    assert_allclose(pd.read_csv(io.StringIO(ran.out)), np.hstack(expected))
    assert "no column 'shop'" in ran.err
