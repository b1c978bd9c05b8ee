"""The blend with candidates that it has never heard of."""

import math
import time

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

import modelsel as ms

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (100, 2))
y = X[:, 0] * X[:, 1] + RNG.normal(0, 0.02, 100)


@attrs.frozen
class Product(ms.Candidate):
    """Least squares on the columns and their product. `fault` names a way to go wrong."""

    fault: str = ""
    seen: list = attrs.field(factory=list, eq=False)

    def cost(self, rows):
        return {"declines": math.inf, "no cost": None}.get(self.fault, 0.01)

    def fit(self, rows):
        self.seen.append(rows)
        if self.fault == "raises" or (self.fault == "raises at last" and len(rows.y) == len(y)):
            raise ZeroDivisionError("no luck")
        if self.fault == "interrupted":
            raise KeyboardInterrupt
        return {"slopes": np.linalg.lstsq(design(rows.X), rows.targets)[0]}

    def outputs(self, learnt, X, loss):
        outputs = design(X) @ learnt["slopes"]
        return {"flat": outputs[:, 0], "nan": np.nan * outputs}.get(self.fault, outputs)


def design(X):
    return np.column_stack([np.ones(len(X)), X, X[:, 0] * X[:, 1]])


def fit(*candidates, **options):
    return ms.AdaptiveRegressor(candidates=list(candidates), random_state=0, **options).fit(X, y)


def test_a_candidate_that_knows_the_truth_takes_all_and_predicts_by_its_fit_to_all_rows():
    fitted = fit("linear", Product())
    assert fitted.shares_.to_dict() == {"linear": 0, "Product": 1}
    assert_allclose(fitted.predict(X), design(X) @ np.linalg.lstsq(design(X), y)[0], atol=1e-10)
    assert np.ptp(fitted.predict_interval(X), axis=1).mean() == pytest.approx(2 * 1.645 * 0.02, rel=0.3)


def test_all_candidates_get_the_same_folds_which_keep_groups_whole_and_skip_rows_of_no_weight():
    first, second, groups = Product(), Product(), np.arange(100) // 10
    estimator = ms.AdaptiveRegressor(candidates=[first, second], random_state=0)
    assert list(estimator.fit(X, y, np.arange(100) < 90, groups).shares_.index) == ["Product", "Product 2"]
    assert [len(rows.y) for rows in first.seen] == [70, 70, 70, 70, 80, 90]
    for ours, theirs in zip(first.seen, second.seen, strict=True):
        assert_array_equal(ours.y, theirs.y)
        assert set(np.bincount(ours.groups)) <= {0, 10}


def test_folds_in_time_order_train_on_earlier_rows_alone():
    candidate = Product()
    fit(candidate, validation=TimeSeriesSplit(3))
    for rows, count in zip(candidate.seen, [25, 50, 75, 100], strict=True):
        assert_array_equal(rows.y, y[:count])


def test_a_large_category_arrives_as_an_effect_that_does_not_hold_the_rows_own_target():
    candidate, rng = Product(), np.random.default_rng(1)
    shop, noise = rng.integers(150, size=600), rng.normal(size=600)
    table = pd.DataFrame({"x": rng.normal(size=600), "shop": shop.astype(str)})
    ms.AdaptiveRegressor(candidates=[candidate], random_state=0).fit(table, np.cos(shop) + noise)
    effect = candidate.seen[-1].X[:, 1]
    assert np.corrcoef(effect, np.cos(shop))[0, 1] > 0.6
    assert abs(np.corrcoef(effect, noise)[0, 1]) < 0.12


@pytest.mark.parametrize(
    ("fault", "note"),
    [
        ("raises", "Product failed, and was dropped. ZeroDivisionError: no luck"),
        ("raises at last", "Product failed, and was dropped. ZeroDivisionError: no luck"),
        ("flat", "shape (100,), but they need (100, 1)"),
        ("nan", "not all finite"),
        ("no cost", "cost must give seconds"),
        ("declines", "Product does not suit these rows"),
    ],
)
@pytest.mark.parametrize("others", [[], ["linear"]])
def test_a_faulty_candidate_is_dropped_with_a_note(fault, note, others):
    fitted = fit(*others, Product(fault))
    assert note in fitted.summary()
    assert fitted.shares_.to_dict() == {"linear": 1, "Product": 0}
    assert_allclose(fitted.predict(X), ms.AdaptiveRegressor(ms.Linear(), random_state=0).fit(X, y).predict(X))


def test_an_interruption_is_no_failure_of_a_candidate():
    with pytest.raises(KeyboardInterrupt):
        fit(Product("interrupted"), "linear")


@attrs.frozen
class Slow(Product):
    """Each fit moves the clock on by `seconds`."""

    seconds: float = 1.0
    stated: float = 6.0
    clock: list = attrs.field(factory=list, eq=False)

    def cost(self, rows):
        return self.stated

    def fit(self, rows):
        self.clock.append(self.seconds)
        return super().fit(rows)


def test_time_goes_by_the_stated_costs_and_a_slow_candidate_is_cut_off(monkeypatch):
    clock = []
    for name in ("time", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: float(sum(clock)))
    honest, boastful = Slow(seconds=100, stated=600, clock=clock), Slow(seconds=3, stated=1, clock=clock)
    quick = Slow(clock=clock)
    fitted = fit(honest, boastful, quick, max_seconds=20)
    assert [len(each.seen) for each in (honest, boastful, quick)] == [0, 1, 6]
    assert sum(clock) <= 20
    assert fitted.shares_.tolist() == [0, 0, 1]
    assert fitted.status_ is ms.Status.BUDGET
    assert "too little time for the candidate Slow 2" in fitted.summary()


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ("trees", "must be a list"),
        ([], "must be a list"),
        (["tres"], "no candidate 'tres'.*'trees'"),
        (["trees", "trees"], "twice"),
        ([Product], r"Did you mean Product\(\)"),
        ([ms.Linear()], "must be a Candidate"),
    ],
)
def test_bad_candidates_are_named(candidates, message):
    with pytest.raises(ms.InputError, match=message):
        ms.AdaptiveRegressor(candidates=candidates).fit(X, y)
