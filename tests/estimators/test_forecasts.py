"""What the default model predicts beyond the training dates, against the truth of simulations."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.model_selection import TimeSeriesSplit

import modelsel as ms

PAST = 300
DAYS = np.arange(360)
X = pd.DataFrame({"when": pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D")})
WEEK = np.sin(2 * np.pi * DAYS / 7)
NOISE = np.random.default_rng(0).normal(size=360)
BEND = np.minimum(DAYS, 150) / 10  # a line through all of it ends far too high


def fitted(X, y, sample_weight=None, **settings):
    """The forecast of a lone series does not depend on the candidates, and the linear one is quickest."""
    is_past = (X["when"] < X["when"].min() + pd.Timedelta(days=PAST)).to_numpy()
    model = ms.AdaptiveRegressor(random_state=0, **{"candidates": ["linear"], **settings})
    return model.fit(X[is_past], y[is_past], None if sample_weight is None else sample_weight[is_past])


def error(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


def held(model, X, y):
    lower, upper = model.predict_interval(X, 0.9).T
    return np.mean((lower <= y) & (y <= upper))


def widths(model, X):
    return np.diff(model.predict_interval(X, 0.9))[:, 0]


def test_a_forecast_starts_from_the_latest_level_without_a_warning():
    model = fitted(X, BEND + 2 * WEEK + NOISE)
    with warnings.catch_warnings(action="error"):
        assert error(model, X[PAST:], (BEND + 2 * WEEK)[PAST:]) < 0.5
    assert "forecasts along when: the level of 2020-10-26, recent seasons (weekly)" in model.summary()


def test_intervals_for_random_walks_widen_and_hold():
    shares, growth = [], []
    for seed in range(12):
        y = np.random.default_rng(seed).normal(size=360).cumsum()
        model = fitted(X, y)
        shares.append(held(model, X[PAST:], y[PAST:]))
        growth.append(np.divide(*widths(model, X.iloc[[PAST + 48, PAST]])))
    assert 0.82 < np.mean(shares) < 0.97
    assert np.median(growth) == pytest.approx(7, rel=0.3)  # the root of the horizon


@pytest.mark.ci
@pytest.mark.parametrize("validation", [None, TimeSeriesSplit()], ids=["no option", "in time order"])
def test_the_default_beats_repeating_the_last_year_and_its_intervals_hold(validation):
    ratios, shares = [], []
    months = pd.DataFrame({"when": pd.date_range("2000-01-01", periods=168, freq="MS")})
    for seed in range(40):  # the errors of one series are alike, so coverage takes many
        rng = np.random.default_rng(seed)
        logs = rng.normal(0.006, 0.01, 168).cumsum() + np.tile(rng.normal(0, 0.1, 12), 14)
        y = 100 * np.exp(logs + rng.normal(0, 0.02, 168))
        model = ms.AdaptiveRegressor(
            validation=validation, candidates=["linear"] if seed else None, random_state=0
        )
        model.fit(months[:144], y[:144])
        ratios.append(
            error(model, months[144:], y[144:]) ** 2 / np.mean((np.tile(y[132:144], 2) - y[144:]) ** 2)
        )
        shares.append(held(model, months[144:], y[144:]))
    assert np.exp(np.mean(np.log(ratios))) < 0.7
    assert 0.82 <= np.mean(shares) <= 0.97


def test_folds_in_time_order_and_the_order_of_the_rows_change_no_forecast():
    y, order = BEND + WEEK + NOISE, np.random.default_rng(0).permutation(360)
    usual = fitted(X, y)
    assert_allclose(fitted(X.iloc[order], y[order]).predict(X[PAST:]), usual.predict(X[PAST:]))
    forward = fitted(X, y, validation=TimeSeriesSplit())
    assert_allclose(forward.predict_interval(X), usual.predict_interval(X))


@pytest.mark.parametrize(
    ("truth", "most"), [(2.0 * DAYS, 0.5), (np.exp(DAYS / 100), 0.5), (0.0 * DAYS + 3, 1e-9)]
)
def test_a_series_without_noise_goes_on(truth, most):
    assert error(fitted(X, truth), X[PAST:], truth[PAST:]) < most


def test_irregular_dates_gaps_and_light_rows():
    rng = np.random.default_rng(0)
    days = np.sort(np.append(rng.uniform(0, 100, 150), rng.uniform(200, 360, 210)))
    table = pd.DataFrame({"when": X["when"][0] + pd.to_timedelta(days, "D")})
    is_wrong = DAYS % 3 == 0
    model = fitted(table, days / 10 + NOISE + 50 * is_wrong, np.where(is_wrong, 1e-6, 1))
    assert error(model, table[days > PAST + 1], days[days > PAST + 1] / 10) < 0.5


@pytest.mark.parametrize("loss", ["poisson", "negative-binomial", "gamma", "tweedie"])
def test_under_a_log_link_the_rate_follows_the_last_rows(loss):
    rng = np.random.default_rng(0)
    table = X.assign(size=rng.uniform(1, 5, 360))
    means = table["size"].to_numpy() * np.exp(2 + BEND / 10 + WEEK / 2)
    y = means * rng.gamma(20, 1 / 20, 360)
    y = y if loss in ("gamma", "tweedie") else rng.poisson(y)
    model = fitted(table, y, loss=loss, exposure="size")
    assert np.abs(np.log(model.predict(table[PAST:]) / means[PAST:])).mean() < 0.15
    assert held(model, table[PAST:], y[PAST:]) > 0.82


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_weekday_that_is_always_0_stays_so(loss):
    means = 80.0 * (DAYS % 7 > 0)
    model = fitted(X, np.random.default_rng(0).poisson(means), loss=loss)
    assert_allclose(model.predict(X[PAST:]), means[PAST:], atol=1, rtol=0.05)


def test_counts_that_have_stopped_are_not_forecast_at_their_former_level():
    model = fitted(X, np.random.default_rng(0).poisson(50.0 * (DAYS < PAST - 10)), loss="poisson")
    assert model.predict(X[PAST : PAST + 7]).max() < 10


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("count", "days"), [(30, [3]), (30, [20]), (100, [9, 41, 60]), (300, range(7, 280, 23))]
)
def test_rare_events_are_forecast_at_their_mean_rate(count, days):
    y = 50 * np.isin(DAYS[:count], days)
    model = ms.AdaptiveRegressor(loss="poisson", random_state=0, candidates=["linear", "additive"]).fit(
        X[:count], y
    )
    assert_allclose(model.predict(X[count : count + 40]), y.mean(), rtol=0.1)


def test_a_quantile_lies_further_from_the_level_the_later_it_is():
    model = fitted(X, DAYS / 10 + NOISE, loss=ms.Quantile(0.9))
    assert error(model, X[PAST:], DAYS[PAST:] / 10 + 1.28) < 0.4
    upper, lower = (fitted(X, NOISE.cumsum(), loss=ms.Quantile(q)).predict(X[PAST:]) for q in (0.9, 0.1))
    assert (upper - lower)[0] == pytest.approx(2 * 1.28, rel=0.25)
    assert (upper - lower)[48] == pytest.approx(2 * 1.28 * 7, rel=0.4)


def test_a_classifiers_odds_stay_near_the_latest():
    rng, days = np.random.default_rng(0), DAYS.repeat(10)
    table, chances = X.iloc[days], expit(np.minimum(days, 100) / 40 - 2)
    y = rng.random(3600) < chances
    model = ms.AdaptiveClassifier(candidates=["linear"]).fit(table[days < PAST], y[days < PAST])
    assert_allclose(model.predict_proba(X[PAST:])[:, 1], chances[-1], atol=0.08)
    with pytest.warns(UserWarning, match="far outside"):
        assert 0.3 < model.predict_proba({"when": "2100-01-01"})[0, 1] < 0.9


def test_a_date_before_the_first_gets_the_first_level():
    model = fitted(X, BEND[::-1] + 2 * WEEK + NOISE)
    earlier = X[:7].assign(when=X["when"][:7] - pd.Timedelta(days=140))
    assert error(model, earlier, 15 + 2 * WEEK[:7]) < 0.6


def test_a_date_that_tells_nothing_costs_no_accuracy_and_no_width():
    table = X.assign(x=np.random.default_rng(1).normal(size=360))
    y = 3 * table["x"].to_numpy() + NOISE
    model = fitted(table, y)
    assert error(model, table[PAST:], 3 * table["x"][PAST:]) < 0.25
    assert widths(model, table[PAST:]).mean() == pytest.approx(2 * 1.645, rel=0.15)


def test_of_several_dates_the_axis_is_no_date_of_birth_and_a_delivery_moves_along():
    rng = np.random.default_rng(1)
    ages, waits = rng.integers(7000, 25000, 360), rng.integers(1, 9, 360)
    table = X.assign(
        born=X["when"] - pd.to_timedelta(ages, "D"), sent=X["when"] + pd.to_timedelta(waits, "D")
    )
    truth = ages / 1000 + BEND
    model = fitted(table, truth + NOISE)
    assert re.search("forecasts along (when|sent)", model.summary())
    assert error(model, table[PAST + 8 :], truth[PAST + 8 :]) < 0.7


@pytest.mark.ci
def test_shops_keep_their_sizes_and_promotions_their_effects():
    rng, days = np.random.default_rng(0), DAYS.repeat(4)
    table = X.iloc[days].assign(shop=list("abcd") * 360, promotion=rng.random(1440) < 0.3)
    means = (
        np.tile([20, 40, 80, 160], 360) * np.exp(BEND / 20 + WEEK / 4)[days] * (1 + table["promotion"] / 2)
    )
    y = (means * rng.normal(1, 0.05, 1440)).to_numpy()
    model, is_later = fitted(table, y, candidates=None), days >= PAST
    assert np.abs(model.predict(table[is_later]) / means[is_later] - 1).mean() < 0.06
    assert held(model, table[is_later], y[is_later]) > 0.82
    assert_allclose(model.predict(table[-1:]), model.predict(table)[-1:])


@pytest.mark.ci
def test_shops_that_drift_apart_go_on_doing_so():
    rng, days = np.random.default_rng(0), DAYS[:330].repeat(4)
    table = X.iloc[days].assign(shop=list("abcd") * 330)
    means = 100 + np.tile([-0.3, -0.1, 0.1, 0.3], 330) * days
    y = means + rng.normal(size=len(days))
    model, is_later = fitted(table, y, candidates=None), days >= PAST
    assert error(model, table[is_later], means[is_later]) < 2.5  # staying at the last level gives 3.9
    assert held(model, table[is_later], y[is_later]) > 0.8


def test_each_target_has_its_own_forecast():
    truth = np.column_stack([BEND, 100 - DAYS / 20])
    model = fitted(X, truth + NOISE[:, None])
    assert error(model, X[PAST:], truth[PAST:]) < 0.5
    assert model.predict_interval(X[PAST:]).shape == (60, 2, 2)


def test_a_few_dates_are_not_continued():
    days = np.arange(5).repeat(20)
    model = fitted(X.iloc[days], days + NOISE[:100])
    assert_allclose(model.predict(X[5:8]), model.predict(X[4:5])[0])


def test_a_named_linear_model_keeps_to_its_coefficient():
    model = fitted(X, BEND + NOISE, model="linear", candidates=None)
    assert np.diff(model.predict(X.iloc[[PAST, PAST + 49]])).item() == pytest.approx(49 * model.coef_["when"])


def test_a_forecast_beside_a_category_can_be_saved(tmp_path):
    table = X.assign(shop=["a", "b"] * 180)
    model = fitted(table, BEND + DAYS % 2 + NOISE)
    ms.save(model, tmp_path / "model.json")
    assert_allclose(ms.load(tmp_path / "model.json").predict(table[PAST:]), model.predict(table[PAST:]))


def test_a_saved_forecast_is_the_same_and_its_size_does_not_grow_with_the_dates(tmp_path):
    sizes = []
    for first in (0, 200):
        model = ms.AdaptiveRegressor(candidates=["linear"]).fit(
            X[first:PAST], (30 + WEEK + NOISE)[first:PAST]
        )
        ms.save(model, path := tmp_path / "model.json")
        assert_allclose(ms.load(path).predict_interval(X[PAST:]), model.predict_interval(X[PAST:]))
        text = json.dumps(json.loads(path.read_text())["model"]["predictor"]["forecast"])
        numbers = np.array(re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", text), dtype=float)
        assert np.abs(numbers[:, None] - (30 + WEEK + NOISE)[first:PAST]).min() > 1e-6
        sizes.append(len(numbers))
    assert sizes[0] == sizes[1]
