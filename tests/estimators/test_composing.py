"""Each option works with each way to fit."""

from datetime import date

import attrs
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from saving.samples import PLUGIN, Bumps, Folded
from sklearn.base import clone

import modelsel as ms
from modelsel._estimators.attributes import fitted_of
from modelsel._registry.registry import registry

SHORT = ms.strategy("evidence", max_steps=5)
WAYS = {
    "linear": {"model": "linear"},
    "lasso": {"regularizer": "lasso"},
    "kernel": {"model": ms.Kernel(15), "strategy": SHORT},
    "net": {"model": ms.MLP((2,)), "strategy": SHORT},
    "linear or net": {"strategy": SHORT},
    "terms": {"terms": "x + region"},
    "automatic terms": {"terms": "auto"},
    **{name: {"candidates": [name]} for name in ("trees", "additive", "nets")},
    "kernel candidate": {"candidates": ["kernel"]},
    "default": {},
}
ways = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def policies(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, n_rows), "region": rng.choice(["north", "south"], n_rows)})
    X["years"] = np.exp(rng.uniform(-1, 2, n_rows))
    rate = np.exp(1 + 0.8 * X["x"] + 0.5 * (X["region"] == "north"))
    return X, rng.poisson(rate * X["years"]), rate.to_numpy()


@pytest.fixture
def plugin(monkeypatch):
    registry.offers()
    monkeypatch.setattr(registry, "_plugins", dict(registry._plugins))
    ms.register(PLUGIN)


@ways
def test_an_exposure_multiplies_the_prediction(way, tmp_path):
    (X, y, _), (new, counts, rate) = policies(), policies(500, 1)
    model = ms.AdaptiveRegressor(loss="poisson", exposure="years", random_state=0, **way).fit(X, y)
    assert_allclose(model.predict(new.assign(years=3 * new["years"])), 3 * model.predict(new))
    assert np.abs(np.log(model.predict(new.assign(years=1.0)) / rate)).mean() < 0.1
    lower, upper = model.predict_interval(new).T
    assert 0.84 < np.mean((lower <= counts) & (counts <= upper)) < 0.97
    assert model.kept_["years"]
    ms.save(model, tmp_path / "model.json")
    assert_array_equal(ms.load(tmp_path / "model.json").predict(new), model.predict(new))


@ways
def test_under_the_squared_loss_an_offset_is_taken_off_the_target(way):
    X, y, _ = policies(120)
    shift, y = 100 * np.cos(np.arange(120)), y / X["years"].to_numpy()
    plain = ms.AdaptiveRegressor(random_state=0, **way).fit(X := X.drop(columns="years"), y)
    moved = clone(plain).set_params(offset="shift").fit(X.assign(shift=shift), y + shift)
    assert_allclose(moved.predict(X.assign(shift=shift)) - shift, plain.predict(X), atol=0.02 * y.std())


def test_the_option_and_the_term_are_one_model_and_that_of_a_glm():
    X, y, _ = policies()
    glm = sm.GLM(
        y, sm.add_constant(X["x"].to_numpy()), sm.families.Poisson(), exposure=X["years"].to_numpy()
    ).fit()
    for settings in ({"terms": "x", "exposure": "years"}, {"terms": "x + exposure(years)"}):
        table = ms.AdaptiveRegressor(loss="poisson", **settings).fit(X, y).coefficients()
        assert_allclose(table[["estimate", "std_error"]].to_numpy().T, [glm.params, glm.bse], 1e-5)


def test_a_classifier_takes_an_offset_and_an_array_names_it_by_position():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = X @ [1, 1] + rng.logistic(size=600) > 0
    model = ms.AdaptiveClassifier("linear", offset="x1").fit(X, y)
    odds = np.log(model.predict_proba([[0, 0], [0, 1], [1, 0]])) @ [-1, 1]
    assert odds[1:] - odds[0] == pytest.approx([1, 1], abs=0.25)
    assert odds[1] - odds[0] == pytest.approx(1)


def test_an_exposure_that_is_given_as_an_offset_is_refused():
    X, y, _ = policies(60)
    with pytest.raises(ms.InputError, match="make it an exposure"):
        ms.AdaptiveRegressor(loss="poisson", offset="years").fit(X.assign(years=365 * X["years"]), y)


def test_a_candidate_that_takes_no_offset_is_left_out_with_the_reason():
    X, y, _ = policies(60)
    model = ms.AdaptiveRegressor(loss="poisson", exposure="years", candidates=["linear", Bumps()]).fit(X, y)
    assert "Bumps takes no exposure or offset" in model.summary()


@ways
def test_declared_kinds_hold(way, plugin, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, 240), "region": rng.choice([10, 20, 30], 240)})
    truth = 2 * X["x"].abs() + (X["region"] == 20)
    y = truth + rng.normal(0, 0.1, 240)
    kinds = {"x": "folded", "region": "category", "leak": "ignore"}
    model = ms.AdaptiveRegressor(columns=kinds, random_state=0, **way).fit(X.assign(leak=y), y)
    assert np.std(model.predict(X) - truth) < 0.12
    assert list(model.relevance_.index) == ["x", "region", "leak"]
    assert model.relevance_["leak"] == 0 < 0.3 < model.relevance_["x"]
    ms.save(model, tmp_path / "model.json")
    assert_array_equal(ms.load(tmp_path / "model.json").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"columns": {"regoin": "category"}},
            "columns names no column of X: 'regoin'. Did you mean 'region'",
        ),
        ({"columns": {"x": "categry"}}, "no kind of column 'categry'. Did you mean 'category'"),
        ({"columns": ["x"]}, "columns must be a dict"),
        ({"columns": {"region": "number"}}, "'region' must hold numbers, but row 0"),
        ({"columns": {"region": "date"}}, "'region' must hold dates"),
        ({"columns": {"region": Folded()}}, "'region' cannot be read"),
        ({"columns": {"x": "ignore"}, "terms": "s(x)"}, "names 'x', which is ignored"),
        ({"exposure": "yeras"}, "exposure names no column of X: 'yeras'"),
        ({"exposure": np.ones(60)}, "exposure must name a column of X"),
        ({"exposure": True}, "exposure must name a column of X"),
        ({"columns": {"x": str}}, "not the type str"),
        ({"exposure": "x"}, "needs an exposure above 0 in every row"),
        ({"exposure": "years", "loss": "squared"}, "takes a loss with a log link"),
        ({"exposure": "years", "columns": {"years": "category"}}, "needs numbers"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ms.InputError, match=message):
        ms.AdaptiveRegressor("linear", **{"loss": "poisson"} | settings).fit(*policies(60)[:2])


