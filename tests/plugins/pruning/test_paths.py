from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

import modelsel as ms
from modelsel import testing

NAMES = ["vobd", "vobs", "obd", "obs"]
rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
SIGNAL = 1.5 * X[:, 0] - X[:, 1]
NOISY = SIGNAL + 0.7 * rng.normal(size=90)
TARGETS = {
    "squared": NOISY,
    "logistic": NOISY > 0,
    "softmax": np.digitize(NOISY, [-1, 1]),
    "poisson": rng.poisson(np.exp(SIGNAL / 2)),
}


def inputs_of(problem, mask):
    return sorted(set(problem.layout.input[mask].tolist()) - {-1})


@pytest.mark.ci
@pytest.mark.parametrize("name", NAMES)
def test_the_kit_passes(name):
    testing.check_strategy(ms.strategy(name))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("loss", TARGETS)
@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP((2,))], ids=["linear", "net"])
def test_the_path_ends_at_the_bias_and_the_true_inputs_go_last(name, loss, model):
    problem = ms.Problem(X, TARGETS[loss], model, loss=loss, validation=3)
    result = ms.select(problem, ms.strategy(name, unit="input"), kappa=0.01)
    assert [len(inputs_of(problem, step.mask)) for step in result.history] == [4, 3, 2, 1, 0]
    assert inputs_of(problem, result.history[2].mask) == [0, 1]
    assert (result.history[-1].mask == ~problem.layout.penalized).all()
    assert not result.weights[~result.mask].any()


@pytest.mark.parametrize("unit", ["weight", "hidden"])
@pytest.mark.parametrize("fraction", [0, 0.3])
def test_a_hidden_unit_is_whole_or_gone_and_a_kept_column_is_always_read(unit, fraction):
    problem = ms.Problem(X, NOISY, ms.MLP((4, 3)), validation=ms.Holdout())
    strategy = ms.strategy("vobd", unit=unit, keep=[3], fraction=fraction)
    history = ms.select(problem, strategy, kappa=0.01).history
    assert history[-1].mask.sum() < problem.n_weights / 2
    for step in history:
        assert 3 in inputs_of(problem, step.mask)
        first, second, last = np.split(step.mask, [20, 35])
        layers = first.reshape(5, 4), second.reshape(5, 3), last.reshape(4, 1)
        for before, after in pairwise(layers):
            assert (before[:-1].any(axis=0) == after[:-1].any(axis=1)).all()
            assert (before[-1] <= before[:-1].any(axis=0)).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_noise_column_in_keep_is_in_every_mask(name):
    history = ms.select(ms.Problem(X, NOISY), ms.strategy(name, keep=3)).history
    assert all(step.mask[3] for step in history)
    assert history[-1].mask.tolist() == [False, False, False, True, True]


def test_a_fraction_goes_at_a_time_along_the_same_path():
    problem = ms.Problem(np.hstack([X, np.random.default_rng(1).normal(size=(90, 12))]), NOISY)
    single = ms.select(problem, "vobs").history
    halves = ms.select(problem, ms.strategy("vobs", fraction=0.5)).history
    assert [step.mask.sum() - 1 for step in halves] == [16, 8, 4, 2, 1, 0]
    assert all((step.mask == single[17 - step.mask.sum()].mask).all() for step in halves)


def test_one_se_takes_the_smallest_model_within_a_standard_error():
    rows = np.arange(90)
    wide = np.hstack([X, np.random.default_rng(1).normal(size=(90, 12))])
    problem = ms.Problem(wide, NOISY, validation=[(rows[:45], rows[45:])])
    best = ms.select(problem, "vobs")
    (fit,) = problem.evaluate(best.kappa, best.mask).fits
    losses = (wide[45:] @ fit.weights[:-1] + fit.weights[-1] - NOISY[45:]) ** 2
    error = losses.std(ddof=1) / np.sqrt(45)
    assert problem.evaluate(best.kappa, best.mask).standard_error == pytest.approx(error)
    sizes = [step.mask.sum() for step in best.history if step.score <= losses.mean() + error]
    assert ms.select(problem, ms.strategy("vobs", choose="one-se")).mask.sum() == min(sizes) < best.mask.sum()


