"""Terms that do not suit their table, and calls that do not suit their model."""

import numpy as np
import pandas as pd
import pytest

import modelsel as ms


@pytest.fixture
def awkward(table):
    number = np.arange(len(table))
    return table.assign(
        double=2 * table["x"] + 2020,
        constant=0.1,
        three=number % 3,
        zone=table["region"].map({"south": "a", "north": "b", "west": "b"}),
        lapsed=table["years"].where(number != 17, 0),
        unknown=table["years"].where(number != 4),
        order=[f"o{each}" for each in number],
        typo=table["shop"].astype(str).where(number != 2, "?"),
        single="a",
        sentinel=table["x"].where(number > 0, 1e30),
    )


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("s(yeer)", r"s\(yeer\) names 'yeer', which is no input. Did you mean 'year'"),
        ("s(region)", "'region' is a category"),
        ("s(typo)", "text such as '\\?' among its numbers"),
        ("te(x, three)", "at least 4 values.*'three' has 3 distinct"),
        ("s(year, period=2)", "2 distinct values within the period"),
        ("s(year, k=11)", "11 knots.*10 distinct"),
        ("x + exposure(years)", "takes a loss with a log link"),
        ("x + exposure(lapsed)", "above 0 in every row, but row 17 of 'lapsed' has 0"),
        ("offset(unknown)", "row 4 of 'unknown' is empty"),
        ("x + z + double", "collinear: double follows exactly from x,"),
        ("zone + region", r"collinear: region\[.*\] follows exactly from zone\[b\]"),
        ("x + constant", "constant is the same in every row"),
        ("zone:region", "no row has these levels together"),
        ("single", "two levels or more"),
        ("order", "different label in nearly every row"),
        ("re(order)", "a level for each row"),
        ("region + re(region)", "leaves nothing for re"),
        ("s(sentinel)", "range from .* to 1e.30"),
        ("re(x)", "needs a category"),
        ("te(x, z, k=100)", "10,000 coefficients, and the limit is 5,000"),
    ],
)
def test_a_term_that_cannot_be_fitted_is_refused_with_its_cause(awkward, rng, terms, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.AdaptiveRegressor(terms=terms).fit(awkward, rng.normal(size=600))


def test_the_levels_of_random_effects_count_toward_the_limit_only_with_several_classes(rng):
    rows = pd.DataFrame({"pupil": np.arange(12_000) // 4, "item": rng.integers(0, 2500, 12_000)})
    terms, y = "re(item) + re(pupil)", rng.normal(size=12_000)
    assert len(ms.AdaptiveRegressor(terms=terms).fit(rows, y).effect("re(pupil)")) == 3000
    with pytest.raises(ms.InputError, match=r"re\(pupil\) has 3,000.*limit is 5,000"):
        ms.AdaptiveClassifier(terms=terms).fit(rows, np.digitize(y, [-1, 1]))


def test_plain_terms_need_more_rows_than_coefficients(table):
    with pytest.raises(ms.InputError, match="3 coefficients, which takes more rows than 3"):
        ms.AdaptiveRegressor(terms="x + z").fit(table[:3], [1, 2, 4])


@pytest.mark.parametrize("setting", [{"model": ms.MLP()}, {"regularizer": ms.WeightDecay()}])
def test_terms_take_no_other_model(table, setting):
    with pytest.raises(ms.InputError, match=f"leave {min(setting)} out"):
        ms.AdaptiveRegressor(terms="x", **setting).fit(table, table["z"] ** 2)


def test_terms_fit_one_target_and_an_offset_two_classes(table):
    with pytest.raises(ms.InputError, match="y has 2 columns"):
        ms.AdaptiveRegressor(terms="x").fit(table, table[["z", "years"]])
    with pytest.raises(ms.InputError, match="needs two classes"):
        ms.AdaptiveClassifier(terms="offset(x)").fit(table, table["region"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda model, X: model.predict(X[["x"]]),
            "lacks the column 'years'",
        ),
        (lambda model, X: model.predict(X.assign(years=-1.0)), "above 0.*row 0"),
        (lambda model, X: model.effect("s(z)"), r"no term 's\(z\)'.*s\(x\)"),
        (lambda model, X: model.effect("exposure(years)"), "no effect to estimate"),
        (lambda model, X: model.coefficients(95), "between 0 and 1"),
        (lambda model, X: model.predict_interval(X, of="median"), "of='mean'"),
    ],
)
def test_a_call_that_does_not_suit_the_model_is_refused(table, rng, call, cause):
    model = ms.AdaptiveRegressor(terms="s(x) + exposure(years)", loss="poisson").fit(
        table, rng.poisson(table["years"])
    )
    with pytest.raises(ms.InputError, match=cause):
        call(model, table)


def test_a_net_has_no_estimates(table, rng):
    X = table[["x"]][:40]
    model = ms.AdaptiveRegressor(ms.MLP((1,))).fit(X, rng.normal(size=40))
    for call in (model.coefficients, lambda: model.effect("x"), lambda: model.predict_interval(X, of="mean")):
        with pytest.raises(ms.InputError, match="terms"):
            call()
