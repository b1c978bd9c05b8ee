"""Rows that were given more than once, and rows that are equal by nature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import random_array
from sklearn.model_selection import KFold, TimeSeriesSplit

import modelsel as ms
from modelsel._data.copies import kin, originals

QUICK = {"candidates": ["linear", "trees"], "random_state": 0}


def noisy(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + rng.normal(size=n_rows)


def n_copies(X, y, n_levels=0):
    first = originals(X, y, np.broadcast_to(n_levels, X.shape[1]), np.arange(len(y)))
    return np.count_nonzero(first != np.arange(len(y)))


@pytest.mark.parametrize("count", [2, 3])
def test_copies_give_the_model_and_the_intervals_of_the_rows_themselves(count):
    (X, y), (X_new, y_new) = noisy(200, 0), noisy(2000, 1)
    once, copied = (ms.AdaptiveRegressor(**QUICK).fit(X.repeat(n, axis=0), y.repeat(n)) for n in (1, count))
    assert_allclose(copied.predict_interval(X_new), once.predict_interval(X_new))
    lower, upper = copied.predict_interval(X_new).T
    assert np.mean((lower <= y_new) & (y_new <= upper)) == pytest.approx(0.9, abs=0.04)
    assert f"add weight, but no evidence: {200 * count - 200} of {200 * count} rows" in copied.summary()


def test_copies_keep_their_weight():
    X, y = noisy(60, 0)
    counts = np.random.default_rng(0).integers(1, 5, 60)
    repeated = ms.AdaptiveClassifier(ms.Linear()).fit(X.repeat(counts, axis=0), (y > 0).repeat(counts))
    assert_allclose(repeated.coef_, ms.AdaptiveClassifier(ms.Linear()).fit(X, y > 0, counts).coef_, 1e-6)


def test_a_column_that_the_model_leaves_out_does_not_hide_copies():
    X, y = noisy(100, 0)
    table = pd.DataFrame(np.tile(X, (2, 1)), columns=list("abc")).assign(id=[f"row {i}" for i in range(200)])
    assert "100 of 200 rows" in ms.AdaptiveRegressor(ms.Linear()).fit(table, np.tile(y, 2)).summary()


def test_the_folds_of_a_splitter_do_not_part_copies():
    X, y = noisy(100, 0)
    model = ms.AdaptiveRegressor(
        ms.Kernel(), validation=KFold(5, shuffle=True, random_state=0), random_state=0
    )
    assert model.fit(np.tile(X, (3, 1)), np.tile(y, 3)).results_[0].validation_error > 0.7


def test_terms_gain_no_precision_from_copies_but_keep_a_few_as_r_does():
    X, y = noisy(100, 0)

    def errors(rows):
        return (
            ms.AdaptiveRegressor(terms="x0 + x1").fit(X[rows], y[rows]).coefficients()["std_error"].to_numpy()
        )

    assert_allclose(errors(np.arange(200) % 100), errors(np.arange(100)))
    few = np.arange(103) % 100
    A = np.column_stack([np.ones(103), X[few, :2]])
    variance = np.linalg.lstsq(A, y[few])[1] / 100
    assert_allclose(errors(few), np.sqrt(variance * np.diag(np.linalg.inv(A.T @ A))))


@pytest.mark.parametrize("target", ["classes", "counts", "rounded", "exact"])
@pytest.mark.parametrize("n_rows", [60, 500, 20_000])
@pytest.mark.parametrize(("n_columns", "n_values"), [(1, 8), (3, 3), (5, 4), (12, 2)])
def test_rows_of_discrete_columns_are_equal_by_nature(target, n_rows, n_columns, n_values):
    rng = np.random.default_rng(0)
    X = np.minimum(rng.poisson(rng.uniform(0.5, 2, (n_rows, 1)), (n_rows, n_columns)), n_values - 1).astype(
        float
    )
    signal = X.sum(axis=1) / n_columns
    y = {
        "classes": rng.normal(signal) > 1,
        "counts": rng.poisson(signal),
        "rounded": rng.normal(signal).round(1),
        "exact": signal,
    }[target]
    assert n_copies(X, y) <= 0.05 * n_rows


def test_a_price_list_is_no_set_of_copies():
    products = np.random.default_rng(0).integers(100, size=400)
    assert n_copies(products[:, None].astype(float), np.sqrt(products), n_levels=100) == 0


@pytest.mark.parametrize("kind", ["gaps", "doses", "classes", "one column", "sparse"])
def test_copies_are_found_in_tables_of_many_kinds(kind):
    X, y = noisy(120, 0)
    X, y = {
        "gaps": (np.where(X > 1, np.nan, X), y),
        "doses": (X.round(), y),
        "classes": (X.round(2), np.where(y > 0, "yes", "no")),
        "one column": (np.arange(120.0)[:, None], y > 0),
        "sparse": (random_array((120, 300), density=0.05, format="csr", random_state=0), y > 0),
    }[kind]
    at = np.append(np.arange(120), np.arange(0, 120, 2))
    assert_array_equal(originals(X[at], y[at], np.zeros(X.shape[1], int), np.arange(180)), at)


def test_a_heap_of_empty_rows_is_no_set_of_copies():
    X, y = noisy(120, 0)
    X[:30], y[:30] = np.nan, 0
    assert n_copies(X, y) == 0


def joined(n_customers, seed):
    """Each customer's cells and target, beside the amounts of three orders."""
    X, y = noisy(n_customers, seed)
    orders = np.random.default_rng(seed).lognormal(size=3 * n_customers)
    return np.column_stack([X.repeat(3, axis=0), orders]), y.repeat(3)


