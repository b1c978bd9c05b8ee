import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import modelsel as ms

KAPPA = 0.05


@pytest.mark.parametrize("shape", [(40,), (40, 1), (40, 3)])
def test_predictions_have_the_shape_of_y(data, grid, shape):
    X, y = data[0], np.random.default_rng(1).normal(size=shape)
    predictions = ms.select(ms.Problem(X, y), grid(KAPPA)).predict(X.tolist())
    assert predictions.shape == shape
    assert_allclose(predictions, Ridge(alpha=40 * KAPPA).fit(X, y).predict(X).reshape(shape))


@pytest.mark.parametrize(("loss", "edges", "columns"), [("logistic", [2], 1), ("softmax", [1, 3], slice(3))])
def test_classes_get_probabilities_in_sorted_order(data, grid, loss, edges, columns):
    X, y = data
    labels = np.array(["c", "a", "b"])[np.digitize(y, edges)]
    peer = LogisticRegression(C=1 / (2 * 40 * KAPPA), tol=1e-10).fit(X, labels)
    predictions = ms.select(ms.Problem(X, labels, loss=loss), grid(KAPPA)).predict(X)
    assert_allclose(predictions, peer.predict_proba(X)[:, columns], atol=1e-6, strict=True)


def test_counts_get_rates(data, grid):
    X, counts = data[0], np.abs(data[1]).round()
    peer = PoissonRegressor(alpha=2 * KAPPA, tol=1e-10).fit(X, counts)
    predictions = ms.select(ms.Problem(X, counts, loss="poisson"), grid(KAPPA)).predict(X)
    assert_allclose(predictions, peer.predict(X), rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2, 3]], "X has 3 columns.*4"),
        ([1, 2, 3, 4], "X must have rows and columns"),
        ([[1, 2, np.nan, 4]], "row 0, column 2"),
    ],
)
def test_predict_refuses_bad_rows(problem, grid, X, message):
    with pytest.raises(ms.InputError, match=message):
        ms.select(problem, grid(KAPPA)).predict(X)


def test_effective_parameters_are_the_trace_of_the_hat_matrix(data, problem, grid):
    squares = np.linalg.svd(data[0] - data[0].mean(axis=0), compute_uv=False) ** 2
    expected = 1 + np.sum(squares / (squares + 40 * 0.5))
    assert ms.select(problem, grid(0.5)).effective_parameters == pytest.approx(expected)


def test_the_history_holds_each_step_as_it_was_recorded(problem, scripted):
    def search(problem, run):
        for value in (1, 2, 3):
            run.kappa[:], run.mask[value] = value, False
            run.record(problem.evaluate(run.kappa, run.mask), score=-value)

    result = ms.select(problem, scripted(search))
    steps = [(step.kappa[0], step.mask.sum(), step.score) for step in result.history]
    assert steps == [(1, 4, -1), (2, 3, -2), (3, 2, -3)]
    for step in result.history:
        assert step.validation_error == pytest.approx(problem.evaluate(step.kappa, step.mask).error)
    seconds = [0, *(step.seconds for step in result.history), result.seconds]
    assert seconds == sorted(seconds)


def test_the_summary_states_the_search_and_its_choice(data):
    problem = ms.Problem(*data, regularizer=ms.WeightDecay(["near", "near", "far", "far"]))
    result = ms.select(problem, ["steepest-descent", "lbfgs"], mask=[1, 1, 1, 0, 1])
    text = " ".join(result.summary().split())
    assert f"steepest-descent, then lbfgs: converged after {result.evaluations} evaluations" in text
    assert f"validation error {result.validation_error:.6g} weights kept 4 of 5" in text
    assert f"near {result.kappa[0]:.3g} far {result.kappa[1]:.3g}" in text


def test_the_summary_of_many_kappa_stays_short(grid):
    X = np.random.default_rng(0).normal(size=(20, 51))
    problem = ms.Problem(X, X[:, 0], regularizer=ms.WeightDecay("input"))
    summary = ms.select(problem, grid(np.arange(1, 52))).summary()
    assert summary.endswith("51 kappa from 1 to 51, with a median of 26")


def test_a_result_can_be_sent_to_another_process(data, problem):
    result = ms.select(problem, "lbfgs")
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(data[0]), result.predict(data[0]))
