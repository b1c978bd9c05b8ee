"""Mixed models, against closed forms and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit
from statsmodels.stats.anova import anova_lm
from support.mixed import estimator, grouped, targets

import modelsel as ms
from modelsel._linalg import order


def fit(terms, X, y, loss="squared", weights=None):
    return estimator(terms, loss).fit(X, y, weights)


def test_correlated_slopes_are_those_of_statsmodels(rng):
    X, link = grouped(rng, 40, 8)
    X = X.assign(y=rng.normal(link)).sample(280, random_state=0)
    model = fit("x + arm + (x | g)", X, X["y"])
    theirs = smf.mixedlm("y ~ arm + x", X, groups="g", re_formula="x").fit(method="bfgs", gtol=1e-8)
    sds = np.sqrt(np.diag(theirs.cov_re))
    expected = [*sds, theirs.cov_re.iloc[0, 1] / sds.prod(), np.sqrt(theirs.scale)]
    assert_allclose(model.variance_components()["estimate"], expected, atol=2e-3)
    assert_allclose(model.coefficients()["estimate"], theirs.fe_params.iloc[[0, 3, 1, 2]], atol=1e-3)
    assert_allclose(
        model.effect("(x | g)").loc["x", "effect"].iloc[0], theirs.random_effects[0]["x"], atol=2e-3
    )
    assert_allclose(np.sqrt(np.diag(model.covariance_)), model.coefficients()["std_error"])


def test_an_effect_between_six_groups_is_tested_on_their_means(rng):
    X, _ = grouped(rng, 6, 20)
    X["y"] = rng.normal(rng.normal(0, 2, 6)[X["g"]])
    model, means = fit("arm + (1 | g)", X, X["y"]), X.groupby(["g", "arm"], as_index=False)["y"].mean()
    theirs = smf.ols("y ~ arm", means).fit()
    expected = pd.concat([theirs.params, theirs.bse, theirs.conf_int(), theirs.pvalues], axis=1)
    assert_allclose(model.coefficients(), expected, rtol=5e-3)
    assert model.terms_["p_value"]["arm"] == pytest.approx(theirs.f_pvalue, rel=5e-3)
    assert_allclose(model.marginal_means("arm")["estimate"], means.groupby("arm")["y"].mean())
    pairs = model.marginal_means("arm", pairs=True)
    assert pairs["p_value"]["a - b"] == pytest.approx(theirs.pvalues["arm[T.b]"], rel=5e-3)
    assert pairs["adjusted_p_value"].min() == pytest.approx(min(3 * pairs["p_value"].min(), 1))


def test_the_test_of_a_variance_is_near_the_exact_f_test(rng):
    X, _ = grouped(rng, 8, 10)
    within = rng.normal(size=(8, 10))
    y = (within - within.mean(axis=1, keepdims=True) + np.linspace(-0.75, 0.75, 8)[:, None]).ravel()
    exact = stats.f_oneway(*y.reshape(8, 10)).pvalue
    assert 0.01 < exact < 0.1
    assert fit("(1 | g)", X, y).terms_["p_value"].iloc[0] == pytest.approx(exact, rel=0.25)
    tests = ms.anova({terms: estimator(terms) for terms in ("1", "(1 | g)")}, X, y)
    assert tests["p_value"].iloc[1] == pytest.approx(exact, rel=0.25)


def test_plain_terms_have_the_tests_of_type_two_and_the_likelihood_of_least_squares(table, rng):
    table["y"] = rng.normal(0.3 * table["x"] + 0.2 * (table["sex"] == "f"))
    theirs = smf.ols("y ~ x * region + sex", table).fit()
    found = fit("x * region + sex", table, table["y"]).terms_["p_value"]
    assert_allclose(found, anova_lm(theirs, typ=2)["PR(>F)"][found.index], rtol=1e-6)
    tests = ms.anova({terms: estimator(terms) for terms in ("sex", "x * region + sex")}, table, table["y"])
    _, p_value, _ = theirs.compare_lr_test(smf.ols("y ~ sex", table).fit())
    assert_allclose(
        tests.iloc[1], [theirs.llf, 8, theirs.aic + 2, theirs.bic + np.log(600), p_value], rtol=1e-4
    )


def test_marginal_means_weigh_other_levels_equally(table, rng):
    y = rng.normal(table["x"] + (table["sex"] == "f") * (table["region"] == "west"))
    model = fit("log(x) + sex * region + (1 | shop)", table, y)
    grid = table[["sex", "region"]].drop_duplicates().assign(x=table["x"].mean())
    expected = grid.assign(y=model.predict(grid)).groupby("region")["y"].mean()
    assert_allclose(model.marginal_means("region")["estimate"], expected)


def test_contributions_add_up_to_the_link(table, rng):
    y = rng.poisson(table["years"] * np.exp(np.sin(4 * table["x"])))
    model = fit("sex + s(x) + (z | shop) + exposure(years)", table, y, "poisson")
    parts = model.contributions(table[5:9])
    assert (list(parts), list(parts.index)) == (["Intercept", *model.terms_.index], [5, 6, 7, 8])
    assert_allclose(np.exp(parts.sum(axis=1)), model.predict(table[5:9]))
    assert_allclose(parts["exposure(years)"], np.log(table["years"][5:9]))


def test_small_binary_groups_do_not_flatten_the_slope(rng):
    X, _ = grouped(rng, 1500, 4)
    model = fit(
        "x + (1 | g)", X, rng.binomial(1, expit(X["x"] + rng.normal(0, 2.5, 1500)[X["g"]])), "logistic"
    )
    assert model.coefficients()["estimate"]["x"] == pytest.approx(1, abs=0.12)
    assert model.variance_components()["estimate"].iloc[0] == pytest.approx(2.5, abs=0.25)


def test_shares_of_trials_are_their_single_trials(rng):
    X, link = grouped(rng, 20, 4)
    shares, trials = targets(rng, "binomial", link)
    single = np.concatenate(
        [np.arange(n) < round(n * share) for share, n in zip(shares, trials, strict=True)]
    )
    rows = X.loc[X.index.repeat(trials)].assign(own=rng.normal(size=len(single)))  # or they would be copies
    found = fit("x + (1 | g)", X, shares, "binomial", trials)
    expected = estimator("x + (1 | g) + offset(own)", "logistic").fit(
        rows.assign(own=1e-9 * rows["own"]), single
    )
    assert_allclose(found.coefficients(), expected.coefficients(), rtol=2e-3, atol=1e-4)
    assert "number of trials" in fit("x", X, shares, "binomial").summary()
    assert "number of trials" not in found.summary()


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_crossed_groups_get_the_same_fit_without_a_dense_factor(loss, rng, monkeypatch):
    X = pd.DataFrame(
        {"x": rng.normal(size=4000), "g": rng.integers(400, size=4000), "h": np.arange(4000) % 250}
    )
    y, _ = targets(
        rng, loss, 0.5 * X["x"] + rng.normal(0, 0.7, 400)[X["g"]] + rng.normal(0, 0.5, 250)[X["h"]]
    )
    dense, with_crossed = fit("x + (1 | g) + (1 | h)", X, y, loss), order.Order.with_crossed
    monkeypatch.setattr(order.Order, "with_crossed", lambda self, matrix, *_: with_crossed(self, matrix, 50))
    iterated = fit("x + (1 | g) + (1 | h)", X, y, loss)
    assert not np.array_equal(iterated.coefficients(), dense.coefficients())
    assert_allclose(iterated.variance_components(), dense.variance_components(), rtol=0.01)
    assert_allclose(iterated.coefficients()["std_error"], dense.coefficients()["std_error"], rtol=0.02)
    assert_allclose(
        *(each.predict_interval(X[:9], of="mean") for each in (iterated, dense)), atol=0.03, rtol=0.03
    )


def test_a_singular_covariance_is_a_result_with_a_note(rng):
    X, _ = grouped(rng, 20, 2)
    X = pd.concat([X.assign(x=each) for each in (-1.0, 0.0, 1.0)])
    noise = np.tile([1.0, -1.0], 60) * rng.random(60).repeat(2)  # it cancels at each x in each group
    model = fit("x + (x | g)", X, rng.normal(size=20)[X["g"]] * (2 + X["x"]) + noise)
    assert model.status_ is ms.Status.CONVERGED
    assert "singular" in model.summary()
    assert model.variance_components()["estimate"].iloc[2] == pytest.approx(1, abs=1e-3)
    flat = fit("(1 | g)", X, noise)
    assert (flat.terms_["sd"].iloc[0], flat.terms_["p_value"].iloc[0]) == (0, 1)


def test_a_table_without_the_grouping_predicts_the_population(rng):
    X, link = grouped(rng, 30, 6)
    model, zero = fit("x + (x | g)", X, rng.normal(link)), pd.DataFrame({"x": [0.0]})
    intercept = model.coefficients().loc["Intercept"]
    assert model.predict(zero)[0] == pytest.approx(intercept["estimate"])
    assert_allclose(model.predict_interval(zero, 0.95, of="mean")[0], intercept[["lower", "upper"]])
    assert_allclose(model.predict_interval(zero), model.predict_interval(zero.assign(g=-1)))
    with pytest.warns(UserWarning, match="no column 'g'.*'G'"):
        model.predict(zero.assign(G=3))


def test_a_number_in_by_is_a_varying_coefficient(table, rng):
    table["z"] = rng.normal(size=600)
    truth = table["z"] * (1 + np.sin(5 * table["x"]))
    assert_allclose(fit("s(x, by=z)", table, rng.normal(truth, 0.1)).predict(table), truth, atol=0.15)


def test_transforms_are_those_of_the_table(table, rng):
    y = rng.normal(np.log(table["x"]))
    made = table.assign(a=np.log(table["x"]), b=table["z"] ** 2, c=table["year"].astype(str))
    written, computed = fit("log(x) + I(z^2) + factor(year)", table, y), fit("a + b + c", made, y)
    assert_allclose(written.coefficients(), computed.coefficients())
    assert_allclose(written.predict(table[:1]), computed.predict(made[:1]))


def test_correlated_noise_is_named_and_not_fitted_by_the_curve(rng):
    X = pd.DataFrame({"t": np.arange(300.0)})
    y = np.sin(X["t"] / 60) + lfilter([0.6], [1, -0.8], rng.normal(size=400))[100:]
    summary, model = fit("s(t)", X, y).summary(), fit("s(t) + ar1(t)", X, y)
    assert "Add ar1(t)" in summary
    assert "k=" not in summary
    _, lower, upper = model.variance_components().loc["cor(ar1)"]
    assert 0.6 < lower < 0.8 < upper
    assert model.terms_["edf"]["s(t)"] < 5


def test_named_terms_are_fitted_to_the_complete_rows(table, rng):
    table["z"] += 2 * table["x"]
    y, is_empty = rng.normal(table["z"] - table["x"]), rng.random(600) < 0.3
    model = fit("x + z", table.assign(z=table["z"].mask(is_empty)), y)
    assert_allclose(model.coefficients(), fit("x + z", table[~is_empty], y[~is_empty]).coefficients())
    assert f"{is_empty.sum()}" in model.summary()
    assert np.isfinite(model.predict(table.assign(z=np.nan))).all()


def test_rare_events_raise_no_alarm_of_dispersion(rng):
    X = pd.DataFrame({"x": rng.normal(size=3000), "years": np.exp(rng.uniform(-7, 0, 3000))})
    for _ in range(8):
        y = rng.poisson(0.3 * X["years"])
        y[X["years"].idxmin()] = 1
        assert "varies" not in fit("x + exposure(years)", X, y, "poisson").summary()
    y = rng.poisson(5 * X["years"] * rng.gamma(0.5, 2, 3000))
    assert "varies" in fit("x + exposure(years)", X, y, "poisson").summary()


def test_uneven_noise_gets_the_sandwich(rng):
    X = pd.DataFrame({"x": rng.normal(size=500)})
    X["y"] = rng.normal(X["x"], 0.3 + np.abs(X["x"]))
    model = fit("x", X, X["y"])
    assert_allclose(model.coefficients()["std_error"], smf.ols("y ~ x", X).fit().HC3_se, rtol=5e-3)
    assert "uneven" in model.summary()


def test_the_intervals_of_a_far_quantile_hold_with_small_groups(rng):
    held = []
    for _ in range(15):
        X, _ = grouped(rng, 100, 6)
        model = fit("x + (1 | g)", X, rng.normal(X["x"] + rng.normal(size=100)[X["g"]]), ms.Quantile(0.1))
        rows = model.coefficients().loc["x"], model.variance_components().iloc[0]
        held.append([row["lower"] < 1 < row["upper"] for row in rows])
    assert np.sum(held, axis=0).min() >= 14


def test_a_level_without_successes_leaves_the_variances_interval_alone(rng):
    X, link = grouped(rng, 30, 6)
    shares, trials = targets(rng, "binomial", link)
    rest = (X["t"] < 5).to_numpy()
    separated = fit("factor(t) + (1 | g)", X, shares * rest, "binomial", trials)
    without = fit("factor(t) + (1 | g)", X[rest], shares[rest], "binomial", trials[rest])
    assert_allclose(separated.variance_components(), without.variance_components(), rtol=0.02)


def test_collinear_columns_change_no_other_standard_error(rng):
    X, link = grouped(rng, 40, 5)
    y = rng.binomial(1, expit(link))
    near, far = (
        fit("x + z + z^2 + (1 | g)", X.assign(z=X["z"] + shift), y, "logistic") for shift in (0, 300)
    )
    assert_allclose(*(each.coefficients().loc[["x", "z^2"]] for each in (near, far)), rtol=5e-3)


def test_groups_without_noise_have_no_intervals(rng):
    X, _ = grouped(rng)
    model = fit("x + (1 | g)", X, X["x"] + rng.normal(size=12)[X["g"]] + rng.normal(0, 1e-8, 72))
    assert model.coefficients()[["std_error", "p_value"]].isna().all(axis=None)
    assert "no intervals" in model.summary()


def test_a_slope_about_a_far_origin_is_noted(rng):
    X, link = grouped(rng)
    notes = [fit("(t || g)", X.assign(t=X["t"] + shift), rng.normal(link)).summary() for shift in (0, 2020)]
    assert ["far from every row" in each for each in notes] == [False, True]


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("(top | g)", "constant within every level"),
        ("ar1(t)", "one row for each time"),
        ("ar1(t, by=top)", "one row for each time"),
        ("ar1(arm, by=h)", "one row for each time"),
        ("ar1(gaps, by=g)", "unused levels"),
        ("(arm || h)", "in common"),
        ("(x | g) + (1 | g)", "in common"),
        ("factor(g) + (1 | g)", "leaves nothing"),
        ("(1 | g:t)", "apart from the noise"),
        ("log(t)", "no finite value in row 0.*log1p"),
        ("log(x)", "no finite value"),
    ],
)
def test_a_term_that_the_rows_cannot_support_is_refused(terms, cause, rng):
    X, link = grouped(rng)
    with pytest.raises(ms.InputError, match=cause):
        fit(terms, X.assign(gaps=pd.Categorical(2 * X["t"], range(12))), rng.normal(link))


def test_one_score_for_each_subject_is_refused_as_repeated_measures(rng):
    X, _ = grouped(rng, 20, 4)
    with pytest.raises(ms.InputError, match=r"same in all rows of each level of g|a level for each row"):
        fit("arm + re(g)", X, rng.normal(size=20)[X["g"]])


@pytest.mark.parametrize("share", [-0.1, 1.5])
def test_a_share_outside_0_to_1_is_refused(table, share):
    with pytest.raises(ms.InputError, match="shares from 0 to 1"):
        fit("x", table, table["z"].mask(table.index == 7, share), "binomial")


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (estimator("x + z"), "different rows.*600.*599"),
        (estimator("x", "poisson"), "cannot be compared"),
        (estimator("x", "quantile"), "needs a likelihood"),
        (ms.AdaptiveRegressor(), "estimators with terms"),
    ],
)
def test_anova_refuses_models_that_it_cannot_compare(table, rng, other, cause):
    table.loc[3, "z"] = np.nan
    with pytest.raises(ms.InputError, match=cause):
        ms.anova({"a": estimator("x"), "b": other}, table, rng.poisson(3, 600))
