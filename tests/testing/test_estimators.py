"""The properties of every estimator: ours have them, and planted faults do not pass."""

import attrs
import numpy as np
import pytest

import modelsel as ms
from modelsel import testing
from modelsel._estimators import fitting
from modelsel._estimators.intake import memory
from modelsel._learners import several_targets
from modelsel._saving import records

OTHER_LOSSES = ("quantile", "gamma", "poisson", "negative-binomial")


@testing.parametrize_with_checks(
    [
        ms.AdaptiveRegressor(ms.Linear()),
        ms.AdaptiveRegressor(terms="auto"),
        ms.AdaptiveClassifier(ms.Linear()),
    ],
    tables=3,
)
def test_named_models_have_them(check):
    check()


@pytest.mark.ci
@testing.parametrize_with_checks(
    [ms.AdaptiveRegressor(), ms.AdaptiveRegressor(loss="tweedie"), ms.AdaptiveClassifier()], tables=2
)
def test_the_default_model_has_them(check):
    check()


@pytest.mark.slow
@testing.parametrize_with_checks([ms.AdaptiveRegressor(loss=loss) for loss in OTHER_LOSSES], tables=2)
def test_the_default_model_has_them_under_the_other_losses(check):
    check()


def fails(match, **options):
    with pytest.raises(AssertionError, match=match):
        testing.check_estimator(ms.AdaptiveRegressor(**options), tables=2)


def test_a_candidate_that_reads_raw_units_fails():
    @attrs.frozen
    class Raw(ms.Candidate):
        reads_values = True

        def cost(self, rows):
            return 0.01

        def fit(self, rows):
            return {}

        def outputs(self, learnt, X, loss):
            return np.tanh(X[:, :1])

    fails("Other units and origins", candidates=[Raw()])


def test_targets_that_are_added_as_they_are_fail(monkeypatch):
    monkeypatch.setattr(several_targets, "_spreads", lambda targets, weights: np.ones(targets.shape[1]))
    fails("on the second target changed the first", model=ms.Linear())


def test_totals_that_fall_short_fail(monkeypatch):
    monkeypatch.setattr(fitting, "balancing_shift", lambda *_: (-0.1,))
    fails("training rows average", loss="gamma", candidates=["linear"])


@pytest.mark.ci
def test_copies_that_count_as_evidence_fail(monkeypatch):
    monkeypatch.setattr(memory, "originals", lambda values, y, *_: np.arange(len(y)))
    fails("Giving each row", loss="gamma", candidates=["trees"])


def test_a_field_that_is_not_saved_fails(monkeypatch):
    fields = records._fields
    monkeypatch.setattr(
        records, "_fields", lambda kind: {k: v for k, v in fields(kind).items() if k != "shift"}
    )
    fails("After saving and loading", loss="gamma", candidates=["linear"])


def test_other_estimators_are_refused():
    with pytest.raises(ms.InputError, match="must be an AdaptiveRegressor"):
        testing.check_estimator(ms.Linear())
