import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.predictors import GRADES, SECOND, draw, estimator, terms

import modelsel as ms
from modelsel import testing
from modelsel_distributions import Normal, Ordinal, Student

LOSSES = [*SECOND, "ordinal"]


def log_score(model, X, y):
    found = model.predict_distribution(X)
    return -(found.logpmf if hasattr(found, "logpmf") else found.logpdf)(np.asarray(y)).mean()


@pytest.mark.ci
@pytest.mark.parametrize("loss", LOSSES)
def test_the_kit_passes(loss):
    testing.check_loss(loss)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("loss", "settings"),
    [
        *((loss, {"model": "linear"}) for loss in LOSSES),
        ("normal", {"regularizer": "lasso"}),
        ("zero-inflated-poisson", {"regularizer": "group-lasso"}),
        ("beta", {"model": "kernel"}),
        ("normal", {"model": "mlp"}),
        ("normal", {}),
        ("ordinal", {}),
    ],
    ids=str,
)
def test_each_kind_of_model_comes_near_the_true_terms_and_is_saved(loss, settings, tmp_path):
    rows, (X, y) = draw(loss), draw(loss, 2000, 1)
    ms.save(model := estimator(loss, **settings).fit(*rows), tmp_path / "model.json")
    true, flat = (
        estimator(loss, terms=each).fit(*rows) for each in (terms(loss, "x + k + (1 | g)", "z"), "1")
    )
    best, worst, own = (log_score(each, X, y) for each in (true, flat, model))
    assert own - best < 0.25 * (worst - best)
    assert log_score(ms.load(tmp_path / "model.json"), X, y) == own


def test_the_unit_of_y_changes_nothing():
    X, y = draw("normal")
    small, large = (
        estimator("normal", terms=terms("normal", "s(x)", "z")).fit(X, y * unit) for unit in (1e-9, 1e9)
    )
    assert_allclose(small.predict_interval(X) * 1e18, large.predict_interval(X), rtol=1e-6)


def test_an_offset_counts_in_the_units_of_its_predictor():
    X, y = draw("normal")
    plain = estimator("normal", terms=terms("normal", "x", "z")).fit(X, y)
    moved = estimator("normal", terms=terms("normal", "x + offset(x)", "z + offset(z)")).fit(X, y)
    assert_allclose(
        plain.coefficients()["estimate"] - moved.coefficients()["estimate"], [0, 1, 0, 1], atol=1e-5
    )
    parts = moved.contributions(X)
    assert_allclose(parts["mean"].sum(axis=1), plain.predict(X))
    assert_allclose(np.exp(parts["scale"].sum(axis=1)), plain.predict_distribution(X).std(), rtol=1e-5)


@pytest.mark.ci
def test_a_scale_does_not_collapse_where_the_mean_can_follow_single_rows():
    (X, y), rng = draw("student", 400), np.random.default_rng(0)
    curves = estimator("student", terms=terms("student", "s(x) + k + (1 | g)", "s(z)")).fit(X, y)
    assert np.ptp(curves.effect("scale: s(z)")["effect"]) < 1.5 * np.ptp(X["z"] / 2)
    wide = rng.normal(size=(30, 40))
    lasso = estimator("normal", regularizer="lasso").fit(wide, 2 * wide[:, 0] + rng.normal(size=30))
    assert lasso.predict_distribution(wide).std().min() > 0.2


def test_rows_without_extra_zeros_give_the_plain_counts_model():
    X = draw("normal")[0]
    y = np.maximum(np.random.default_rng(0).poisson(np.exp(1 + X["x"] / 2)), X["z"] > 0)
    inflated, plain = (estimator(loss, terms="x").fit(X, y) for loss in ("zero-inflated-poisson", "poisson"))
    assert_allclose(inflated.coefficients().loc["mean"], plain.coefficients(), atol=1e-4)
    assert inflated.status_ is ms.Status.CONVERGED
    assert "The predictor zero has run to the end of its range" in inflated.summary()


