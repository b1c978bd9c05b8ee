"""Dates, times of day and durations as people write them in files."""

from datetime import date, time, timedelta

import pandas as pd
import pytest
from support.files import with_cell

from modelsel import AdaptiveRegressor, InputError, Linear

MOMENTS = pd.Series(pd.date_range("2023-12-31 00:05:09", periods=60, freq="149h"))


@pytest.fixture
def column(read, houses):
    """Read these texts, repeated, as one column of a table."""
    return lambda texts, **dialect: read(houses.assign(sold=(list(texts) * 60)[:60]), **dialect).X["sold"]


@pytest.mark.parametrize(
    "day",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%m-%d-%Y",
        "%d-%b-%Y",
        "%d%b%Y",
        "%d %B %y",
        "%B %d, %Y",
        "%a, %d %b %Y",
        "%Y年%m月%d日",
    ],
)
def test_a_day_in_any_spelling(column, day):
    assert column([moment.strftime(day) for moment in MOMENTS]).tolist() == MOMENTS.dt.normalize().tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y%m%dT%H%M%S",
        "%d.%m.%Y, %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%B %d, %Y at %I:%M:%S%p",
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_a_day_with_a_time(column, form):
    assert column(MOMENTS.dt.strftime(form)).tolist() == MOMENTS.tolist()


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (["3. März 2024"], "2024-03-03"),
        (["1er août 2024"], "2024-08-01"),
        (["March 22nd, 2024"], "2024-03-22"),
        (["2024-03"], "2024-03-01"),
        (["Mar 2024"], "2024-03-01"),
        (["31/12/69"], "1969-12-31"),
        (["05/05/2024"], "2024-05-05"),
        (["2024-03-01 10:00+05:30", ""], "2024-03-01 10:00:00+05:30"),
        (["2024-03-01T10:00:00Z"], "2024-03-01 10:00:00+00:00"),
        (["2024-03-01 10:00 -0500", "2024-07-01 10:00 -0400"], "2024-03-01 10:00:00"),
        (["2024-03-01 10:00 CET", "2024-07-01 10:00 CEST"], "2024-03-01 10:00:00"),
    ],
)
def test_what_a_date_is_read_as(column, texts, first):
    assert str(column(texts).iloc[0]).removesuffix(" 00:00:00") == first


def test_missing_dates(column):
    assert column(["2024-03-01", "", "NA", "0000-00-00"]).isna().tolist() == [False, True, True, True] * 15


def test_times_of_day_and_durations(column):
    assert column(["9:05", "12:30 AM", "3 pm", ""])[:4].tolist() == [time(9, 5), time(0, 30), time(15), None]
    lengths = column(["9:05", "26:30:10", "1 days 02:00:00", "PT90M", ""])
    assert lengths[:4].tolist() == [timedelta(seconds=s) for s in (32_700, 95_410, 93_600, 5_400)]
    assert lengths.dtype.kind == "m"
    assert lengths.isna().sum() == 12


def test_an_option_or_another_column_settles_day_and_month(read, houses):
    def month(table, **dialect):
        return read(table.assign(sold="03/04/2024"), **dialect).X["sold"].iloc[0].month

    assert (month(houses, day_first=True), month(houses, day_first=False)) == (4, 3)
    assert (month(houses.assign(built="31/12/1999")), month(houses.assign(built="12/31/1999"))) == (4, 3)
    with pytest.raises(InputError, match="'03/04/2024' in column 'sold'"):
        month(houses.assign(built="31/12/1999", listed="12/31/1999"))


def test_a_note_shows_how_a_date_was_read(read, houses):
    rows = read(houses.assign(sold=["01/01/24", "03/04/24", "25/04/24"] * 20))
    assert rows.notes == ("Read dates such as '03/04/24' as 2024-04-03 in 'sold'.",)


@pytest.mark.parametrize(
    "text", ["30/02/2024", "12/31/2024", "soon", "31/12/2024 25:00", "31/12/2024 10:00Z"]
)
def test_a_cell_that_is_not_like_the_other_dates_is_named(read, houses, text):
    with pytest.raises(InputError, match=f"'sold' holds dates, but row 6 has '{text}'"):
        read(with_cell(houses.assign(sold=MOMENTS.dt.strftime("%d/%m/%Y")), "sold", text))


def test_an_option_that_the_dates_contradict_is_refused(column):
    with pytest.raises(InputError, match="row 3 has '12/31/2024'"):
        column(["03/04/2024", "12/31/2024"], day_first=True)


def test_a_short_year_in_front_is_not_taken_for_the_day(column):
    with pytest.raises(InputError, match="may start or end with the year"):
        column(MOMENTS.dt.strftime("%y-%m-%d"))


@pytest.mark.parametrize(
    ("form", "step"),
    [("%m.%Y", "MS"), ("%b-%y", "MS"), ("%d%m%Y", "5D"), ("%m%d%Y", "5D"), ("%Y%m%d%H%M%S", "7h")],
)
def test_dates_that_look_like_numbers_or_codes(column, form, step):
    moments = pd.date_range("2020-01-01", periods=60, freq=step)
    assert column(moments.strftime(form)).tolist() == moments.tolist()


