"""The kernel's quick outputs, against its design matrix."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modelsel as ms


def kernel_and_rows(bias):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    return ms.Kernel(150, bias=bias).for_rows(X, np.arange(4), rng), X


@pytest.mark.parametrize("bias", [False, True])
def test_outputs_follow_weights_that_change_in_place(bias):
    kernel, X = kernel_and_rows(bias)
    design = np.column_stack([kernel.design_matrix(X), np.ones((len(X), int(bias)))])
    weights = np.random.default_rng(1).normal(size=(design.shape[1], 2))
    for change in (0, 0, 1):
        weights[70] += change
        assert_allclose(kernel.outputs(weights.ravel(), X), design @ weights, atol=1e-8)


def test_predicting_adds_nothing_to_a_pickle():
    kernel, X = kernel_and_rows(True)
    pickled, outputs = pickle.dumps(kernel), kernel.outputs(np.ones(151), X)
    assert pickle.dumps(kernel) == pickled
    assert_array_equal(pickle.loads(pickled).outputs(np.ones(151), X), outputs)
