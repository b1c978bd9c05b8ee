"""Many targets with decays of their own, against a closed form for each target and against finite differences."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import LeaveOneGroupOut

import modelsel as ms
from modelsel import testing
from modelsel._solvers.banded import system

TALL, WIDE = (70, (12, 1, 20, 1)), (24, (5, 40, 30, 1))


@pytest.fixture(params=["factors", "iteration"])
def either_way(request, monkeypatch):
    if request.param == "iteration":
        monkeypatch.setattr(system, "_LITTLE_WORK", 0)


def draw(n_rows, sizes, n_targets=7, seed=0, noise=1.0):
    """The bands share a factor, and the targets have unlike scales."""
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    labels = rng.permutation(labels)
    X = 3 + rng.normal(size=(n_rows, len(labels))) + rng.normal(size=(n_rows, 1))
    slopes = rng.normal(size=(len(labels), n_targets)) * rng.exponential(0.3, (len(sizes), n_targets))[labels]
    y = (X @ slopes + noise * rng.normal(size=(n_rows, n_targets))) * np.geomspace(0.01, 100, n_targets)
    kappa = np.exp(2 * rng.normal(size=(len(sizes), n_targets)))
    return X, y, [list(dict.fromkeys(labels)).index(each) for each in labels], kappa


def problem_of(X, y, labels, **options):
    return ms.Problem(X, y, regularizer=ms.WeightDecay(labels, per_output=True), **options)


def closed_form(X, y, decays, weights=None, bias=True):
    """Give one target's weights, and the diagonal of the matrix that counts those which the data determine."""
    Z = np.column_stack([X, np.ones(len(X))]) if bias else X
    weighted = Z.T * (np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum())
    hessian = weighted @ Z + np.diag(np.append(decays, [0] * bias))
    return np.linalg.solve(hessian, weighted @ y), np.linalg.solve(hessian, weighted @ Z).diagonal()


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("max_memory", [4e9, 1.1e5])
def test_each_target_gets_its_own_ridge_regression(shape, bias, max_memory):
    (X, y, labels, kappa), weights = draw(*shape), np.arange(shape[0]) % 4 * 1.0
    X[:, 0], offset = 0.1, np.sin(np.arange(shape[0]))
    options = {"model": ms.Linear(bias), "sample_weight": weights, "offset": offset, "max_memory": max_memory}
    problem = problem_of(X, y, labels, **options)
    assert (len(problem.output_batches()) > 1) == (max_memory < 1e9)
    fit = problem.fit(kappa.ravel())
    found, errors, penalties = fit.weights.reshape(-1, 7), fit.by_output.errors, fit.by_output.penalties
    for target in range(7):
        expected = closed_form(X, y[:, target] - offset, kappa[labels, target], weights, bias)[0]
        assert found[:, target] == pytest.approx(expected, abs=1e-6 * np.abs(expected).max())
        slopes = expected[: len(labels)]
        residuals = y[:, target] - offset - X @ slopes - bias * expected[-1]
        assert errors[target] == pytest.approx(np.average(residuals**2, weights=weights), rel=1e-4)
        assert penalties[:, target] == pytest.approx(
            kappa[:, target] * np.bincount(labels, slopes**2), rel=1e-3
        )


