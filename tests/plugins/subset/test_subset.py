from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

import modelsel as ms
from modelsel.testing import check_strategy

pytestmark = pytest.mark.ci

TRUE = [0, 7, 19]


def data(rows=60, columns=200, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(rows, columns)), np.zeros(columns)
    truth[TRUE] = [1.5, -1, 1]
    return X, 3 + X @ truth + noise * rng.normal(size=rows), truth


def problem_of(X, y, by="input", **options):
    return ms.Problem(X, y, regularizer=ms.WeightDecay(by), **options)


def chosen(result, columns):
    return np.flatnonzero(result.weights[:columns]).tolist()


@pytest.mark.parametrize("options", [{}, {"keep": [0], "max_size": 2}])
def test_it_passes_the_kit(options):
    check_strategy(ms.strategy("subset", **options))


def test_it_finds_a_few_columns_among_many_better_than_a_lasso():
    errors = []
    for X, y, truth in (data(seed=seed) for seed in range(4)):
        result, lasso = ms.select(problem_of(X, y), "subset"), LassoCV(cv=5).fit(X, y)
        assert set(TRUE) <= set(chosen(result, 200))
        assert len(chosen(result, 200)) < np.count_nonzero(lasso.coef_)
        assert np.array_equal(result.mask, result.weights != 0)
        assert (result.selection_frequency[TRUE] == 1).all()
        assert np.median(result.selection_frequency) == 0
        errors.append([np.sum((weights - truth) ** 2) for weights in (result.weights[:-1], lasso.coef_)])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 0.5 * theirs


@pytest.mark.parametrize("by", ["input", "shared"])
def test_the_result_is_the_problems_own_fit_at_its_kappa_and_mask(by):
    X, y, _ = data(columns=30)
    result = ms.select(problem_of(X, y, by), "subset")
    kept = X[:, result.mask[:-1]] - X[:, result.mask[:-1]].mean(axis=0)
    decays = np.broadcast_to(result.kappa, 30)[result.mask[:-1]]
    ridge = np.linalg.solve(kept.T @ kept / 60 + np.diag(decays), kept.T @ y / 60)
    np.testing.assert_allclose(result.weights[:-1][result.mask[:-1]], ridge, rtol=1e-6)
    assert set(TRUE) <= set(chosen(result, 30))


def test_a_limit_on_the_size_gives_the_best_subset_of_that_size():
    X, y, _ = data(columns=20)

    def squares(columns):
        return np.linalg.lstsq(np.column_stack([X[:, columns], np.ones(60)]), y, rcond=None)[1][0]

    result = ms.select(problem_of(X, y), ms.strategy("subset", max_size=2))
    assert tuple(chosen(result, 20)) == min(combinations(range(20), 2), key=squares)
    assert max(step.mask[:-1].sum() for step in result.history) == 2


def test_kept_columns_are_in_every_step_and_count_toward_the_size():
    X, y, _ = data(columns=30)
    result = ms.select(problem_of(X, y), ms.strategy("subset", keep=[3, 4], max_size=3))
    assert chosen(result, 30) == [0, 3, 4]
    assert all(step.mask[[3, 4]].all() for step in result.history)


def test_a_column_that_the_starting_mask_lacks_stays_out():
    X, y, _ = data(columns=30)
    assert 0 not in chosen(ms.select(problem_of(X, y), "subset", mask=np.arange(31) > 0), 30)


def test_the_columns_of_an_input_enter_together():
    X, y, _ = data(rows=100, columns=60)
    groups = np.arange(60) // 3
    result = ms.select(problem_of(X, y, groups, input_groups=groups), "subset")
    assert result.mask[[1, 6, 20]].all()
    assert result.mask.sum() < 30
    for step in result.history:
        assert set(step.mask[:-1].reshape(20, 3).sum(axis=1)) <= {0, 3}


def test_the_units_and_origins_of_the_columns_do_not_matter():
    X, y, _ = data(columns=30)
    units = np.geomspace(1e-2, 1e2, 30)
    plain, moved = (ms.select(problem_of(each, y), "subset") for each in (X, (X + 5) * units))
    np.testing.assert_allclose(moved.weights[:-1] * units, plain.weights[:-1], atol=1e-4)


def test_sparse_X_gives_the_same():
    X, y, _ = data(columns=80)
    X *= np.abs(X) > 0.5
    dense, sparse = (ms.select(problem_of(each, y), "subset") for each in (X, csr_array(X)))
    np.testing.assert_allclose(sparse.weights, dense.weights, atol=1e-5)


def test_rows_of_no_weight_have_no_say():
    X, y, _ = data(rows=90, columns=30)
    weights, other = np.r_[np.ones(60), np.zeros(30)], np.r_[y[:60], 50 * X[60:, 11]]
    first, second = (ms.select(problem_of(X, each, sample_weight=weights), "subset") for each in (y, other))
    np.testing.assert_allclose(second.weights, first.weights, atol=1e-6)
    assert set(TRUE) <= set(chosen(first, 30))


