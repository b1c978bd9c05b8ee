"""Lassos in the estimators and on the command line."""

import numpy as np
import pytest

import modelsel as ms


@pytest.fixture
def with_a_useless_category(table):
    X, y = table
    return X.assign(shop=np.resize(list("klmn"), len(X))), y


def test_a_category_enters_or_leaves_whole_and_a_file_remembers_which(
    regressor, with_a_useless_category, tmp_path
):
    X, y = with_a_useless_category
    model = regressor(regularizer=ms.GroupLasso(separate=True)).fit(X, y)
    assert model.kept_[["age", "town", "dose", "shop"]].tolist() == [True, True, True, False]
    assert f"kept {model.kept_.sum()} of 5 inputs" in model.summary()
    shown = model.summary().partition("Coefficients (shrunk)")[2]
    assert "town[" in shown
    assert "shop[" not in shown
    table = model.coefficients()
    assert table["estimate"].filter(like="town").all()
    assert not table["estimate"].filter(like="shop").any()
    assert table["std_error"].isna().all()
    ms.save(model, tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    assert (loaded.regularizer, loaded.summary()) == (model.regularizer, model.summary())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.coefficients().equals(table)
    with pytest.raises(ms.InputError, match="no lasso"):
        loaded.predict_interval(X, of="mean")


def test_without_a_model_a_lasso_gets_the_linear_one(classifier, table):
    X, y = table
    model = classifier(model=None, regularizer="lasso").fit(X, y > np.median(y))
    assert model.coefficients().loc["age", "estimate"] != 0
    assert model.score(X, y > np.median(y)) > 0.85


def test_the_command_line_takes_a_lasso_by_name(fit, houses):
    answer = fit(houses.assign(price=houses["area"] * 10), "--regularizer", "lasso").answer
    assert answer["kept"] == ["area"]
    estimates = {row["name"]: row["estimate"] for row in answer["coefficients"]}
    assert estimates.keys() == {"Intercept", "area"}
    assert estimates["area"] == pytest.approx(10, rel=1e-3)
