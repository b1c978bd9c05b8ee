"""`modelsel fit FOLDER --scheduler`. Here the tasks run in this process, and in test_cluster.py on a real cluster."""

import io
import re
from contextlib import nullcontext

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from support.chunks import trips

import modelsel as ms
from modelsel._assessing import chunked_split
from modelsel._cli import fit
from modelsel._files.folder import pilot

INPUTS = ["km", "stops", "zone", "day"]


@pytest.fixture
def fit_folder(modelsel, monkeypatch, small_samples, tmp_path):
    monkeypatch.setattr(fit, "connected", lambda *_: nullcontext())

    def run(*options, target="fare"):
        return modelsel(
            "fit", tmp_path / "parts", "--target", target, "--scheduler", "local", "--json", *options
        )

    return run


@pytest.fixture
def write(tmp_path):
    def to_parts(table, count=3, change=lambda number, part: part, **options):
        (tmp_path / "parts").mkdir()
        for number, rows in enumerate(np.array_split(np.arange(len(table)), count)):
            part = change(number, table.iloc[rows].reset_index(drop=True))
            part.to_csv(tmp_path / "parts" / f"part-{number}.csv", **{"index": False} | options)

    return to_parts


@pytest.mark.parametrize("kind", ["csv", "parquet", "hive", "semicolons"])
def test_the_saved_model_is_that_of_one_file(fit_folder, modelsel, write, tmp_path, kind):
    table = trips(900)[[*INPUTS, "fare"]]
    table.to_csv(tmp_path / "whole.csv", index=False)
    lazy = dd.from_pandas(table, 12)
    {
        "csv": lambda: lazy.to_csv(tmp_path / "parts"),
        "parquet": lambda: lazy.to_parquet(tmp_path / "parts", write_metadata_file=True),
        "hive": lambda: lazy.repartition(npartitions=2).to_parquet(tmp_path / "parts", partition_on="zone"),
        "semicolons": lambda: write(table, sep=";", decimal=",", index=True),
    }[kind]()
    options = "--terms", "s(KM, k=8) + stops + zone + day"
    answer = fit_folder(*options, "--out", tmp_path / "a.json", "--report", tmp_path / "report.html").answer
    modelsel("fit", tmp_path / "whole.csv", "--target", "fare", *options, "--out", tmp_path / "b.json")
    found, expected = (ms.load(tmp_path / name).predict(table[INPUTS]) for name in ("a.json", "b.json"))
    assert found == pytest.approx(expected, abs=1e-8)
    assert (answer["rows"], answer["test_rows"], set(answer["relevance"])) == (900, 180, set(INPUTS))
    assert 0.8 < answer["test_error"] < answer["baseline_test_error"]
    assert "Fitted to 900 rows and 4 inputs" in (tmp_path / "report.html").read_text()
    assert modelsel("predict", tmp_path / "a.json", tmp_path / "whole.csv").out.count("\n") == 901


def test_the_test_rows_are_a_sample_of_unseen_groups(fit_folder, write, monkeypatch):
    """Each driver has a fare of their own, which only a model that has seen them can know."""
    monkeypatch.setattr(chunked_split, "MOST_TEST_ROWS", 60)
    table = trips(1500)[["driver", "hours", "weight"]]
    write(
        table.assign(fare=np.cos(table["driver"].factorize()[0]) + table["hours"] / 100, twin=table["driver"])
    )
    grouped, mixed = fit_folder("--group", "driver", "--weight", "weight"), fit_folder("--ignore", "driver")
    assert "the model is linear" in grouped.err
    assert grouped.answer["test_error"] > 0.1 > 1e-3 > mixed.answer["test_error"]
    assert grouped.answer["rows"] == (table["weight"] > 0).sum()
    assert 30 < mixed.answer["test_rows"] < 100