def test_rows_that_differ_only_in_a_joined_column_are_validated_together():
    model, (X, y) = ms.AdaptiveRegressor(**QUICK).fit(*joined(200, 0)), joined(1000, 1)
    lower, upper = model.predict_interval(X).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.04)
    assert "validated together, in 200 groups" in model.summary()


@pytest.mark.parametrize("kind", ["classes", "gaps", "32 bits", "wide", "two targets"])
def test_kin_is_found_in_tables_of_many_kinds(kind):
    (X, y), more = joined(100, 0), np.random.default_rng(0).normal(size=(300, 12))
    is_rounded = np.arange(300) % 3 == 1
    X, y = {
        "classes": (X, y > 0),
        "gaps": (np.where((X > 1) & (np.arange(4) != 2), np.nan, X), y),
        "32 bits": (
            np.where(is_rounded[:, None], X.astype(np.float32), X)[:, :3],
            np.where(is_rounded, y.astype(np.float32), y),
        ),
        "wide": (np.hstack([X, more]), y),
        "two targets": (X, np.column_stack([more[:, 0], y])),
    }[kind]
    assert_array_equal(kin(X, y, np.zeros(X.shape[1], int), np.arange(300)), np.arange(300) // 3)


def test_a_few_customers_with_many_orders_are_kin():
    (X, y), at = noisy(150, 0), np.append(np.arange(150), np.arange(8).repeat(30))
    X = np.column_stack([X[at], np.random.default_rng(0).random(len(at))])
    assert_array_equal(kin(X, y[at], np.zeros(4, int), np.arange(len(at))), at)


@pytest.mark.parametrize(("n_columns", "note"), [(4, "in 102 groups"), (3, "199 of 300 rows")])
def test_a_class_of_one_customer_is_learnt_and_the_others_stay_together(n_columns, note):
    X, y = joined(100, 0)
    classes = np.where(np.arange(300) < 3, 2, y > 0)
    model = ms.AdaptiveClassifier(ms.Linear()).fit(X[:, :n_columns], classes)
    assert note in model.summary()
    assert model.classes_.tolist() == [0, 1, 2]


def test_folds_along_a_date_do_not_hide_kin():
    X, y = joined(100, 0)
    at = np.random.default_rng(0).permutation(300)
    table = pd.DataFrame(X[at], columns=list("abcd")).assign(day=pd.date_range("2024-01-01", periods=300))
    model = ms.AdaptiveRegressor(validation=TimeSeriesSplit(), candidates=["linear"]).fit(table, y[at])
    assert "in 100 groups" in model.summary()


@pytest.mark.parametrize("n_rows", [60, 500, 20_000])
@pytest.mark.parametrize("decimals", [0, 1, 2, 3])
@pytest.mark.parametrize("is_panel", [False, True])
def test_rounded_columns_and_panels_are_no_kin(is_panel, decimals, n_rows):
    X, y = noisy(n_rows, 0)
    if is_panel:  # the rows of a person share some cells, but each has its own target
        X[:, 1:] = X[np.arange(n_rows) // 4, 1:]
    for target in (y > 0, y.round()):
        assert kin(X.round(decimals), target, np.zeros(3, int), np.arange(n_rows)) is None
