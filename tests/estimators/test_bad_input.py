import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import modelsel as ms

DATES = pd.date_range("2020-01-01", periods=90)


def with_entry(values, row, value):
    return [value if i == row else each for i, each in enumerate(values)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": X.assign(age=with_entry(X["age"], 4, np.inf))}, "row 4, column 'age'"),
        (lambda X, y: {"X": X.assign(wave=1j)}, "'wave' holds complex"),
        (lambda X, y: {"X": X.assign(tags=[["a"]] * 90)}, "'tags' must hold numbers or text"),
        (lambda X, y: {"X": X.rename(columns={"dose": "age"})}, "two columns named 'age'"),
        (lambda X, y: {"X": X[[]]}, "X has no columns"),
        (lambda X, y: {"X": X[:0], "y": y[:0]}, "X has no rows"),
        (lambda X, y: {"X": X[:1], "y": y[:1]}, "at least two rows"),
        (lambda X, y: {"X": y}, "Expected 2D array"),
        (lambda X, y: {"y": None}, "y is None"),
        (lambda X, y: {"y": y[1:]}, "X has 90 rows, but y has 89"),
        (lambda X, y: {"y": with_entry(y, 5, np.nan)}, "y must be finite.*row 5"),
        (lambda X, y: {"y": X["town"]}, "y must hold numbers"),
        (lambda X, y: {"sample_weight": with_entry(np.ones(90), 6, -1)}, "sample_weight.*row 6"),
        (lambda X, y: {"sample_weight": np.zeros(90)}, "sample_weight is zero"),
        (lambda X, y: {"groups": [1, 2]}, "groups has 2"),
    ],
)
def test_bad_data_is_named(table, regressor, change, message):
    X, y = table
    with pytest.raises(ms.InputError, match=message):
        regressor().fit(**{"X": X, "y": y} | change(X, y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": ms.Linear}, r"Did you mean Linear\(\)"),
        ({"model": "forest"}, "no model 'forest'"),
        ({"strategy": "lbgfs"}, "Did you mean 'lbfgs'"),
        ({"regularizer": ms.WeightDecay(["a", "b"])}, "2 labels, but X has 4 columns"),
        ({"validation": 1}, "validation"),
        ({"loss": "logistic"}, "use AdaptiveClassifier"),
        ({"max_seconds": -1}, "max_seconds"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_a_bad_setting_is_named_at_fit(table, regressor, options, message):
    estimator = regressor(**options)
    with pytest.raises(ms.InputError, match=message):
        estimator.fit(*table)
    with pytest.raises(NotFittedError):
        estimator.predict(table[0])


def test_negative_counts_are_refused(table, regressor):
    with pytest.raises(ms.InputError, match=r"y must hold counts.*row 2"):
        regressor(loss="poisson").fit(table[0], with_entry(np.ones(90), 2, -1))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 9, "only one class, 'a'"),
        (["a"] * 4 + ["b"] * 4 + ["rare"], "class 'rare'"),
        (["a"] * 4 + ["b"] * 4 + [None], "label in every row.*row 8"),
        (["a"] * 4 + ["b"] * 3 + [np.nan] * 2, "label in every row.*row 7"),
        (np.linspace(0, 1, 9), "continuous"),
    ],
)
def test_bad_labels_are_named(table, classifier, labels, message):
    with pytest.raises(ms.InputError, match=message):
        classifier().fit(table[0][:9], labels)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="dose"), "lacks the column 'dose'"),
        (lambda X: X.assign(age=with_entry(X["age"], 3, "12 kg")), "'age' must hold numbers.*row 3"),
        (lambda X: X.assign(age=DATES), "'age' holds datetime"),
        (lambda X: X.assign(age=1j), "'age' holds complex"),
        (lambda X: X.assign(age=-np.inf), "row 0, column 'age'"),
        (lambda X: X[:0], "no rows"),
    ],
)
def test_predict_names_what_is_wrong_with_a_table(table, regressor, change, message):
    fitted = regressor().fit(*table)
    with pytest.raises(ms.InputError, match=message):
        fitted.predict(change(table[0]))


def test_numbered_columns_are_found_by_their_numbers(table, regressor):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), columns=[2020, 2021])
    fitted = regressor().fit(X, table[1])
    assert (fitted.predict(X[[2021, 2020]]) == fitted.predict(X)).all()
