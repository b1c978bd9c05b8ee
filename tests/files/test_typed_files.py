"""xlsx and Parquet files, whose cells have types of their own."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from support.files import assert_same_rows

from modelsel import InputError
from modelsel._data import limits


@pytest.fixture
def sheet(houses):
    sheet = openpyxl.Workbook().active
    for row in [list(houses), *houses.to_numpy().tolist()]:
        sheet.append(row)
    return sheet


@pytest.fixture
def read_sheet(read, sheet):
    def run(**options):
        sheet.parent.save("t.xlsx")
        return read(None, "t.xlsx", **options)

    return run


@pytest.mark.parametrize("decimal", [None, ","])
def test_stored_numbers_have_no_decimal_comma(read, houses, decimal):
    exact = [Decimal(1100 + i) / 1000 for i in range(60)]
    table = houses.assign(slope=list(map(float, exact)))
    clean = read(table)
    table.to_excel("t.xlsx", index=False)
    table.assign(slope=[x.quantize(Decimal("0.001")) for x in exact]).to_parquet("t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        assert_same_rows(read(None, name, decimal=decimal), clean)


def test_numbers_typed_as_text_stand_among_stored_ones(read_sheet, sheet):
    sheet["C2"], sheet["C3"] = "1,5", 1.234
    assert read_sheet().X["slope"][:2].tolist() == [1.5, 1.234]


def test_dates_and_times_keep_their_values(read, houses):
    stamps = pd.date_range("2024-03-04 10:30", periods=60, freq="31D")
    table = houses.assign(stamp=stamps, day=date(2024, 3, 4), clock=time(9, 5), length=pd.Timedelta(hours=30))
    table.to_parquet("t.parquet")
    book = openpyxl.Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    book.save("t.xlsx")
    for name in ("t.xlsx", "t.parquet"):
        last = read(None, name).X.iloc[-1, 3:].tolist()
        assert last == [stamps[-1], pd.Timestamp("2024-03-04"), time(9, 5), pd.Timedelta(hours=30)]


def test_parquet_keeps_its_index_its_categories_and_its_zones(read, houses):
    stamps = pd.date_range("2024-03-04", periods=60, tz="Europe/Zurich")
    houses.assign(code=pd.Categorical([10, 20, 35] * 20), stamp=stamps).set_index("area").to_parquet(
        "t.parquet"
    )
    X = read(None, "t.parquet").X
    assert list(X["code"].cat.categories) == ["10", "20", "35"]
    assert X["area"].tolist() == houses["area"].tolist()
    assert (X["town"].dtype, str(X["stamp"].dt.tz)) == (object, "Europe/Zurich")


def test_parquet_keeps_the_digits_of_long_codes(fit, modelsel, houses):
    fit(houses, "--out", "m.json")
    houses.assign(id=pd.array([None, *range(2**60, 2**60 + 59)], "Int64")).to_parquet("t.parquet")
    assert modelsel("predict", "m.json", "t.parquet", "--keep", "id").out.endswith(f",{2**60 + 58}\n")


def test_hidden_sheets_and_sheets_of_notes_are_passed_over(read, read_sheet, sheet, houses):
    sheet.parent.create_sheet("Notes", 0).append(["Houses sold in 2024"])
    old = sheet.parent.create_sheet("Old", 0)
    old.append(["area", "price"])
    old.sheet_state = "hidden"
    rows = read_sheet()
    assert_same_rows(rows, read(houses))
    assert rows.notes == ("Read the sheet 'Sheet'.",)


def test_merged_cells_are_filled_and_a_merged_title_is_not(read_sheet, sheet):
    sheet.insert_rows(1)
    sheet["A1"], sheet["A3"] = "Price", "Ayr"
    sheet.merge_cells("A1:D1")
    sheet.merge_cells("A3:A6")
    assert read_sheet().X["town"].loc[3:6].tolist() == ["Ayr"] * 4


def test_a_value_that_is_not_available_is_missing(read_sheet, sheet):
    sheet["A3"] = sheet["B3"] = "#N/A"
    assert read_sheet().X.loc[3].isna().tolist() == [True, True, False]


def test_formulas_without_values_are_named_unless_they_are_not_read(read_sheet, sheet):
    sheet["E1"], sheet["A62"], sheet["D62"] = "double", "Total", "=SUM(D2:D61)"
    for row in range(2, 62):
        sheet[f"E{row}"] = f"=2*B{row}"
    with pytest.raises(
        InputError, match=r"'double' has formulas that were saved without their values.* row 2\."
    ):
        read_sheet()
    assert len(read_sheet(roles={"ignore": ["double"]}).y) == 60


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_a_file_that_is_not_what_its_name_says(read, houses, name):
    with pytest.raises(InputError, match=f"Cannot read {name}: it is damaged, or is no"):
        read(houses, name)


@pytest.mark.parametrize(("name", "write"), [("t.parquet", "to_parquet"), ("t.xlsx", "to_excel")])
def test_the_limit_on_bytes_holds_after_unpacking(read, houses, monkeypatch, tmp_path, name, write):
    getattr(houses.assign(note=[f"{i}{'a' * 5000}" for i in range(60)]), write)(name, index=False)
    monkeypatch.setattr(limits, "MOST_BYTES", 2 * (tmp_path / name).stat().st_size)
    with pytest.raises(InputError, match="counted without compression"):
        read(None, name)


def test_a_row_of_totals_is_left_out_of_parquet_too(read, houses):
    total = houses.sum(numeric_only=True).to_frame().T.assign(town="Total")
    pd.concat([houses, total], ignore_index=True).to_parquet("t.parquet")
    assert_same_rows(read(None, "t.parquet"), read(houses))


def test_parquet_with_lists_and_arrow_dates(read, houses):
    days = pd.array([date(2024, 3, 4), None] * 30, "date32[pyarrow]")
    houses.assign(tags=[["a", "b"]] * 60, day=days).to_parquet("t.parquet")
    X = read(None, "t.parquet", roles={"ignore": ["tags"]}).X
    assert X["day"].dropna().tolist() == [pd.Timestamp("2024-03-04")] * 30


@pytest.mark.parametrize("value", [7, 0])
def test_a_formula_has_its_saved_value_unless_that_is_a_placeholder(read, read_sheet, sheet, value):
    sheet["C2"] = "=3+4"
    read_sheet(roles={"ignore": ["slope"]})
    with ZipFile("t.xlsx") as plain, ZipFile("valued.xlsx", "w") as valued:
        for name in plain.namelist():
            valued.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>%d</v>" % value, plain.read(name)))
    if value:
        assert read(None, "valued.xlsx").X["slope"].iloc[0] == 7
    else:
        with pytest.raises(InputError, match="without their values"):
            read(None, "valued.xlsx")


@pytest.mark.parametrize(
    "kind", ["string[pyarrow]", pd.ArrowDtype(pa.string()), pd.ArrowDtype(pa.string_view())]
)
def test_parquet_strings_are_no_numbers(read, houses, kind):
    if "view" in str(kind):
        pytest.importorskip("pyarrow", "21", reason="older ones cannot write this type")
    versions, shops = [f"1.{i % 15}" for i in range(60)], ["2134", "77"] * 30
    table = houses.assign(version=pd.array(versions, kind), shop=pd.array(shops, kind), price=versions)
    table.to_parquet("t.parquet")
    rows = read(None, "t.parquet")
    assert (rows.X["version"].tolist(), rows.X["shop"].tolist(), rows.y.tolist()) == (
        versions,
        shops,
        versions,
    )


def test_a_parquet_string_is_not_the_level_that_has_its_value(fit, modelsel, houses):
    houses.assign(town=["1.1", "1.2"] * 30).to_parquet("t.parquet")
    fit(None, "--out", "m.json", name="t.parquet")
    houses.assign(town="1.10").to_parquet("new.parquet")
    assert "column 'town' has '1.10'" in modelsel("predict", "m.json", "new.parquet").err


@pytest.mark.parametrize("trained_on", ["table.csv", "t.parquet"])
def test_a_level_is_the_same_in_32_bits(fit, modelsel, houses, trained_on):
    table = houses.assign(town=houses["town"].map({"Zürich": 0.1, "None": 0.7, "NA": 2}))
    table.to_csv("table.csv", index=False)
    table.astype({"town": "float32"}).to_parquet("t.parquet")
    fit(None, "--category", "town", "--out", "m.json", name=trained_on)
    narrow, written = (modelsel("predict", "m.json", name) for name in ("t.parquet", "table.csv"))
    assert narrow == written
    assert narrow.err == ""


def test_old_timestamps_keep_far_dates_and_bytes_are_text(read, houses):
    stamps = [datetime(9999, 12, 31), datetime(1500, 1, 1), datetime(2024, 3, 4)] * 20
    table = pa.table({"until": stamps, "town": [b"Ayr", b"Bude"] * 30, "price": houses["price"]})
    parquet.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True)
    X = read(None, "t.parquet").X
    assert (X["until"].tolist(), set(X["town"])) == (stamps, {"Ayr", "Bude"})


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([None, *([i] for i in range(59))]),
        pa.array([{"a": i} for i in range(60)]),
        pa.array([[("a", i)] for i in range(60)], pa.map_(pa.string(), pa.int8())),
    ],
)
def test_a_nested_column_is_refused_by_name(read, houses, cells):
    parquet.write_table(pa.table(houses).append_column("tags", cells), "t.parquet")
    with pytest.raises(InputError, match=r"'tags' holds lists or records.*--ignore 'tags'"):
        read(None, "t.parquet")
