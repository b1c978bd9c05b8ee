"""What splines and random effects find, and what is said of them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import modelsel as ms


def fit(terms, X, y, **settings):
    return ms.AdaptiveRegressor(terms=terms, **settings).fit(X, y)


def test_a_spline_finds_its_curve_and_a_useless_one_vanishes(table, rng):
    model = fit("s(x) + s(z)", table, np.sin(6 * table["x"]) + rng.normal(0, 0.2, 600))
    curve = model.effect("s( x )")
    truth = np.sin(6 * curve.index) - np.sin(6 * table["x"]).mean()
    assert (list(curve), curve.index.name) == (["effect", "lower", "upper"], "x")
    assert_allclose(curve["effect"], truth, atol=0.1)
    assert ((curve["lower"] < truth) & (truth < curve["upper"])).mean() > 0.8
    assert model.terms_.loc["s(z)", "edf"] < 1.5 < 5 < model.terms_.loc["s(x)", "edf"]
    assert model.relevance_.idxmax() == "x"
    assert model.kept_[model.kept_].index.tolist() == ["x", "z"]
    assert model.status_ is ms.Status.CONVERGED


def test_the_effects_and_the_intercept_add_up_to_the_prediction(table, rng):
    model = fit(
        "region + s(x, by=region) + te(z, years, k=4) + re(shop)", table, rng.normal(table["x"] * table["z"])
    )
    curves, surface, shops = (model.effect(text)["effect"] for text in ("s(x)", "te(z, years)", "re(shop)"))
    (region, x), (z, years), shop = curves.index[130], surface.index[77], shops.index[3]
    row = pd.DataFrame({"region": [region], "x": x, "z": z, "years": years, "shop": int(shop)})
    parts = [curves.iloc[130], surface.iloc[77], shops.iloc[3], model.effect("region")["effect"][region]]
    assert model.predict(row)[0] == pytest.approx(model.coefficients()["estimate"]["Intercept"] + sum(parts))


@pytest.mark.parametrize("terms", ["s(x, by=sex)", "sex + s(x, by=sex)", "sex + x:sex + s(x, by=sex)"])
def test_each_level_gets_its_own_curve_and_mean(table, rng, terms):
    truth = np.where(table["sex"] == "f", 3 + np.sin(7 * table["x"]), table["x"])
    model = fit(terms, table, truth + rng.normal(0, 0.1, 600))
    assert np.abs(model.predict(table) - truth).max() < 0.15
    kappa = dict(zip(model.results_[0].kappa_names, model.results_[0].kappa, strict=True))
    assert kappa["s(x, by=sex) for m"] > 30 * kappa["s(x, by=sex) for f"]
    # A curve that repeated a plain term would leave its coefficient undetermined.
    assert (model.coefficients()["std_error"].drop("Intercept") < 0.1).all()


def test_a_surface_has_a_smoothness_for_each_direction(table, rng):
    truth = np.sin(7 * table["x"]) * table["z"]
    model = fit("te(x, z)", table, truth + rng.normal(0, 0.1, 600))
    along_x, along_z, _ = model.results_[0].kappa
    assert along_z > 100 * along_x
    assert np.mean(np.square(model.predict(table) - truth)) < 1e-3


def test_a_cyclic_spline_of_dates_repeats_in_later_years(rng):
    days = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=1500)})
    truth = np.sin(2 * np.pi * np.arange(1500) / 365.25)
    model = fit("s(day, period=365.25)", days[:700], truth[:700] + rng.normal(0, 0.1, 700))
    assert_allclose(model.predict(days), truth, atol=0.06)
    assert model.effect("s(day)").index[0] == pd.Timestamp("2021-01-01")


@pytest.mark.parametrize("n_shops", [30, 150])
def test_a_new_level_gets_the_mean_and_the_variance_of_all_levels(table, rng, n_shops):
    table["shop"] = rng.integers(0, n_shops, 600)
    y = rng.normal(0, 1, n_shops)[table["shop"]] + table["x"] * rng.normal(0, 1, n_shops)[table["shop"]]
    model = fit("re(shop) + re(x, by=shop)", table, y + rng.normal(0, 0.3, 600))
    rows = pd.DataFrame({"shop": [table["shop"][0], -1], "x": 0.5})
    (estimate, error, *_), (sd, sd_of_slopes) = model.coefficients().iloc[0], model.terms_["sd"]
    known, new = np.diff(model.predict_interval(rows, 0.95, of="mean"))[:, 0]
    assert model.predict(rows)[1] == pytest.approx(estimate)
    quantile = new / 2 / np.sqrt(error**2 + sd**2 + sd_of_slopes**2 / 4)
    assert stats.norm.ppf(0.975) < quantile < stats.t.ppf(0.975, n_shops - 2)
    assert known < new / 2


def test_a_new_level_of_a_plain_term_counts_as_the_commonest(table, rng):
    model = fit("region", table, rng.normal(size=600))
    with pytest.warns(UserWarning, match="'east'.*commonest"):
        new, common = model.predict(pd.DataFrame({"region": ["east", table["region"].mode()[0]]}))
    assert new == common


def test_a_declared_category_is_set_against_its_own_first_level(table, rng):
    table["region"] = pd.Categorical(table["region"], ["west", "unused", "south", "north"])
    names = fit("region", table, rng.normal(size=600)).coefficients().index
    assert names.tolist() == ["Intercept", "region[south]", "region[north]"]


def test_under_auto_empty_cells_get_a_term_and_no_row_is_dropped(table, rng):
    is_empty = rng.random(600) < 0.2
    truth = np.where(is_empty, 5, np.sin(5 * table["x"]))
    table.loc[is_empty, "x"] = np.nan
    model = fit("auto", table[["x"]], truth + rng.normal(0, 0.1, 600))
    assert model.terms_.index.tolist() == ["s(x)", "missing(x)"]
    assert_allclose(model.predict(table), truth, atol=0.1)
    assert f"x ({is_empty.sum()})" in model.summary()
    assert len(model.effect("missing(x)")) == 1


def test_a_count_with_a_weight_of_two_is_two_rows(table, rng):
    table = table.assign(x=table["x"].round(1))  # or the repeated rows could only be copies
    y, weights = rng.poisson(np.exp(np.sin(4 * table["x"]))), rng.integers(0, 4, 600)
    model = ms.AdaptiveRegressor(terms="x + re(shop)", loss="poisson")
    weighted = clone(model).fit(table, y, weights)
    repeated = model.fit(table.loc[table.index.repeat(weights)], y.repeat(weights))
    assert_allclose(weighted.coefficients(), repeated.coefficients(), 1e-3)
    assert_allclose(weighted.terms_, repeated.terms_, 1e-2)


@pytest.mark.parametrize(
    ("terms", "frequency", "is_noted"),
    [
        ("s(x)", 5, False),
        ("s(x, k=10)", 45, True),
        ("s(x)", 45, False),
        ("s(x)", 200, True),
        ("s(x, k=40)", 45, False),
        ("s(x, k=3)", 9, True),
        ("te(x, z, k=3)", 9, True),
    ],
)
def test_a_basis_that_is_too_small_gets_a_note(table, rng, terms, frequency, is_noted):
    y = np.sin(frequency * table["x"]) + rng.normal(0, 0.1 + table["x"])
    assert (f"basis of {terms} may be too small" in fit(terms, table, y).summary()) == is_noted


@pytest.mark.parametrize(
    ("terms", "frequency", "size"),
    [("s(x)", 4, 10), ("s(x)", 24, 20), ("s(x, by=sex)", 30, 20), ("s(x)", 70, 40)],
)
def test_a_spline_without_k_gets_the_knots_that_its_data_need(table, rng, terms, frequency, size):
    truth = np.sin(frequency * table["x"]) * np.where((table["sex"] == "f") & ("by" in terms), -1, 1)
    model = fit(terms, table, truth + rng.normal(0, 0.5, 600))
    assert np.mean(np.square(model.predict(table) - truth)) < 0.03
    assert (f"so it has k={size}" in model.summary()) == ("basis" in model.summary()) == (size > 10)


@pytest.mark.parametrize("theta", [1, 1e6])
def test_overdispersed_counts_get_a_note(table, rng, theta):
    summary = fit(
        "x", table, rng.negative_binomial(theta, theta / (theta + 3), 600), loss="poisson"
    ).summary()
    assert ("times as much as its loss assumes" in summary) == (theta == 1)
    assert "rate ratio" in summary


def test_a_level_of_one_class_gets_a_note(table, rng):
    y = (rng.random(600) < 0.4) & (table["region"] != "west")
    summary = ms.AdaptiveClassifier(terms="x + sex + region").fit(table, y).summary()
    assert "no finite estimate: region." in summary
    assert "odds ratio" in summary


@pytest.mark.parametrize("strategy", ["lbfgs", ["conjugate-gradient", ms.strategy("vobs", keep=["years"])]])
def test_other_strategies_tune_and_prune_terms(table, rng, strategy):
    truth = np.sin(6 * table["x"])
    model = fit("s(x) + z + years + re(shop)", table, truth + rng.normal(0, 0.2, 600), strategy=strategy)
    assert model.results_[0].validation_error == pytest.approx(0.04, rel=0.2)
    assert np.mean(np.square(model.predict(table) - truth)) < 2e-3
    assert model.kept_[["x", "years"]].all()


def test_auto_gives_each_column_the_term_of_its_kind(table, rng):
    table = table.assign(
        shop=table["shop"].astype(str),
        twin=table["sex"].str.upper(),
        rare=np.arange(600) < 3,
        order=[f"o{each}" for each in range(600)],
        constant=1,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 800, 600), "D"),
    ).rename(columns={"z": "two words"})
    model = fit("auto", table, np.sin(5 * table["x"]) + rng.normal(0, 0.2, 600))
    assert " + ".join(model.terms_.index) == (
        "s(x) + s(`two words`) + s(year) + region + sex + re(shop) + s(years) + re(twin) + re(rare) + "
        "s(day, period=365.2425) + s(day, period=7) + s(day)"
    )
    assert "left out: order" in model.summary()
    assert model.relevance_["x"] > 0.98


def test_an_array_has_the_columns_x0_and_so_on(table, rng):
    X, y = table[["x", "z"]], np.sin(5 * table["x"]) + rng.normal(0, 0.2, 600)
    assert_array_equal(
        fit("s(x0) + x1", X.to_numpy(), y).predict(X.to_numpy()), fit("s(x) + z", X, y).predict(X)
    )


def test_saving_and_pickling_keep_every_estimate(table, rng, tmp_path):
    table["shop"] = rng.integers(0, 200, 600)
    y = rng.negative_binomial(2, 2 / (2 + table["years"] * np.exp(np.sin(4 * table["x"]))))
    model = fit("sex + s(x) + re(shop) + exposure(years)", table, y, loss="negative-binomial")
    ms.save(model, tmp_path / "model.json")
    for again in (ms.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (again.summary(), again.loss_, again.terms) == (model.summary(), model.loss_, model.terms)
        assert_array_equal(again.predict_interval(table, of="mean"), model.predict_interval(table, of="mean"))
        assert_array_equal(again.effect("s(x)"), model.effect("s(x)"))
        assert_array_equal(again.terms_, model.terms_)


def test_a_linear_model_says_that_its_coefficients_are_shrunk(table, rng):
    model = ms.AdaptiveRegressor(ms.Linear()).fit(table[["x", "region"]], table["x"] + rng.normal(size=600))
    found = model.coefficients()["estimate"]
    assert found.index.tolist() == ["Intercept", "x", "region[north]", "region[south]", "region[west]"]
    assert_allclose(found, [model.intercept_, *model.coef_])
    assert "shrunk" in model.summary()


@pytest.mark.parametrize("far", [99_999, 1e10, -1e7])
def test_one_far_value_does_not_flatten_a_spline(table, rng, far):
    truth = np.sin(8 * table["x"])
    table.loc[0, "x"] = far
    with pytest.warns(UserWarning, match="so far from its other values"):
        model = fit("s(x)", table, truth + rng.normal(0, 0.2, 600))
    assert np.mean(np.square(model.predict(table) - truth)[1:]) < 2e-3


def test_a_spline_follows_a_very_skewed_column(rng):
    logs = rng.normal(0, 3, 600)
    model = fit("s(x)", pd.DataFrame({"x": np.exp(logs)}), np.tanh(logs) + rng.normal(0, 0.2, 600))
    assert np.sqrt(model.dispersion_) == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize(
    "terms",
    ["code + s(t, by=factor(code))", "s(t, by=factor(code)) + re(t, by=code)", "t:region + s(t, by=region)"],
)
def test_other_terms_take_nothing_from_a_spline_that_they_cannot_fit_themselves(table, rng, terms):
    table = table.assign(t=2000 + 20 * table["x"], code=pd.factorize(table["region"])[0])
    truth = 10 * table["x"] + np.sin(6 * table["x"]) + 3 * (table["code"] == 1)
    assert (
        np.mean(np.square(fit(terms, table, truth + rng.normal(0, 0.3, 600)).predict(table) - truth)) < 0.01
    )


def test_class_weights_do_not_count_as_observations(rng):
    X = pd.DataFrame({"x": rng.normal(size=1500)})
    model = ms.AdaptiveClassifier(terms="x", class_weight="balanced")
    draws = [model.fit(X, rng.logistic(size=1500) < X["x"] - 3.5).coefficients().loc["x"] for _ in range(30)]
    estimates, errors, *_ = np.transpose(draws)
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.35)


@pytest.mark.parametrize("level", ["north", "west"])
def test_a_level_of_zeros_has_a_huge_error_and_leaves_the_other_terms_alone(table, rng, level):
    y = rng.poisson(2, 600) * (table["region"] != level)
    model, rest = fit("region + s(x)", table, y, loss="poisson"), table["region"] != level
    assert model.coefficients().loc["region[west]", "std_error"] > 1000
    assert_allclose(
        model.predict(table[rest]),
        fit("region + s(x)", table[rest], y[rest], loss="poisson").predict(table[rest]),
        1e-2,
    )


@pytest.mark.parametrize(
    ("terms", "settings", "note"),
    [
        ("re(genotype)", {}, "differ only in case"),
        ("re(shop)", {"strategy": "obs"}, "were not tuned"),
        ("re(shop)", {"max_seconds": 0}, "cut short"),
    ],
)
def test_what_would_mislead_gets_a_note(table, rng, terms, settings, note):
    table["genotype"] = rng.choice(["AA", "Aa", "AB"], 600)
    y = rng.normal(size=600)
    assert note in fit(terms, table, y, **settings).summary()
    assert note not in fit("re(shop)", table, y).summary()
