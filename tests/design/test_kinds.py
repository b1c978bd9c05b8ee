"""What the estimators make of awkward columns."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import modelsel as ms
from modelsel._data import limits

CODES = [f"B{number}" for number in range(90)]


@pytest.mark.parametrize(
    ("name", "values", "note"),
    [
        ("code", CODES, "identify the rows were left out: code"),
        ("code", pd.Categorical(CODES), "identify the rows were left out: code"),
        ("customer_id", np.arange(90), "identify the rows were left out: customer_id"),
        (
            "remark",
            [f"the parcel came {each % 60} days late" for each in range(90)],
            "their words did not help: remark",
        ),
    ],
)
def test_identifiers_and_free_text_are_left_out_with_a_note(table, regressor, name, values, note):
    X, y = table
    fitted = regressor().fit(X.assign(**{name: values}), y)
    assert (fitted.relevance_[name], fitted.kept_[name], fitted.coef_[name]) == (0, False, 0)
    assert pd.Series(fitted.summary()).str.contains(note).all()
    assert_allclose(fitted.predict(X.assign(**{name: "new"})), regressor().fit(X, y).predict(X))


@pytest.mark.parametrize("name", ["paid", "id"])
def test_distinct_amounts_are_no_identifier(table, regressor, name):
    amounts = np.arange(90) + 0.5 * (name == "id")
    assert regressor().fit(table[0].assign(**{name: amounts}), table[1] + amounts).relevance_[name] > 0.9


@pytest.mark.parametrize("stored", [lambda value: Decimal(repr(value)), repr])
def test_numbers_in_an_object_column_are_numbers(table, regressor, stored):
    X, y = table
    X.loc[0, "age"] = 0
    mixed = X.assign(age=pd.Series([0, *map(stored, X["age"][1:].tolist())], dtype=object))
    assert_allclose(regressor().fit(mixed, y).coef_, regressor().fit(X, y).coef_)


@pytest.mark.parametrize("values", [np.sin(np.arange(300)), np.ones(300)], ids=["varying", "constant"])
def test_being_missing_is_an_input(classifier, values):
    rng = np.random.default_rng(0)
    is_missing = rng.random(300) < 0.4
    X, y = pd.DataFrame({"x": np.where(is_missing, np.nan, values)}), is_missing ^ (rng.random(300) < 0.1)
    fitted = classifier().fit(X, y)
    assert roc_auc_score(y, fitted.predict_proba(X)[:, 1]) > 0.85
    assert fitted.coef_.shape == (1, 1)
    assert f"effect of their own: x ({is_missing.sum()})" in fitted.summary()


def test_the_coefficients_give_the_predictions_of_complete_rows(table, regressor):
    X, y = table[0].drop(columns="town"), table[1]
    fitted = regressor().fit(X.assign(age=X["age"].where(y < 10)), y)
    assert_allclose(X @ fitted.coef_ + fitted.intercept_, fitted.predict(X))


def test_a_penalty_of_a_fixed_size_gets_no_further_columns(table, regressor):
    X = table[0].drop(columns="town")
    X.loc[:9, "age"] = np.nan
    assert len(regressor(regularizer=ms.Quadratic([np.eye(3)])).fit(X, table[1]).results_[0].weights) == 4


def test_case_and_outer_spaces_are_merged_with_a_note(table, regressor):
    X, y = table
    untidy = X.assign(town=X["town"].where(X.index % 4 > 0, X["town"].str.lower() + " "))
    fitted = regressor().fit(untidy, y)
    assert "'ayr ' with 'Ayr' in town" in fitted.summary()
    assert_allclose(fitted.predict(X.assign(town=X["town"].str.upper())), regressor().fit(X, y).predict(X))


def test_near_misses_give_a_warning_but_grades_and_versions_do_not(table, regressor):
    X, y = table
    with pytest.warns(UserWarning, match="'town' has levels that look alike.*'Paris' and 'Paris.'"):
        regressor().fit(X.assign(town=["Paris", "Paris.", "Lyon"] * 30), y)
    regressor().fit(X.assign(town=["A", "A-", "A+", "1.10", "11.0"] * 18), y)


def test_declared_levels_keep_their_case(table, regressor):
    with pytest.warns(UserWarning, match="kept apart: 'A' and 'a'"):
        fitted = regressor().fit(table[0].assign(town=pd.Categorical(["a", "A"] * 45)), table[1])
    assert {"town=a", "town=A"} <= set(fitted.coef_.index)


@pytest.mark.parametrize(
    ("limit", "most", "message"),
    [
        ("MOST_ROWS", 299, "more rows than the limit of 299"),
        ("MOST_COLUMNS", 1, "2 columns, and the limit is 1"),
        ("MOST_CELLS", 599, "2 columns, the table has more cells than the limit of 599"),
        ("MOST_SPARSE_COLUMNS", 150, "151 encoded columns, and the limit is 150"),
    ],
)
def test_a_table_past_a_limit_is_refused(regressor, monkeypatch, limit, most, message):
    monkeypatch.setattr(limits, limit, most)
    X = pd.DataFrame({"x": np.arange(300), "shop": [f"s{row % 150}" for row in range(300)]})
    with pytest.raises(ms.InputError, match=message):
        regressor().fit(X, np.sin(X["x"]))


def test_true_and_1_are_two_levels_whichever_comes_first():
    X, y = pd.DataFrame({"answer": [True, 1, "maybe"] * 10}), np.tile([1.0, 5, 2], 10)
    fitted = ms.AdaptiveRegressor(ms.Linear()).fit(X, y)
    assert fitted.predict(X[::-1]) == pytest.approx(y[::-1], abs=0.01)
    assert fitted.predict({"answer": 1}) == pytest.approx([5], abs=0.01)


@pytest.mark.parametrize(("trained", "given"), [("float32", "float64"), ("float64", "float32")])
def test_a_level_is_the_same_in_32_and_64_bits(trained, given):
    X, y = pd.DataFrame({"dose": [0.1, 0.7, 2] * 10}), np.tile([1.0, 5, 2], 10)
    fitted = ms.AdaptiveRegressor(ms.Linear(), columns={"dose": "category"}).fit(X.astype(trained), y)
    assert fitted.predict(X.astype(given)) == pytest.approx(y, abs=0.01)
