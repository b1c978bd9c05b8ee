"""Files as people save them give the clean file's result, or a message that names the cause."""

import io
import re
import sys
import unicodedata

import pandas as pd
import pytest

from modelsel._tables import limits


def csv(table, **options):
    return table.to_csv(index=False, **options)


def with_line(table, position, line):
    lines = csv(table).splitlines()
    return "\n".join([*lines[:position], line, *lines[position:]])


def with_cell(table, column, text):
    return table.assign(**{column: table[column].astype(object).mask(table.index == 4, text)})


def with_thousands(table):
    return table.assign(area=table["area"].map("{:,}".format))


def figures(ran):
    return {key: ran.answer[key] for key in ("rows", "test_error", "baseline_test_error", "relevance")}


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig"), ""),
        (lambda t: csv(t, lineterminator=",\n"), ""),
        (lambda t: csv(t).replace(",", " , "), ""),
        (lambda t: csv(t).replace("Zürich", unicodedata.normalize("NFD", "Zürich"), 5), ""),
        (lambda t: csv(t).replace("price", " Price "), ""),
        (lambda t: t.to_csv(), ""),
        (lambda t: with_line(t, 9, "\n,,,"), ""),
        (lambda t: with_line(t, 30, "town,area,slope,price"), ""),
        (lambda t: with_line(t, 61, "Total,99999,1,"), ""),
        (lambda t: with_line(t, 0, "Houses sold"), "--skip-rows 1"),
        (lambda t: csv(t, sep=";", decimal=","), "--sep ; --decimal ,"),
        (lambda t: csv(t, sep="\t"), "--sep tab"),
        (with_thousands, "--thousands ,"),
        (lambda t: csv(t).encode("cp1252"), "--encoding cp1252"),
        (lambda t: t.assign(id=[f"house {i}" for i in t.index]), "--ignore id"),
    ],
)
def test_the_same_result_as_the_clean_file(fit, houses, write, options):
    assert figures(fit(write(houses), *options.split())) == figures(fit(houses))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda t: with_line(t, 0, "Houses sold"), "title.*--skip-rows"),
        (lambda t: with_line(t, 0, "Houses sold,,,"), "--skip-rows 1"),
        (lambda t: with_line(t, 1, ",m2,%,EUR"), "row 2 has 'EUR'.*units"),
        (lambda t: with_line(t, 61, f",,,{t['price'].sum()}"), "Row 62 looks like the totals"),
        (lambda t: with_line(t, 1, f"Mean,1,1,{t['price'].mean()}"), "Row 2 looks like the totals or means"),
        (lambda t: csv(with_cell(t, "area", "x")).replace("\n", "\n\n", 2), "row 8 has 'x'"),
        (lambda t: "\n" + csv(t), "--skip-rows"),
        (lambda t: t.assign(area=t["area"].astype(object).where(t.index < 12, "-")), "'area' holds numbers"),
        (
            lambda t: t.assign(area=[f"{i // 2} {'kg' if i % 4 < 2 else 'lb'}" for i in t.index]),
            "without units",
        ),
        (lambda t: csv(t, sep=";"), "--sep ';'"),
        (lambda t: csv(t, sep="\t"), "--sep tab"),
        (lambda t: csv(t, decimal=","), "--decimal ','"),
        (with_thousands, "'area'.*--thousands ','"),
        (lambda t: t.assign(area=t["area"].map("{} kg".format)), "'area' holds numbers.*without units"),
        (lambda t: with_cell(t, "area", "#DIV/0!"), "'area' holds numbers, but row 6 has '#DIV/0!'"),
        (lambda t: csv(t).encode("cp1252"), "not utf-8.*--encoding"),
        (lambda t: csv(t).encode("utf-16"), "not utf-8.*--encoding"),
        (lambda t: csv(t).replace("slope", "area"), "two columns named 'area'"),
        (lambda t: t.assign(id=[f"house {i}" for i in t.index]), "identifier.*--ignore 'id'"),
        (lambda t: t.assign(sold=pd.date_range("2020", periods=3).repeat(20)), "'sold' holds dates"),
        (lambda t: "", "is empty"),
        (lambda t: t[:0], "a header, but no rows"),
        (lambda t: t[:1], "1 usable row"),
        (lambda t: t[["price"]], "no column to predict"),
    ],
)
def test_a_refusal_names_its_cause(fit, houses, write, cause):
    assert re.search(cause, fit(write(houses)).refusal)


def test_none_and_na_are_levels(fit, houses):
    renamed = houses.replace({"None": "Nome", "NA": "NB"})
    assert figures(fit(houses)) == figures(fit(renamed))
    assert fit(houses).answer["test_error"] < 2 * 500**2


def test_na_among_numbers_is_an_empty_cell(fit, houses):
    assert figures(fit(with_cell(houses, "area", "NA"))) == figures(fit(with_cell(houses, "area", "")))


def test_other_kinds_of_file(fit, houses, monkeypatch):
    clean = figures(fit(houses))
    houses.to_parquet("t.parquet")
    houses.to_excel("t.xlsx", index=False)
    houses.to_csv("t.tsv", sep="\t", index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(csv(houses).encode())))
    for name in ("t.parquet", "t.xlsx", "t.tsv", "-"):
        assert figures(fit(None, name=name)) == clean


def test_parquet_keeps_its_index_its_categories_and_long_codes(fit, modelsel, houses):
    clean, codes = fit(houses).answer["test_error"], houses["town"].map({"NA": 10, "None": 20, "Zürich": 35})
    houses.assign(town=codes.astype(str).astype("category"), id=2**60 + houses.index).set_index(
        "area"
    ).to_parquet("t.parquet")
    assert fit(None, "--ignore", "id", "--out", "m.json", name="t.parquet").answer[
        "test_error"
    ] == pytest.approx(clean)
    assert modelsel("predict", "m.json", "t.parquet", "--keep", "id").out.endswith(f",{2**60 + 59}\n")


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_a_file_that_is_not_what_its_name_says(fit, houses, name):
    assert f"Cannot read {name}" in fit(houses, name=name).refusal


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MOST_BYTES", 100, "The file has"),
        ("MOST_ROWS", 59, "more rows than the limit of 59"),
        ("MOST_COLUMNS", 4, "5 encoded columns"),
        ("MOST_CELLS", 240, "limit on their product"),
        ("MOST_LEVELS", 2, "'town' has 3 levels"),
    ],
)
def test_a_table_past_a_limit_is_refused(fit, houses, monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    assert cause in fit(pd.concat([houses, houses[: 0 if limit == "MOST_ROWS" else 20]])).refusal
