import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.differences import assert_close

import modelsel as ms
from modelsel import testing

LOSSES = ["squared", "logistic", "softmax", "poisson"]
ROWS = np.arange(30)
FOLDS = [(ROWS[10:], ROWS[:10]), (ROWS[:20], ROWS[20:])]
X = np.random.default_rng(0).normal(size=(30, 2))
Y = (X[:, 0] + np.random.default_rng(1).normal(size=30) > 0).astype(int)  # every loss takes it


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kappa", [0, 0.01])
@pytest.mark.parametrize("column", [np.zeros(30), np.full(30, 0.1), np.where(ROWS < 10, 1e3 * ROWS, 7.3)])
def test_a_column_that_is_constant_in_training_changes_no_prediction(loss, kappa, column):
    options = {"loss": loss, "regularizer": ms.WeightDecay("input"), "validation": FOLDS}
    plain = ms.Problem(X, Y, **options).evaluate(kappa)
    problem = ms.Problem(np.column_stack([column, X]), Y, **options)
    wider = problem.evaluate(kappa)
    fit, expected = wider.fits[0], plain.fits[0]
    outputs = ms.Linear().outputs(fit.weights, np.column_stack([column, X]))
    assert_close(problem.loss.mean(outputs), problem.loss.mean(ms.Linear().outputs(expected.weights, X)))
    assert fit.validation_error == pytest.approx(expected.validation_error)
    assert np.isfinite([*wider.gradient, fit.effective_parameters, *fit.curvature.inverse_diagonal()]).all()
    if not np.ptp(column):
        assert_close(wider.gradient, np.append(0, plain.gradient))


@pytest.mark.parametrize("value", [0, 0.1, 1e6])
def test_a_net_stays_finite_beside_a_constant_column(value):
    problem = ms.Problem(np.column_stack([X, np.full(30, value)]), Y, ms.MLP((2,)), validation=FOLDS)
    evaluation = problem.evaluate(0.01)
    assert all(fit.converged for fit in evaluation.fits)
    assert np.isfinite(evaluation.gradient).all()
    assert evaluation.fits[0].training_error < Y[10:].var()


@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP((2,))], ids=str)
def test_a_constant_target_is_predicted(model):
    problem = ms.Problem(X, np.full(30, 3), model, ms.WeightDecay("input"))
    for mask in (None, ~problem.layout.penalized):
        result = ms.select(problem, "conjugate-gradient", mask=mask)
        assert result.status is ms.Status.CONVERGED
        assert result.validation_error == 0
        assert_close(result.predict(5 * X), np.full(30, 3), 1e-12)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP((2,))], ids=str)
def test_a_model_pruned_to_its_bias_predicts_the_mean(loss, model):
    problem = ms.Problem(X, Y, model, loss=loss, sample_weight=1 + ROWS)
    fit = problem.fit(0.1, ~problem.layout.penalized)
    means = problem.loss.mean(model.outputs(fit.weights, X))[:, -1]
    assert_close(means, np.full(30, np.average(Y, weights=1 + ROWS)))
    assert fit.effective_parameters == pytest.approx(1)


@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP((2,), init="fan-in")], ids=str)
@settings(max_examples=settings().max_examples // 2)
@given(loss=st.sampled_from(LOSSES), least=st.sampled_from([1, 0]), data=st.data())
def test_weights_equal_repeated_rows(model, loss, least, data):
    X, y = data.draw(testing.datasets(loss, n_rows=30))
    counts = least + ROWS % 3
    copies = np.repeat(ROWS, counts)
    folds = [[np.flatnonzero(np.isin(copies, side)) for side in fold] for fold in FOLDS]
    parts = (model, ms.WeightDecay("input"), loss)
    weighted = ms.Problem(X, y, *parts, FOLDS, sample_weight=counts).evaluate(0.01)
    repeated = ms.Problem(X[copies], y[copies], *parts, folds).evaluate(0.01)
    assert weighted.error == pytest.approx(repeated.error)
    assert_close(weighted.gradient, repeated.gradient)
    assert_close([fit.weights for fit in weighted.fits], [fit.weights for fit in repeated.fits], floor=1)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP((2,))], ids=str)
def test_nested_lists_of_integers_equal_float_arrays(loss, model):
    def evaluate(convert):
        table, y, weights, kappa = map(convert, ((30 * X).astype(int), Y, 1 + ROWS % 3, np.array([1, 2])))
        problem = ms.Problem(table, y, model, ms.WeightDecay("input"), loss, 2, weights)
        return problem.evaluate([*kappa, *[0.001] * (problem.n_kappa - 2)])

    lists, arrays = evaluate(np.ndarray.tolist), evaluate(lambda array: array.astype(float))
    assert lists.error == arrays.error
    assert lists.gradient.tolist() == arrays.gradient.tolist()


def test_a_class_of_one_row_is_named():
    with pytest.raises(ms.InputError, match="class 'rare'"):
        ms.Problem(X[:9], ["a"] * 4 + ["b"] * 4 + ["rare"], loss="softmax", validation=3)


def test_a_class_that_a_fold_does_not_validate_on_keeps_its_output():
    problem = ms.Problem(X[:10], [0] * 4 + [1] * 4 + [2] * 2, loss="softmax", validation=3)
    assert problem.n_outputs == 3
    assert np.isfinite(problem.evaluate(0.1).error)


@pytest.mark.ci
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP((2,))], ids=str)
def test_separable_classes_overflow_nothing(loss, model):
    x = np.array([[-3], [-2], [-1], [1], [2], [3]])
    problem = ms.Problem(x, x[:, 0] > 0, model, loss=loss, validation=3)
    for kappa in (0, 1e-12, 1e-3):
        evaluation = problem.evaluate(kappa)
        assert np.isfinite([evaluation.error, *evaluation.gradient]).all()
    probabilities = ms.select(problem, "conjugate-gradient").predict(1e3 * x).reshape(6, -1)[:, -1]
    assert probabilities.round().tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("loss", LOSSES)
def test_large_offsets_in_the_columns_change_nothing(loss):
    plain, shifted = (ms.Problem(X + offset, Y, loss=loss).evaluate(0.01) for offset in (0, 1e7))
    assert shifted.error == pytest.approx(plain.error)
    assert_close(shifted.gradient, plain.gradient, 1e-5)


def test_the_callers_arrays_are_neither_changed_nor_kept():
    table, y, kappa = X.copy(), Y.astype(float), np.array([0.1])
    problem = ms.Problem(table, y)
    evaluation = problem.evaluate(kappa)
    assert (table == X).all()
    table[:], y[:], kappa[:] = 0, 0, 5
    expected = ms.Problem(X, Y).evaluate(0.1)
    assert evaluation.gradient == expected.gradient
    assert problem.evaluate(0.1).error == expected.error


@pytest.mark.parametrize("validation", [3, ms.Holdout(0.4)], ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_rows_of_zero_weight_are_as_if_absent(validation, loss):
    padded = ms.Problem(X, Y, loss=loss, validation=validation, sample_weight=ROWS >= 18).evaluate(0.1)
    cut = ms.Problem(X[18:], Y[18:], loss=loss, validation=validation).evaluate(0.1)
    assert padded.error == pytest.approx(cut.error)