@pytest.mark.parametrize("name", NAMES)
def test_first_rise_ends_the_path_there_and_takes_the_model_before(name):
    missed_the_best = []
    for seed in range(8):
        draw = np.random.default_rng(seed)
        collinear = draw.normal(size=(30, 6)) + 5 * draw.normal(size=(30, 1))
        problem = ms.Problem(collinear, collinear[:, 0] + draw.normal(size=30), validation=ms.Holdout(0.5))
        whole = ms.select(problem, name, kappa=0)
        scores = [step.score for step in whole.history]
        rise = np.flatnonzero(np.diff(scores) > 0)[0] + 1
        result = ms.select(problem, ms.strategy(name, choose="first-rise"), kappa=0)
        assert [step.score for step in result.history] == pytest.approx(scores[: rise + 1])
        assert (result.mask == whole.history[rise - 1].mask).all()
        assert result.status is ms.Status.CONVERGED
        missed_the_best.append((result.mask != whole.mask).any())
    assert any(missed_the_best) or name.endswith("obs")  # with surgery, a path seldom falls again


@pytest.mark.parametrize(("name", "validation"), [*((name, 3) for name in NAMES), ("vobs", "loo")])
def test_rounding_is_no_rise(name, validation):
    wide = np.hstack([X, np.random.default_rng(1).normal(size=(90, 8))])
    problem, strategy = (
        ms.Problem(wide, SIGNAL, validation=validation),
        ms.strategy(name, choose="first-rise"),
    )
    assert np.flatnonzero(ms.select(problem, strategy, kappa=0).mask[:-1]).tolist() == [0, 1]


def test_one_se_needs_a_validation_error():
    with pytest.raises(ms.InputError, match="'best' or 'first-rise', not 'one-se'"):
        ms.strategy("obd", choose="one-se")


def test_the_classic_pruners_score_by_the_final_prediction_error():
    result = ms.select(ms.Problem(X, NOISY), "obs", kappa=0)
    for step in result.history:
        design = np.column_stack([X, np.ones(90)])[:, step.mask]
        squares, size = np.linalg.lstsq(design, NOISY)[1][0], design.shape[1]
        assert step.score == pytest.approx(squares / 90 * (90 + size) / (90 - size))
        assert step.validation_error is None


@pytest.mark.parametrize("name", NAMES)
def test_a_constant_target_leaves_the_bias(name):
    result = ms.select(ms.Problem(X, np.full(90, 3)), name)
    assert result.mask.sum() == 1
    assert result.predict(X) == pytest.approx(3)


@pytest.mark.parametrize("name", NAMES)
def test_more_columns_than_rows_without_decay_give_a_model(name):
    wide = np.random.default_rng(2).normal(size=(12, 20))
    result = ms.select(ms.Problem(wide, wide[:, 0], validation=3), ms.strategy(name, fraction=0.3), kappa=0)
    assert np.isfinite(result.predict(wide)).all()
    assert result.history[-1].mask.sum() == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"unit": "hidden"}, "needs hidden units"),
        ({"unit": "column"}, "unit must be"),
        ({"keep": [4]}, "from 0 to 3"),
        ({"keep": "age"}, "by number"),
        ({"fraction": 1}, "fraction must"),
        ({"choose": "last"}, "choose must"),
    ],
)
def test_nonsense_is_refused_before_any_training(options, cause):
    steps = []
    with pytest.raises(ms.InputError, match=cause):
        ms.select(ms.Problem(X, NOISY), ["lbfgs", ms.strategy("vobs", **options)], callback=steps.append)
    assert not steps


def test_tuning_after_pruning_keeps_the_mask():
    problem = ms.Problem(X, NOISY, regularizer=ms.WeightDecay("input"))
    pruned, both = ms.select(problem, "obs"), ms.select(problem, ["obs", "conjugate-gradient"])
    assert (both.mask == pruned.mask).all()
    assert both.validation_error < pruned.validation_error


@pytest.mark.ci
def test_friedmans_five_inputs_are_found():
    problem = ms.Problem(*make_friedman1(200, noise=1, random_state=0), ms.MLP((5,)), ms.WeightDecay("input"))
    result = ms.select(problem, ["conjugate-gradient", ms.strategy("vobs", unit="input")])
    assert inputs_of(problem, result.mask) == [0, 1, 2, 3, 4]


@pytest.fixture
def frame():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"size": X[:, 0], "town": rng.choice(list("abc"), 90), "noise": X[:, 2]})
    table["colour"] = rng.choice(["red", "green", "blue"], 90)
    return table, 2 * X[:, 0] + 3 * (table["town"] == "a") + 0.3 * rng.normal(size=90)


def test_estimators_prune_whole_columns(frame):
    strategy = ms.strategy("vobs", choose="one-se", keep=["noise"])
    model = ms.AdaptiveRegressor(ms.Linear(), strategy=strategy, random_state=0).fit(*frame)
    assert model.kept_.to_dict() == {"size": True, "town": True, "noise": True, "colour": False}
    assert [step.mask.sum() for step in model.results_[0].history] in ([9, 6, 3, 2], [9, 6, 5, 2])
    assert "size, town, noise" in model.summary()
