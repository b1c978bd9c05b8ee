import datetime

import numpy as np
import pandas as pd
import pytest
from dateutil.tz import tzoffset
from numpy.testing import assert_allclose

import modelsel as ms

NOISE = 0.1


def truth(moments):
    days = (moments.tz_localize(None) - pd.Timestamp("2021-01-01")) / pd.Timedelta(days=1)
    season, hour = np.sin(2 * np.pi * days / 365.25), np.cos(2 * np.pi * days)
    return (0.002 * days + season + (moments.day_of_week >= 5) + 0.5 * hour).to_numpy()


def sales(start="2021-01-01", days=1000, zone=None, n_rows=400):
    rng = np.random.default_rng(0)
    moments = pd.Timestamp(start, tz=zone) + pd.to_timedelta(rng.integers(0, 24 * days, n_rows), "h")
    return pd.DataFrame({"when": moments}), truth(moments) + rng.normal(0, NOISE, n_rows)


def linear(X, y):
    return ms.AdaptiveRegressor(ms.Linear()).fit(X, y)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_a_trend_and_three_cycles_predict_the_next_year(zone):
    fitted = linear(*sales(zone=zone))
    future, y = sales("2024-01-01", 365, zone)
    assert np.std(fitted.predict(future) - y) < 1.3 * NOISE
    assert fitted.results_[0].kappa_names == ("when", "when (yearly)", "when (weekly)", "when (daily)")
    assert fitted.relevance_.to_dict() == {"when": 1}
    assert fitted.coef_.to_dict() == {"when": pytest.approx(0.002, rel=0.05)}


@pytest.mark.parametrize(
    ("frequency", "count", "cycles"),
    [
        ("h", 30, []),
        ("h", 100, ["daily"]),
        ("D", 100, ["weekly"]),
        ("W", 100, ["yearly"]),
        ("MS", 24, ["yearly"]),
        ("D", 365, ["yearly", "weekly"]),
        ("364D", 4, []),
    ],
)
def test_the_cycles_are_those_that_the_rows_can_show(frequency, count, cycles):
    X = pd.DataFrame({"t": pd.date_range("2020-01-01", periods=count, freq=frequency)})
    names = linear(X, np.sin(np.arange(count))).results_[0].kappa_names
    assert names == ("t", *(f"t ({cycle})" for cycle in cycles))


@pytest.mark.parametrize(
    "stored",
    [
        lambda when: when.astype(str),
        lambda when: when.dt.strftime("%Y-%m-%dT%H:%M").astype(object),
        lambda when: when.astype(object),
        lambda when: when.astype("datetime64[s]"),
        lambda when: when.astype("timestamp[ms][pyarrow]"),
        lambda when: when.dt.to_period("h"),
    ],
)
def test_every_way_to_store_a_date_gives_the_same_model(stored):
    X, y = sales(n_rows=80)
    X.loc[:4, "when"] = pd.NaT
    other = X.assign(when=stored(X["when"]).where(X["when"].notna()))
    expected, fitted = linear(X, y).predict(X), linear(other, y)
    assert_allclose([fitted.predict(other), fitted.predict(X)], [expected] * 2, atol=1e-6)


def test_days_alone_may_be_text_or_python_dates():
    X, y = sales(n_rows=80)
    fitted = linear(X.assign(when=X["when"].dt.strftime("%Y-%m-%d")), y)
    days = X.assign(when=X["when"].dt.normalize())
    assert_allclose(fitted.predict(X.assign(when=X["when"].dt.date)), linear(days, y).predict(days))


def test_a_zone_from_dateutil_works_too():
    X, y = sales(zone=tzoffset(None, 3600), n_rows=80)
    fitted = linear(X, y)
    assert_allclose(fitted.predict(X.assign(when=X["when"].dt.tz_convert("Asia/Tokyo"))), fitted.predict(X))


def test_one_moment_gets_one_prediction_in_whatever_zone_it_is_given():
    X, y = sales(zone="America/New_York", n_rows=80)
    fitted, when = linear(X, y), X["when"]
    elsewhere = when.dt.tz_convert("Asia/Kolkata")
    for given in (elsewhere, elsewhere.astype(str), when.astype(str), when.dt.tz_localize(None)):
        assert_allclose(fitted.predict(X.assign(when=given)), fitted.predict(X))


