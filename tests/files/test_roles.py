"""What `fit` makes of the target and of the columns that options name."""

import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel._losses.classification import Softmax
from modelsel._losses.regression import Poisson
from modelsel._losses.tweedie import Gamma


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


def test_copies_are_named_and_tested_once_with_or_without_a_group(fit, houses):
    thrice = pd.concat([houses.assign(house=houses.index)] * 3)
    for option in ("--ignore", "--group"):
        answer = fit(thrice, option, "house").answer
        assert "copies of other rows add weight, but no evidence: 120 of 180 rows" in answer["notes"]
        assert answer["test_rows"] == 12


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


@pytest.mark.parametrize(
    ("labels", "loss", "classes"),
    [
        (["1.1", "1.10", "1.2"], None, ["1.1", "1.10", "1.2"]),
        (["1.1", "1.10", "1.2"], Softmax(), ["1.1", "1.10", "1.2"]),
        (["01", "02", "03"], None, ["01", "02", "03"]),
        (["0", "1.0", "1", "NA"], None, [0, 1]),
        (["A", "A+", "A-", "NA"], None, ["A", "A+", "A-"]),
        (["AF", "EU", "NA"], None, ["AF", "EU", "NA"]),
        (["Ca", "K", "Na", "NA"], None, ["Ca", "K", "Na"]),
        (["None", "mild", "severe"], None, ["None", "mild", "severe"]),
        (["+", "-"], None, ["+", "-"]),
        ([f"{1610 + 700 * i:05}" for i in range(15)], None, [f"{1610 + 700 * i:05}" for i in range(15)]),
    ],
)
def test_classes_keep_the_spelling_of_the_file(read, houses, labels, loss, classes):
    assert sorted(set(read(houses.assign(price=np.resize(labels, 60)), roles={"loss": loss}).y)) == classes


def test_classes_that_differ_in_case_or_spaces_are_merged_with_a_note(read, houses):
    table = houses.assign(price=["yes", "no", "Yes", "no ", "yes"] * 12)
    rows = read(table)
    assert rows.y.tolist() == ["yes", "no", "yes", "no", "yes"] * 12
    assert rows.notes == (
        "Merged texts that differ only in outer spaces, in 'price'.",
        "Merged classes of 'price': 'Yes' into 'yes'.",
    )
    assert set(read(table, roles={"category": ["price"]}).y) == {"yes", "Yes", "no"}


@pytest.mark.parametrize(
    ("count", "n_rows", "fate"), [(1, 59, "It counts as missing"), (3, 60, "It is a class")]
)
def test_a_near_miss_of_a_class_gets_a_warning(read, houses, count, n_rows, fate):
    rows = read(houses.assign(price=(["Yes."] * count + ["yes", "no"] * 30)[:60]))
    assert rows.notes[0].startswith(f"Warning: 'Yes.' in row 2 of 'price' looks like 'yes'. {fate}")
    assert len(rows.y) == n_rows