@given(st.integers(0, 1000), st.integers(-9, 9), st.booleans())
def test_decays_of_any_size_give_the_same_predictions(seed, power, is_wide):
    X, y, labels, kappa = draw(*(WIDE if is_wide else TALL), n_targets=2, seed=seed)
    kappa[0] *= 10.0**power
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(system, "_LITTLE_WORK", 0)
        found = problem_of(X, y, labels, validation=None).fit(kappa.ravel()).weights.reshape(-1, 2)
    for target in range(2):
        single = ms.Problem(X, y[:, target], regularizer=ms.WeightDecay(labels), validation=None)
        gaps = X @ (excess := found[:, target] - single.fit(kappa[:, target]).weights)[:-1] + excess[-1]
        assert np.abs(gaps).max() < 1e-5 * y[:, target].std()


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_errors_and_gradients_are_those_of_each_target_alone(shape):
    X, y, labels, kappa = draw(*shape)
    runs = {"validation": LeaveOneGroupOut(), "groups": np.arange(len(X)) * 3 // len(X)}
    evaluation = problem_of(X, y, labels, **runs).evaluate(kappa.ravel())
    alone = [
        ms.Problem(X, y[:, at], regularizer=ms.WeightDecay(labels), **runs).evaluate(kappa[:, at])
        for at in range(7)
    ]
    assert evaluation.output_errors == pytest.approx([each.error for each in alone])
    for found, each in zip(evaluation.gradient.reshape(-1, 7).T, alone, strict=True):
        assert found == pytest.approx(each.gradient, abs=1e-5 * np.abs(each.gradient).max())
    assert evaluation.sample_weight_gradient == pytest.approx(
        sum(each.sample_weight_gradient for each in alone), 1e-4
    )


@pytest.mark.usefixtures("either_way")
def test_the_curvature_solves_outside_the_span_of_the_rows_too():
    X, y, labels, kappa = draw(*WIDE, n_targets=2)
    curvature = problem_of(X, y, labels).fit(kappa.ravel()).curvature
    vector, dense = np.random.default_rng(0).normal(size=77 * 2), curvature.dense()
    assert curvature.solve(vector) == pytest.approx(np.linalg.solve(dense, vector), abs=1e-5)
    assert curvature.log_determinant() == pytest.approx(np.linalg.slogdet(dense)[1])


@pytest.mark.usefixtures("either_way")
def test_the_determined_weights_are_counted_without_bias():
    X, y, labels, kappa = draw(*TALL, n_targets=64)
    fit = problem_of(X, y, labels).fit(kappa[:, 0].repeat(64))
    expected = np.bincount(labels, closed_form(X, y[:, 0], kappa[labels, 0])[1][:-1])
    assert fit.by_output.determined.mean(axis=1) == pytest.approx(expected, abs=0.12)
    assert fit.effective_parameters == pytest.approx(64 * (expected.sum() + 1), abs=3 * np.sqrt(2 * 64))
    assert fit.by_output.freedom.mean() == pytest.approx(69 - expected.sum(), abs=0.5)


@pytest.mark.parametrize("strategy", ["evidence", "newton"])
def test_a_search_finds_what_it_finds_for_each_target_alone(strategy):
    X, y, labels, _ = draw(120, (15, 15, 15), n_targets=4)
    result = ms.select(problem_of(X, y, labels), strategy)
    assert result.status is ms.Status.CONVERGED
    for target, kappa in enumerate(result.kappa.reshape(3, 4).T):
        single = ms.Problem(X, y[:, target], regularizer=ms.WeightDecay(labels))
        alone = ms.select(single, strategy)
        if strategy == "evidence":
            assert result.predict(X)[:, target] == pytest.approx(
                alone.predict(X), abs=0.01 * y[:, target].std()
            )
        else:
            assert single.evaluate(kappa).error < 1.002 * alone.validation_error


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("noise", [0.01, 2])
@pytest.mark.parametrize(
    "options", [{}, {"groups": np.arange(60) // 20, "validation": 3}], ids=["rows", "runs"]
)
def test_auto_beats_decays_that_the_targets_share(noise, options):
    X, y, labels, _ = draw(260, (20, 20, 10), n_targets=140, noise=noise)
    y /= y.std(axis=0)
    errors = [
        np.square(ms.select(problem, ms.strategy("auto", sparse=False)).predict(X[60:]) - y[60:]).mean()
        for problem in (
            problem_of(X[:60], y[:60], labels, **options),
            ms.Problem(X[:60], y[:60], regularizer=ms.WeightDecay(labels), **options),
        )
    ]
    assert errors[0] < (0.97 if noise > 1 else 1.05) * errors[1]


def test_probes_tune_nearly_as_well_as_factors_where_few_rows_are_left_over(monkeypatch):
    X, y, labels, _ = draw(400, (30, 30, 30), n_targets=60, noise=0.5)
    errors, y = [], y / y.std(axis=0)
    for work in (np.inf, 0):
        monkeypatch.setattr(system, "_LITTLE_WORK", work)
        result = ms.select(problem_of(X[:60], y[:60], labels, validation=None), "auto")
        errors.append(np.square(result.predict(X[60:]) - y[60:]).mean())
    assert errors[1] < 1.05 * errors[0]


def test_batches_and_single_precision_change_little():
    X, y, labels, _ = draw(*TALL, n_targets=140)
    usual, batched, single = (
        ms.select(problem_of(X, y.astype(dtype), labels, validation=None, max_memory=memory), "auto")
        for dtype, memory in ((float, 4e9), (float, 1e6), (np.float32, 4e9))
    )
    assert single.weights.dtype == np.float32
    for other in (batched, single):
        assert ((other.predict(X) - usual.predict(X)).std(axis=0) / y.std(axis=0)).mean() < 0.01


@pytest.mark.usefixtures("either_way")
def test_tensors_are_worked_on_by_their_own_library():
    torch = pytest.importorskip("torch")
    (X, y, labels, kappa), calls = draw(40, (5, 50, 10, 1)), set()

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            calls.add(function.__name__)
            return function(*arguments, **options or {})

    tensors = torch.tensor(X, requires_grad=True), torch.tensor(y)
    with Watch():
        gradient = problem_of(*tensors, labels).evaluate(kappa.ravel()).gradient
        result = ms.select(problem_of(*tensors, labels), "auto")
    assert {"linalg_eigh", "matmul"} <= calls
    assert gradient == pytest.approx(problem_of(X, y, labels).evaluate(kappa.ravel()).gradient, rel=1e-3)
    expected = problem_of(X, y, labels).fit(result.kappa).weights.reshape(-1, 7)
    assert np.abs((result.weights.reshape(-1, 7) - expected) / np.abs(expected).max(axis=0)).max() < 1e-5
    assert result.predict(tensors[0]) == pytest.approx(result.predict(X))


@pytest.mark.slow
def test_memory_holds_little_more_than_the_weights():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 500)), rng.standard_normal((100, 90_000), np.float32)
    tracemalloc.start()
    result = ms.select(problem_of(X, y, [0] * 250 + [1] * 250, max_memory=2e8), "auto")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.6 * result.weights.nbytes
    assert np.isnan(result.validation_error)


def test_a_search_that_is_cut_short_still_has_trained_weights():
    X, y, labels, _ = draw(*TALL)
    for options in ({"max_evaluations": 1}, {"max_seconds": 0}, {"refit": False}):
        result = ms.select(problem := problem_of(X, y, labels), "auto", **options)
        assert result.weights == pytest.approx(problem.fit(result.kappa).weights)


def test_masks_other_losses_and_the_kit_take_the_general_way():
    X, y, labels, kappa = draw(40, (2, 2), n_targets=3)
    problem, mask = problem_of(X, y, labels), np.arange(15) != 4
    assert not ms.select(problem, ["evidence", "vobs", "lbfgs"], mask=mask).weights[4]
    assert problem_of(X, y, labels, validation="loo").evaluate(kappa.ravel()).gradient.shape == (6,)
    assert len(ms.select(problem_of(X, np.arange(40) % 3, labels, loss="softmax"), "auto").kappa) == 6
    testing.check_regularizer(ms.WeightDecay("input", per_output=True))
    for strategy in ("auto", "evidence", "lbfgs"):
        testing.check_strategy(strategy, problems=[problem])


@pytest.mark.parametrize(
    ("cell", "options", "cause"),
    [
        (np.nan, {}, "Target 3 of y has a gap: row 5"),
        (0, {}, "no variance in target 3,"),
        (1, {"max_memory": 1e4}, "70 rows and 34 columns would take .* max_memory"),
        (1, {"max_memory": 1e5}, "weights of 500 targets .* max_memory"),
        (1, {"model": ms.MLP((2,))}, "each weight belongs to one output"),
    ],
)
def test_bad_input_is_named(cell, options, cause):
    X, y, labels, _ = draw(*TALL, n_targets=500)
    y[:, 3] = np.where(np.arange(70) == 5, cell, 0)
    with pytest.raises(ms.InputError, match=cause):
        problem_of(X, y, labels, **options)


@pytest.mark.parametrize("strategy", ["evidence", "newton", "auto"])
def test_a_search_that_is_cut_short_keeps_its_rounds(strategy):
    X, y, labels, _ = draw(*TALL)
    problem = problem_of(X, y, labels)
    result = ms.select(problem, strategy, max_evaluations=7)
    assert result.status is ms.Status.BUDGET
    assert len(np.unique(result.kappa)) > len(np.unique(problem.default_kappa))


def test_bands_in_a_dict_are_refused_since_its_keys_would_be_taken_for_them():
    with pytest.raises(ms.InputError, match="in their order, not a dict"):
        ms.WeightDecay({"pitch": "sound", "hue": "sight"}, per_output=True)


def test_a_tensor_of_a_type_that_numpy_lacks_is_read():
    (X, y, labels, kappa), torch = draw(*TALL), pytest.importorskip("torch")
    short = torch.tensor(y).bfloat16()
    errors = [problem_of(X, each, labels).evaluate(kappa.ravel()).error for each in (short, short.double())]
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("seconds", [0, 0.002, 0.01])
def test_the_weights_are_trained_however_short_the_time(seconds):
    X, y, labels, _ = draw(*TALL)
    problem = problem_of(X, y, labels)
    result = ms.select(problem, "auto", max_seconds=seconds)
    assert result.weights == pytest.approx(problem.fit(result.kappa).weights, rel=1e-5, abs=1e-8)
    model = ms.AdaptiveRegressor(regularizer=problem.regularizer, max_seconds=seconds + 1e-4).fit(X, y)
    assert model.score(X, y) > 0.3
