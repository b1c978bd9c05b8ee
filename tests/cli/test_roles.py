"""What `fit` makes of the target and of the columns that options name."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("target", "options", "said"),
    [
        (lambda price: price, [], "Regression: "),
        (lambda price: np.where(price > 25_000, "dear", "cheap"), [], "with 2 classes"),
        (lambda price: pd.qcut(price, 3, labels=False), [], "with 3 classes. If its numbers are amounts"),
        (lambda price: pd.qcut(price, 3, labels=False), ["--loss", "squared"], "Regression: "),
        (lambda price: price // 5000, ["--loss", "poisson"], "Regression on counts"),
    ],
)
def test_it_says_which_task_it_took(fit, houses, target, options, said):
    assert said in fit(houses.assign(price=target(houses["price"])), *options).err


def test_it_says_which_rows_it_dropped_and_why(fit, houses):
    ran = fit(
        houses.assign(price=houses["price"].mask(houses.index < 3), w=houses.index % 59), "--weight", "w"
    )
    assert ran.answer["rows"] == 56
    assert "3 rows without a value of 'price', the first in row 2" in ran.err
    assert "1 row of weight 0, the first in row 61" in ran.err
    assert "w" not in ran.answer["relevance"]


def test_a_light_row_hardly_counts(fit, houses):
    wild = houses.assign(price=houses["price"].mask(houses.index % 6 == 0, 1e6))
    weighted = fit(wild.assign(w=np.where(houses.index % 6, 1, 1e-9)), "--weight", "w")
    assert weighted.answer["test_error"] < 1e6 < fit(wild).answer["test_error"]


def test_duplicates_give_a_warning_unless_a_group_ties_them(fit, houses):
    thrice = pd.concat([houses.assign(house=houses.index)] * 3)
    assert "duplicate" in fit(thrice, "--ignore", "house").err
    tied = fit(thrice, "--group", "house")
    assert "duplicate" not in tied.err
    assert tied.answer["test_rows"] % 3 == 0


def test_time_order_tests_on_the_last_rows(fit, houses):
    jumped = houses.assign(price=houses["price"] + 1e5 * (houses.index >= 48))
    assert fit(jumped, "--time-order").answer["test_error"] == pytest.approx(1e10, rel=0.02)


@pytest.mark.parametrize(("n_rows", "warned"), [(28, True), (40, False)])
def test_it_says_when_only_the_fit_to_all_rows_was_a_blend(fit, houses, n_rows, warned):
    assert ("test error is a linear model's" in fit(houses[:n_rows], "--model", "auto").err) is warned


def test_a_failed_fit_leaves_the_old_model_whole(fit, houses):
    fit(houses, "--out", "m.json")
    before = Path("m.json").read_bytes()
    assert fit(houses[:3], "--out", "m.json").refusal
    assert Path("m.json").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out table.csv", "same file as the table"),
        ("--out a --report a", "same file as --out"),
        ("--report nowhere/r.html", "no folder nowhere"),
        ("--out .", "not a regular file"),
    ],
)
def test_a_bad_destination_is_refused_before_the_fit(fit, houses, options, cause):
    ran = fit(houses, *options.split())
    assert cause in ran.refusal
    assert len(ran.err.splitlines()) == 1


@pytest.mark.parametrize("command", ["fit", "predict", "compare", "plugins"])
def test_help_has_an_example_of_each_command(modelsel, command):
    assert f"  modelsel {command}" in modelsel("--help").out
    assert f"Example:\n    modelsel {command}" in modelsel(command, "--help").out


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"g": np.arange(60) % 2}, "--group g", "at least 3 groups"),
        (
            {"g": np.arange(60) // 10, "price": ["a", "b"] * 25 + ["c"] * 10},
            "--group g",
            "class c are in one group",
        ),
        ({"price": ["a", "b"] * 15 + ["c"] * 30}, "--time-order", "class c does not"),
        ({"price": [0] * 58 + [1] * 2}, "", "only 2 rows"),
        (
            {"area": [*range(59), 1e4], "price": np.arange(60) ** 2},
            "--time-order --loss poisson",
            "Row 61 lies so far",
        ),
    ],
)
def test_a_split_that_cannot_work_names_its_cause(fit, houses, change, options, cause):
    assert cause in fit(houses.assign(**change), *options.split()).refusal


def test_no_mistake_in_twelve_rows_is_no_certainty(fit, modelsel, houses):
    fit(houses.assign(price=houses["town"] == "NA"))
    ran = modelsel("fit", "table.csv", "--target", "price", "--model", "linear")
    assert f"0.0% (0.0% to {1 - 0.025 ** (1 / 12):.1%})" in ran.out
