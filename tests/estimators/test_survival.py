import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.predictors import draw, estimator

import modelsel as ms
from modelsel._learners import single

X, LATE = draw("cox")
Y, WEIGHTS = LATE[["time", "event"]], 1 + np.arange(300) % 3 / 2

# From coxph, concordance, cox.zph and survfit. The curve is the first row's, at the times 3, 8 and 15.
IN_R = {
    "ties": (
        ("x + k", Y, None),
        [[0.774789, 0.598111, 0.0411317], [0.0801293, 0.165658, 0.177517]],
        (-1042.64, 0.713616, [0.778672, 2.78858, 3.38355], [0.714247, 0.426016, 0.162769]),
    ),
    "late entry and strata": (
        ("x + z + strata(k)", LATE, None),
        [[0.672293, 0.0717623], [0.0817231, 0.071242]],
        (-780.629, 0.676709, [0.859964, 5.22933, 5.90986], [0.748481, 0.365037, 0.0982233]),
    ),
    "whole weights": (
        ("x + k", Y, 2 * WEIGHTS),
        [[0.754738, 0.637557, 0.108005], [0.0462565, 0.0981101, 0.104595]],
        (-3800.36, 0.708849, [2.62812, 6.85992, 8.92809], [0.718198, 0.438698, 0.176945]),
    ),
    "other weights": (
        ("x + k", LATE, WEIGHTS),
        [[0.651552, 0.577879, 0.145692], [0.0793099, 0.177073, 0.1751]],
        (-1631.09, 0.684491, [1.92492, 3.94778, 5.4876], [0.665774, 0.385294, 0.145781]),
    ),
}


@pytest.mark.parametrize("case", IN_R)
def test_plain_terms_give_the_figures_of_r(case, tmp_path):
    (terms, y, weights), table, (log_likelihood, concordance, tests, curve) = IN_R[case]
    ms.save(estimator("cox", terms=terms).fit(X, y, weights), tmp_path / "model.json")
    model = ms.load(tmp_path / "model.json")
    assert_allclose(model.coefficients()[["estimate", "std_error"]].T, table, rtol=1e-4)
    assert_allclose(model.hazard_ratios()["hazard_ratio"], np.exp(table[0]), rtol=1e-4)
    assert_allclose(model.proportional_hazards()["statistic"], tests, rtol=1e-4)
    assert_allclose(model.predict_survival(X[:1], [3, 8, 15]), [curve], rtol=1e-4)
    assert model.score(X, y, weights) == pytest.approx(concordance, abs=1e-5)
    assert ms.anova({0: model}, X, y, weights).loc[0, "log_likelihood"] == pytest.approx(
        log_likelihood, abs=0.01
    )


def test_a_frailty_is_that_of_coxme():
    model = estimator("cox", terms="x + k + (1 | g)").fit(X, Y)
    expected = [[0.847147, 0.709315, 0.063004], [0.082651, 0.174211, 0.183412]]
    assert_allclose(model.coefficients()[["estimate", "std_error"]].T, expected, atol=1e-3)
    assert model.variance_components().loc["sd(Intercept | g)", "estimate"] == pytest.approx(0.4725, abs=1e-3)


def test_every_form_of_y_and_any_cut_of_a_row_give_one_model():
    def slopes(X, y):
        return estimator("cox", terms="x + k").fit(X, y).coefficients()

    structured = np.rec.fromarrays([Y["event"] > 0, Y["time"]], names=["died", "days"])
    for y in (structured, Y.to_numpy(), Y[["event", "time"]], Y.to_dict("list")):
        assert_allclose(slopes(X, y), slopes(X, Y))
    halves = pd.concat([Y.assign(time=Y["time"] / 2, event=0, start=0), Y.assign(start=Y["time"] / 2)])
    assert_allclose(slopes(pd.concat([X, X]), halves), slopes(X, Y), atol=1e-8)


