import numpy as np
import pytest
from modelsel_example import Huber, Neighbours, Optuna, RadialBasis, WeightElimination

import modelsel as ms

PARTS = {"model": "radial-basis", "regularizer": "weight-elimination", "loss": "huber"}
REFUSALS = {("evidence", "regularizer"), ("subset", "model"), ("subset", "regularizer")}
BUDGETS = {"subset": None}  # it starts from no inputs, so it must walk its whole path


@pytest.fixture
def problem_with(curved, sparse):
    def make(*kinds):
        X, y = curved if "model" in kinds else sparse[:2]
        return ms.Problem(X, y, validation=ms.Holdout(0.5), **{kind: PARTS[kind] for kind in kinds})

    return make


def test_names_lead_to_the_classes(problem_with):
    problem = problem_with(*PARTS)
    assert (problem.model, problem.regularizer, problem.loss) == (RadialBasis(), WeightElimination(), Huber())
    assert ms.strategy("optuna", trials=3) == Optuna(trials=3)


@pytest.mark.parametrize("kinds", [["model"], ["regularizer"], ["loss"], list(PARTS)], ids="+".join)
def test_the_gradient_of_the_validation_error_matches_finite_differences(problem_with, kinds):
    problem, step = problem_with(*kinds), 1e-4
    at = problem.evaluate(problem.default_kappa)

    def error(shift):
        return problem.evaluate(at.kappa * np.exp(shift), start=at).error

    slopes = [(error(shift) - error(-shift)) / (2 * step) for shift in step * np.eye(problem.n_kappa)]
    assert np.abs(slopes).min() > 1e-6
    np.testing.assert_allclose(at.gradient * at.kappa, slopes, rtol=1e-3)


def test_stability_finds_the_true_inputs_or_refuses(problem_with):
    """Alone among the strategies, it does not aim at a low error."""
    for kind in ("regularizer", "loss"):
        assert np.flatnonzero(ms.select(problem_with(kind), "stability").mask).tolist() == [0, 1, 10]
    with pytest.raises(ms.InputError, match="linear in its weights"):
        ms.select(problem_with("model"), "stability")


@pytest.mark.parametrize("kind", PARTS)
@pytest.mark.parametrize("name", [name for name in ms.strategies() if name != "stability"])
def test_each_strategy_improves_on_a_poor_start_or_refuses(problem_with, name, kind):
    problem = problem_with(kind)
    if (name, kind) in REFUSALS:
        with pytest.raises(ms.InputError):
            ms.strategy(name).check(problem)
        return
    kappa = problem.default_kappa.copy()
    kappa[0] /= 10  # the strength
    result = ms.select(problem, name, kappa=kappa, max_evaluations=BUDGETS.get(name, 15))
    assert result.validation_error < problem.evaluate(kappa).error
    assert not result.weights[~result.mask].any()


def test_a_kappa_of_zero_is_no_penalty(sparse):
    X, y, _ = sparse
    weights = ms.Problem(X, y, regularizer="weight-elimination").fit(0).weights
    np.testing.assert_allclose(weights, np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("made_by", "option", "value"),
    [
        (Huber, "delta", 0),
        (WeightElimination, "w0", "a"),
        (RadialBasis, "units", 2.5),
        (Optuna, "trials", 0),
        (Neighbours, "size", 0),
    ],
)
def test_a_bad_option_is_named(made_by, option, value):
    with pytest.raises(ms.InputError, match=f"^{option} must be"):
        made_by(**{option: value})