def test_classes_keep_their_order_however_it_is_given():
    X, y = draw("ordinal")
    declared = estimator("ordinal", terms="x").fit(X, y)
    named = estimator("ordinal", terms="x").set_params(loss=Ordinal(GRADES)).fit(X, y.astype(str))
    numbered = estimator("ordinal", terms="x").fit(X, 5 * y.cat.codes)
    assert declared.classes_.tolist() == named.classes_.tolist() == GRADES
    assert declared.coefficients().index.tolist() == ["x", "poor|fair", "fair|good", "good|best"]
    for other in (named, numbered):
        assert_allclose(other.predict_proba(X), declared.predict_proba(X))
    assert declared.predict_distribution(pd.DataFrame({"x": [-9, 9]})).median().tolist() == ["poor", "best"]


@pytest.mark.parametrize(
    ("loss", "y", "given", "message"),
    [
        (
            "beta",
            [0.5, 0.2, 0.0],
            "x",
            "strictly between 0 and 1 for the beta loss ('binomial' also takes 0 and 1), but row 2",
        ),
        (
            "zero-inflated-poisson",
            [0, 1.5, 2],
            "x",
            "whole counts of 0 or more for this loss, but row 1 is 1.5",
        ),
        ("normal", [2.0, 2.0, 2.0], "x", "y is 2 in every row"),
        ("ordinal", ["b", "a", "c"], "x", "y holds text without one: 'b', 'a', 'c'"),
        (
            "normal",
            [1.0, 2.0, 4.0],
            {"zero": "x"},
            "'zero', which the loss Normal lacks. It has 'mean', 'scale'",
        ),
        ("poisson", [1, 2, 4], {"scale": "x"}, "It has only 'mean'"),
        ("normal", [1.0, 2.0, 4.0], "x + strata(k)", "only AdaptiveSurvival has"),
    ],
)
def test_bad_input_is_named(loss, y, given, message):
    with pytest.raises(ms.InputError, match=re.escape(message)):
        estimator(loss, terms=given).fit(draw("normal", 30)[0], np.tile(y, 10))


class Wide(Normal):
    def target_distribution(self, outputs, dispersion):
        return super().target_distribution(outputs + np.array([0, 0.1]), dispersion)


class Leaky(Normal):
    def target_distribution(self, outputs, dispersion):
        found = super().target_distribution(outputs, dispersion)
        found.logpdf = lambda y, logs=found.logpdf: logs(y) - 0.01
        return found


class Timid(Student):
    def expected_hessian(self, outputs, targets):
        return 1.2 * super().expected_hessian(outputs, targets)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (Wide(), "log_density gives"),
        (Leaky(), "disagrees with its quantiles"),
        (Timid(), "but the mean of hessian"),
    ],
)
def test_the_kit_finds_a_distribution_that_is_not_the_loss(loss, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_loss(loss)


@pytest.mark.parametrize("cause", ["a lone level", "ties"])
def test_a_scale_that_has_no_estimate_is_refused(cause):
    X, y = draw("normal", 100)
    if cause == "ties":
        model, y = estimator("student", terms="x"), y * (np.arange(100) % 4 == 0)
    else:
        model, X = (
            estimator("normal", terms=terms("normal", "x + k", "k")),
            X.assign(k=X["k"].mask(X.index == 4, "lone")),
        )
    with pytest.raises(ms.InputError, match="The scale has no estimate"):
        model.fit(X, y)


def test_thresholds_less_the_contributions_give_the_chances():
    X, y = draw("ordinal")
    model = estimator("ordinal", terms="x + k").fit(X, y)
    odds = np.exp(model.coefficients().loc["fair|good", "estimate"] - model.contributions(X).sum(axis=1))
    assert_allclose(odds / (1 + odds), model.predict_proba(X)[:, :2].sum(axis=1))
    two, logistic = (
        ms.AdaptiveClassifier(terms="x", loss=loss).fit(X, y > "fair").coefficients()
        for loss in ("ordinal", None)
    )
    assert_allclose(two["std_error"][::-1], logistic["std_error"], rtol=1e-4)