@pytest.mark.parametrize("way", [{"candidates": ["linear", "additive"]}, {"terms": "s(x) + region"}])
def test_two_spellings_of_auto_are_one_model(way):
    X, y, _ = policies(80)
    first, *others = (
        ms.AdaptiveRegressor(strategy=each, random_state=0, **way).fit(X, y)
        for each in ("auto", ms.strategy("auto"), (ms.strategy("auto"),))
    )
    for other in others:
        assert_array_equal(other.predict(X), first.predict(X))


def test_terms_refuse_a_loss_of_two_outputs():
    @attrs.frozen
    class Twice(ms.Loss):
        def targets(self, y):
            return np.column_stack([y, y]).astype(float)

        def value(self, outputs, targets):
            return np.square(outputs - targets).sum(axis=1)

        def gradient(self, outputs, targets):
            return 2 * (outputs - targets)

        def hessian(self, outputs, targets):
            return np.full_like(outputs, 2)

    with pytest.raises(ms.InputError, match="terms fit one output, or one for each class, but Twice has 2"):
        ms.AdaptiveRegressor(terms="x", loss=Twice()).fit(*policies(60)[:2])


def test_the_additive_candidate_gives_each_of_several_targets_its_plain_terms():
    X, _, rate = policies()
    y = np.log(rate)[:, None] + np.random.default_rng(0).normal(0, 0.05, (300, 2))
    errors = ms.AdaptiveRegressor(candidates=["additive"], random_state=0).fit(X, y).predict(X) - y
    assert errors.std(axis=0).max() < 0.06


@pytest.mark.parametrize("levels", [["a", "b"], ["01", "02"]])
@pytest.mark.parametrize("way", [{"model": "linear"}, {"terms": "x + region"}])
def test_every_form_of_new_rows_gives_the_frames_predictions(way, levels):
    X, y, _ = policies(60)
    X["region"] = np.where(X["region"] == "north", *levels)
    model = ms.AdaptiveRegressor(**way).fit(X, y)
    expected, records = model.predict(X), X.to_dict("records")
    for rows in (X[X.columns[::-1]].assign(other="?"), records, X.to_dict("list")):
        assert_allclose(model.predict(rows), expected)
    assert_allclose(model.predict(records[0]), expected[:1])
    assert_allclose(model.predict_interval(records[:2]), model.predict_interval(X)[:2])
    with pytest.warns(UserWarning, match="taken in order"):
        assert_allclose(model.predict(X.to_numpy()), expected)
    assert_allclose(model.predict(X.iloc[0]), expected[:1])
    for rows in (misspelt := {"x": 0.5, "Region": "a", "years": 1}, [records[0], misspelt]):
        with pytest.raises(ms.InputError, match="lacks the column 'region'"):
            model.predict(rows)
    for rows in ([records[0], None], iter(records), records[0] | {"x": 10**400}):
        with pytest.raises(ms.InputError, match="X must be"):
            model.predict(rows)


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "number": rng.normal(size=60),
            "level": rng.choice(np.array(["a", "B", "1", "True", None], dtype=object), 60),
            "day": pd.date_range("2024-01-01", periods=60, freq="37h", tz="Asia/Tokyo"),
        }
    )
    return fitted_of(
        ms.AdaptiveRegressor("linear").fit(X, X["number"] + rng.normal(size=60))
    ).predictor.design


@given(
    number=st.floats(-1e6, 1e6) | st.integers(-9, 9) | st.sampled_from([None, np.nan, pd.NA, True, "2.5"]),
    level=st.sampled_from(["a", " b", "new", 1, 1.0, True, None, np.nan, pd.NA, ""]),
    day=st.datetimes(pd.Timestamp("1900"), pd.Timestamp("2200")).flatmap(
        lambda each: st.sampled_from(
            [
                each,
                pd.Timestamp(each),
                pd.Timestamp(each, tz="UTC"),
                each.isoformat(),
                each.date(),
                None,
                date.max,
            ]
        )
    ),
)
def test_a_row_is_read_alone_as_it_is_among_many(design, number, level, day):
    row = pd.DataFrame([[number, level, day]], columns=design.names, dtype=object)

    def outcome(rows):
        try:
            values, concerns = design.read(rows)
        except ms.InputError as error:  # pandas 2 cannot read the year 9999
            return str(error)
        return values[0], concerns

    np.testing.assert_equal(outcome(row), outcome(row.iloc[[0] * 40]))


def test_truth_values_held_as_objects_can_be_scored():
    X, y, _ = policies(60)
    is_high = pd.Series(y > np.median(y)).astype(object)
    model = ms.AdaptiveClassifier("linear").fit(X, is_high)
    assert model.score(X, is_high) == np.mean(model.predict(X) == is_high) > 0.7
