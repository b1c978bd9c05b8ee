"""Text files as people save them give the clean file's rows, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from support.files import assert_same_rows, csv, spelt, with_cell, with_line

from modelsel import InputError
from modelsel._data import limits
from modelsel._files.formats.records import Records


def totals(table, label, kind="sum"):
    return ",".join([label, *(f"{x:.2f}" for x in table[["area", "slope", "price"]].agg(kind))])


def with_subtotals(table, label="Subtotal", last="Grand total"):
    blocks = [csv(part, header=False) + totals(part, label) for part in (table[:20], table[20:])]
    return "\n".join([",".join(table), *blocks, totals(table, last)])


@pytest.mark.parametrize(
    ("write", "note"),
    [
        (lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig"), ""),
        (lambda t: csv(t, lineterminator="\r"), ""),
        (lambda t: csv(t, lineterminator=",\n"), ""),
        (lambda t: csv(t, lineterminator=",\n").replace("price,", "price"), ""),
        (lambda t: csv(t).replace("price", "price,"), ""),
        (lambda t: csv(t).replace(",", " , "), ""),
        (lambda t: csv(t, quoting=1).replace(",", ", "), ""),
        (lambda t: csv(t).replace("Zürich", unicodedata.normalize("NFD", "Zürich"), 5), ""),
        (lambda t: csv(t).replace("Zürich", " Zürich ", 5), "differ only in outer spaces, in 'town'"),
        (lambda t: csv(t.rename(columns=lambda name: f" {name.upper()} ")), ""),
        (lambda t: t.to_csv(), "numbers the rows"),
        (lambda t: with_line(t, 9, "\n,,,"), "2 empty rows, the first in row 10"),
        (lambda t: with_line(t, 30, "town,area,slope,price"), "repeated header row, the first in row 31"),
        (lambda t: csv(t, sep=";"), "separated by semicolons"),
        (lambda t: csv(t, sep="\t"), "separated by tabs"),
        (lambda t: csv(t, sep="|"), "separated by bars"),
        (lambda t: csv(t, sep=" "), "separated by spaces"),
        (lambda t: with_line(t, 0, "sep=;", sep=";"), "separated by semicolons"),
        (lambda t: "\n\n" + csv(t), "Took row 3 for the header"),
        (lambda t: with_line(t, 0, "Houses sold, by price"), "Took row 2 for the header"),
        (lambda t: with_line(t, 0, "Price,,,\n,,,"), "Took row 3 for the header"),
        (lambda t: with_line(t, 0, "Place,Size,,Value"), "Took row 2 for the header"),
        (lambda t: with_line(t, 0, "Häuser, 2024\n", sep=";", decimal=","), "Took row 3 for the header"),
        (lambda t: with_line(t, 1, ",m2,%,EUR"), "1 row of units, the first in row 2"),
        (lambda t: with_line(t, 1, "-,[m²],-,(€)"), "1 row of units, the first in row 2"),
        (lambda t: with_line(t, 61, totals(t, "Total")), "1 row of totals, the first in row 62"),
        (
            lambda t: with_line(t, 61, f"Total,{t['area'].sum():.0f},1,"),
            "1 row of totals, the first in row 62",
        ),
        (lambda t: with_line(t, 61, totals(t, "All towns")), "1 row of totals, the first in row 62"),
        (lambda t: with_line(t, 21, totals(t[:20], "Total")), "1 row of totals, the first in row 22"),
        (lambda t: with_line(t, 61, f",,,{t['price'].sum()}"), "1 row of totals, the first in row 62"),
        (lambda t: with_line(t, 1, totals(t, "Mean", "mean")), "1 row of totals, the first in row 2"),
        (with_subtotals, "of subtotals, the first in row 22"),
        (lambda t: with_subtotals(t, "Bonn Ergebnis", "Gesamtergebnis"), "2 rows of subtotals"),
        (lambda t: with_subtotals(t, "Gesamt", "Gesamt"), "2 rows of subtotals"),
        (lambda t: f"{with_subtotals(t)}\nCount,60,60,60\n{totals(t, 'Mean', 'mean')}", "3 rows of totals"),
        (lambda t: with_subtotals(t, "", ""), "2 rows of subtotals"),
        (lambda t: f"{csv(t)}{totals(t, 'Total')}\nCount,60,60,60\nExported by,Anna,,", "2 rows of totals"),
        (lambda t: f"{csv(t)}{totals(t, '')}\n{totals(t, 'Max', 'max')}", "2 rows of totals"),
        (lambda t: f"{csv(t)}Count,60,60,60\n{totals(t, 'Total')}", "2 rows of totals"),
        (lambda t: with_line(t, 58, totals(t[:57], "Total")), "1 row of totals"),
        (lambda t: with_line(t, 61, "Source: land registry, 2024"), "of remarks, the first in row 62"),
        (lambda t: with_line(t, 61, "Source: land registry,,,"), "1 row of remarks, the first in row 62"),
    ],
)
def test_another_layout_gives_the_clean_rows_and_a_note(read, houses, write, note):
    rows = read(write(houses))
    assert_same_rows(rows, read(houses))
    assert note in " ".join(rows.notes) if note else rows.notes == ()


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (
            lambda t: with_line(spelt(t, "{:,}", "_,", t.columns[1:]), 0, "a:b:c:d:price", sep=":").encode(
                "cp1252"
            ),
            "--sep : --decimal , --thousands _ --encoding cp1252 --skip-rows 1",
        ),
        (
            lambda t: csv(t.assign(note=["12 kg", "3"] * 30), sep="\t").encode("utf-16"),
            "--sep tab --encoding utf-16 --ignore note",
        ),
    ],
)
def test_options_say_how_to_read(fit, houses, write, options):
    assert fit(write(houses), *options.split()).answer["test_error"] == fit(houses).answer["test_error"]


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda t: csv(with_cell(t, "area", "x")).replace("\n", "\n\n", 2), "row 8 has 'x'"),
        (lambda t: csv(t).encode("cp1252"), "not utf-8 text, as line 5 shows.*--encoding"),
        (lambda t: csv(t).encode("utf-16"), "not utf-8.*--encoding"),
        (lambda t: csv(t).replace("ü", "u").encode("utf-16-le"), "not utf-8.*--encoding"),
        (lambda t: csv(t).replace("slope", "area"), "two columns named 'area'"),
        (lambda t: with_line(t, 0, "Houses", sep=";").replace("price", "prize"), "Did you mean 'prize'"),
        (lambda t: csv(with_cell(t, "town", "price")).replace(",price", ",cost"), "no column 'price'"),
        (lambda t: with_line(t, 20, "NA,900.5,21000"), "4 columns, but line 21 has 3 cells"),
        (lambda t: with_line(t, 20, "Zürich"), "4 columns, but line 21 has 1 cell"),
        (lambda t: with_line(t, 61, "NA,900.5"), "4 columns, but line 62 has 2 cells"),
        (lambda t: with_line(t, 20, "NA,1,234,2.5,"), "4 columns, but line 21 has 5 cells"),
        (lambda t: with_line(t, 20, 'NA,900.5,1,"21000'), "quote in line 21 is never closed"),
        (lambda t: "", "is empty"),
        (lambda t: t[:0], "a header, but no rows"),
        (lambda t: t[:1], "1 usable row"),
        (lambda t: t[["price"]], "no column to predict"),
    ],
)
def test_a_refusal_names_its_cause(read, houses, write, cause):
    with pytest.raises(InputError, match=cause):
        read(write(houses))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('",900,1,2', '",800,3,4'),
        ('"Ayr,900,1,2', '"Bude,800,3,4'),
        ('"Ayr,900,1,2', 'Bude,800,3",4'),
        ('Ayr,900,1,"2', 'Bude,800,3,"4'),
    ],
)
@pytest.mark.parametrize("line", [12, 41])
def test_two_lone_quotes_do_not_swallow_the_rows_between_them(read, houses, first, second, line):
    lines = csv(houses).splitlines()
    lines[10], lines[line - 1] = first, second
    with pytest.raises(InputError, match="quote in line 11 "):
        read("\n".join(lines))


@pytest.mark.parametrize("text", ['5" pipe', "12 High St, Flat 2, Rear, Left\nLondon", "a\n\nb"])
def test_quotes_and_line_breaks_inside_a_cell_are_text(read, houses, text):
    written = csv(with_cell(houses, "town", text)).replace('"5"" pipe"', '5" pipe')
    assert read(written).X["town"].tolist() == with_cell(houses, "town", text)["town"].tolist()


def test_a_long_row_is_found_deep_in_a_wide_file(read):
    lines = [",".join(["price", *(f"x{i}" for i in range(1099))]), *["1," * 1099 + "1"] * 520]
    lines[512] = lines[512].replace("1", "1,234", 1)
    with pytest.raises(InputError, match="line 513 has 1,101 cells"):
        read("\n".join(lines))


@pytest.mark.parametrize("line", ["Total,900,1,21000", "Average,900,1,21000", ",900,,21000", "Ayr,,,21000"])
def test_a_row_that_only_resembles_a_margin_is_data(read, houses, line):
    for position in (1, 61):
        rows = read(with_line(houses, position, line))
        assert len(rows.y) == 61
    assert ("Row 62 says 'Total'" in " ".join(rows.notes)) is line.startswith("Total")


@pytest.mark.parametrize("label", ["Total Energies", "Total"])
def test_large_values_that_are_not_the_sums_are_data(read, houses, label):
    rows = read(with_line(houses, 61, f"{label},50000,40,900000"))
    assert rows.y.tolist() == [*houses["price"], 900_000]
    assert rows.notes == (
        f"Warning: Row 62 says {label!r} but does not sum the others, so it is kept as data.",
    )


@pytest.mark.parametrize("label", ["Total Energies", "Max"])
def test_a_true_total_goes_and_the_row_above_that_it_counts_stays(read, houses, label):
    table = with_cell(houses, "town", label, row=59)
    assert_same_rows(read(csv(table) + totals(table, "Total")), read(table))


def test_one_cell_that_happens_to_be_a_mean_proves_nothing(read, houses):
    table = with_cell(houses.assign(floors=2), "town", "Total Energies", row=59)
    assert len(read(table).y) == 60


def test_a_row_under_a_total_is_kept_with_a_warning(read, houses):
    rows = read(f"{csv(houses)}{totals(houses, 'Total')}\nAyr,900,1,21000")
    assert rows.y.tolist() == [*houses["price"], 21_000]
    assert rows.notes[-1] == "Warning: The rows from row 63 on stand under a total, and are kept as data."


def test_missing_labels_are_no_subtotals_although_small_counts_add_up(read, houses):
    table = houses.assign(town=["a", "b", "", "a", "b", "", *"ab" * 27], rooms=[1, 1, 2, 1, 2, 3] * 10)
    assert len(read(table).y) == 60


def test_none_and_na_are_levels_but_na_among_numbers_is_missing(read, houses):
    X = read(with_cell(houses, "area", "NA")).X
    assert X["town"].tolist() == houses["town"].tolist()
    assert np.flatnonzero(X["area"].isna()).tolist() == [4]


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.tar.gz"])
def test_an_archive_is_unpacked(read, houses, name):
    clean = read(houses)
    houses.to_csv(name, index=False)
    assert_same_rows(read(None, name), clean)


def test_standard_input_is_read(read, houses, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(csv(houses, sep=";").encode())))
    assert_same_rows(read(None, "-"), read(houses))


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: data[:30] + b"\xff" * 9 + data[39:]]
)
def test_a_damaged_archive_gives_one_message(read, houses, suffix, library, damage):
    with pytest.raises(InputError, match=f"Cannot read t.csv.{suffix}: it cannot be unpacked"):
        read(damage(library.compress(csv(houses).encode())), f"t.csv.{suffix}")


def test_zstandard_is_named_as_the_package_that_is_missing(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "zstandard", None)
    with pytest.raises(InputError, match="unpack it first, or install the package 'zstandard'"):
        read(b"(\xb5/\xfd", "t.csv.zst")


def test_a_missing_file_is_named(read):
    with pytest.raises(InputError, match=r"Cannot read nowhere\.csv: No such file"):
        read(None, "nowhere.csv")


def test_the_limit_on_bytes_holds_after_unpacking(read, houses, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 20_000)
    packed = gzip.compress(csv(pd.concat([houses] * 20)).encode())
    assert len(packed) < limits.MOST_BYTES
    with pytest.raises(InputError, match="counted without compression"):
        read(packed, "t.csv.gz")


def test_a_stream_is_read_no_further_than_the_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 1000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1,2\n" * 1000)))
    with pytest.raises(InputError, match="The file has more than the limit"):
        read(None, "-")
    assert sys.stdin.buffer.tell() == 1001


@pytest.mark.parametrize(
    ("limit", "fits", "cause"),
    [
        ("MOST_ROWS", 60, "more rows than the limit of 59"),
        ("MOST_COLUMNS", 4, "has 4 columns, and the limit is 3"),
        ("MOST_CELLS", 240, "more cells than the limit of 239"),
    ],
)
def test_too_many_rows_or_columns_are_refused_before_parsing(read, houses, monkeypatch, limit, fits, cause):
    monkeypatch.setattr(limits, limit, fits)
    assert len(read(houses).y) == 60
    monkeypatch.setattr(limits, limit, fits - 1)
    monkeypatch.delattr(Records, "read")
    with pytest.raises(InputError, match=cause):
        read(houses)


def test_line_breaks_inside_cells_do_not_count_as_rows(read, houses, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 60)
    assert len(read(houses.assign(town="two\nlines")).y) == 60


@pytest.mark.parametrize("label", ["Max", "Mean", "Count"])
def test_a_row_beside_a_total_stays_unless_it_holds_the_statistic_that_it_names(read, houses, label):
    rows = read(f"{csv(houses)}{totals(houses, 'Total')}\n{label},900,1,21000")
    assert rows.y.tolist() == [*houses["price"], 21_000]


@pytest.mark.parametrize("kind", ["mean", "median", "min", "max", "std", "count"])
def test_a_true_statistic_needs_no_total_beside_it(read, houses, kind):
    assert_same_rows(read(csv(houses) + totals(houses, kind, kind)), read(houses))


def test_someone_called_max_may_have_the_largest_of_few_values(read, houses):
    table = with_cell(houses[["town"]].assign(price=[0, 1] * 30), "town", "Max", row=59)
    assert len(read(table).y) == 60
