import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import modelsel as ms
from modelsel._search.budget import Budget
from modelsel.testing import check_strategy
from modelsel_meanfield._surrogates import Retrained


def mean_field(**options):
    return ms.strategy("mean-field", **options)


def data(rows=90, columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    return X, X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=rows)


def lowest_over_inputs(problem, kappa):
    subsets = product([False, True], repeat=len(problem.input_groups))
    return min(
        problem.evaluate(kappa, np.array([*each, True])[problem.layout.input]).error for each in subsets
    )


@pytest.mark.ci
@pytest.mark.parametrize(
    "options", [{}, {"retrain": False}, {"unit": "input", "keep": [0]}, {"unit": "hidden"}]
)
def test_it_passes_the_kit(options):
    check_strategy(mean_field(restarts=1, **options))


@pytest.mark.ci
def test_it_finds_the_optimum_more_often_than_greedy_pruning():
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "exhaustive.py"))
    results = benchmark["excesses"]({"ours": "mean-field", "greedy": "vobs"}, range(20), widths=(11, 12))
    ours, greedy = ((np.abs(rows[:, 0]) < 1e-8).sum() for rows in results.values())
    assert ours >= 19
    assert ours > greedy


@pytest.mark.ci
@pytest.mark.parametrize("validation", [ms.Holdout(0.5), 3])
@pytest.mark.parametrize(
    ("loss", "target"),
    [
        ("squared", lambda y: np.column_stack([y, y**2])),
        ("logistic", lambda y: y > 0),
        ("softmax", lambda y: np.digitize(y, [-0.6, 0.6])),
        ("poisson", lambda y: np.round(np.exp(y / 2))),
    ],
)
def test_it_finds_the_best_inputs_under_every_loss(loss, target, validation):
    X, y = data()
    problem = ms.Problem(X, target(y), loss=loss, validation=validation)
    result = ms.select(problem, mean_field(unit="input"), kappa=0.01)
    assert result.validation_error == pytest.approx(lowest_over_inputs(problem, 0.01))


@pytest.mark.parametrize("retrain", [True, False])
def test_every_step_is_a_new_subset_really_retrained(retrain):
    X, y = data()
    problem = ms.Problem(X, y > 0, loss="logistic")
    result = ms.select(problem, mean_field(retrain=retrain))
    assert result.history[0].mask.all()
    assert len({step.mask.tobytes() for step in result.history}) == len(result.history) > 1
    for step in result.history:
        assert step.score == pytest.approx(problem.evaluate(step.kappa, step.mask).error)


def test_a_removed_column_comes_back():
    problem = ms.Problem(*data())
    result = ms.select(problem, "mean-field", kappa=0.01, mask=np.arange(6) > 1)
    assert result.mask[:2].all()
    assert result.validation_error == pytest.approx(lowest_over_inputs(problem, 0.01))


def test_an_input_keeps_only_the_weights_that_it_started_with():
    X, y = data()
    problem = ms.Problem(X, np.column_stack([y, y]))
    result = ms.select(problem, mean_field(unit="input"), mask=np.arange(12) != 1)
    assert result.mask[0]
    assert not any(step.mask[1] for step in result.history)


@pytest.mark.parametrize("unit", ["weight", "input", "hidden"])
def test_a_net_gets_smaller_and_better_with_no_dead_units(unit):
    X, y = data(rows=60, columns=4)
    problem = ms.Problem(X, y, ms.MLP((3,)), validation=ms.Holdout(0.5))
    result = ms.select(problem, mean_field(unit=unit, keep=[3], restarts=2), kappa=1e-4)
    layout = problem.layout
    assert result.validation_error < result.history[0].score
    assert not result.mask.all()
    for step in result.history:
        assert step.mask[layout.input == 3].any()
        assert set(layout.unit[step.mask & (layout.input >= 0)]) == set(layout.source[step.mask]) - {-1}


