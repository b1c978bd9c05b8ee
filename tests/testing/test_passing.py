import subprocess
import sys

import numpy as np
import pytest
from support.outside import Elimination, Endless, Grid, Huber, Reviving, SevenColumnWaves, Waves

import modelsel as ms
from modelsel import testing

DIFFERENCES = np.diff(np.eye(11), axis=0)
NEWER_LOSSES = [
    "binomial",
    "gamma",
    "tweedie",
    "negative-binomial",
    "quantile",
    ms.Tweedie(1.9),
    ms.Quantile(0.05),
]


@pytest.mark.parametrize(
    "model",
    ["linear", "mlp", ms.Linear(bias=False), ms.MLP((2, 1, 2), init="fan-in"), SevenColumnWaves()],
    ids=["linear", "mlp", "no bias", "deep", "outside"],
)
def test_models_pass(model):
    testing.check_model(model)


@pytest.mark.parametrize(
    "loss", ["squared", "logistic", "softmax", "poisson", Huber(0.01), Huber(20), *NEWER_LOSSES], ids=str
)
def test_losses_pass(loss):
    testing.check_loss(loss)


@pytest.mark.parametrize(
    "regularizer",
    [
        *map(ms.WeightDecay, ["shared", "layer", "input", "weight", list("ababcca")]),
        ms.Quadratic([DIFFERENCES.T @ DIFFERENCES, np.eye(11)]),
    ],
    ids=str,
)
def test_regularizers_pass(regularizer):
    testing.check_regularizer(regularizer)


@pytest.mark.ci
@pytest.mark.parametrize("name", ms.strategies())
def test_every_installed_strategy_passes(name):
    testing.check_strategy(name)


@pytest.mark.parametrize("strategy", [Grid(), Endless()], ids=str)
def test_strategies_may_skip_their_start_or_leave_stopping_to_the_budget(strategy):
    rng = np.random.default_rng(0)
    testing.check_strategy(strategy, problems=[ms.Problem(rng.normal(size=(20, 2)), rng.normal(size=20))])


@testing.parametrize_with_checks([Waves(), Huber(), Elimination(), Reviving()])
def test_third_party_work_passes(check):
    check()


def test_a_kink_within_the_first_step_of_the_differences_is_no_fault():
    residuals = []

    class Noting(Huber):
        def hessian(self, outputs, targets):
            residuals.append(abs(outputs - targets).max())
            return super().hessian(outputs, targets)

    testing.check_loss(Noting())
    testing.check_loss(Huber(residuals[0] + 2e-6))


def test_examples_can_be_given_where_the_kit_finds_none():
    class Large(Huber):
        def targets(self, y):
            if y.min() < 100:
                raise ms.InputError("y must be at least 100.")
            return super().targets(y)

    wide = ms.WeightDecay(np.arange(201) % 2)
    with pytest.raises(AssertionError, match=r"Large\.targets refuses every kind of y"):
        testing.check_loss(Large())
    with pytest.raises(AssertionError, match="refuses every layout"):
        testing.check_regularizer(wide)
    with pytest.raises(AssertionError, match="refuses every size"):
        testing.check_model(SevenColumnWaves(), X=np.eye(2))
    net = ms.Problem(np.eye(6), np.arange(6), "mlp")
    with pytest.raises(AssertionError, match=r"refuses every problem.*needs a linear model"):
        testing.check_strategy(Reviving(), problems=[net])
    testing.check_loss(Large(), y=[100, 250])
    testing.check_regularizer(ms.WeightDecay("input"), layout=net.layout)
    testing.check_model(Waves(), X=[[1, 2], [3, 5]])


def test_a_class_in_place_of_an_instance_is_refused():
    with pytest.raises(ms.InputError, match=r"Did you mean Huber\(\)"):
        testing.check_loss(Huber)
    with pytest.raises(ms.InputError, match="instances must hold"):
        testing.parametrize_with_checks([Huber])


def test_importing_without_the_extra_says_what_to_install():
    code = "import sys; sys.modules['hypothesis'] = None; import modelsel.testing"
    message = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "needs hypothesis. Install modelsel with its extra: modelsel[testing]" in message