def test_text_with_an_offset_keeps_its_clock():
    X, y = sales(zone=datetime.timezone(datetime.timedelta(hours=-5.5)), n_rows=80)
    fitted = linear(X.astype(str), y)
    assert "UTC-05:30" in fitted.summary()
    assert_allclose(fitted.predict(X.assign(when=X["when"].dt.tz_convert("UTC"))), linear(X, y).predict(X))


def test_times_of_day_have_a_daily_cycle_and_durations_are_seconds():
    X, _ = sales()
    hours = X["when"].dt.hour
    table = pd.DataFrame({"at": X["when"].dt.time, "took": pd.to_timedelta(np.arange(400) % 7, "min")})
    y = np.cos(2 * np.pi * hours / 24) + np.arange(400) % 7
    fitted = linear(table, y)
    assert_allclose(fitted.predict(table.assign(at=X["when"].dt.strftime("%H:%M"))), y, atol=0.01)
    assert fitted.coef_["took"] == pytest.approx(1 / 60, rel=0.01)


def test_what_is_no_date_or_is_far_off_is_named():
    X, y = sales(n_rows=80)
    fitted = linear(X, y)
    for wrong in ("soon", "2024-02-30", "03/04/2024", 20240301):
        with pytest.raises(ms.InputError, match=f"'when' must hold dates .* '{wrong}'"):
            fitted.predict(X.assign(when=wrong))
    with pytest.warns(UserWarning, match=r"'when' has 2124-03-01 \(trained on 2021-"):
        fitted.predict(X.assign(when="2124-03-01"))


@pytest.mark.parametrize("spelling", ["%Y/%m/%d", "%m/%d/%Y", "%Y-%m-%d %H:%M:%S UTC"])
def test_dates_in_another_spelling_give_a_warning(spelling):
    X, y = sales(days=40, n_rows=80)
    with pytest.warns(UserWarning, match="'when' seems to hold dates.*to_datetime"):
        linear(X.assign(when=X["when"].dt.strftime(spelling)), y)


def test_a_date_that_stands_for_never_is_named():
    X, y = sales(n_rows=80)
    X.loc[[7, 9], "when"] = pd.Timestamp("2199-12-31")
    with pytest.warns(UserWarning, match="'when' has 2199-12-31 in row 7"):
        linear(X, y)


def test_a_word_among_dates_is_named_and_seasons_stay_categories():
    X, y = sales(n_rows=80)
    with pytest.warns(UserWarning, match="'when'.*'unknown' among its dates"):
        linear(X.assign(when=["unknown", *X["when"][1:].astype(str)]), y)
    assert list(linear(X.assign(when=["2011-12", "2012-13"] * 40), y).coef_.index) == [
        "when=2011-12",
        "when=2012-13",
    ]


@pytest.mark.parametrize(
    "stored",
    [
        lambda when: when.astype(str),
        lambda when: when.dt.strftime("%Y-%m-%dT%H:%M%z"),
        lambda when: when.astype(str).map(datetime.datetime.fromisoformat),
        pytest.param(
            lambda when: when.dt.tz_convert("dateutil/America/New_York"),
            marks=pytest.mark.skipif(
                pd.__version__ < "3", reason="pandas 2 cannot list times in a zone of dateutil 4"
            ),
        ),
    ],
)
def test_times_with_several_offsets_follow_the_written_clock(stored):
    X, y = sales(zone="America/New_York", n_rows=80)
    given, written = X.assign(when=stored(X["when"])), X.assign(when=X["when"].dt.tz_localize(None))
    fitted, expected = linear(given, y), linear(written, y).predict(written)
    assert_allclose([fitted.predict(given), fitted.predict(written)], [expected] * 2, atol=1e-6)


@pytest.mark.parametrize(
    ("step", "form"), [("D", "%Y-%m-%d"), ("D", "%Y-%m-%dT%H:%M:%S"), ("h", "%Y-%m-%d %H:%M")]
)
def test_a_date_that_is_a_category_may_be_given_as_iso_text(step, form):
    dates = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=3, freq=step).repeat(10)})
    texts, y = dates.assign(day=dates["day"].dt.strftime(form)), np.repeat([1.0, 5, 2], 10)
    for trained, given in ((dates, texts), (texts, dates)):
        fitted = ms.AdaptiveRegressor(ms.Linear(), columns={"day": "category"}).fit(trained, y)
        assert_allclose(fitted.predict(given), y, atol=0.01)
