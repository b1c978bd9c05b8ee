"""Folds that go forward in time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

import modelsel as ms
from modelsel._data.forward import ForwardSplit


def folds(times, groups=None, y=None):
    splitter = ForwardSplit(4, np.asarray(times), is_categorical=y is not None)
    return list(splitter.split(np.zeros((len(times), 1)), y, groups))


@pytest.mark.parametrize("n_rows", [8, 48, 101])
def test_plain_rows_get_the_folds_of_scikit_learn(n_rows):
    X, y = np.random.default_rng(0).normal(size=(n_rows, 2)), np.arange(n_rows)
    ours, theirs = (
        cross_val_score(Ridge(), X, y, cv=cv, scoring="neg_mean_squared_error")
        for cv in (ForwardSplit(4), TimeSeriesSplit(4))
    )
    assert ours.tolist() == theirs.tolist()


@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(4, 50))
def test_validation_rows_are_later_and_of_other_groups(seed, n_moments, n_groups):
    rng = np.random.default_rng(seed)
    times, groups = rng.integers(n_moments, size=120), rng.integers(n_groups, size=120)
    for training, validation in folds(times, groups):
        assert times[training].max() < times[validation].min()
        assert not set(groups[training]) & set(groups[validation])


def test_rows_of_one_moment_stay_together():
    times = np.repeat([0, 1, 2], [70, 25, 5])
    assert [(len(training), len(validation)) for training, validation in folds(times)] == [(70, 30)]


def test_a_panel_validates_on_a_third_of_its_groups_and_not_always_the_same():
    times, groups = np.divmod(np.arange(20 * 30), 30)
    made = folds(times, groups)
    assert [(len(training), len(validation)) for training, validation in made] == [
        (20 * moments, 10 * 4) for moments in (4, 8, 12, 16)
    ]
    assert len({frozenset(groups[validation]) for _, validation in made}) == 4


def test_short_lived_groups_lose_few_rows():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(500), 4)
    times = groups // 5 + rng.integers(3, size=2000)
    for (training, validation), whole in zip(folds(times, groups), folds(times), strict=True):
        assert len(training) + len(validation) > 0.96 * sum(map(len, whole))


def test_folds_before_a_class_appears_are_passed_over():
    y = np.where(np.arange(100) == 50, "rare", "usual")
    assert [len(training) for training, _ in folds(np.arange(100), y=y)] == [60, 80]


def test_the_only_group_with_a_class_is_trained_on():
    times, groups = np.divmod(np.arange(60), 3)
    for rare in range(3):
        made = folds(times, groups, groups == rare)
        assert [rare in groups[training] for training, _ in made] == [True] * 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.zeros(10, int),), "one moment"),
        ((np.arange(10), np.zeros(10)), "too few groups"),
        ((np.arange(10), None, ["a"] * 9 + ["b"]), "first 8 rows, and class b does not"),
    ],
)
def test_rows_without_a_fold_are_refused_with_the_cause(arguments, cause):
    with pytest.raises(ms.InputError, match=cause):
        folds(*arguments)


def test_the_times_of_other_rows_are_refused():
    with pytest.raises(ms.InputError, match="10 rows, but X has 8"):
        list(ForwardSplit(4, np.arange(10)).split(np.zeros((8, 1))))


def test_its_description_leaves_the_times_out():
    assert repr(ForwardSplit(4, np.arange(1000))) == "ForwardSplit(n_folds=4)"
