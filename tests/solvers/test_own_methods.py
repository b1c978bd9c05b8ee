"""Models that bring their own trainer, or blocks of their Hessian. Each wraps one whose answers are known."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

import modelsel as ms
from modelsel import testing


class Plain(ms.Model):
    """A linear model of one output that says nothing of being linear."""

    def layout(self, n_inputs, n_outputs):
        if n_outputs > 1:
            raise ms.InputError("one output")
        return ms.Linear(bias=False).layout(n_inputs, 1)

    def initial_weights(self, X, n_outputs, rng):
        return np.ones(X.shape[1])

    def outputs(self, weights, X):
        return X @ weights[:, None]

    def jvp(self, weights, X, tangent):
        return self.outputs(tangent, X)

    def vjp(self, weights, X, cotangent):
        return X.T @ cotangent[:, 0]

    def second_order(self, weights, X, cotangent, tangent):
        return 0 * weights


@attrs.frozen
class Descent(ms.Trainer):
    X: np.ndarray
    y: np.ndarray
    rate: float

    def train(self, weights, decays, mask, steps, seconds, state):
        for _ in range(steps):
            slope = self.X.T @ (self.X @ weights - self.y) / len(self.y) + decays * weights
            weights = (weights - self.rate * slope) * mask
        return weights, None

    def solve(self, weights, decays, mask, vector):
        hessian = 2 * (self.X.T @ self.X / len(self.y) + np.diag(decays))
        return np.linalg.pinv(hessian * np.outer(mask, mask)) @ vector * mask


@attrs.frozen
class Trained(Plain):
    rate: float = 0.2
    is_double_precision = False

    def trainer(self, X, targets, shares, offset, loss, seed):
        return Descent(X, targets[:, 0], self.rate)


@attrs.frozen
class InBlocks(Plain):
    factor: float = 1.0

    def hessian_blocks(self, weights, X, curvature):
        return [self.factor * part.T @ (curvature * part) for part in np.array_split(X, 2, axis=1)]


@pytest.fixture
def rows():
    """The two halves of the columns share no row, so the Hessian really is in two blocks."""
    rng = np.random.default_rng(0)
    X = block_diag(rng.normal(size=(40, 6)), rng.normal(size=(40, 6)))
    return X, X @ rng.normal(size=12) + rng.normal(size=80)


@pytest.mark.parametrize("model", [Trained(), InBlocks()])
def test_they_give_the_closed_forms_error_and_gradient(rows, model):
    found, expected = (
        ms.Problem(*rows, each, validation=3).evaluate(0.1) for each in (model, ms.Linear(bias=False))
    )
    assert_allclose([found.error, *found.gradient], [expected.error, *expected.gradient], rtol=1e-6)


def test_the_trainer_starts_as_given_and_obeys_the_problems_limit(rows):
    problem = ms.Problem(*rows, Trained(), max_steps=0)
    assert problem.uses_mini_batches
    assert_array_equal(problem.fit(0.1).weights, 1)


def test_a_small_exact_model_gets_newtons_method_despite_its_trainer(rows):
    exact = type("Exact", (Trained,), {"is_double_precision": True})()
    assert ms.Problem(*rows, exact).fit(0.1).converged


@pytest.mark.parametrize("name", ["vobs", "vobd"])
def test_pruning_by_blocks_takes_the_dense_path_without_the_memory_for_it(rows, name):
    strategy = ms.strategy(name, fraction=0.4, size=3)
    small = ms.Problem(*rows, InBlocks(), validation=3, max_memory=5000)
    with pytest.raises(ms.InputError, match="dense matrices"):
        small.require("dense", by="this")
    dense = ms.Problem(*rows, ms.Linear(bias=False), validation=3)
    found, expected = (ms.select(each, strategy, kappa=0.01, refit=False) for each in (small, dense))
    assert [step.mask.sum() for step in found.history] == [12, 8, 5, 3]
    assert_array_equal([step.mask for step in found.history], [step.mask for step in expected.history])
    assert_allclose(found.weights, expected.weights, atol=1e-6)


def test_the_kit_finds_faults_in_either():
    for good, bad, blame in [
        (Trained(), Trained(-0.01), "train must lower"),
        (InBlocks(), InBlocks(2), "hessian_blocks"),
    ]:
        testing.check_model(good)
        with pytest.raises(AssertionError, match=blame):
            testing.check_model(bad)


def test_exempt_weights_are_neither_decayed_nor_pruned_and_layers_have_names(rows):
    class Exempt(Plain):
        def layout(self, n_inputs, n_outputs):
            return attrs.evolve(super().layout(n_inputs, 1), is_exempt=np.arange(12) < 6, layer_names=["all"])

    problem = ms.Problem(*rows, Exempt(), ms.WeightDecay("layer"), validation=3)
    result = ms.select(problem, ms.strategy("vobs", size=0), kappa=100)
    assert result.kappa_names == ("all",)
    assert_allclose(result.weights, [*np.linalg.lstsq(*rows)[0][:6], *np.zeros(6)], atol=1e-8)