@pytest.mark.ci
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"terms": "auto"},
        {"regularizer": "lasso"},
        {"model": "linear", "strategy": "subset"},
        {"model": "linear", "strategy": ["auto", "vobs"]},
    ],
    ids=str,
)
def test_each_kind_of_model_finds_the_true_curves(settings):
    model, new = (
        estimator("cox", **settings).fit(*draw("cox", 500)[:1], draw("cox", 500)[1][["time", "event"]]),
        draw("cox", 1000, 1)[0],
    )
    new = new[new["x"].abs() < 2]
    true = 0.7 * new["x"] + 0.5 * (new["k"] == "b") + 0.6 * np.cos(new["g"].str[1:].astype(int) ** 2)
    curves = np.exp(-np.outer(np.exp(true), [0.3, 0.8]))
    assert np.square(model.predict_survival(new, [3, 8]) - curves).mean() < 0.2 * curves.var(axis=0).mean()


@pytest.mark.parametrize("settings", [{"model": "linear"}, {"regularizer": "lasso"}], ids=str)
def test_on_many_rows_a_linear_model_does_without_most_folds(settings, monkeypatch):
    monkeypatch.setattr(single, "_ROWS_FOR_ONE_FOLD", 100)
    model = estimator("cox", **settings).fit(X[["x", "z"]], Y)
    assert model.coef_["x"] == pytest.approx(0.75, abs=0.15)


def test_an_effect_that_fades_is_reported():
    rng = np.random.default_rng(0)
    x, early = rng.normal(size=(400, 2)), rng.exponential(size=400)
    early *= np.exp(-1.5 * x[:, 0])
    y = {"time": np.where(early < 0.5, early, 0.5 + rng.exponential(size=400)), "event": np.ones(400)}
    assert "the effect of x0 changes with time" in estimator("cox", terms="x0 + x1").fit(x, y).summary()
    assert "not proportional" not in estimator("cox", terms="x + z").fit(X, Y).summary()


def test_an_input_whose_rows_have_no_events_is_reported():
    flagged = X.assign(flag=1 * (Y["event"] == 0) * (X["z"] > 0))
    assert "no finite estimate: flag" in estimator("cox", terms="x + flag").fit(flagged, Y).summary()


def test_curves_need_their_stratum_and_warn_beyond_the_follow_up():
    model = estimator("cox", terms="x + strata(k)").fit(X, Y)
    assert_allclose(model.predict(X[["x"]]), model.predict(X))
    with pytest.raises(ms.InputError, match="columns of strata"):
        model.predict_survival(X[["x"]], [1])
    with pytest.warns(UserWarning, match="was followed beyond the time"):
        model.predict_survival(X, [1000])


@pytest.mark.parametrize(
    ("y", "terms", "message"),
    [
        (Y.assign(time=Y["time"].mask(Y.index == 7, -1)), "x", "0 or more, but row 7 of 'time' has -1"),
        (
            Y.assign(time=Y["time"].mask(Y.index == 7)),
            "x",
            "'time' must hold numbers, but its row 7 is empty",
        ),
        (Y.assign(start=Y["time"].where(Y.index == 9, 0)), "x", "start before it ends, but row 9 of 'start'"),
        (Y.assign(event=0), "x", "There are no events"),
        (Y.assign(event=Y["event"] + 1), "x", "subtract 1"),
        (Y.rename(columns={"event": "status"}), "x", "but its columns are 'time', 'status'"),
        (Y["time"], "x", "y must be a table with the columns time, event"),
        (Y, "k + strata(k)", "k is constant within each of strata(k)"),
    ],
)
def test_bad_input_is_named(y, terms, message):
    with pytest.raises(ms.InputError, match=re.escape(message)):
        estimator("cox", terms=terms).fit(X, y)


def test_what_cannot_work_is_refused():
    import dask.array as da

    with pytest.raises(ms.InputError, match="needs all rows in one place"):
        ms.AdaptiveSurvival(ms.Linear()).fit(da.ones((300, 2)), da.from_array(Y.to_numpy()))
    with pytest.raises(ms.InputError, match="each row stands alone"):
        ms.AdaptiveSurvival(ms.Linear(), validation="loo").fit(X, Y)
    with pytest.raises(ms.InputError, match="use AdaptiveSurvival"):
        ms.AdaptiveRegressor(loss="cox").fit(X, Y)
    with pytest.raises(ms.InputError, match="different strata"):
        ms.anova({terms: ms.AdaptiveSurvival(terms=terms) for terms in ("x", "x + strata(k)")}, X, Y)
