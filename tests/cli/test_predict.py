import io
import json
from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.files import csv, spelt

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
    empty, unseen = ran.err.splitlines()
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


def test_a_respelt_file_gives_one_answer_for_each_row_of_data(fit, predict, houses):
    fit(houses, "--out", "m.json")
    X = houses.drop(columns="price")
    lines = csv(spelt(X, "{:,}", ".,", ["area", "slope"]).rename(columns=str.upper), sep=";").splitlines()
    total = f"Total;{X['area'].sum():.0f};"
    ran = predict("\n".join(["New houses", "", lines[0], ";m2;%", *lines[1:], total]))
    assert ran.out == predict(X).out
    assert "Left out 1 row of totals, the first in row 65" in ran.err


@pytest.mark.parametrize(("town", "area"), [("Average", 65), ("Total", 780), ("Zürich", 780), ("", 780)])
def test_a_row_of_known_levels_is_predicted_whatever_it_adds_up_to(fit, predict, houses, town, area):
    fit(houses.replace({"None": "Average", "NA": "Total"}).drop(columns="slope"), "--out", "m.json")
    table = pd.DataFrame({"town": [*["Zürich"] * 12, town], "area": [*range(10, 130, 10), area]})
    for rows in (table, table[::-1]):
        ran = predict(rows, "--keep", "area")
        assert frame(ran)["area"].tolist() == rows["area"].tolist()
        assert "sum" not in ran.err


def test_what_was_settled_in_training_settles_one_row(fit, predict, houses):
    fit(csv(houses, sep=";", decimal=","), "--out", "m.json")
    assert json.loads(Path("m.json").read_text())["model"]["reading"]["decimal"] == ","
    clean = predict("town,area,slope\nNA,1234,2").out
    assert predict("town;area;slope\nNA;1.234;2").out == clean
    assert predict("town;area;slope\nNA;1,234;2.0").out == clean  # the file's own evidence comes first
    assert predict("town,area,slope\nNA,1234,2.000").out == clean  # from another program


def test_a_model_that_remembers_nothing_refuses_what_reads_two_ways(predict, houses):
    ms.save(ms.AdaptiveRegressor(ms.Linear()).fit(houses[["area"]], houses["price"]), "m.json")
    assert "'1,234' in column 'area'" in predict("area\n1,234").refusal
    assert predict("area\n1,234", "--thousands", ",").out == predict("area\n1234").out


def test_units_must_agree_with_those_of_training(fit, predict, houses):
    fit(spelt(houses, "${}", columns=["area"]), "--out", "m.json")
    assert predict(spelt(houses, "USD {}", columns=["area"])).out == predict(houses).out
    assert "trained on numbers in $" in predict(spelt(houses, "{} €", columns=["area"])).refusal


@pytest.mark.parametrize("scale", [1, 100])
def test_percentages_take_the_scale_of_training(fit, predict, houses, scale):
    trained = houses.assign(slope=houses["slope"] / scale)
    fit(trained, "--out", "m.json")
    answers = frame(predict(spelt(houses, "{}%", columns=["slope"])))
    assert answers["prediction"].tolist() == pytest.approx(frame(predict(trained))["prediction"], rel=1e-12)


def test_a_damaged_memory_of_the_file_gives_one_message(fit, predict, houses):
    fit(houses, "--out", "m.json")
    saved = json.loads(Path("m.json").read_text())
    saved["model"]["reading"]["units"] = 3
    Path("m.json").write_text(json.dumps(saved))
    assert "damaged" in predict(houses).refusal


def test_dates_are_read_as_in_training_and_left_out_columns_are_not_needed(fit, predict, houses):
    days = pd.date_range("2024-01-01", periods=60, freq="5D")
    table = houses[["area"]].assign(sold=days.strftime("%d/%m/%Y"), id=[f"H{i}" for i in range(60)])
    fit(table.assign(price=houses["price"] + 500 * np.arange(60)), "--out", "m.json")
    april, march = (predict(f"area,sold\n900,2024-{day}").out for day in ("04-03", "03-04"))
    assert predict("area,sold\n900,03/04/2024").out == april != march
    assert predict("area,sold\n900,03/04/2024", "--month-first").out == march
    shown = predict("area,sold\n900,03/04/2024\n900,12/31/2024")  # the file's own evidence comes first
    assert shown.out == predict("area,sold\n900,2024-03-04\n900,2024-12-31").out
    assert "'sold' holds dates, but row 2 has '45385'" in predict("area,sold\n900,45385").refusal
    assert "mean in training, in sold" in predict("area,sold\n900,").err


