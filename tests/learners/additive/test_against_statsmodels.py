"""Plain terms are a GLM, and random effects a linear mixed model."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import modelsel as ms

TERMS, LOG = "x + year + region + x:region + sex:z", sm.families.links.Log()
FAMILIES = {
    "squared": (sm.families.Gaussian(), "squared", lambda rng, mean: rng.normal(mean)),
    "poisson": (sm.families.Poisson(), "poisson", lambda rng, mean: rng.poisson(mean)),
    "gamma": (sm.families.Gamma(LOG), "gamma", lambda rng, mean: rng.gamma(2, mean / 2)),
    "tweedie": (
        sm.families.Tweedie(LOG, 1.4),
        ms.Tweedie(1.4),
        lambda rng, mean: rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)),
    ),
    "negative-binomial": (
        sm.families.NegativeBinomial(alpha=0.5),
        ms.NegativeBinomial(2.0),
        lambda rng, mean: rng.negative_binomial(2, 2 / (2 + mean)),
    ),
    "logistic": (sm.families.Binomial(), None, lambda rng, mean: rng.binomial(1, expit(np.log(mean)))),
}


def as_ours(values):
    return values.rename(lambda name: re.sub(r"\[T\.", "[", name))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", FAMILIES)
def test_plain_terms_give_the_table_and_the_intervals_of_a_glm(table, rng, name, is_weighted):
    family, loss, draw = FAMILIES[name]
    y = draw(rng, table["years"] * np.exp(0.5 * table["x"] + 0.4 * (table["region"] == "north")))
    weights = rng.uniform(0.5, 6, len(y)) if is_weighted else None
    table["log_years"] = np.log(table["years"])
    terms = TERMS + (" + offset(log_years)" if loss == "squared" else " + exposure(years)")
    ours = ms.AdaptiveRegressor(terms=terms, loss=loss) if loss else ms.AdaptiveClassifier(terms=terms)
    ours.fit(table, y, weights)
    offset = np.log(table["years"])
    theirs = smf.glm(f"y ~ {TERMS}", table.assign(y=y), family=family, offset=offset, var_weights=weights)
    theirs = theirs.fit(tol=1e-13, use_t=not ours.loss_.is_likelihood)
    expected = pd.concat([theirs.params, theirs.bse, theirs.conf_int(0.1), theirs.pvalues], axis=1)
    found = ours.coefficients(level=0.9)
    assert list(found) == ["estimate", "std_error", "lower", "upper", "p_value"]
    assert sorted(found.index) == sorted(as_ours(expected).index)
    expected = as_ours(expected).loc[found.index].to_numpy()
    assert_allclose(found.iloc[:, :4], expected[:, :4], rtol=1e-5)
    assert_allclose(np.log(found["p_value"]), np.log(expected[:, 4]), rtol=1e-4, atol=1e-6)
    assert ours.dispersion_ == pytest.approx(theirs.scale, rel=1e-6)
    assert ours.terms_["edf"].tolist() == pytest.approx([1, 1, 2, 2, 2, 0])
    predicted = theirs.get_prediction(table[:5], offset=offset[:5].to_numpy()).summary_frame(alpha=0.2)
    assert_allclose(ours.predict_interval(table[:5], 0.8, of="mean"), predicted.iloc[:, 2:], rtol=1e-5)


def test_more_classes_are_each_set_against_the_first(table, rng):
    y = (np.column_stack([0 * table["x"], 2 * table["x"], -table["z"]]) + rng.gumbel(size=(600, 3))).argmax(1)
    ours = ms.AdaptiveClassifier(terms="x + z + sex").fit(table, np.array(["a", "b", "c"])[y])
    theirs = smf.mnlogit("y ~ x + z + sex", table.assign(y=y)).fit(disp=0)
    assert_allclose(ours.predict_proba(table), theirs.predict(table), atol=1e-7)
    for position, label in enumerate("bc"):
        found = ours.coefficients().loc[label]
        assert_allclose(found["estimate"], as_ours(theirs.params)[position][found.index], rtol=1e-5)
        assert_allclose(found["std_error"], as_ours(theirs.bse)[position][found.index], rtol=1e-5)


@pytest.mark.parametrize(
    "terms",
    ["region:sex", "region + region:sex", "region + sex + region:sex", "x:region:sex", "x:region + x:sex"],
)
def test_products_of_categories_span_what_they_do_in_a_formula(table, rng, terms):
    y = rng.normal(size=len(table))
    theirs = smf.ols(f"y ~ {terms}", table.assign(y=y)).fit()
    ours = ms.AdaptiveRegressor(terms=terms).fit(table, y)
    assert len(ours.coefficients()) == len(theirs.params)
    assert_allclose(ours.predict(table), theirs.fittedvalues, atol=1e-9)


@pytest.mark.parametrize("n_shops", [25, 130])
@pytest.mark.parametrize("case", ["intercepts", "slopes", pytest.param("crossed", marks=pytest.mark.ci)])
def test_random_effects_have_the_variances_of_a_mixed_model(table, rng, case, n_shops):
    table = table.assign(
        shop=rng.integers(0, n_shops, 600), day=rng.integers(0, 12, 600), x=2 * table["x"] - 1
    )
    y = table["z"] + rng.normal(0, 0.8, n_shops)[table["shop"]] + rng.normal(0, 0.5, 600)
    y += rng.normal(0, 0.6, n_shops)[table["shop"]] * table["x"] * (case == "slopes")
    y += rng.normal(0, 0.4, 12)[table["day"]] * (case == "crossed")
    random, groups, parts = {
        "intercepts": ("re(shop)", table["shop"], {"a": "1"}),
        "slopes": ("re(shop) + re(x, by=shop)", table["shop"], {"a": "1", "b": "0 + x"}),
        "crossed": ("re(shop) + re(day)", np.zeros(600), {"a": "0 + C(shop)", "b": "0 + C(day)"}),
    }[case]
    ours = ms.AdaptiveRegressor(terms=f"z + x + {random}").fit(table, y)
    with warnings.catch_warnings(action="ignore"):
        theirs = smf.mixedlm(
            "y ~ z + x", table.assign(y=y), groups=groups, re_formula="0", vc_formula=parts
        ).fit()
    assert_allclose(ours.terms_["sd"].dropna() ** 2, theirs.vcomp, rtol=2e-3)
    assert ours.dispersion_ == pytest.approx(theirs.scale, rel=2e-3)
    assert_allclose(ours.coefficients()["estimate"], theirs.fe_params, atol=1e-3)
    assert_allclose(ours.coefficients()["std_error"], theirs.bse_fe, rtol=1e-2)


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_quantile_regression_is_within_a_standard_error(rng, q):
    table = pd.DataFrame({"x": rng.random(2000), "sex": rng.choice(["f", "m"], 2000)})
    y = 50 * table["x"] + (1 + table["x"]) * rng.standard_t(5, 2000)
    ours = ms.AdaptiveRegressor(terms="sex + x", loss=ms.Quantile(q)).fit(table, y).coefficients()
    theirs = smf.quantreg("y ~ sex + x", table.assign(y=y)).fit(q)
    assert (abs(ours["estimate"].to_numpy() - theirs.params) < theirs.bse).all()
    assert_allclose(ours["std_error"], theirs.bse, rtol=0.35)


def test_a_linear_model_with_a_faint_penalty_has_the_table_of_least_squares(table, rng):
    class Faint(ms.SelectionStrategy):
        def search(self, problem, run):
            run.record(problem.evaluate(1e-10))
            return ms.Status.CONVERGED

    y = table["x"] + rng.normal(size=600)
    ours = ms.AdaptiveRegressor(ms.Linear(), strategy=Faint()).fit(table[["x", "year"]], y)
    theirs = smf.ols("y ~ x + year", table.assign(y=y)).fit()
    assert_allclose(
        ours.coefficients(), pd.concat([theirs.params, theirs.bse, theirs.conf_int()], axis=1), 1e-6
    )
    expected = theirs.get_prediction(table[:3]).conf_int(alpha=0.1)
    assert_allclose(ours.predict_interval(table[["x", "year"]][:3], of="mean"), expected, 1e-6)
