"""Numbers as people write them."""

import numpy as np
import pytest
from support.files import assert_same_rows, csv, spelt, with_cell

from modelsel import InputError


@pytest.mark.parametrize("sep", ",;")
@pytest.mark.parametrize(
    ("form", "marks"),
    [
        ("{}", ".,"),
        ("{:,}", ",."),
        ("{:,}", ".,"),
        ("{:,}", " ,"),
        ("{:,}", "\xa0,"),
        ("{:,}", "\u202f."),
        ("{:,}", "'."),
        ("${:,.2f}", ",."),
        ("{:,.2f} €", ".,"),
        ("CHF {:,.2f}", "\u2019."),
        ("{} m2", ",."),
    ],
)
def test_marks_and_currencies_give_the_clean_numbers_and_a_note(read, houses, form, marks, sep):
    rows = read(csv(spelt(houses, form, marks), sep=sep))
    assert_same_rows(rows, read(houses))
    assert f"as {houses['price'][0]} in 'price'" in rows.notes[-1]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\u22123.77", -3.77),
        ("(3.77)", -3.77),
        ("3.77-", -3.77),
        ("-$3.77", -3.77),
        ("$(1,003.77)", -1003.77),
        ("($3.77)", -3.77),
        ("12,34,567.5", 1234567.5),
        ("\uff13\uff0e\uff17", 3.7),
        ("1.5E\u221203", 0.0015),
    ],
)
def test_one_cell_in_another_style(read, houses, text, value):
    assert read(with_cell(houses, "slope", text)).X["slope"].iloc[4] == value


def test_a_percentage_is_a_fraction(read, houses):
    assert_same_rows(read(spelt(houses, "{:.0%}", columns=["slope"])), read(houses))


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("#DIV/0!", "Correct or empty"),
        ("inf", "Correct or empty"),
        ("1_000", "Correct or empty"),
        ("(-3)", "Correct or empty"),
        ("12,34.5", "Correct or empty"),
        ("5k", "in one unit"),
        ("5%", "in one unit"),
        ("1,5", "the same decimal mark"),
    ],
)
def test_a_cell_that_would_be_misread_is_named(read, houses, text, remedy):
    with pytest.raises(InputError, match=remedy) as refusal:
        read(with_cell(houses, "area", text))
    assert f"'area' holds numbers, but row 6 has {text!r}" in str(refusal.value)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{i // 2} {'kg' if i % 4 < 2 else 'lb'}" for i in range(60)],
        [f"{'$€'[i % 2]}{i}" for i in range(60)],
        [*range(12), *"-" * 48],
        [*(f"${i}" for i in range(25)), *["on request"] * 35],
    ],
)
def test_amounts_are_not_taken_for_categories(read, houses, cells):
    with pytest.raises(InputError, match=r"'area' holds numbers.*--category 'area'"):
        read(houses.assign(area=cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"] * 20,
        ["1 day", "2 days", "never"] * 20,
        ["Mar 2024", "Apr 2024", "unknown"] * 20,
        [f"house {i}" for i in range(60)],
        [f"{i} High Street" for i in range(60)],
        [f"{'C' * (i % 4 == 0)}{5000 + i}" for i in range(60)],
    ],
)
def test_codes_and_identifiers_stay_text(read, houses, cells):
    column = read(houses.assign(code=cells)).X["code"]
    assert (column.dtype, column.tolist()) == (object, cells)


def test_only_a_declared_category_has_that_type(read, houses):
    X = read(houses.assign(code=["01", "1", ""] * 20), roles={"category": ["CODE"]}).X
    assert list(X["code"].cat.categories) == ["01", "1"]
    assert X["town"].dtype == object


@pytest.fixture
def whole(houses):
    """Nothing in it shows a decimal mark."""
    return houses[["town"]].assign(area=1000 + 7 * np.arange(60), price=2000 + np.arange(60) ** 2)


@pytest.mark.parametrize(("marks", "sep"), [(",.", ","), (",.", ";"), (".,", ";"), (".,", "\t")])
def test_one_message_lists_all_that_reads_two_ways(read, whole, marks, sep):
    mark = marks[0]
    with pytest.raises(InputError) as refusal:
        read(csv(spelt(whole, "{:,}", marks).assign(sold="03/04/2024", built="05/06/1999"), sep=sep))
    for part in (f"'1{mark}000' in column 'area'", "'price'", f"--thousands '{mark}'", f"--decimal '{mark}'"):
        assert part in str(refusal.value)
    assert "column 'sold', '05/06/1999' in column 'built'. Pass --day-first or --month-first" in str(
        refusal.value
    )


@pytest.mark.parametrize(
    ("marks", "sep", "other", "dialect", "area"),
    [
        (",.", ",", "3", {"thousands": ","}, 1007),
        (",.", ",", "3", {"decimal": "."}, 1007),
        (",.", ",", "3", {"decimal": ","}, 1.007),
        (".,", ";", "3", {"thousands": "."}, 1007),
        (",.", ";", "2.5", {}, 1007),
        (",.", ";", "2,5", {}, 1.007),
        (",.", ";", "0,125", {}, 1.007),
        (".,", ";", "2,5", {}, 1007),
        (".,", ";", "1.000.000", {}, 1007),
        (".,", ",", "3", {}, 1.007),
        (".,", ";", "3", {"sep": ";"}, 1.007),
    ],
)
def test_an_option_or_another_column_settles_it(read, whole, marks, sep, other, dialect, area):
    text = csv(spelt(whole, "{:,}", marks).assign(other=other), sep=sep)
    assert read(text, **dialect).X["area"].iloc[1] == area


def test_one_slip_does_not_turn_decimals_into_thousands(read, whole):
    with pytest.raises(InputError, match="row 6 has '1,5'"):
        read(with_cell(spelt(whole, "{:,}", ".,"), "area", "1,5"))


def test_codes_do_not_settle_the_decimal_mark(read, whole):
    rows = read(spelt(whole, "{:,}", ".,").assign(choices="1,2"), roles={"category": ["choices"]})
    assert rows.X["area"].iloc[1] == 1.007


def test_a_point_that_was_only_assumed_among_semicolons_gets_a_note(read, whole):
    table = spelt(whole, "{:,}", ".,", ["area"])
    assert read(csv(table, sep=";"), sep=";").notes == (
        "Read numbers such as '1.000' as decimals in 'area'.",
    )
    assert read(table).notes == ()


@pytest.mark.parametrize(
    "form", ["{},-", "{}.-", "{},--", "{},\u2013 €", "{}:-", "Rs. {}", "Fr. {}.-", "R {}.0", "MXN {}"]
)
def test_a_whole_price(read, houses, form):
    amounts = list(range(-20, 40))
    assert read(houses.assign(area=list(map(form.format, amounts)))).X["area"].tolist() == amounts


def test_whole_prices_among_others(read, houses):
    X = read(houses.assign(area=["642,50", "493,-", "1.200,-", "7,50-"] * 15)).X
    assert X["area"][:4].tolist() == [642.5, 493, 1200, -7.5]


@pytest.mark.parametrize(
    ("form", "count"),
    [("Room {}", 60), ("A {}", 60), ("SKU 10{}", 60), ("R {}", 60), ("PHP 8.{}", 4), ("KES{}", 60)],
)
def test_labels_are_no_money(read, houses, form, count):
    cells = [form.format(i % count) for i in range(60)]
    assert read(houses.assign(code=cells)).X["code"].tolist() == cells
