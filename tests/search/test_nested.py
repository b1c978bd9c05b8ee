import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit

import modelsel as ms
from modelsel.testing import check_strategy

NAMES = ["vobd", "vobs", "mean-field"]


def data(rows=45, columns=6):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] - X[:, 1] + 0.7 * rng.normal(size=rows)


def ridge_error(X, y, training, validation, kappa):
    if not X.shape[1]:
        return np.mean((y[validation] - y[training].mean()) ** 2)
    ridge = Ridge(kappa * len(training)).fit(X[training], y[training])
    return np.mean((ridge.predict(X[validation]) - y[validation]) ** 2)


def test_nested_vobs_is_backward_elimination_inside_each_fold():
    (X, y), kappa = data(), 0.01
    folds = [validation for _, validation in KFold(3).split(X)]
    errors, kept = np.zeros((3, 7)), np.zeros((3, 7, 6))
    for number, outer in enumerate(folds):
        one, other = (fold for fold in folds if fold is not outer)

        def inner_error(columns, pairs=((one, other), (other, one))):
            return sum(ridge_error(X[:, columns], y, *pair, kappa) for pair in pairs)

        columns = list(range(6))
        for size in range(6, -1, -1):
            errors[number, size] = ridge_error(X[:, columns], y, np.r_[one, other], outer, kappa)
            kept[number, size, columns] = 1
            columns = min(([c for c in columns if c != out] for out in columns), key=inner_error, default=[])

    result = ms.select(ms.Problem(X, y, validation=KFold(3)), ms.strategy("vobs", nested=True), kappa=kappa)
    np.testing.assert_allclose([step.validation_error for step in result.history], errors.mean(axis=0)[::-1])
    size = errors.mean(axis=0).argmin()
    assert result.mask[:-1].sum() == size
    assert result.validation_error == pytest.approx(errors.mean(axis=0).min())
    np.testing.assert_allclose(result.selection_frequency[:-1], kept[:, size].mean(axis=0))


@pytest.mark.parametrize("name", NAMES)
def test_only_the_papers_rule_is_called_optimistic(name):
    problem = ms.Problem(*data(), validation=3)
    own, nested = (ms.select(problem, ms.strategy(name, nested=flag)) for flag in (False, True))
    assert "optimistic" in own.summary()
    assert own.selection_frequency is None
    assert "optimistic" not in nested.summary()
    assert nested.mask[:2].all()


@pytest.mark.parametrize("rule", ["one-se", "first-rise"])
def test_the_other_rules_choose_among_the_nested_errors(rule):
    problem = ms.Problem(*data(columns=12), validation=3)
    path = ms.select(problem, ms.strategy("vobs", nested=True)).history
    best = min(path, key=lambda step: step.score)
    expected = {
        "one-se": [step for step in path if step.score <= best.score + best.standard_error][-1],
        "first-rise": next(step for step, after in pairwise(path) if after.score > step.score),
    }[rule]
    assert np.array_equal(
        ms.select(problem, ms.strategy("vobs", nested=True, choose=rule)).mask, expected.mask
    )


@pytest.mark.parametrize("validation", [4, "loo", ms.Holdout(0.3), KFold(3), TimeSeriesSplit(3)], ids=str)
def test_an_inner_problem_never_sees_the_rows_that_score_it(validation):
    X, y = data()

    def folds(targets):
        problem = ms.Problem(X, targets, validation=validation)
        return list(zip(problem.inner_folds(), problem.outer_folds(), strict=True))

    before = [(inner.evaluate(0.1).error, outer.evaluate(0.1)) for inner, outer in folds(y)]
    n_unseen = 0
    for row in range(0, 45, 4):
        for (error, scored), (inner, outer) in zip(
            before, folds(y + 9 * (np.arange(45) == row)), strict=True
        ):
            if np.allclose(outer.evaluate(0.1).fits[0].weights, scored.fits[0].weights):
                n_unseen += 1
                assert inner.evaluate(0.1).error == pytest.approx(error)
    assert n_unseen


def test_the_folds_searches_are_charged_to_the_budget():
    strategy = ms.strategy("vobs", nested=True)
    result = ms.select(ms.Problem(*data(), validation=3), strategy, max_evaluations=12)
    assert (result.status, result.evaluations) == (ms.Status.BUDGET, 12)


def test_bad_input():
    class Wrong(ms.SelectionStrategy):
        def search(self, problem, run):
            run.record(problem.fit(run.kappa), nested=[problem.evaluate(run.kappa)])

    with pytest.raises(ms.InputError, match="outer_folds"):
        ms.select(ms.Problem(*data(), validation=3), Wrong())
    for name in NAMES:
        with pytest.raises(ms.InputError, match="nested must be True or False"):
            ms.strategy(name, nested="yes")


@pytest.mark.ci
@pytest.mark.parametrize(
    ("name", "options"), [("vobd", {}), ("vobs", {"unit": "input"}), ("mean-field", {"restarts": 0})]
)
def test_nested_strategies_pass_the_kit(name, options):
    check_strategy(ms.strategy(name, nested=True, **options))


@pytest.mark.slow
@pytest.mark.parametrize("n_true", [0, 4])
def test_the_nested_error_is_honest_and_the_papers_is_not(n_true):
    errors = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "nested.py"))["errors"]

    def stated_over_true(strategy):
        stated, true = np.mean([errors(strategy, n_true, seed) for seed in range(30)], axis=0)
        return stated / true

    assert stated_over_true("subset") == pytest.approx(1, abs=0.1)
    assert stated_over_true(ms.strategy("vobs", nested=True)) == pytest.approx(1, abs=0.1)
    assert stated_over_true("vobs") < 0.9


@pytest.mark.parametrize("name", NAMES)
def test_too_few_groups_to_nest_are_refused_before_any_training(name):
    X, y = data()
    problem = ms.Problem(X, y, validation=2, groups=np.arange(len(y)) % 2)
    with pytest.raises(ms.InputError, match="splits each fold's training rows again"):
        ms.strategy(name, nested=True).check(problem)


@pytest.mark.slow
def test_a_nets_folds_stay_in_the_minima_that_were_tuned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    y = 2 * np.tanh(2 * X[:, 0]) + X[:, 1] ** 2 + 0.2 * rng.normal(size=80)
    problem = ms.Problem(X, y, model=ms.MLP(3))
    tuned = ms.select(problem, "lbfgs")
    nested = ms.select(problem, ["lbfgs", ms.strategy("vobs", unit="hidden", nested=True)])
    whole = next(step for step in nested.history if step.strategy == "vobs")
    assert whole.validation_error == pytest.approx(tuned.validation_error, rel=0.01)