@pytest.mark.ci
def test_parts_are_read_alike_whatever_each_one_holds(fit_folder, write, tmp_path):
    """The first part has one class, and codes that look like numbers. The last spells its class otherwise."""
    table = trips(600).sort_values("tipped")[["km", "stops", "tipped"]].astype({"stops": str})
    table.iloc[300:, 1] = "no. " + table["stops"].iloc[300:].str.replace("0", "none") + "x"
    table.iloc[-20:, 2] = "YES"
    write(table, 6, lambda number, part: part[::-1].iloc[: 100 * (number != 2), :: (-1) ** number])
    (tmp_path / "parts" / "notes.txt").write_text("Not a table.")
    answer = fit_folder("--out", tmp_path / "model.json", "--strategy", "evidence", target="tipped").answer
    model = ms.load(tmp_path / "model.json")
    assert (answer["rows"], list(model.classes_)) == (500, ["no", "yes"])
    assert {"stops=0", "stops=no. 1x"} < set(model.coef_.columns)
    assert "Skipped files that are no tables: notes.txt." in answer["notes"]


def test_a_column_that_is_rarely_filled_is_read_by_those_cells(fit_folder, write, monkeypatch):
    monkeypatch.setattr(pilot, "_MOST_ROWS", 30)
    table = trips(900)[["hours", "fare"]].assign(flag="")
    table.loc[400:403, ["flag", "fare"]] = "recall", 9.0
    write(table)
    estimates = {each["name"]: each["estimate"] for each in fit_folder().answer["coefficients"]}
    assert abs(estimates["flag[recall]"] - estimates["flag[(empty)]"]) > 1


def test_a_part_is_predicted_with_the_column_in_its_path(fit_folder, modelsel, tmp_path):
    table = trips(300)[["hours", "zone", "fare"]]
    table.to_parquet(tmp_path / "parts", partition_cols=["zone"], index=False)
    fit_folder("--out", tmp_path / "model.json")
    ran = modelsel("predict", tmp_path / "model.json", *(tmp_path / "parts" / "zone=west").iterdir())
    expected = ms.load(tmp_path / "model.json").predict(table.query("zone == 'west'")[["hours", "zone"]])
    assert np.array(ran.out.split()[1:], float) == pytest.approx(expected)


@pytest.fixture
def predict(modelsel, tmp_path):
    table = trips(300)
    model = ms.AdaptiveRegressor(ms.Linear(), random_state=0).fit(table[["hours", "zone"]], table["fare"])
    ms.save(model, tmp_path / "model.json")
    return lambda name, *options: modelsel("predict", tmp_path / "model.json", tmp_path / name, *options)


@pytest.mark.parametrize("kind", ["csv", "hive"])
def test_a_folder_is_predicted_as_one_file(predict, write, tmp_path, kind):
    table = trips(120, seed=1).sort_values("zone")[["driver", "hours", "zone"]]
    table.to_csv(tmp_path / "whole.csv", index=False)
    if kind == "hive":
        table.to_parquet(tmp_path / "parts", partition_cols=["zone"], index=False)
    else:
        write(table, 12)
        table[:0].to_csv(tmp_path / "parts" / "empty.csv", index=False)
    options = "--keep", "driver", "--keep", "zone", "--interval", 0.9
    found, expected = (
        pd.read_csv(io.StringIO(predict(name, *options).out)) for name in ("parts", "whole.csv")
    )
    pd.testing.assert_frame_equal(found, expected, rtol=1e-12)


def test_predict_names_the_part_that_it_warns_of_or_refuses(predict, write):
    changes = {1: {"zone": "moon"}, 2: {"zone": "moon"}, 3: {"hours": "long"}}
    write(trips(100)[["hours", "zone"]], 5, lambda number, part: part.assign(**changes.get(number, {})))
    ran = predict("parts")
    warning, refusal = ran.err.splitlines()
    assert (ran.status, ran.out.count("\n")) == (2, 61)
    assert re.match("In part-1.csv: .*'moon'", warning)
    assert re.search("In part-3.csv: .*'hours'.*The output ends before this part", refusal)


def test_predict_refuses_a_folder_without_rows(predict, write):
    write(trips(0)[["hours", "zone"]])
    assert "has any rows" in predict("parts").refusal


