import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import modelsel as ms

WITHOUT_SECOND = [True, False, True, True, True]


def test_the_lowest_error_wins_and_is_retrained_on_all_rows(data, problem, grid):
    values = [100, 0.05, 10]
    result = ms.select(problem, grid(*values))
    errors = [problem.evaluate(value).error for value in values]
    ridge = Ridge(alpha=40 * 0.05).fit(*data)
    assert_array_equal(result.kappa, [0.05])
    assert result.validation_error == min(errors)
    assert_allclose(result.weights, [*ridge.coef_, ridge.intercept_])
    assert (result.status, result.evaluations) == (ms.Status.CONVERGED, 3)


@pytest.mark.parametrize(("scores", "winner"), [((3, -1, 2), 10), ((np.nan, 5, 4), 100), ((1, 1, 1), 0.1)])
def test_scores_overrule_the_validation_error(problem, scripted, scores, winner):
    def search(problem, run):
        for kappa, score in zip((0.1, 10, 100), scores, strict=True):
            run.record(problem.evaluate(kappa), score)

    result = ms.select(problem, scripted(search))
    assert_array_equal(result.kappa, [winner])
    assert result.validation_error == problem.evaluate(winner).error


def test_a_chosen_step_overrules_the_scores(problem, scripted):
    def search(problem, run):
        run.choose(run.record(problem.evaluate(100)))
        run.record(problem.evaluate(0.1))

    assert_array_equal(ms.select(problem, scripted(search)).kappa, [100])


def test_a_search_among_fits_still_states_a_validation_error(problem, scripted):
    def search(problem, run):
        for kappa in (1, 0.1):
            fit = problem.fit(kappa)
            run.record(fit, fit.training_error)

    result = ms.select(problem, scripted(search))
    assert [step.validation_error for step in result.history] == [None, None]
    assert result.validation_error == pytest.approx(problem.evaluate(0.1).error)
    assert result.evaluations == 2


def test_a_run_starts_from_the_given_kappa_and_mask(problem, scripted):
    def search(problem, run):
        assert run.start is None
        run.record(problem.evaluate(run.kappa, run.mask))

    default = ms.select(problem, scripted(search))
    assert_array_equal(default.kappa, problem.default_kappa)
    assert default.mask.all()
    given = ms.select(problem, scripted(search), kappa=2, mask=WITHOUT_SECOND)
    assert_array_equal(given.kappa, [2])
    assert_array_equal(given.mask, WITHOUT_SECOND)
    assert_array_equal(given.weights != 0, WITHOUT_SECOND)


def test_each_strategy_of_a_chain_starts_from_the_choice_before(problem, scripted):
    def prune(problem, run):
        run.record(problem.evaluate(0.1, WITHOUT_SECOND), score=-5)
        run.record(problem.evaluate(7))

    def double(problem, run):
        assert_array_equal(run.start.kappa, [0.1])
        run.record(problem.evaluate(2 * run.kappa, run.mask, run.start))

    result = ms.select(problem, [scripted(prune), scripted(double)])
    assert_array_equal(result.kappa, [0.2])  # the first strategy's lower score does not compete
    assert_array_equal(result.mask, WITHOUT_SECOND)
    assert len(result.history) == result.evaluations == 3


def test_a_chain_goes_on_after_a_stall_and_reports_it(problem, scripted):
    def stall(problem, run):
        run.record(problem.evaluate(5))
        return ms.Status.STALLED

    result = ms.select(problem, [scripted(stall), "lbfgs"])
    assert result.status is ms.Status.STALLED
    assert (result.history[0].strategy, result.history[-1].strategy) == ("Scripted", "lbfgs")


def test_a_strategy_refuses_a_problem_before_any_training(problem):
    class Refusing(ms.SelectionStrategy):
        def check(self, problem):
            raise ms.InputError("needs a net")

        def search(self, problem, run):
            pytest.fail("searched")

    steps = []
    with pytest.raises(ms.InputError, match="needs a net"):
        ms.select(problem, ["lbfgs", Refusing()], callback=steps.append)
    assert not steps


def test_the_seed_fixes_folds_weights_and_random_numbers(data, scripted):
    def draw(problem, run):
        run.record(problem.evaluate(run.rng.uniform(0.1, 0.2)))

    def make(seed):
        return ms.Problem(*data, model=ms.MLP(hidden=(2,)), validation=2, seed=seed)

    chain, used = [scripted(draw), ms.strategy("lbfgs", max_steps=3)], make(1)
    first, again, fresh, other = (ms.select(problem, chain) for problem in (used, used, make(1), make(2)))
    assert_array_equal(first.weights, again.weights)
    assert_array_equal(first.weights, fresh.weights)
    assert first.history[0].kappa != other.history[0].kappa


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("problem", "table.csv"),
        ("strategy", []),
        ("strategy", None),
        ("strategy", ["lbfgs", 3]),
        ("kappa", [1, 2]),
        ("kappa", np.nan),
        ("mask", [True]),
        ("mask", [True, True, True, True, False]),
        ("max_seconds", -1),
        ("max_seconds", np.nan),
        ("max_seconds", "3"),
        ("max_evaluations", 0),
        ("max_evaluations", 2.5),
        ("callback", True),
    ],
)
def test_a_bad_argument_is_named(problem, argument, value):
    with pytest.raises(ms.InputError, match=f"^{argument} "):
        ms.select(**{"problem": problem, "strategy": "lbfgs", argument: value})


@pytest.mark.parametrize(
    ("search", "error", "message"),
    [
        (lambda problem, run: run.record(0.5), ms.InputError, "candidate"),
        (lambda problem, run: run.record(problem.fit(1)), ms.InputError, "score must be given"),
        (lambda problem, run: run.record(problem.fit(1), "low"), ms.InputError, "score must be a number"),
        (lambda problem, run: run.choose(problem.evaluate(1)), ms.InputError, "step"),
        (lambda problem, run: run.record(problem.evaluate(1)), ms.PluginError, "must return a Status"),
        (lambda problem, run: None, ms.PluginError, "without recording"),
        (lambda problem, run: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_faulty_strategy_is_told_its_fault(problem, scripted, search, error, message):
    with pytest.raises(error, match=message):
        ms.select(problem, scripted(search))
