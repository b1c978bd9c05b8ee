"""The effects in the report, against the estimator's own predictions and against planted patterns."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel._estimators.attributes import fitted_of
from modelsel._report.dependence import Dependence


@pytest.fixture
def effects(rows):
    """Fit a linear model, and give it with the effects of the table's first column."""

    def run(X, y, kind=ms.AdaptiveRegressor):
        estimator = kind(ms.Linear(), strategy="conjugate-gradient", validation=3, random_state=0).fit(X, y)
        found = Dependence(estimator, fitted_of(estimator), rows(y, X), [0]).effects(0)
        return estimator, [SimpleNamespace(**sweep._asdict(), means=means) for sweep, means in found]

    return run


@pytest.mark.parametrize("names", [["town", "area"], ["area", "town"]])
def test_an_effect_is_the_mean_prediction_with_that_value(effects, houses, names):
    X = houses[names]
    estimator, (effect,) = effects(X, houses["price"] > 25_000, ms.AdaptiveClassifier)
    changed = [X.assign(**{names[0]: value}) for value in effect.points]
    assert effect.means[:, 0] == pytest.approx(
        [estimator.predict_proba(each)[:, 1].mean() for each in changed]
    )


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_date_shows_its_trend_its_week_and_its_day_apart(effects, zone):
    moments = pd.Series(pd.date_range("2024-01-01", periods=1000, freq="127min", tz=zone))
    hours = moments.dt.hour + moments.dt.minute / 60
    y = (
        np.arange(1000) / 100
        + 5 * (moments.dt.day_name() == "Sunday")
        + np.cos(2 * np.pi * (hours - 15) / 24)
    )
    _, (trend, week, day) = effects(moments.to_frame("sold"), y)
    fifth = moments[4].tz_localize(None).timestamp() / 86_400  # the most extreme rows are not shown
    assert (trend.title, trend.points[0]) == ("sold", pytest.approx(fifth, abs=1e-9))
    assert trend.means[:, 0] - trend.means[0, 0] == pytest.approx(
        np.linspace(0, (995 - 4) / 100, len(trend.points)), abs=0.1
    )
    by_day = dict(zip(week.points, week.means[:, 0], strict=True))
    assert by_day["Sunday"] - by_day["Saturday"] == pytest.approx(5, abs=0.2)
    assert 24 * day.points[day.means.argmax()] == pytest.approx(15, abs=0.5)


def test_a_time_of_day_has_only_its_daily_curve(effects):
    hours = np.arange(120) % 10 + 8
    _, (day,) = effects(pd.DataFrame({"at": [f"{hour:02}:00" for hour in hours]}), 1.0 * hours)
    assert (day.title, 24 * day.points[[0, -1]]) == ("at", pytest.approx([8, 17]))
    assert day.means[[0, -1], 0] == pytest.approx([8, 17], abs=0.1)


def test_a_large_category_shows_its_commonest_highest_and_lowest_levels(effects):
    shops = np.concatenate([np.repeat(np.arange(200), 5), np.repeat([50, 60, 70, 80], [40, 30, 20, 10])])
    planted = np.zeros(200)
    planted[[1, 2, 3, 4, 5, 6, 7, 8]] = [40, 30, 20, 10, -10, -20, -30, -40]
    _, (effect,) = effects(pd.DataFrame({"shop": [f"s{shop}" for shop in shops]}), planted[shops])
    assert effect.title == "shop (200 levels)"
    assert effect.points == [f"s{shop}" for shop in (50, 60, 70, 80, 1, 2, 3, 4, 5, 6, 7, 8)]


def test_a_number_shows_what_its_absence_means(effects):
    x = np.where(np.arange(90) % 3, np.arange(90.0), np.nan)
    _, (_, gaps) = effects(pd.DataFrame({"x": x}), 7.0 * np.isnan(x))
    assert dict(zip(gaps.points, gaps.means[:, 0], strict=True)) == pytest.approx(
        {"at its mean": 0, "(empty)": 7}, abs=0.01
    )
