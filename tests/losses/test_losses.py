import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support.differences import assert_close, slopes

import modelsel as ms
from modelsel import testing

REFERENCES = {
    "squared": lambda y, mean: metrics.mean_squared_error(y, mean) * mean.shape[1],
    "logistic": metrics.log_loss,
    "softmax": metrics.log_loss,
    "poisson": lambda y, mean: metrics.mean_poisson_deviance(y, mean) / 2,
}


def named(name):
    return ms.Problem(np.eye(4), [0, 1, 0, 1], loss=name, validation=2).loss


@pytest.mark.parametrize("name", REFERENCES)
@given(data=st.data(), seed=st.integers(0, 999))
def test_values_equal_scikit_learn_and_derivatives_finite_differences(name, data, seed):
    loss, y = named(name), data.draw(testing.datasets(name, n_rows=6))[1]
    targets = loss.targets(y)
    outputs = np.random.default_rng(seed).uniform(-4, 4, targets.shape)
    still = np.zeros(targets.shape[1])
    hessian = loss.hessian(outputs, targets)
    blocks = hessian if hessian.ndim == 3 else hessian[:, :, None] * np.eye(len(still))

    assert loss.value(outputs, targets).mean() == pytest.approx(REFERENCES[name](y, loss.mean(outputs)))
    assert_close(loss.gradient(outputs, targets), slopes(lambda d: loss.value(outputs + d, targets), still))
    assert_close(blocks, slopes(lambda d: loss.gradient(outputs + d, targets), still))


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("size", [-1e4, 1e4])
def test_huge_outputs_overflow_nothing(name, size):
    loss = named(name)
    targets = loss.targets(np.array([0, 1]))
    outputs = size * np.tile([1.0, -1.0], (2, 1))[:, : targets.shape[1]]
    for method in (loss.value, loss.gradient, loss.hessian):
        assert np.isfinite(method(outputs, targets)).all()


@pytest.mark.parametrize(("name", "outputs"), [("logistic", [-50.0]), ("softmax", [25.0, -25.0])])
def test_a_confident_correct_row_keeps_its_tiny_loss_and_derivatives(name, outputs):
    loss = named(name)
    targets = loss.targets(np.array([0, 1]))[:1]
    for method in (loss.value, loss.gradient, loss.hessian):
        np.testing.assert_allclose(abs(method(np.array([outputs]), targets)), np.exp(-50), rtol=1e-9)


def test_classes_are_in_sorted_order():
    assert named("logistic").targets(np.array(["yes", "no"])).tolist() == [[1], [0]]
    assert named("softmax").targets(np.array(["c", "a", "b"])).argmax(axis=1).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        ("logistic", [0, 1, 2], "3 classes.*softmax"),
        ("logistic", [1, 1], "only one class"),
        ("softmax", [0, np.nan, 1], "row 1"),
        ("softmax", ["a", None, "b"], "row 1"),
        ("softmax", [[0, 1], [1, 0]], "single column"),
        ("poisson", [0, 0], "0 in every row"),
        ("squared", ["1", "tall"], "row 1"),
    ],
)
def test_unfit_targets_are_refused(name, y, message):
    with pytest.raises(ms.InputError, match=f"^y .*{message}"):
        named(name).targets(np.array(y))
