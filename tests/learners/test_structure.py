"""The categories that the default model finds in a table, and its stop where many classes are plainly linear."""

import numpy as np
import pandas as pd
import pytest

import modelsel as ms


def fit(X, y, **options):
    return ms.AdaptiveRegressor(candidates=["linear"], random_state=0).fit(X, y, **options)


def test_a_number_that_names_a_unit_gets_an_effect_for_each():
    rng = np.random.default_rng(0)
    units, effects = rng.integers(80, size=600), rng.normal(size=80)
    X = pd.DataFrame({"unit": 100 + 3 * units, "x": rng.normal(size=600)})
    model = fit(X, y := effects[units] + X["x"] + rng.normal(0, 0.3, 600))
    assert "also read as categories: each value of unit" in model.summary()
    assert (
        np.mean((model.predict({"unit": 100 + 3 * np.arange(80), "x": np.zeros(80)}) - effects) ** 2) < 0.03
    )
    assert abs(model.predict({"unit": 101, "x": 0})) < 0.3
    assert np.ptp(model.predict_interval({"unit": 101, "x": 0})) > 2 * np.ptp(model.predict_interval(X[:1]))
    assert model.relevance_["unit"] == pytest.approx(0.5, abs=0.1)
    assert "also read" not in fit(X, y, groups=units).summary()  # new groups have new units


def test_a_holiday_stays_on_its_date_in_leap_years():
    days = pd.date_range("2011-01-01", "2018-12-31")
    is_holiday = days.strftime("%m%d").isin(["0101", "0501", "0704", "1003", "1111", "1225", "1226"])
    y, asked = (
        np.random.default_rng(0).normal(-5 * is_holiday, 0.5),
        days.isin(pd.to_datetime(["2016-07-03", "2016-07-04"])),
    )
    model = fit(pd.DataFrame({"day": days[~asked]}), y[~asked])
    assert model.predict(pd.DataFrame({"day": days[asked]})) == pytest.approx([0, -5], abs=0.7)
    later = pd.DataFrame({"day": pd.to_datetime(["2019-12-24", "2019-12-25", "2020-07-04"])})
    assert model.predict(later) == pytest.approx([0, -5, -5], abs=0.7)


def test_two_categories_act_together():
    rng = np.random.default_rng(0)
    (shops, goods), effects = rng.integers(8, size=(2, 800)), rng.normal(size=(8, 8))
    X = pd.DataFrame({"shop": np.array(list("abcdefgh"))[shops], "good": np.array(list("stuvwxyz"))[goods]})
    model = fit(X, effects[shops, goods] + rng.normal(0, 0.3, 800))
    assert np.mean((model.predict(X) - effects[shops, goods]) ** 2) < 0.03
    assert model.kept_.all()


@pytest.mark.parametrize("seed", range(3))
def test_a_smooth_curve_and_heavy_tails_are_no_structure(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers([60, 25, 8, 8], size=(500, 4)))
    assert "also read" not in fit(X, np.sin(X[0] / 10) + X[1] / 10 + rng.standard_t(2, 500) / 3).summary()


@pytest.mark.ci
@pytest.mark.parametrize("is_bent", [False, True])
def test_many_classes_stop_at_the_linear_model_only_if_it_misses_nothing(is_bent):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 4))
    logits = np.column_stack([X[:, 0] * X[:, 1] ** is_bent, X[:, 1:]]) @ rng.normal(size=(4, 10))
    model = ms.AdaptiveClassifier(random_state=0, max_seconds=6).fit(
        X, (logits + rng.gumbel(size=logits.shape)).argmax(1)
    )
    assert ("residuals show nothing" in model.summary()) != is_bent