@pytest.mark.parametrize("form", ["1.20{:02}", "{}.2000", "100120{:02}", "202409030001{:02}", "Jan-{:02}"])
def test_numbers_and_codes_that_look_like_dates(column, form):
    values = [1, 2, 3, 12, 77] if form.startswith("2024") else range(1, 13)
    assert column(map(form.format, values)).dtype.kind != "M"


def test_dates_among_many_placeholders(column):
    days = MOMENTS.dt.strftime("%Y-%m-%d")
    assert (
        column(days.where(days.index % 3 == 0, "-")).dropna().tolist() == MOMENTS.dt.normalize()[::3].tolist()
    )
    with pytest.raises(InputError, match="holds dates, but row 3 has 'open'"):
        column(days.where(days.index % 3 == 0, "open"))


@pytest.mark.parametrize(
    ("start", "step"), [("2024-03-01", "2h"), ("2010-01-01", "3MS"), ("2019-01-31", "ME")]
)
def test_a_year_that_may_as_well_be_in_front_is_not_guessed(column, start, step):
    with pytest.raises(InputError, match="may start or end with the year"):
        column(pd.date_range(start, periods=60, freq=step).strftime("%y-%m-%d"))


@pytest.mark.parametrize(("form", "step"), [("%d/%m/%y", "6h"), ("%m-%d-%y", "7D"), ("%d.%m.%y", "30D")])
def test_a_short_year_that_is_clearly_last(column, form, step):
    moments = pd.date_range("2024-03-10", periods=60, freq=step)
    assert column(moments.strftime(form)).tolist() == moments.normalize().tolist()


def test_hyphens_and_a_short_year_need_an_option_if_the_year_could_be_in_front(column):
    moments = pd.date_range("2024-03-10", periods=60, freq="7D")
    with pytest.raises(InputError, match="may start or end with the year"):
        column(moments.strftime("%d-%m-%y"))
    assert column(moments.strftime("%d-%m-%y"), day_first=True).tolist() == moments.tolist()


@pytest.mark.parametrize("ages", [[71, 31], [71, 6], [71], [-4], [2, -4], range(6, 97, 2), range(-29, 3)])
def test_short_years_stay_together_and_out_of_the_future(column, ages):
    years = [date.today().year - age for age in ages]
    assert set(column([f"01/02/{year % 100:02}" for year in years], day_first=True).dt.year) == set(years)


@pytest.mark.parametrize(
    ("texts", "first"), [(["3.2022", "4.2022", "7.2023"], "2022-03"), (["Jan-20", "Feb-20"], "2020-01")]
)
def test_short_dates_without_proof_get_a_warning_that_names_the_option(read, houses, texts, first):
    table = houses.assign(sold=(texts * 30)[:60])
    rows = read(table)
    assert rows.X["sold"].dtype.kind != "M"
    assert "may be dates, but are not read as dates. If they are, pass --column 'sold=date'" in rows.notes[-1]
    assert read(table, roles={"dates": {"sold"}}).X["sold"].iloc[0] == pd.Timestamp(first)


def test_lap_times_are_minutes_and_seconds(column):
    lengths = column(["1:00.10", "1:02.5", "2:03,25", "1:02", "59.87"])
    assert lengths[:5].tolist() == [timedelta(seconds=s) for s in (60.1, 62.5, 123.25, 62, 59.87)]


def test_the_option_that_a_date_contradicts_is_named(column):
    with pytest.raises(InputError, match=r"no date with --month-first\. Pass --day-first"):
        column(["17/11/2024"], day_first=False)


@pytest.mark.parametrize(
    "form",
    [
        "{y}Q{q}",
        "{y}-Q{q}",
        "{y} q{q}",
        "Q{q} {y}",
        "Q{q}/{y}",
        "{q}Q{y}",
        "{y}M{m:02}",
        "{y}-{m:02}",
        "{m:02}-{y}",
    ],
)
def test_quarters_and_months_are_dates_in_files_and_in_python(column, form):
    starts = pd.date_range("1890-01-01", periods=60, freq="QS")
    texts = [form.format(y=each.year, q=each.quarter, m=each.month) for each in starts]
    assert column(texts).tolist() == starts.tolist()
    model = AdaptiveRegressor(Linear(), strategy="evidence").fit(pd.DataFrame({"t": texts}), range(60))
    assert model.predict({"t": form.format(y=1905, q=2, m=4)}) == pytest.approx([61], abs=0.1)


def test_a_time_column_with_several_offsets_sorts_by_the_moment(read, houses):
    moments = pd.date_range("2024-11-03", periods=60, freq="20min", tz="America/New_York")
    rows = read(houses.assign(sold=moments)[::-1], roles={"time": "sold"})
    assert rows.y.tolist() == houses["price"].tolist()
    assert "The times in 'sold' have several offsets, and count as they are written." in rows.notes


def test_serial_dates_stay_numbers_with_a_note(read, houses):
    rows = read(houses.assign(sold=range(45_000, 45_060)))
    assert rows.X["sold"].iloc[0] == 45_000
    assert "If they are a spreadsheet's dates" in rows.notes[0]
