import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import modelsel as ms


def test_all_levels_of_a_category_share_one_kappa(table, regressor):
    (result,) = regressor().fit(*table).results_
    assert result.kappa_names == ("age", "town", "dose", "noise")
    assert len(result.weights) == 7


def test_labels_of_a_decay_refer_to_the_columns_of_the_table(table, regressor):
    decay = ms.WeightDecay(["person", "person", "drug", "other"])
    assert regressor(regularizer=decay).fit(*table).results_[0].kappa_names == ("person", "drug", "other")


@pytest.mark.parametrize(
    "types", [{"town": "category"}, {"town": "string", "age": "Float64"}, {"town": object, "age": object}]
)
def test_the_storage_type_of_a_column_does_not_matter(table, regressor, types):
    X, y = table
    X.loc[:4, ["age", "town"]] = np.nan
    expected = regressor().fit(X, y).predict(X)
    fitted = regressor().fit(X.astype(types), y)
    assert_allclose(fitted.predict(X.astype(types)), expected)
    assert_allclose(fitted.predict(X), expected)


def test_numbered_levels_are_known_again_as_floats(table, regressor):
    X, y = table
    codes = X["town"].map({"Ayr": 1, "Bude": 2, "Cork": 3})
    fitted = regressor().fit(X.assign(town=codes.astype("category")), y)
    assert_allclose(fitted.predict(X.assign(town=codes.astype(float))), regressor().fit(X, y).predict(X))


def test_a_number_that_is_rarely_missing_counts_as_the_mean(table, regressor):
    X, y = table
    X.loc[:1, "age"] = np.nan
    fitted = regressor().fit(X, y)
    filled = X.fillna({"age": X["age"].mean()})
    assert_allclose(fitted.predict(X), fitted.predict(filled))
    assert_allclose(fitted.predict(X[:1].assign(age=None)), fitted.predict(filled[:1]))
    assert "count as their column's mean: age (2)" in fitted.summary()


def test_a_missing_level_is_a_level_of_its_own(table, regressor):
    X, y = table
    gaps = X.assign(town=X["town"].where(X["town"] != "Cork"))
    assert_allclose(regressor().fit(gaps, y).predict(gaps), regressor().fit(X, y).predict(X))


def test_the_level_none_is_not_an_empty_cell(table, regressor):
    X, y = table
    coefficients = regressor().fit(X.assign(town=X["town"].map({"Ayr": "None", "Bude": "NA"})), y).coef_
    assert coefficients.index.is_unique
    assert coefficients["town=NA"] - coefficients["town=None"] == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("value", [0, 7.3, "same", np.nan, [0.1 + 0.2, 0.3] * 45])
def test_a_constant_column_changes_nothing(table, regressor, value):
    X, y = table
    wider = X.assign(extra=value)[["extra", *X]]
    fitted = regressor().fit(wider, y)
    assert_allclose(fitted.predict(wider), regressor().fit(X, y).predict(X))
    assert fitted.relevance_["extra"] == fitted.coef_.iloc[0] == 0
    assert list(fitted.kept_) == [False, True, True, True, True]


def test_constant_columns_alone_give_the_mean(table, regressor, either_model):
    X, y = np.ones((90, 2)), table[1]
    assert_allclose(regressor(**either_model).fit(X, y).predict(X), y.mean(), rtol=1e-6)


def test_constant_columns_alone_give_the_mean_by_default_too(table):
    X, y = np.ones((90, 2)), table[1]
    assert_allclose(ms.AdaptiveRegressor().fit(X, y).predict(X), y.mean())


def test_an_unseen_level_has_no_effect_and_gives_one_warning(table, regressor):
    X, y = table
    fitted = regressor().fit(X, y)
    shares = X["town"].value_counts(normalize=True)
    average = sum(share * fitted.predict(X.assign(town=town)) for town, share in shares.items())
    with pytest.warns(UserWarning, match="column 'town' has 'Deal', 'Ely'") as caught:
        predictions = fitted.predict(X.assign(town=["Deal", "Ely"] * 45))
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert_allclose(predictions, average)


def test_a_level_in_a_single_row_is_harmless(table, regressor):
    X, y = table
    X.loc[0, "town"] = "Deal"
    assert regressor().fit(X, y).score(X, y) > 0.9


def test_a_value_far_outside_the_training_range_gives_a_warning(table, regressor):
    X, y = table
    fitted = regressor().fit(X, y)
    near = fitted.predict(X.assign(dose=0.015))
    with pytest.warns(UserWarning, match="far outside.*column 'dose' has 5 ") as caught:
        far = fitted.predict(X.assign(dose=5))
    assert len(caught) == 1
    assert_allclose(far - near, (5 - 0.015) * fitted.coef_["dose"])


def test_predictions_do_not_depend_on_the_other_rows_or_the_index(table, regressor):
    X, y = table
    fitted = regressor().fit(X.set_axis(["twin"] * 90), pd.Series(y))
    assert_allclose(fitted.predict(X.iloc[[7, 3]]), fitted.predict(X)[[7, 3]])


def test_numbers_with_stray_text_give_a_warning(table, regressor):
    X, y = table
    with pytest.warns(UserWarning, match=r"'age' is read as \d+ categories.*'\?'"):
        regressor().fit(X.assign(age=["?", *X["age"][1:].round()]), y)
