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
