"""Which rows are tested."""

import numpy as np
import pytest

import modelsel as ms
from modelsel._assessing.caveats import on_test_rows
from modelsel._assessing.split import split


def rare_in(positions, n_rows=600):
    return np.where(np.isin(np.arange(n_rows), positions), "rare", "usual")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("groups", [None, np.arange(600) // 6])
def test_one_of_three_rare_rows_is_tested(rows, groups, seed):
    training, test = split(rows(rare_in([7, 250, 400]), groups=groups), seed)
    assert [(side.y == "rare").sum() for side in (training, test)] == [2, 1]
    assert sorted([*training.y.index, *test.y.index]) == list(range(600))
    assert groups is None or not set(training.groups) & set(test.groups)
    assert list(on_test_rows(training, test)) == []


def test_a_rare_class_weighs_as_much_in_the_test_as_in_the_table(rows):
    _, test = split(rows(rare_in([7, 250, 400])), 0)
    assert np.average(test.y == "rare", weights=test.weights) == pytest.approx(3 / 600, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "cause"), [({"groups": np.arange(600) // 6}, "groups"), ({"time_order": True}, "latest")]
)
def test_a_class_that_cannot_be_tested_gets_a_warning(rows, changes, cause):
    (warning,) = on_test_rows(*split(rows(rare_in([7, 8, 250]), **changes), 0))
    assert "No test row is of class rare" in warning
    assert cause in warning


def test_the_last_fifth_is_tested_in_time_order(rows):
    _, test = split(rows(np.zeros(63), time_order=True), 0)
    assert list(test.y.index) == list(range(50, 63))


@pytest.mark.parametrize(("sizes", "tested"), [([30, 47, 13, 10], 23), ([85, 10, 5], 5), ([5, 5, 90], 90)])
def test_whole_moments_are_tested_and_two_are_left_to_fit(rows, sizes, tested):
    times = np.repeat(np.arange(len(sizes)), sizes)
    training, test = split(rows(np.zeros(100), time_order=True, times=times), 0)
    assert (len(training.y), len(test.y)) == (100 - tested, tested)


def test_a_panel_is_tested_on_the_later_rows_of_other_groups(rows):
    times, groups = np.divmod(np.arange(300), 30)
    training, test = split(rows(np.zeros(300), time_order=True, times=times, groups=groups), 0)
    assert (set(training.times), set(test.times)) == (set(range(8)), {8, 9})
    assert sorted([*set(training.groups), *set(test.groups)]) == list(range(30))


def test_two_moments_are_too_few(rows):
    with pytest.raises(ms.InputError, match="at least 3 different times"):
        split(rows(np.zeros(20), time_order=True, times=np.arange(20) // 10), 0)


def test_groups_that_are_all_needed_for_training_are_refused(rows):
    with pytest.raises(ms.InputError, match="none to test on"):
        split(rows(["a"] * 10 + ["b"] * 10, groups=np.arange(20) // 5), 0)
