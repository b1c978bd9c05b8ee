from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import RidgeCV

import modelsel as ms

LOSSES = ["squared", "logistic", "softmax", "poisson"]


def table(seed, n_rows, n_columns, loss="squared", n_outputs=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=n_columns)
    signal = X[:, :n_outputs] - X[:, :n_outputs].mean() + rng.normal(size=(n_rows, n_outputs))
    rank = signal[:, 0].argsort().argsort()
    counts = rng.poisson(np.exp(signal[:, 0] / 2))
    y = {"squared": signal, "logistic": 2 * rank // n_rows, "softmax": 3 * rank // n_rows, "poisson": counts}
    return X, y[loss], rng.uniform(0.3, 2, n_rows)


def by_refits(X, y, weights, kappa, mask=None, **options):
    """Without a row, the others keep their shares, so kappa grows against them."""
    rows, error = np.arange(len(X)), 0.0
    for row, share in enumerate(weights / weights.sum()):
        problem = ms.Problem(X, y, validation=[(rows != row, [row])], sample_weight=weights, **options)
        error += share * problem.evaluate(np.divide(kappa, 1 - share), mask).error
    return error


def log_slopes(error, kappa, step=1e-4):
    moves = np.exp(step * np.eye(len(kappa)))
    return [(error(kappa * move) - error(kappa / move)) / (2 * step) for move in moves]


@st.composite
def cases(draw, losses):
    loss, n_columns = draw(st.sampled_from(losses)), draw(st.sampled_from([2, 4, 9, 14]))
    n_outputs = draw(st.integers(1, 2)) if loss == "squared" else 1
    seed = draw(st.integers(0, 999))
    X, y, weights = table(seed, 10, n_columns, loss, n_outputs)
    size = n_columns * (3 if loss == "softmax" else n_outputs)
    differences = np.diff(np.eye(size), axis=0)
    regularizers = [
        ms.WeightDecay(np.arange(n_columns) % 2),
        ms.Quadratic([np.eye(size), differences.T @ differences]),
    ]
    options = {
        "model": ms.Linear(draw(st.booleans())),
        "regularizer": draw(st.sampled_from(regularizers)),
        "loss": loss,
    }
    problem = ms.Problem(X, y, validation="loo", sample_weight=weights, **options)
    kappa = np.array(draw(st.lists(st.floats(0.01, 3), min_size=2, max_size=2)))
    mask = np.arange(problem.n_weights) != draw(st.integers(-1, size - 1))
    return problem, kappa, mask, lambda kappa: by_refits(X, y, weights, kappa, mask, **options)


@given(cases(["squared"]))
def test_least_squares_agrees_with_refits(case):
    problem, kappa, mask, refitted = case
    evaluation = problem.evaluate(kappa, mask)
    assert evaluation.error == pytest.approx(refitted(kappa), rel=1e-9)
    assert kappa * evaluation.gradient == pytest.approx(log_slopes(refitted, kappa), rel=1e-6, abs=1e-8)


@settings(max_examples=40)
@given(cases(LOSSES[1:]))
def test_the_gradient_of_the_newton_step_is_exact(case):
    problem, kappa, mask, _ = case
    slopes = log_slopes(lambda kappa: problem.evaluate(kappa, mask).error, kappa)
    assert kappa * problem.evaluate(kappa, mask).gradient == pytest.approx(slopes, rel=1e-5, abs=1e-7)


@pytest.mark.ci
@settings(max_examples=6)
@given(st.sampled_from(LOSSES[1:]), st.integers(0, 999))
def test_the_newton_step_is_near_refits_on_tall_data(loss, seed):
    X, y, weights = table(seed, 80, 3, loss)
    evaluation = ms.Problem(X, y, loss=loss, validation="loo", sample_weight=weights).evaluate(0.05)
    training, refitted = evaluation.fits[0].training_error, by_refits(X, y, weights, 0.05, loss=loss)
    assert evaluation.error - training == pytest.approx(refitted - training, rel=0.1)
    slope = log_slopes(lambda kappa: by_refits(X, y, weights, kappa, loss=loss), np.array([0.05]))
    assert 0.05 * evaluation.gradient == pytest.approx(slope, abs=0.005 * refitted)


@pytest.mark.parametrize("shape", [(12, 4), (6, 10), (6, 5)])
@pytest.mark.parametrize("kappa", [1e-12, 1e-9, 1e-6])
@pytest.mark.parametrize("bias", [True, False])
def test_noise_free_data_with_hardly_any_decay(shape, kappa, bias):
    X = np.random.default_rng(0).normal(size=shape)
    y, errors = X @ np.arange(shape[1]), []
    for row in range(len(X)):
        x_mean, y_mean = (bias * np.delete(each, row, axis=0).mean(axis=0) for each in (X, y))
        u, s, vt = np.linalg.svd(np.delete(X, row, axis=0) - x_mean, full_matrices=False)
        weights = vt.T @ ((s > 1e-12) * s / (s**2 + len(X) * kappa) * (u.T @ (np.delete(y, row) - y_mean)))
        errors.append((X[row] - x_mean) @ weights + y_mean - y[row])
    error = ms.Problem(X, y, ms.Linear(bias), validation="loo").evaluate(kappa).error
    assert error == pytest.approx(np.mean(np.square(errors)), rel=2e-3, abs=0)


def test_a_row_that_alone_decides_a_weight_at_no_decay():
    X, y, weights = table(0, 15, 3)
    X[:, 2] = np.arange(15) == 0
    error = ms.Problem(X, y, validation="loo", sample_weight=weights).evaluate(0).error
    assert error == pytest.approx(by_refits(X, y, weights, 0), rel=1e-5)


def test_tuning_finds_scikit_learns_alpha():
    X, y, _ = table(0, 40, 15)
    peer = RidgeCV(np.geomspace(1, 1000, 2000)).fit(X + 1e6, y)
    result = ms.select(ms.Problem(X + 1e6, y, validation="loo"), "conjugate-gradient")
    assert (40 * result.kappa[0], result.validation_error) == pytest.approx(
        (peer.alpha_, -peer.best_score_), rel=0.01
    )


@given(cases(["squared"]), st.integers(1, 2))
def test_flips_predict_the_error_of_each_nearby_mask(case, size):
    problem, kappa, mask, _ = case
    sets = list(combinations(np.flatnonzero(problem.layout.penalized), size))[:30]
    real = [problem.evaluate(kappa, mask ^ np.isin(np.arange(len(mask)), each)).error for each in sets]
    assert problem.evaluate(kappa, mask).errors_after_flips(sets) == pytest.approx(real, rel=1e-6)


@pytest.mark.parametrize("name", ["vobd", "vobs"])
def test_pruning_is_backward_elimination(name):
    problem = ms.Problem(*table(1, 30, 6)[:2], validation="loo")
    path = [step.mask for step in ms.select(problem, name, kappa=0.01).history]
    for number, mask in enumerate(path[:-1]):
        smaller = [mask & (np.arange(7) != gone) for gone in np.flatnonzero(mask[:6])]
        assert (path[number + 1] == min(smaller, key=lambda each: problem.evaluate(0.01, each).error)).all()


@pytest.mark.ci
@pytest.mark.parametrize("loss", LOSSES)
def test_mean_field_finds_the_best_subset(loss):
    X, y, _ = table(2, 60, 6, loss)
    problem = ms.Problem(X @ np.triu(np.ones((6, 6))).T, y, loss=loss, validation="loo")
    masks = [np.repeat([*kept, True], problem.n_outputs) for kept in product([False, True], repeat=6)]
    result = ms.select(problem, ms.strategy("mean-field", unit="input", restarts=3), kappa=0.01)
    assert result.validation_error == pytest.approx(min(problem.evaluate(0.01, mask).error for mask in masks))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": np.arange(8) // 2}, "would split groups"),
        ({"model": "mlp"}, "linear in its weights"),
        ({"loss": "softmax"}, "class 2"),
    ],
)
def test_what_it_cannot_do_is_refused(options, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.Problem(np.eye(8), [0, 0, 0, 0, 1, 1, 1, 2], validation="loo", **options)
