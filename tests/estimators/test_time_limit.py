"""Time is counted in rows whose second derivatives were taken, so that no test depends on the machine's speed."""

import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import modelsel as ms
from modelsel._losses.classification import Softmax
from modelsel._objective.softmax_sample import SoftmaxPoint

ROWS_A_SECOND = 10_000


@pytest.fixture(params=["dense Hessian", "products"])
def clock(request, monkeypatch):
    """A product with the Hessian counts as a fifth of building it."""
    rows, hessian, product = [0], Softmax.hessian, SoftmaxPoint.hessian_product

    def counted(self, outputs, targets):
        rows[0] += len(outputs)
        return hessian(self, outputs, targets)

    def counted_product(self, tangent, exact):
        rows[0] += len(self.outputs) / 5
        return product(self, tangent, exact)

    monkeypatch.setattr(Softmax, "is_softmax", request.param == "products")
    monkeypatch.setattr(Softmax, "hessian", counted)
    monkeypatch.setattr(SoftmaxPoint, "hessian_product", counted_product)
    for name in ("time", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: rows[0] / ROWS_A_SECOND)
    with threadpool_limits(1):  # the count would add up the steps that folds on threads take at the same time
        yield time.time


@pytest.mark.parametrize("model", [None, ms.Linear()], ids=str)
def test_thirty_classes_get_a_fair_model_in_less_time_than_one_step_takes(clock, model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15_000, 4))
    logits = X @ rng.normal(size=(4, 30))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    fitted = ms.AdaptiveClassifier(model, max_seconds=1.2, random_state=0).fit(X, y)
    assert clock() < 1.4
    assert fitted.status_ is ms.Status.BUDGET
    assert "no time to tune" in fitted.summary()
    assert fitted.score(X, y) > 0.95 * np.mean(logits.argmax(axis=1) == y)
