import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.curves import OneLayerNet

import modelsel as ms
from modelsel._linalg import columns

X = np.random.default_rng(0).normal(size=(30, 2))


@pytest.mark.parametrize("model", [ms.Linear(), ms.MLP(2), OneLayerNet(2)], ids=str)
def test_a_hessian_built_in_blocks_of_rows_is_the_gradients_derivative(monkeypatch, model):
    monkeypatch.setattr(columns, "_BLOCK", 100)
    problem = ms.Problem(X, np.arange(30) % 3, model, loss="softmax", validation=None)
    weights = np.random.default_rng(1).normal(size=problem.n_weights)

    def at(weights):
        return problem.fit(0.0, start=weights, max_steps=0)

    steps = 1e-6 * np.eye(len(weights))
    slopes = [
        (at(weights + step).training_gradient - at(weights - step).training_gradient) / 2e-6 for step in steps
    ]
    assert_allclose(at(weights).training_hessian.dense(), slopes, atol=1e-7)


def test_too_few_outputs_are_not_broadcast():
    class OneOutput(OneLayerNet):
        def outputs(self, weights, X):
            return super().outputs(weights, X)[:, :1]

    with pytest.raises(
        ms.InputError, match=r"OneOutput gives outputs of shape \(\d+, 1\), but y needs \(\d+, 2\)"
    ):
        ms.Problem(X, X, OneOutput(2)).fit(0.1)
