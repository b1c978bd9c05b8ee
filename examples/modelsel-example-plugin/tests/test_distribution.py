import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import modelsel as ms


def rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, n_rows), "z": rng.uniform(-1, 1, n_rows)})
    shapes = np.exp(2 + 1.5 * X["z"])
    return X, rng.gamma(shapes, np.exp(np.sin(3 * X["x"])) / shapes)


def test_plain_terms_are_at_the_maximum_of_the_likelihood():
    X, y = rows(300, 0)

    def cost(weights):
        means, shapes = np.exp(weights[0] + weights[1] * X["x"]), np.exp(weights[2] + weights[3] * X["z"])
        return -stats.gamma(shapes, scale=means / shapes).logpdf(y).sum()

    model = ms.AdaptiveRegressor(terms={"mean": "x", "shape": "z"}, loss="gamma-shape").fit(X, y)
    np.testing.assert_allclose(
        model.coefficients()["estimate"], optimize.minimize(cost, np.zeros(4)).x, atol=1e-4
    )


def test_it_gets_curves_intervals_and_the_report(tmp_path):
    model = ms.AdaptiveRegressor(terms={"mean": "s(x)", "shape": "s(z)"}, loss="gamma-shape")
    report, (X, y) = ms.assess(model, *rows(1000, 0), verbose=False), rows(6000, 1)
    lower, upper = report.estimator.predict_interval(X).T
    covered = pd.Series((lower <= y) & (y <= upper)).groupby(X["z"] > 0).mean()
    assert covered.tolist() == pytest.approx([0.9, 0.9], abs=0.035)
    assert report.verdict.startswith("The model beats the baseline: its log score")
    report.to_html(tmp_path / "report.html")
    assert "shape: s(z)" in (tmp_path / "report.html").read_text(encoding="utf-8")