def test_times_durations_and_learnt_gaps_predict_as_in_python(fit, predict, houses):
    hours, area = np.arange(60) % 23, houses["area"].mask(houses.index % 4 == 0)
    X = pd.DataFrame(
        {"area": area, "at": [time(h, 30) for h in hours], "took": pd.to_timedelta(3 * hours, "h")}
    )
    written = X.assign(
        at=[each.strftime("%I:%M %p") for each in X["at"]], took=[f"{3 * h}:00" for h in hours]
    )
    fit(written.assign(price=houses["price"] + 900 * hours), "--out", "m.json")
    ran = predict(written[:4])
    assert frame(ran)["prediction"].tolist() == pytest.approx(ms.load("m.json").predict(X[:4]), rel=1e-12)
    assert "Warning" not in ran.err


@pytest.mark.parametrize("kind", ["linear", "pruned-net", "blend"])
def test_a_model_of_the_first_format_predicts_what_it_did(modelsel, kind):
    folder = Path(__file__).parents[1] / "saving" / "version-1"
    expected = json.loads((folder / "expected.json").read_text())[kind]["answers"]
    answers = frame(modelsel("predict", folder / f"{kind}.json", folder / "rows.csv"))
    assert answers["prediction"].tolist() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("n_empty", "warns"), [(0, True), (9, False)])
def test_an_empty_date_counts_as_the_mean_only_if_training_had_too_few(fit, modelsel, houses, n_empty, warns):
    sold = pd.Series(pd.date_range("2024-01-01", periods=60))
    assert fit(houses.assign(sold=sold.where(sold.index >= n_empty)), "--out", "model.json").status == 0
    houses.assign(sold=sold.where(sold.index > 0)).to_csv("new.csv", index=False)
    ran = modelsel("predict", "model.json", "new.csv")
    assert ran.status == 0
    assert ("mean in training, in sold" in ran.err) == warns


@pytest.mark.parametrize(
    ("zone", "start"),
    [("America/New_York", "2024-03-07"), pytest.param("Europe/London", "2024-10-24", marks=pytest.mark.ci)],
)
def test_cycles_follow_the_written_clock_across_its_change(fit, predict, zone, start):
    moments = pd.date_range(start, periods=170, freq="h", tz=zone)
    fit(pd.DataFrame({"at": moments, "price": 10 * np.sin(np.pi * moments.hour / 12)}), "--out", "m.json")
    sixes = moments[moments.hour == 6]
    for given in (sixes, sixes[-1:], sixes.tz_localize(None)):
        assert np.allclose(frame(predict(pd.DataFrame({"at": given})))["prediction"], 10, atol=0.01)


def test_a_model_with_a_zone_converts_times_with_several_offsets(predict):
    X = pd.DataFrame({"at": pd.date_range("2024-03-07", periods=170, freq="h", tz="Asia/Tokyo")})
    model = ms.AdaptiveRegressor(ms.Linear()).fit(X, np.sin(np.pi * X["at"].dt.hour / 12))
    ms.save(model, "m.json")
    answers = frame(predict(X["at"].dt.tz_convert("America/New_York").to_frame()))
    assert answers["prediction"].tolist() == pytest.approx(model.predict(X))


def test_a_lone_short_year_gets_the_century_of_training(fit, predict):
    born = pd.date_range("1935-02-13", periods=60, freq="366D")
    fit(pd.DataFrame({"born": born.strftime("%d/%m/%y"), "price": born.year}), "--out", "m.json")
    assert frame(predict("born\n20/02/38"))["prediction"][0] == pytest.approx(1938, abs=0.5)