@pytest.mark.parametrize(
    "chain",
    [["conjugate-gradient", "mean-field"], ["mean-field", "conjugate-gradient"], ["vobs", "mean-field"]],
)
def test_a_chain_is_no_worse_than_its_first_strategy(chain):
    problem = ms.Problem(*data(), regularizer=ms.WeightDecay("input"))
    result = ms.select(problem, chain)
    assert {step.strategy for step in result.history} == set(chain)
    assert result.validation_error <= ms.select(problem, chain[0]).validation_error * (1 + 1e-8)


def test_the_deadline_ends_an_annealing_between_evaluations(monkeypatch):
    sweeps = []
    gaps = Retrained.gaps
    monkeypatch.setattr(Retrained, "gaps", lambda *given: sweeps.append(1) or gaps(*given))
    monkeypatch.setattr(Budget, "expired", property(lambda _: bool(sweeps)))
    X = np.random.default_rng(0).normal(size=(40, 6))
    assert ms.select(ms.Problem(X, X[:, 0] + X[:, 1] ** 2), "mean-field").status is ms.Status.BUDGET
    assert len(sweeps) == 1


@pytest.mark.parametrize("retrain", [True, False])
@pytest.mark.parametrize("extra", [lambda X: X[:, 0], lambda X: 0 * X[:, 0], lambda X: 0 * X[:, 0] + 0.7])
def test_a_twin_or_constant_column_without_decay_changes_nothing(extra, retrain):
    X, y = data()
    wider = np.column_stack([X, extra(X)])
    plain, result = (
        ms.select(ms.Problem(each, y), mean_field(retrain=retrain), kappa=0) for each in (X, wider)
    )
    assert result.mask.sum() == plain.mask.sum()
    assert result.predict(wider) == pytest.approx(plain.predict(X))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_offsets_and_units_change_nothing(loss):
    X, y = data(columns=8)
    y = y if loss == "squared" else y > 0
    plain, moved = (
        ms.select(ms.Problem(each, y, loss=loss), "mean-field", kappa=0)
        for each in (X, (X + 1e8) * np.logspace(-6, 6, 8))
    )
    assert moved.mask.tolist() == plain.mask.tolist()


@pytest.mark.parametrize("retrain", [True, False])
def test_a_constant_target_leaves_only_the_bias(retrain):
    X, _ = data()
    result = ms.select(ms.Problem(X, np.full(len(X), 3.0)), mean_field(retrain=retrain))
    assert result.status is ms.Status.CONVERGED
    assert result.mask.sum() == 1
    assert result.predict(X) == pytest.approx(3)


@pytest.mark.ci
@pytest.mark.parametrize("columns", [5, 30])
def test_without_noise_it_keeps_exactly_the_true_columns(columns):
    X, _ = data(rows=25, columns=columns)
    result = ms.select(ms.Problem(X, X[:, 0] - X[:, 1]), "mean-field", kappa=0)
    assert np.flatnonzero(result.mask[:-1]).tolist() == [0, 1]


def test_a_noise_column_in_keep_is_in_every_mask():
    problem = ms.Problem(*data())
    dropped = np.flatnonzero(~ms.select(problem, "mean-field").mask)[0]
    result = ms.select(problem, mean_field(keep=[dropped]))
    assert all(step.mask[dropped] for step in result.history)


def test_with_every_column_in_keep_the_start_is_the_result():
    result = ms.select(ms.Problem(*data()), mean_field(keep=range(5)))
    assert result.mask.all()
    assert result.evaluations == 1


@pytest.mark.parametrize(
    "options", [{"unit": "layer"}, {"retrain": "no"}, {"restarts": -1}, {"restarts": 1.5}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ms.InputError, match=next(iter(options))):
        mean_field(**options)


@pytest.mark.parametrize("options", [{"unit": "hidden"}, {"keep": [5]}, {"keep": "age"}])
def test_nonsense_is_refused_before_any_training(options):
    chain, steps = ["conjugate-gradient", mean_field(**options)], []
    with pytest.raises(ms.InputError, match=next(iter(options))):
        ms.select(ms.Problem(*data()), chain, callback=steps.append)
    assert steps == []