def test_empty_cells_are_told_with_their_part(fit_folder, write):
    table = trips(300)[["hours", "stops", "fare"]]
    table.loc[110, "hours"], table.loc[250, "fare"] = np.nan, np.nan
    write(table)
    notes = fit_folder().answer["notes"]
    assert "In part-2.csv: Left out 1 row without a value of 'fare', the first in row 52." in notes
    assert "missing values count as their column's mean: hours (1, in part-1.csv)" in notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.drop(columns="stops"), "part-1.csv lacks 'stops', which part-0.csv has"),
        (lambda part: part.assign(tip=1), "part-0.csv lacks 'tip', which part-1.csv has"),
        (lambda part: part.drop(columns="fare"), "In part-1.csv: The table has no column 'fare'"),
        (lambda part: part.assign(hours=["lots", *part["hours"][1:]]), "row 2 (part-1.csv) has 'lots'"),
        (lambda part: part.assign(weight=-1), "In part-1.csv: Weights must be 0 or more"),
    ],
)
def test_a_faulty_part_is_named(fit_folder, write, change, message):
    table = trips(300)[["hours", "stops", "weight", "fare"]]
    write(table, change=lambda number, part: change(part) if number == 1 else part)
    assert message in fit_folder("--weight", "weight").refusal


def test_a_fault_that_the_pilot_does_not_show_is_named(fit_folder, write):
    table = pd.DataFrame({"x": np.arange(60_000) / 7, "fare": np.arange(60_000) / 3}, dtype=object)
    table.loc[40_100, "x"] = "lots"
    write(table)
    assert "In part-2.csv: Column 'x' holds numbers, but row 102 has 'lots'" in fit_folder().refusal


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "mlp"], "--model linear or --terms"),
        (["--candidates", "trees"], "--model linear or --terms"),
        (["--time-order"], "time order needs all rows in one place"),
        ([], "there is no such folder"),
    ],
)
def test_refusals_come_before_anything_is_read(fit_folder, options, message):
    assert message in fit_folder(*options).refusal


def test_a_folder_needs_parts_and_a_scheduler_and_is_not_overwritten(fit_folder, modelsel, tmp_path):
    (tmp_path / "parts").mkdir()
    assert "has no Parquet, CSV or TSV file" in fit_folder().refusal
    assert "pass --scheduler local" in modelsel("fit", tmp_path / "parts", "--target", "fare").refusal
    assert "names a part of the table" in fit_folder("--out", tmp_path / "parts" / "0.csv").refusal


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/1.commit", "Hudi"),
    ],
)
def test_a_table_whose_log_deletes_files_is_refused(fit_folder, predict, tmp_path, log, kind):
    for name in (log, "data/zone=west/0.csv"):
        (path := tmp_path / "parts" / "trips" / name).parent.mkdir(parents=True)
        trips(30).to_csv(path, index=False)
    assert kind in fit_folder().refusal
    for folder in ("parts/trips", "parts/trips/data", "parts/trips/data/zone=west"):
        assert kind in predict(folder).refusal


def test_links_are_followed_and_lead_to_each_part_once(predict, write, tmp_path):
    write(trips(30)[["hours", "zone"]])
    (folder := tmp_path / "linked").mkdir()
    for name, goal in {"first": tmp_path / "parts", "again": tmp_path / "parts", "loop": folder}.items():
        (folder / name).symlink_to(goal)
    assert predict("linked") == predict("parts")
    (folder / "broken").symlink_to(tmp_path / "gone")
    assert "broken: it is a link that leads nowhere" in predict("linked").refusal


@pytest.mark.ci
def test_the_target_may_be_in_the_names_of_subfolders(fit_folder, tmp_path):
    for label, part in trips(300).groupby("tipped"):
        (folder := tmp_path / "parts" / f"Tipped={label}").mkdir(parents=True)
        part[["km", "hours"]].to_csv(folder / "0.csv", index=False, sep=";")
    answer = fit_folder(target="tipped").answer
    assert (answer["rows"], set(answer["test_rows_by_class"])) == (300, {"yes", "no"})


@pytest.mark.ci
def test_parts_share_their_century_and_their_written_clock(fit_folder, write, tmp_path):
    born = pd.date_range("1935-02-13", periods=240, freq="90D")
    moments = pd.date_range("2024-03-05 02:00", periods=240, freq="h", tz="America/New_York")
    fare = (born - born[0]).days / 1000 + np.sin(np.pi * moments.hour / 12)
    write(pd.DataFrame({"born": born.strftime("%d %b %y"), "at": moments, "fare": fare}), 4)
    fit_folder("--out", tmp_path / "model.json")
    X = pd.DataFrame({"born": born, "at": moments.tz_localize(None)})
    assert ms.load(tmp_path / "model.json").predict(X) == pytest.approx(fare, abs=0.02)
