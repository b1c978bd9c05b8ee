import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import modelsel as ms


@pytest.fixture
def predict(modelsel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        Path("new.csv").write_text(table if isinstance(table, str) else table.to_csv(index=False), "utf-8")
        return modelsel("predict", "m.json", "new.csv", *options)

    return run


def frame(ran):
    assert ran.status == 0, ran.err
    table = pd.read_csv(io.StringIO(ran.out))
    # pandas 2 may round the last digit, and float does not.
    return pd.read_csv(io.StringIO(ran.out), converters=dict.fromkeys(table.select_dtypes(float), float))


def test_columns_go_by_name_and_rows_keep_their_order(fit, predict, houses):
    fit(houses, "--out", "m.json")
    X = houses.drop(columns="price")
    expected = ms.AdaptiveRegressor(ms.Linear(), random_state=0).fit(X, houses["price"]).predict(X)
    shuffled = houses[::-1][["slope", "town", "area"]].assign(id=range(60)).rename(columns={"area": "AREA"})
    answers = frame(predict(shuffled, "--keep", "id"))
    assert list(answers) == ["prediction", "id"]
    assert answers["prediction"].tolist() == pytest.approx(expected[::-1], rel=1e-12)
    assert answers["id"].tolist() == list(range(60))


def test_a_missing_column_and_a_bad_cell_are_named(fit, predict, houses):
    fit(houses, "--out", "m.json")
    assert "no column 'area'" in predict(houses.drop(columns="area")).refusal
    assert "'area' holds numbers, but row 2 has '12 kg'" in predict(houses.assign(area="12 kg")).refusal


def test_one_column_does_not_serve_two_inputs(fit, predict, houses):
    fit(houses.rename(columns={"slope": "AREA"}), "--out", "m.json")
    assert "two inputs that are spelt like 'area'" in predict(houses).refusal


def test_a_pruned_column_is_not_needed(fit, predict, houses):
    assert "slope" not in fit(houses, "--out", "m.json", "--strategy", "vobs:choose=one-se").answer["kept"]
    assert predict(houses.drop(columns="slope")).out == predict(houses).out


def test_new_levels_and_empty_numbers_give_one_warning_each(fit, predict, houses):
    fit(houses, "--out", "m.json")
    ran = predict(houses.assign(town="Deal", area=np.nan))
    unseen, empty = ran.err.splitlines()
    assert "column 'town' has 'Deal'" in unseen
    assert "mean in training, in area" in empty
    assert len(frame(ran)) == 60


def test_classes_come_with_probabilities_and_no_formula(fit, predict, houses):
    fit(houses.assign(price=np.where(houses["price"] > 25_000, "=1+1", "@cheap")), "--out", "m.json")
    notes = ["-2.5", "+SUM(A1)", "-x", "plain"] * 15
    answers = frame(predict(houses.assign(**{"=note": notes}), "--keep", "=note"))
    assert list(answers) == ["prediction", "probability_=1+1", "probability_@cheap", "'=note"]
    assert_array_equal(answers.iloc[:, 1:3], ms.load("m.json").predict_proba(houses.drop(columns="price")))
    assert_array_equal(answers["prediction"], np.where(answers.iloc[:, 1] > 0.5, "'=1+1", "'@cheap"))
    assert answers["'=note"][:4].tolist() == ["-2.5", "'+SUM(A1)", "'-x", "plain"]


def test_a_model_from_python_reads_its_own_table(predict, houses):
    X = houses[["area"]].assign(
        town=houses["town"].replace({"NA": None, "None": " Ayr "}),
        steep=houses["slope"] > 0,
        code=pd.Categorical(np.arange(60) % 3 * 1.0),
    )
    estimator = ms.AdaptiveRegressor(ms.Linear()).fit(X, houses["price"])
    ms.save(estimator, "m.json")
    ran = predict(X.to_csv(index=False, na_rep="NA"))
    assert ran.err == ""
    assert_array_equal(frame(ran)["prediction"], estimator.predict(X))


def test_a_damaged_model_gives_one_message(predict, houses):
    Path("m.json").write_text("{")
    assert "m.json is damaged" in predict(houses).refusal
