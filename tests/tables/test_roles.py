"""What `fit` makes of the target and of the columns that options name."""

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


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"g": np.arange(60) % 2}, "--group g", "at least 3 groups"),
        (
            {"g": np.arange(60) // 10, "price": ["a", "b"] * 25 + ["c"] * 10},
            "--group g",
            "class c are in one group",
        ),
        ({"price": ["a", "b"] * 20 + ["c"] * 20}, "--time-order", "class c does not"),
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


@pytest.mark.parametrize("seed", range(10))
def test_a_class_in_two_groups_is_in_the_training_rows_of_every_fold(classifier, seed):
    groups = np.arange(40) // 4
    y = np.isin(groups, [2, 7])
    X = np.random.default_rng(0).normal(size=(40, 1)) + 3 * y[:, None]
    assert classifier(validation=2, random_state=seed).fit(X, y, groups=groups).score(X, y) > 0.9
