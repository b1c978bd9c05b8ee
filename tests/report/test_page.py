from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel._estimators.base import fitted_of
from modelsel._report.chart import Axis
from modelsel._report.effects import mean_predictions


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


@pytest.mark.parametrize(("position", "values"), [(0, ["NA", "Zürich"]), (1, [700.0, 2500.0])])
def test_an_effect_is_the_mean_prediction_with_that_value(houses, position, values):
    X = houses.drop(columns="price")
    estimator = ms.AdaptiveClassifier(ms.Linear()).fit(X, houses["price"] > 25_000)
    predictor = fitted_of(estimator).predictor
    means = mean_predictions(predictor, predictor.encoding.transform(X)[0], np.ones(60), position, values)
    changed = [X.assign(**{X.columns[position]: value}) for value in values]
    assert means[:, 0] == pytest.approx([estimator.predict_proba(each)[:, 1].mean() for each in changed])


@pytest.mark.parametrize("values", [[0, 1], [-3e-7, 9e-7], [125_000, 125_003], [5, 5], [0, 0]])
def test_a_tick_stands_where_its_number_is(values):
    axis = Axis(values, 0, 300)
    assert 2 <= len(axis.ticks()) <= 6
    for pixel, text in axis.ticks():
        assert axis(float(text.replace(",", ""))) == pytest.approx(pixel, abs=0.2)