def test_twin_rows_in_one_group_do_not_pass_for_signal():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 4)
    X, y = rng.normal(size=(30, 80))[groups], rng.normal(size=30)[groups]
    apart, together = (
        ms.select(problem_of(X, y, validation=5, groups=each), "subset") for each in (None, groups)
    )
    assert apart.validation_error < 0.3 * y.var()
    assert together.validation_error > 0.7 * y.var()


@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson"])
def test_it_works_for_classes_and_counts(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 40))
    y = {
        "logistic": rng.random(200) < expit(3 * X[:, 0] - 3 * X[:, 7]),
        "softmax": np.argmax(3 * X[:, [0, 7, 0]] * [1, 1, 0] + rng.gumbel(size=(200, 3)), axis=1),
        "poisson": rng.poisson(np.exp(0.7 * X[:, 0] - 0.7 * X[:, 7])),
    }[loss]
    problem = problem_of(X, y, loss=loss, validation=3)
    result = ms.select(problem, "subset")
    kept = set(problem.layout.input[result.mask & problem.layout.penalized])
    assert {0, 7} <= kept
    assert len(kept) <= 8


def test_a_budget_ends_it_with_the_best_subset_so_far():
    X, y, _ = data(columns=30)
    result = ms.select(problem_of(X, y, validation=KFold(3)), "subset", max_evaluations=20)
    assert result.status is ms.Status.BUDGET
    assert result.evaluations <= 20
    assert 0 in chosen(result, 30)


@pytest.mark.parametrize("case", ["constant target", "constant columns", "no noise", "twin columns"])
def test_awkward_data(case):
    X, y, _ = data(rows=40, columns=25, noise=0)
    X, y = {
        "constant target": (X, np.ones(40)),
        "constant columns": (np.ones((40, 25)), np.ones(40)),
        "no noise": (X, y),
        "twin columns": (np.hstack([X, X]), y),
    }[case]
    result = ms.select(problem_of(X, y), "subset")
    np.testing.assert_allclose(result.predict(X), y, atol=1e-3)
    assert set(np.flatnonzero(result.weights[:-1]) % 25) == (set() if "constant" in case else set(TRUE))


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ({"model": ms.MLP((2,))}, {}, "needs a linear model.*vobs"),
        ({"regularizer": ms.Lasso()}, {}, "needs a weight decay"),
        ({"validation": None}, {}, "subset"),
        ({}, {"keep": [99]}, "keep"),
        ({}, {"keep": [0, 1], "max_size": 1}, "more than max_size"),
        ({}, {"max_size": 0}, "at least 1"),
        ({}, {"max_size": 2.5}, "whole number"),
    ],
)
def test_refusals(problem, options, message):
    X, y, _ = data(columns=20)
    with pytest.raises(ms.InputError, match=message):
        ms.select(ms.Problem(X, y, **problem), ms.strategy("subset", **options))


@pytest.mark.parametrize("by", ["input", "shared"])
@pytest.mark.parametrize(("scales", "shift"), [(np.logspace(-6, 6, 30), 0), (1, 1e7)])
def test_extreme_units_and_origins_give_the_same_subset(by, scales, shift):
    X, y, _ = data(columns=30)
    plain, moved = (ms.select(problem_of(each, y, by), "subset") for each in (X, X * scales + shift))
    assert chosen(moved, 30) == chosen(plain, 30)
    assert moved.validation_error == pytest.approx(plain.validation_error, rel=0.02)


@pytest.mark.parametrize("budget", [{"max_seconds": 0}, {"max_evaluations": 3}])
def test_max_size_holds_when_the_budget_ends_at_once(budget):
    result = ms.select(problem_of(*data()[:2]), ms.strategy("subset", keep=[4], max_size=2), **budget)
    assert chosen(result, 200) == [4]


def test_auto_leaves_all_inputs_to_a_strategy_that_follows():
    problem = problem_of(*data(columns=30)[:2])
    assert 4 not in chosen(ms.select(problem, "auto"), 30)
    assert 4 in chosen(ms.select(problem, ["auto", ms.strategy("vobs", keep=[4])]), 30)


def test_autos_option_must_be_a_flag():
    with pytest.raises(ms.InputError, match="sparse must be True or False"):
        ms.strategy("auto", sparse="no")


def test_the_summary_lists_only_the_chosen_coefficients():
    X, y, _ = data()
    summary = (
        ms.AdaptiveRegressor(ms.Linear(), strategy="subset", random_state=0).fit(X[:, ::-1], y).summary()
    )
    table = summary[summary.index("Coefficients") : summary.index("Chosen inputs")]
    assert "  199 " in table
    assert "more rows" not in table
    assert "too narrow" in table
