import copy
import doctest
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import nets, predictors
from torch import nn

import modelsel as ms
from modelsel import testing
from modelsel_torch import TorchModel, tune

pytestmark = pytest.mark.ci


def smooth(n_outputs=1, width=3):
    return nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, n_outputs)).double()


def half_frozen():
    module = smooth()
    module[0].requires_grad_(False)
    return module


class Functional(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs).clamp(min=0)


@pytest.fixture
def digits(rows):
    return [(X.flatten(1).numpy(), y.numpy()) for X, y in rows]


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (smooth, None),
        (lambda: smooth(5, 2), None),
        (half_frozen, None),
        (lambda: Functional(2, 1), None),
        (
            lambda: nn.Sequential(
                nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Dropout(), nn.GELU(), nn.Linear(3, 2)
            ),
            None,
        ),
        (
            lambda: nn.Sequential(
                nn.Conv1d(1, 2, 2), nn.ReLU(), nn.Flatten(), nn.LayerNorm(4), nn.Linear(4, 1)
            ),
            (1, 3),
        ),
    ],
)
def test_it_passes_the_kit_in_double_precision(make, shape):
    testing.check_model(TorchModel(make().double(), input_shape=shape))


@pytest.mark.parametrize(("loss", "n_outputs"), [("squared", 1), ("softmax", 3)])
def test_the_gradient_in_kappa_matches_finite_differences(loss, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    y = np.tanh(X[:, 0]) + X[:, 1] / 2 + rng.normal(0, 0.3, 80)
    y = np.digitize(y, [-0.4, 0.4]) if loss == "softmax" else y
    problem = ms.Problem(X, y, TorchModel(smooth(n_outputs)), ms.WeightDecay("layer"), loss, validation=2)
    at = problem.evaluate([0.01, 0.005])
    assert all(fit.converged for fit in at.fits)
    errors = [
        [problem.evaluate(at.kappa * np.exp(s * h), start=at).error for h in np.eye(2)] for s in (1e-4, -1e-4)
    ]
    assert_allclose(at.gradient * at.kappa, np.subtract(*errors) / 2e-4, rtol=1e-4)


def test_a_linear_module_is_a_ridge_regression_by_newton_and_nearly_by_mini_batches():
    rng = np.random.default_rng(0)
    X, weights, offset = rng.normal(size=(200, 4)), rng.uniform(0.2, 2, 200), rng.normal(size=200)
    y = rng.poisson(np.exp(0.4 * X[:, 0] + offset))
    options = {"loss": "poisson", "sample_weight": weights, "offset": offset, "validation": 2}
    expected = ms.Problem(X, y, **options).evaluate(0.3)
    for dtype, tolerance in ((torch.float64, 1e-6), (torch.float32, 0.03)):
        problem = ms.Problem(X, y, TorchModel(nn.Linear(4, 1, dtype=dtype), learning_rate=0.02), **options)
        assert problem.uses_mini_batches == (dtype == torch.float32)
        found = problem.evaluate(0.3)
        assert_allclose(found.fits[0].weights, expected.fits[0].weights, atol=tolerance / 3)
        assert_allclose(found.gradient, expected.gradient, rtol=tolerance)


def test_it_starts_from_the_modules_weights_and_gives_its_outputs(digits):
    module, (X, y) = nets.normed(), digits[0]
    module(torch.tensor(X))  # so that batch norm has statistics
    before, model = copy.deepcopy(module), TorchModel(module)
    start = ms.Problem(X, y, model, loss="softmax").fit(0.1, max_steps=0).weights
    assert_array_equal(start, nn.utils.parameters_to_vector(module.parameters()).detach())
    assert_allclose(model.outputs(start, X), before.eval()(torch.tensor(X)).detach(), atol=1e-6)
    assert module.training
    assert nets.are_equal(module, before)
    assert nets.are_equal(model.to_module(start), before)


def test_only_matrices_that_can_train_are_decayed():
    module = nets.normed()
    assert TorchModel(module).layout(64, 10).penalized.sum() == 64 * 24 + 24 * 10
    module[1].requires_grad_(False)
    layout = TorchModel(module).layout(64, 10)
    assert (len(layout.layer), layout.penalized.sum()) == (2 * 24 + 25 * 10, 24 * 10)
    assert ms.WeightDecay("layer").kappa_names(layout) == ("5",)


def test_auto_tunes_a_net_of_two_thousand_weights_by_mini_batches(digits):
    (X, y), _, (X_test, y_test) = digits
    model = TorchModel(nets.dense())
    problem = ms.Problem(X, y, model, ms.WeightDecay("layer"), "softmax", ms.Holdout(0.3))
    result = ms.select(problem, "auto")
    assert "online" in result.summary()
    assert result.status is ms.Status.CONVERGED
    assert (result.predict(X_test).argmax(1) == y_test).mean() > 0.92
    again = ms.select(
        pickle.loads(
            pickle.dumps(ms.Problem(X, y, model, ms.WeightDecay("layer"), "softmax", ms.Holdout(0.3)))
        ),
        "auto",
    )
    assert_array_equal(again.weights, result.weights)


def test_the_folds_never_train_on_their_validation_rows(digits):
    X, noise = digits[0][0][:60], np.random.default_rng(0).integers(2, size=60)
    module = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
    evaluation = ms.Problem(X, noise, TorchModel(module), loss="logistic", validation=2).evaluate(1e-6)
    assert evaluation.fits[0].training_error < 0.05
    assert evaluation.error > np.log(2)


def test_a_mask_holds_and_inputs_can_be_pruned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    y = np.tanh(2 * X[:, 1]) + rng.normal(0, 0.1, 200)
    problem = ms.Problem(
        X, y, TorchModel(smooth().float(), learning_rate=0.03), validation=ms.Holdout(), max_steps=100
    )
    result = ms.select(problem, ms.strategy("vobs", unit="input", size=1), kappa=1e-3)
    assert set(problem.layout.input[result.weights != 0]) == {-1, 1}


def test_compare_and_the_estimators_take_it(digits):
    (X, y), _, (X_test, y_test) = digits
    model, brief = (
        TorchModel(nets.dense(), learning_rate=0.02),
        ms.strategy("online", max_steps=1, training_steps=20),
    )
    problem = ms.Problem(X, y, model, loss="softmax", validation=ms.Holdout(), max_steps=40)
    summary = ms.compare(ms.resample(problem, 2), {"online": brief}).summary()
    assert not summary["failed"].any()
    varies = X.std(0) > 0.05  # an estimator leaves out a constant column
    model = TorchModel(nn.Sequential(nn.Linear(varies.sum(), 16), nn.ReLU(), nn.Linear(16, 10)))
    estimator = ms.AdaptiveClassifier(model, strategy=brief, validation=2, random_state=0)
    assert estimator.fit(X[:, varies], y).score(X_test[:, varies], y_test) > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"module": nn.Linear(5, 1)}, r"cannot read X.*\(2, 4\)"),
        ({"module": nn.Linear(4, 2)}, r"outputs of shape \(2, 2\).*need 1"),
        ({"module": nn.Linear(4, 1), "input_shape": (3, 2)}, "does not fit the 4 columns"),
        ({"module": nn.Linear(4, 1).requires_grad_(False)}, "frozen"),
        ({"module": nn.Linear(4, 1), "groups": {"a": "nothing"}}, "matches no parameter"),
        ({"module": nn.LazyLinear(1)}, "no shape yet"),
        ({"module": "net"}, "must be a torch.nn.Module"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(options, message):
    with pytest.raises(ms.InputError, match=message):
        ms.Problem(np.eye(4), np.arange(4), TorchModel(**options), validation=2)


@pytest.mark.parametrize(("loss", "n_outputs"), [("normal", 2), ("cox", 1)])
def test_named_predictors_need_double_precision(loss, n_outputs):
    X, y = predictors.draw(loss)
    X, module = X[["x", "z"]], nn.Linear(2, n_outputs)
    with pytest.raises(ms.InputError, match="needs double precision"):
        predictors.estimator(loss, model=TorchModel(module)).fit(X, y)
    ours, linear = (
        predictors.estimator(loss, model=model).fit(X, y).predict(X)
        for model in (TorchModel(module.double()), ms.Linear())
    )
    assert np.std(ours - linear) < 0.2 * np.std(linear)


def test_batches_refuse_named_predictors():
    rows = torch.eye(4), torch.arange(4.0)
    with pytest.raises(ms.InputError, match="has named predictors"):
        tune(nn.Linear(4, 2), rows, rows, loss="normal")


def test_the_example_in_its_docstring():
    examples = doctest.DocTestParser().get_doctest(
        TorchModel.__doc__, {"TorchModel": TorchModel}, "", None, None
    )
    assert doctest.DocTestRunner().run(examples) == (0, 6)
