"""The gradient of a lasso's validation error, against finite differences away from its kinks."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse
from support.differences import assert_close
from support.lassos import Absolute, Sum

import modelsel as ms
from modelsel import testing

STEP = 1e-5
REGULARIZERS = {
    "lasso": ms.Lasso,
    "net": ms.ElasticNet,
    "group": lambda labels: ms.GroupLasso(labels, separate=True),
    "shared group": ms.GroupLasso,
    "outside": lambda labels: Absolute(),
    "outside sum": lambda labels: Sum(ms.Lasso(), ms.GroupLasso(labels)),
}


@pytest.mark.parametrize(
    "loss",
    ["squared", *(pytest.param(each, marks=pytest.mark.ci) for each in ("logistic", "softmax", "poisson"))],
)
@pytest.mark.parametrize("name", REGULARIZERS)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_the_gradient_holds_while_the_active_weights_stay(name, loss, data):
    X, y = data.draw(testing.datasets(loss))
    form = data.draw(st.sampled_from([np.asarray, sparse.csr_array]))
    model, regularizer = (
        ms.Linear(bias=data.draw(st.booleans())),
        REGULARIZERS[name](np.arange(X.shape[1]) // 2),
    )
    only_for_the_biases = 100 * (len(set(y)) if loss == "softmax" else 1) ** 2
    max_memory = data.draw(st.sampled_from([1e9, only_for_the_biases]))
    problem = ms.Problem(form(X), y, model, regularizer, loss, 2, max_memory=max_memory)
    top = np.where(np.isfinite(problem.zeroing_kappa), problem.zeroing_kappa, 1)
    kappa = top * data.draw(testing.kappas(problem.n_kappa, 0.02, 0.4))
    mask = data.draw(st.none() | testing.masks(problem.layout))
    way = np.random.default_rng(0).uniform(0.5, 1.5, problem.n_kappa)
    here = problem.evaluate(kappa, mask)
    low, high = (problem.evaluate(kappa * np.exp(step * way), mask, here) for step in (-STEP, STEP))
    assert all(fit.converged for each in (low, here, high) for fit in each.fits)
    assume(all((a.active == b.active).all() for a, b in zip(low.fits, high.fits, strict=True)))
    expected = (high.error - low.error) / (2 * STEP)
    assert_close(way @ (kappa * here.gradient), expected, 1e-4, floor=1e-2 * here.error)
