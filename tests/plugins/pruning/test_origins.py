import numpy as np
import pytest

import modelsel as ms
from modelsel_meanfield._gates import Gates
from modelsel_meanfield._surrogates import Frozen
from modelsel_pruning._criteria import Akaike, Validated
from modelsel_pruning._ranking import Ranking
from modelsel_pruning._saliency import Surgery, Zeroing

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
SIGNAL = X @ [1.0, -0.6, 0.3, 0] + 0.5 * RNG.normal(size=120)
TARGETS = {
    "squared": SIGNAL,
    "logistic": SIGNAL > 0,
    "softmax": np.digitize(SIGNAL, [-0.5, 0.5]),
    "poisson": RNG.poisson(np.exp(SIGNAL / 2)),
    "gamma": np.exp(SIGNAL / 2),
}


def path(X, loss, strategy):
    result = ms.select(ms.Problem(X, TARGETS[loss], loss=loss, validation=3), strategy, kappa=0.01)
    return [step.mask.tolist() for step in result.history]


@pytest.mark.parametrize("loss", TARGETS)
@pytest.mark.parametrize("name", ["vobd", "obd", "vobs", "obs"])
def test_a_linear_models_path_does_not_depend_on_the_origins(name, loss):
    strategy = ms.strategy(name, unit="input")
    assert path(X + np.array([0, -20, 0, 300]), loss, strategy) == path(X, loss, strategy)


@pytest.mark.parametrize(
    ("loss", "origin", "fraction"), [("softmax", 300, 0), ("softmax", 300, 0.3), ("squared", 1e9, 0)]
)
@pytest.mark.parametrize("name", ["vobd", "obd"])
def test_nor_does_that_of_single_weights(name, loss, origin, fraction):
    strategy = ms.strategy(name, fraction=fraction)
    assert path(X + np.array([0, 0, 0, origin]), loss, strategy) == path(X, loss, strategy)


def twin_nets(criterion, loss):
    """The same function of a table and of the table moved, with no training after the move."""
    net, origins = ms.MLP((2,)), np.array([0, -20, 0, 300])
    weights = ms.Problem(X, TARGETS[loss], net, loss=loss).fit(0.01).weights
    moved = weights.copy()
    moved[8:10] -= origins @ weights[:8].reshape(4, 2)
    for table, start in ((X, weights), (X + origins, moved)):
        problem = ms.Problem(table, TARGETS[loss], net, loss=loss, validation=3)
        model = criterion(problem, np.array([0.01]), np.ones(len(start), dtype=bool), None)
        train = problem.fit if criterion is Akaike else problem.evaluate
        model.trained = train(0, None, start, max_steps=0)
        yield problem, model


@pytest.mark.parametrize("loss", ["squared", "softmax"])
@pytest.mark.parametrize("criterion", [Validated, Akaike])
@pytest.mark.parametrize(("unit", "n_parts"), [("input", 4), ("weight", 8)])
def test_a_nets_first_layer_is_ranked_alike_at_any_origin(unit, n_parts, criterion, loss):
    centred, moved = (
        [saliency for _, saliency, _ in sorted(Ranking(ms.Parts(problem, unit), model, Zeroing).removals())]
        for problem, model in twin_nets(criterion, loss)
    )
    assert moved[:n_parts] == pytest.approx(centred[:n_parts], rel=1e-5, abs=1e-9)


def test_surgery_ranks_a_nets_inputs_alike_at_any_origin():
    centred, moved = (
        [removal.number for removal in Ranking(ms.Parts(problem, "input"), model, Surgery).removals()]
        for problem, model in twin_nets(Validated, "squared")
    )
    assert moved == centred


@pytest.mark.parametrize(("unit", "n_parts"), [("input", 4), ("weight", 8)])
def test_annealing_without_retraining_sees_a_net_alike_at_any_origin(unit, n_parts):
    changes = []
    for problem, model in twin_nets(Validated, "squared"):
        gates = Gates(ms.Parts(problem, unit), model.trained.mask, reopen=False)
        change = Frozen(problem, model.trained, gates).around(np.ones(len(gates), dtype=bool))[1]
        changes.append(change(np.arange(n_parts)[:, None]))
    assert changes[1] == pytest.approx(changes[0], rel=1e-4, abs=1e-8)


def test_a_hidden_bias_that_was_removed_no_longer_follows():
    _, (problem, model) = twin_nets(Akaike, "squared")
    ((_, section),) = model.terms()[0].sections(False)
    expansion, step = Zeroing(section), np.zeros(problem.n_weights)
    expansion.remove(np.array([8]))
    step[8] = -section.weights[8]

    def change(step):
        return step @ (section.gradient + section.hessian.matvec(step) / 2)

    both = step - section.weights * (np.arange(len(step)) == 6)
    assert expansion.saliencies(np.array([[6]])) == pytest.approx([change(both) - change(step)])