@pytest.mark.parametrize(
    ("price", "loss", "cause"),
    [
        ("", None, "target 'price' is empty in every row"),
        ("NA", None, "60 rows with a missing value of 'price'"),
        ([0] * 59 + [5], Poisson(), "'price' is 0 in every row but row 61"),
        ([0] * 59 + [5], ms.Tweedie(), "'price' is 0 in every row but row 61"),
        ([5] * 59 + [0], Gamma(), "must be above 0, but row 61 of 'price' has 0.*--loss tweedie"),
        ([5] * 59 + [-1], Gamma(), r"must be above 0, but row 61 of 'price' has -1\.$"),
        ([5] * 59 + [-1], ms.NegativeBinomial(), "must be 0 or more, but row 61"),
        ([0] * 59 + [5], None, "Class '5' of 'price' has only 1 row, the first in row 61.*--loss squared"),
        ("2024-03-01", None, "target 'price' holds dates"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_named(read, houses, price, loss, cause):
    with pytest.raises(ms.InputError, match=cause):
        read(houses.assign(price=price), roles={"loss": loss})


def test_inputs_that_are_all_constant_are_named(read, houses):
    (warning,) = read(houses.assign(town="Ayr", area=1, slope=2)).notes
    assert "Every input has one value in all rows ('town', 'area', 'slope')" in warning
    assert read(houses.assign(town="Ayr", area=1)).notes == ()


@pytest.mark.parametrize("form", ["{}", "{}.5", "{}.03.2024", "{}:30"])
def test_a_time_column_sorts_the_rows_and_ranks_their_moments(read, houses, form):
    moments = 23 - np.arange(60) % 20
    table = houses.assign(sold=[form.format(moment) for moment in moments], shop=np.arange(60) // 20)
    rows = read(table, roles={"time": "SOLD", "group": "shop"})
    order = np.argsort(moments, kind="stable")
    assert rows.time_order
    assert rows.times.tolist() == np.repeat(range(20), 3).tolist()
    assert rows.y.tolist() == houses["price"][order].tolist()
    assert rows.X["area"].tolist() == houses["area"][order].tolist()
    assert rows.groups.tolist() == [0, 1, 2] * 20
    assert "sold" in rows.X


def test_an_ignored_time_still_sorts_and_rows_without_one_are_left_out(read, houses):
    table = houses.assign(sold=["", *range(59, 0, -1)], w=range(1, 61))
    rows = read(table, roles={"time": "sold", "ignore": ["sold"], "weight": "w"})
    assert rows.weights.tolist() == list(range(60, 1, -1))
    assert "sold" not in rows.X
    assert rows.notes == ("Left out 1 row without a value of 'sold', the first in row 2.",)


@pytest.mark.parametrize(
    ("time", "cause"),
    [("town", "needs dates or numbers"), ("price", "is the target"), ("one", "same in every row")],
)
def test_a_column_that_cannot_be_the_time(fit, houses, time, cause):
    assert cause in fit(houses.assign(one=1), "--time", time).refusal


def test_an_unnamed_column_is_refused_unless_it_numbers_the_rows(read, houses):
    assert list(read(houses.to_csv(), roles={"time": "column 1"}).X) == ["town", "area", "slope"]
    with pytest.raises(ms.InputError, match="gives column 1 no name, but row 2 has a value"):
        read(houses.set_index(houses["slope"].to_numpy()).to_csv())


@pytest.mark.parametrize(("cell", "cause"), [("-1", "must be 0 or more"), ("heavy", "holds numbers")])
def test_a_bad_weight_is_named(read, houses, cell, cause):
    with pytest.raises(ms.InputError, match=f"{cause}, but row 2 .*has '{cell}'"):
        read(houses.assign(w=[cell, *range(1, 60)]), roles={"weight": "w"})


def test_the_only_two_classes_may_differ_in_case(read, houses):
    assert read(houses.assign(price=["A", "a"] * 30)).y.tolist() == ["A", "a"] * 30


@pytest.mark.parametrize(
    ("classes", "gaps"),
    [
        (["no", "yes"], ["NA", "N/A", "#N/A", "NaN", "NULL", "\\N", "?", ".", "None", "-"]),
        (["FALSE", "TRUE"], ["NA", "<NA>"]),
        (["NO", "YES"], ["NA"]),
        (["cat", "dog", "fish"], ["NA", "n/a", "nan", "null", "?"]),
    ],
)
def test_a_missing_target_is_no_class(read, houses, classes, gaps):
    for gap in gaps:
        rows = read(houses.assign(price=[gap] * 6 + classes * (54 // len(classes))))
        assert sorted(set(rows.y)) == classes
        assert "Left out 6 rows with a missing value of 'price', the first in row 2." in rows.notes


def test_a_note_says_how_to_keep_a_class_that_looks_missing(read, houses):
    table = houses.assign(price=["Europe", "Asia", "NA"] * 20)
    assert (
        read(table).notes[0] == "Took 'NA' in 'price' for missing. If it is a class, pass --category 'price'."
    )
    assert set(read(table, roles={"category": ["price"]}).y) == {"Europe", "Asia", "NA"}
