import copy
from functools import partial

import numpy as np
import pytest
import torch
from support import nets
from torch import nn

import modelsel as ms
from modelsel_torch import prune
from modelsel_torch._batches import Batch
from modelsel_torch._clock import Clock
from modelsel_torch._pruning.sweep import sweep

pytestmark = pytest.mark.ci


@pytest.fixture(scope="module")
def convolutional(rows):
    return nets.trained(nets.convolutional, rows[0])


def classical_surgery(weights, moments):
    """Remove two of each four weights one by one, with an exact update of the inverse Hessian."""
    inverse, gone = moments.inverse(), []
    for _ in range(len(weights) // 2):
        allowed = [
            j for j in range(len(weights)) if j not in gone and sum(g // 4 == j // 4 for g in gone) < 2
        ]
        gone.append(j := min(allowed, key=lambda j: weights[j] ** 2 / inverse[j, j]))
        weights = weights - weights[j] / inverse[j, j] * inverse[j]
        inverse = inverse - inverse[j].outer(inverse[j]) / inverse[j, j]
    return weights


@torch.no_grad()
def test_a_linear_layer_loses_about_what_classical_surgery_does():
    ratios = []
    for _ in range(6):
        X, layer = torch.randn(4000, 8) @ (torch.eye(8) + torch.randn(8, 8) / 2) + 3, nn.Linear(8, 20)
        changes = torch.stack([classical_surgery(each, X.T.cov()) - each for each in layer.weight])
        pruned = prune(layer, (X, layer(X)), (X, layer(X)), "squared", pattern="2:4")
        ratios.append(pruned.result.validation_error / float((X @ changes.T).var(0).mean()))
    assert 0.8 < np.mean(ratios) < 1.1


@pytest.mark.parametrize("strategy", ["vobs", "vobd", "obs"])
def test_the_share_is_exact_and_beats_magnitude(rows, convolutional, strategy):
    before = copy.deepcopy(convolutional)
    pruned = prune(convolutional, *rows[:2], unit="weight", remove=0.7, strategy=strategy)
    assert nets.are_equal(convolutional, before)
    weights = {name: pruned.module.get_submodule(name).weight for name in ("0", "3", "6", "8")}
    assert all(np.array_equal(each != 0, pruned.kept[name]) for name, each in weights.items())
    assert (~pruned.result.mask).sum() == round(0.7 * 2096) == pruned.parameters[0] - pruned.parameters[1]
    assert pruned.operations[1] == np.dot([64, 4, 1, 1], [each.sum() for each in pruned.kept.values()])
    assert pruned.result.validation_error == pytest.approx(nets.loss_of(pruned.module, rows[1]), rel=1e-5)
    assert "weights kept          629 of 2096" in pruned.result.summary()
    for name in weights:
        weight = before.get_submodule(name).weight.data
        weight *= weight.abs() > weight.abs().quantile(0.7)
    assert nets.loss_of(pruned.module, rows[2]) < nets.loss_of(before, rows[2])
    if strategy == "vobd":
        assert torch.equal(weights["6"], convolutional[6].weight * torch.tensor(pruned.kept["6"]))
    else:
        assert nets.accuracy_of(pruned.module, rows[2]) > nets.accuracy_of(convolutional, rows[2]) - 0.04


def test_a_pattern_runs_along_the_input_channels(rows, convolutional):
    pruned = prune(convolutional, *rows[:2], pattern="2:4", layers=["3", "6"])
    assert ((pruned.module[3].weight.view(12, 2, 4, 3, 3) != 0).sum(2) == 2).all()
    assert ((pruned.module[6].weight.view(20, 12, 4) != 0).sum(2) == 2).all()
    assert torch.equal(pruned.module[0].weight, convolutional[0].weight)
    with pytest.raises(ms.InputError, match="'0' has 1"):
        prune(convolutional, *rows[:2], pattern="2:4")


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.loud, self.quiet = nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False)

    def forward(self, inputs):
        return self.loud(inputs) + self.quiet(inputs).tanh() / 100


def test_the_layer_that_the_error_hardly_feels_loses_more():
    module, X = Branches(), torch.randn(500, 8)
    pruned = prune(module, *[(X, module(X).detach())] * 2, "squared", unit="weight", keep_parameters=0.6)
    assert pruned.kept["loud"].mean() > 0.9 > 0.3 > pruned.kept["quiet"].mean()
    assert pruned.parameters == (128, 76)
    assert pruned.module.loud.bias is None


def test_the_validation_rows_decide_between_weights_that_training_finds_alike():
    layer, X = (
        nn.Linear(2, 200, bias=False),
        torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]).repeat(50, 1),
    )
    layer.weight.data[:] = 1
    is_useful = torch.rand(200) < 0.5
    wanted = X @ torch.stack([is_useful, ~is_useful]).float()
    kept = prune(layer, (X, layer(X).detach()), (X, wanted), "squared", pattern="1:2").kept[""]
    assert np.array_equal(kept[:, 0], is_useful)


