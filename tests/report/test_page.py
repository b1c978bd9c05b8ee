from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

from modelsel._report.chart import Axis
from modelsel._report.ticks import calendar_dates, clock_times


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (lambda price: price, []),
        (lambda price: price, ["--model", "auto"]),
        (lambda price: price, ["--strategy", "lbfgs", "--strategy", "obs"]),
        (lambda price: price // 5000, ["--loss", "poisson"]),
        (lambda price: price > 25_000, []),
        (lambda price: pd.qcut(price, 3, labels=["a", "b", "c"]), []),
    ],
)
def test_the_page_has_every_section_and_needs_no_other_file(fit, houses, target, options):
    answer = fit(houses.assign(price=target(houses["price"])), "--report", "r.html", *options).answer
    page = Page("r.html")
    headings = {
        "Relevance",
        "Predicted against observed",
        "Effects of the main inputs",
        "How the model was found",
    }
    assert headings | {f"{answer['relevance']['area']:.1%}", "Zürich", "step"} <= set(page.texts)
    assert any("the baseline" in text for text in page.texts)
    assert not page.attributes & {"src", "href"}
    assert "nan" not in Path("r.html").read_text(encoding="utf-8")


def test_a_constant_target_has_a_report_too(fit, houses):
    assert fit(houses.assign(price=3.5), "--report", "r.html").answer["test_error"] == 0
    assert "No input has an effect." in Page("r.html").texts


def test_names_stay_text_on_the_page_and_in_the_terminal(fit, modelsel, houses):
    names = {"area": '"><script>a</script>', "town": "\x1b[31m[red]town", "price": "</title><img src=x>"}
    fit(
        houses.replace("Zürich", "<b>Z</b>").rename(columns=names),
        "--report",
        "r.html",
        target=names["price"],
    )
    page = Page("r.html")
    assert not {"script", "img", "b"} & set(page.tags)
    assert {names["area"], "<b>Z</b>", "\\x1b[31m[red]town"} <= set(page.texts)
    ran = modelsel("fit", "table.csv", "--target", names["price"], "--model", "linear")
    assert "\\x1b[31m[red]town" in ran.out
    assert "\x1b" not in ran.out + ran.err


@pytest.mark.parametrize("values", [[0, 1], [-3e-7, 9e-7], [125_000, 125_003], [5, 5], [0, 0]])
def test_a_tick_stands_where_its_number_is(values):
    axis = Axis(values, 0, 300)
    assert 2 <= len(axis.ticks()) <= 6
    for pixel, text in axis.ticks():
        assert axis(float(text.replace(",", ""))) == pytest.approx(pixel, abs=0.2)


@pytest.mark.parametrize(
    ("first", "last", "labels"),
    [
        ("1955-03-01", "2024-01-01", ["1960", "1970", "1980", "1990", "2000", "2010", "2020"]),
        ("2012-12-20", "2014-01-10", ["Jan 2013", "Apr 2013", "Jul 2013", "Oct 2013", "Jan 2014"]),
        ("2024-02-27 12:00", "2024-03-01 12:00", ["28 Feb 2024", "29 Feb 2024", "01 Mar 2024"]),
    ],
)
def test_dates_are_marked_on_the_calendar(first, last, labels):
    def days(text):
        return pd.Timestamp(text).timestamp() / 86_400

    assert calendar_dates(days(first), days(last)) == [(days(label), label) for label in labels]


def test_times_of_day_are_marked_on_the_clock():
    assert clock_times(-0.04, 0.99) == [(0, "00:00"), (0.25, "06:00"), (0.5, "12:00"), (0.75, "18:00")]
