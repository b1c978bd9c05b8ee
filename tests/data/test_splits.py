"""Which rows each scheme holds out, as seen through `Problem`."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import LeaveOneGroupOut, ShuffleSplit, TimeSeriesSplit

import modelsel as ms


def folds(y, validation, **options):
    """With a column of its own for each row, a row is in an error exactly if that column's weight is curved."""
    problem = ms.Problem(np.eye(len(y)), y, ms.Linear(bias=False), validation=validation, **options)
    return [
        [np.flatnonzero(side.diagonal()).tolist() for side in (fit.training_hessian, fit.validation_hessian)]
        for fit in problem.evaluate(1.0).fits
    ]


@given(st.integers(10, 40), st.integers(1, 90))
def test_holdout_takes_the_ceiling_of_its_ratio(n_rows, percent):
    ((training, held),) = folds(np.arange(n_rows), ms.Holdout(percent / 100))
    assert len(held) == math.ceil(Fraction(percent, 100) * n_rows)
    assert sorted(training + held) == list(range(n_rows))


def test_holdout_is_not_misled_by_rounding():
    assert 0.07 * 100 > 7
    assert ms.Problem(np.ones((100, 1)), np.arange(100), validation=ms.Holdout(0.07)).n_validation_rows == 7


@given(st.integers(6, 30), st.integers(2, 6))
def test_k_fold_holds_out_each_row_once(n_rows, k):
    splits = folds(np.arange(n_rows), k)
    sizes = [len(held) for _, held in splits]
    assert len(splits) == k
    assert max(sizes) - min(sizes) <= 1
    assert sorted(row for _, held in splits for row in held) == list(range(n_rows))
    assert all(sorted(training + held) == list(range(n_rows)) for training, held in splits)


@pytest.mark.parametrize("validation", [ms.Holdout(), 3], ids=str)
def test_the_seed_fixes_the_shuffle(validation):
    first, again, other = (folds(np.arange(30), validation, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("validation", [ms.Holdout(0.25), 4], ids=str)
@given(seed=st.integers(0, 999))
def test_classes_keep_their_proportions(validation, seed):
    y = np.repeat([0, 1], [24, 8])
    for _, held in folds(y, validation, loss="logistic", seed=seed):
        assert np.bincount(y[held]).tolist() == [6, 2]


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@given(validation=st.sampled_from([ms.Holdout(0.3), 3, LeaveOneGroupOut()]), seed=st.integers(0, 999))
def test_groups_stay_whole(loss, validation, seed):
    groups = np.repeat(list("abcde"), [2, 3, 4, 5, 6])
    for training, held in folds(np.arange(20) % 2, validation, loss=loss, groups=groups, seed=seed):
        assert not set(groups[training]) & set(groups[held])
        assert len(training + held) == 20


@pytest.mark.parametrize(
    "splitter", [TimeSeriesSplit(3, gap=1), ShuffleSplit(3, test_size=5, random_state=0)]
)
def test_splitters_and_their_generators_give_their_own_folds(splitter):
    y = np.arange(16)
    expected = [[sorted(training), sorted(held)] for training, held in splitter.split(y)]
    assert folds(y, splitter) == folds(y, splitter.split(y)) == expected


def test_explicit_folds_may_overlap_leave_rows_out_and_be_flags():
    explicit = [[[0, 1, 2], [2, 3]], [[1, 4], [3]]]
    flags = [[np.isin(np.arange(6), rows) for rows in fold] for fold in explicit]
    assert folds(np.arange(6), explicit) == folds(np.arange(6), flags) == explicit
    assert ms.Problem(np.eye(6), np.arange(6), validation=explicit).n_validation_rows == 2


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        (1, "at least 2"),
        (7, "7 folds.*6 rows"),
        (0.5, "Holdout"),
        ("five", "number of folds"),
        ([], "no folds"),
        ([[0, 1, 2]], "must be a pair"),
        ([([0, 1], [6])], "from 0 to 5"),
        ([([0, -1], [2])], "from 0 to 5"),
        ([([0.5], [2])], "whole numbers"),
        (LeaveOneGroupOut(), "groups"),
        (ms.Holdout(0.99), "no training rows"),
    ],
)
def test_bad_schemes_are_named(validation, message):
    with pytest.raises(ms.InputError, match=f"^validation.*{message}"):
        ms.Problem(np.eye(6), np.arange(6), validation=validation)


@pytest.mark.parametrize("ratio", [0, 1, np.nan, "half"])
def test_a_ratio_must_lie_between_0_and_1(ratio):
    with pytest.raises(ms.InputError, match="ratio"):
        ms.Holdout(ratio)