@pytest.mark.parametrize("make", [nets.Concatenated, nets.Residual, nets.Transformer, nets.Recurrent])
@pytest.mark.parametrize("max_seconds", [0, None])
def test_any_module_gets_its_share(rows, make, max_seconds):
    module = nets.trained(make, rows[0], steps=30)
    pruned = prune(module, *rows[:2], unit="weight", remove=0.3, max_seconds=max_seconds)
    assert pruned.result.mask.mean() == pytest.approx(0.7, abs=0.002)
    assert pruned.result.status is (ms.Status.BUDGET if max_seconds == 0 else ms.Status.CONVERGED)
    assert nets.accuracy_of(pruned.module, rows[2]) > nets.accuracy_of(module, rows[2]) - 0.1
    assert list(pruned.skipped) == {
        nets.Concatenated: ["depthwise"],
        nets.Transformer: ["block.self_attn.out_proj"],
    }.get(make, [])


@torch.no_grad()
def test_a_sweep_measures_each_layer_after_the_changes_before_it():
    module, X = (
        nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2)).double(),
        torch.randn(30, 3).double(),
    )
    wanted, turns = (
        module(X),
        sweep(module, module, ["0", "2"], [Batch(each, each) for each in X.split(8)], Clock(None)),
    )
    next(turns)
    module[0].weight *= 2
    moments, hidden = next(turns)[1], module[:2](X)
    turns.close()
    both = torch.cat([hidden, wanted - module(X)], 1).T.cov(correction=0)
    assert torch.allclose(moments.gram, both[:5, :5])
    assert torch.allclose(moments.missing, both[5:, :5])
    assert torch.allclose(moments.centre, hidden.mean(0))


def test_the_rows_that_are_held_back_have_no_part_in_the_choice(rows, convolutional):
    """Noise in the labels of a batch changes the masks unless that batch is the one held back."""
    batches = list(zip(*(each.split(75) for each in rows[1]), strict=True))
    run = partial(prune, convolutional, rows[0], unit="weight", remove=0.6)
    pruned, alike = run(batches), []
    for number, (X, y) in enumerate(batches):
        other = run([*batches[:number], (X, y.roll(1)), *batches[number + 1 :]])
        alike.append(nets.are_equal(other.module, pruned.module))
    assert sum(alike) == 1
    held = batches[alike.index(True)]
    assert pruned.held_back_errors == pytest.approx(
        [nets.loss_of(each, held) for each in (convolutional, pruned.module)]
    )


def test_zeros_stay_and_are_not_counted(rows, convolutional):
    first = prune(convolutional, *rows[:2], unit="weight", remove=0.8)
    assert first.held_back_errors
    for size in ({"remove": 0.3}, {"remove": 0.9}, {"pattern": "2:4", "layers": "6"}):
        second = prune(first.module, *rows[:2], unit="weight", **size)
        assert not any((mask & ~first.kept[name]).any() for name, mask in second.kept.items())
        assert second.parameters == tuple(
            sum(map(torch.count_nonzero, each.module.parameters())) for each in (first, second)
        )
