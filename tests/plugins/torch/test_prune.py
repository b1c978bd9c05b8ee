import copy
import io
from functools import partial

import attrs
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import nets
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import modelsel as ms
from modelsel_torch import prune
from modelsel_torch._batch_problem import Data
from modelsel_torch._batches import Batch
from modelsel_torch._clock import Clock
from modelsel_torch._pruning.choosing import traced_structure
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.model import Gates, NearOne
from modelsel_torch._pruning.ranking import Expansion, regression
from modelsel_torch._pruning.sizing import Family, plan

pytestmark = pytest.mark.ci

GROUPS = {
    nets.normed: [["1"]],
    nets.convolutional: [["0"], ["3"], ["6"]],
    nets.Residual: [["stem", "second"], ["first"]],
    nets.Concatenated: [["left"], ["right"], ["up"]],
    nets.Transformer: [["block.linear1"]],
    partial(nets.Transformer, batch_first=False): [["block.linear1"]],
    nets.Recurrent: [["hidden"]],
}


@pytest.fixture(scope="module")
def convolutional(rows):
    return nets.trained(nets.convolutional, rows[0])


def gated_net(make, inputs):
    module = make().double()
    module(inputs)  # so that batch norm has statistics
    groups = traced_structure(module.eval(), Batch(inputs, inputs), None).groups
    return Gated(module, groups, [inputs])


@pytest.mark.parametrize("make", GROUPS)
def test_a_cut_module_gives_the_gated_modules_outputs(rows, make):
    inputs = rows[0][0][:50].double()
    gated = gated_net(make, inputs)
    assert [group.writers for group in gated.groups] == GROUPS[make]
    kept = np.random.default_rng(0).random(gated.size) < 0.6
    kept |= gated.anchors
    gates = (0.5 + torch.rand(gated.size, dtype=torch.float64)) * torch.tensor(kept)
    with gated.opened(gates):
        expected = gated.module(inputs).detach()
    smaller = gated.cut(gates, kept)
    assert nets.size_of(smaller) < nets.size_of(gated.module)
    assert_allclose(smaller(inputs).detach(), expected, atol=1e-10)


def test_the_gates_have_the_gradient_and_the_gauss_newton_matrix_of_the_loss(rows, monkeypatch):
    monkeypatch.setattr("modelsel_torch._pruning.model._PREDICTIONS_PER_GATE", 1e-12)
    inputs, targets = rows[2][0].double(), rows[2][1]
    gated = gated_net(nets.Residual, inputs)
    data = Data.of(
        gated.module, (inputs, targets), (inputs, targets), "softmax", None, (600, 600), None, Clock(None)
    )
    gates = torch.linspace(0.5, 1.5, gated.size, dtype=torch.float64)
    monkeypatch.setattr("modelsel_torch._pruning.model._PROBES_PER_GATE", 1e9)
    fit = data.problem(Gates(gated, data, 0), NearOne()).evaluate(0, start=gates.numpy(), max_steps=0).fits[0]

    def outputs(at):
        return gated.cut(at, np.ones(gated.size, dtype=bool))(inputs).detach()

    steps = 1e-7 * torch.eye(gated.size, dtype=torch.float64)
    jacobian = torch.stack([outputs(gates + step) - outputs(gates - step) for step in steps], dim=-1) / 2e-7
    chances = outputs(gates).softmax(1)
    slopes = chances - nn.functional.one_hot(targets)
    assert_allclose(fit.validation_gradient, torch.einsum("nk,nkg->g", slopes, jacobian) / 600, atol=1e-6)
    curvature = torch.diag_embed(chances) - chances[:, :, None] * chances[:, None, :]
    expected = (jacobian.mT @ curvature @ jacobian).mean(0).numpy()
    assert np.linalg.norm(fit.validation_hessian.dense() - expected) < 0.12 * np.linalg.norm(expected)


@pytest.mark.parametrize("make", GROUPS)
def test_the_share_is_removed_and_the_original_stays_as_it_was(rows, make):
    module = nets.trained(make, rows[0], steps=30).train()
    before = copy.deepcopy(module)
    pruned = prune(module, *rows[:2], remove=0.3, max_rows=100, batch_size=100)
    assert nets.are_equal(module, before)
    assert module.training
    assert pruned.module.training
    mask = pruned.result.mask
    assert (~mask).sum() == round(0.3 * len(mask))
    assert list(pruned.kept) == [name for group in GROUPS[make] for name in group]
    assert nets.size_of(pruned.module) < nets.size_of(module)
    assert nets.accuracy_of(pruned.module, rows[2]) > nets.accuracy_of(module, rows[2]) - 0.15
    pruned.module.train()(rows[0][0]).sum().backward()  # it can be trained on
    assert all(each.grad is not None for each in pruned.module.parameters())


def test_each_adjustment_helps_and_all_beat_magnitude(rows, convolutional):
    runs = [{"strategy": "vobd"}, {"refit": False}, {}]
    found = [prune(convolutional, *rows[:2], remove=0.6, **options) for options in runs]
    for each in found:
        assert each.result.validation_error == pytest.approx(nets.loss_of(each.module, rows[1]), rel=1e-4)
    by_size = copy.deepcopy(convolutional)
    with torch.no_grad():
        for layer in (by_size[0], by_size[3], by_size[6]):
            small = layer.weight.flatten(1).norm(dim=1).argsort()[: round(0.6 * len(layer.weight))]
            layer.weight[small], layer.bias[small] = 0, 0
    losses = [nets.loss_of(module, rows[2]) for module in (by_size, *(each.module for each in found))]
    assert losses == sorted(losses, reverse=True)
    assert torch.equal(found[0].module[-1].weight, convolutional[-1].weight[:, found[0].kept["6"]])
    assert found[2].result.plot().get_xlabel()
    torch.save(found[2].module, saved := io.BytesIO())
    assert nets.are_equal(torch.load(io.BytesIO(saved.getvalue()), weights_only=False), found[2].module)


def with_noisy_units(rows):
    """A trained net of 12 units, and the same with 12 more that add noise of mean 0."""
    small, wide = nets.trained(partial(nets.dense, 12), rows[0]), nets.dense(24)
    with torch.no_grad():
        wide[1].weight[:] = torch.cat([small[1].weight, torch.randn(12, 64) / 2])
        wide[1].bias[:] = torch.cat([small[1].bias, -wide[1].weight[12:] @ rows[0][0].flatten(1).mean(0)])
        wide[3].weight[:] = torch.cat([small[3].weight, torch.randn(10, 12)], 1)
        wide[3].bias[:] = small[3].bias - wide[3].weight[:, 12:] @ wide[:3](rows[0][0])[:, 12:].mean(0)
    return small, wide


@pytest.mark.parametrize("strategy", ["vobs", "vobd", "mean-field"])
def test_the_validation_error_chooses_to_drop_harmful_units(rows, strategy):
    small, wide = with_noisy_units(rows)
    pruned = prune(wide, *rows[:2], strategy=strategy)
    assert pruned.result.status is ms.Status.CONVERGED
    assert pruned.kept["1"][12:].sum() <= 6
    best, found, worst = (nets.loss_of(each, rows[2]) for each in (small, pruned.module, wide))
    assert found - best < (worst - best) / 3


def test_mean_field_removes_at_least_the_share(rows):
    pruned = prune(
        nets.trained(partial(nets.dense, 12), rows[0]), *rows[:2], remove=0.5, strategy="mean-field"
    )
    assert pruned.module[1].out_features == 6


def test_a_spent_budget_still_gives_the_size(rows, convolutional):
    result = prune(convolutional, *rows[:2], remove=0.5, max_seconds=0).result
    assert result.status is ms.Status.BUDGET
    assert [step.mask.sum() for step in result.history] == [40, 40, 20]


def test_no_layer_is_cut_off_however_much_is_removed(rows, convolutional):
    pruned = prune(convolutional, *rows[:2], remove=0.99, max_seconds=0)
    assert [each.sum() for each in pruned.kept.values()] == [1, 1, 1]
    assert pruned.module(rows[2][0]).std(0).min() > 0


def test_removing_nothing_changes_nothing(rows, convolutional):
    assert nets.are_equal(prune(convolutional, *rows[:2], remove=0).module, convolutional)


def test_named_layers_loaders_and_frozen_modules(rows, convolutional):
    loaders = [DataLoader(TensorDataset(*each), 50) for each in rows[:2]]
    with torch.no_grad():
        pruned = prune(copy.deepcopy(convolutional).requires_grad_(False), *loaders, remove=0.5, layers="6")
    assert (pruned.module[3].out_channels, pruned.module[6].out_features) == (12, 10)
    assert not any(each.requires_grad for each in pruned.module.parameters())


def test_regression():
    X = torch.randn(400, 3)
    module = nn.Sequential(nn.Linear(3, 6), nn.Tanh(), nn.Linear(6, 2))
    with torch.no_grad():
        module[0].weight[3:], module[0].bias[3:] = module[0].weight[:3], module[0].bias[:3]
        y = module(X)
    pruned = prune(module, (X[:200], y[:200]), (X[200:], y[200:]), loss="squared", remove=1 / 6)
    assert pruned.result.validation_error < 0.01 * y.var(0).sum()


class FixedView(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.hidden, self.head = nn.Conv2d(1, 6, 7), nn.Linear(24, 8), nn.Linear(8, 10)

    def forward(self, images):
        return self.head(self.hidden(self.conv(images).relu().view(-1, 24)).relu())


def test_a_layer_that_cannot_be_cut_is_skipped_or_refused_with_the_cause(rows):
    run = partial(prune, train=rows[0], validation=rows[1], remove=0.2, max_rows=10)
    skipped = run(FixedView()).skipped
    assert "relies on their number" in skipped["conv"]
    assert "reach the module's outputs" in skipped["head"]
    with pytest.raises(
        ms.InputError, match=r"'conv' cannot be cut, because the module relies on their number"
    ):
        run(FixedView(), layers=["conv", "hidden"])
    with pytest.raises(
        ms.InputError, match=r"'1' cannot be cut, because they are mixed before '3'.*layer norm"
    ):
        run(nn.Sequential(nn.Flatten(), nn.Linear(64, 8), nn.LayerNorm(8), nn.Linear(8, 10)))
    with pytest.raises(ms.InputError, match="'lstm' cannot be cut, because it is a LSTM"):
        run(nets.Recurrent(), layers="lstm")
    with pytest.raises(ms.InputError, match="'cnv' in layers matches no linear layer"):
        run(FixedView(), layers="cnv")


@pytest.mark.parametrize("make", [nets.convolutional, nets.Residual, nets.Concatenated])
def test_the_count_of_parameters_is_that_of_the_cut_module(rows, make):
    gated = gated_net(make, rows[0][0][:20].double())
    kept = (np.random.default_rng(0).random(gated.size) < 0.6) | gated.anchors
    assert gated.parameters(gated.widths(kept)) == nets.size_of(gated.cut(torch.tensor(kept * 1.0), kept))


def test_the_plan_is_the_best_of_all_widths_where_costs_add_up():
    rng = np.random.default_rng(0)
    worths, prices = [rng.exponential(size=6) for _ in range(3)], np.array([1, 1, 2])
    families = [Family([0, 1], np.arange(1, 7)), Family([2], np.arange(1, 7))]
    found = plan(families, worths, lambda widths: widths @ prices, 14)
    rises = {
        (a, a, 7 - a): sum(
            np.sort(each)[: 6 - width].sum() for each, width in zip(worths, (a, a, 7 - a), strict=True)
        )
        for a in range(1, 7)
    }
    assert tuple(found.widths) == min(rises, key=rises.get)
    assert found.rise == pytest.approx(min(rises.values()))


def test_a_share_of_the_parameters_is_met_better_than_by_a_share_of_the_units(rows):
    """The first layer's units cost far more than the second's."""
    module = nets.trained(
        lambda: nn.Sequential(*nets.dense(40)[:3], nn.Linear(40, 8), nn.ReLU(), nn.Linear(8, 10)), rows[0]
    )
    by_units = prune(module, *rows[:2], remove=0.7)
    share = nets.size_of(by_units.module) / nets.size_of(module)
    pruned = prune(module, *rows[:2], keep_parameters=share)
    assert pruned.parameters == (nets.size_of(module), nets.size_of(pruned.module))
    assert 0.9 * share < pruned.parameters[1] / pruned.parameters[0] <= share
    assert pruned.validation_errors == pytest.approx(
        [nets.loss_of(each, rows[1]) for each in (module, pruned.module)]
    )
    assert pruned.validation_errors[1] < 1.1 * by_units.validation_errors[1]
    assert pruned.operations[1] == sum(pruned.module[each].weight.numel() for each in (1, 3, 5))
    assert "left whole, because they reach the module's outputs: 5" in pruned.summary()
    assert nets.are_equal(prune(module, *rows[:2], keep_parameters=1).module, module)


@attrs.frozen(kw_only=True)
class LastFirst(ms.SubsetStrategy):
    """A ranking that no other would come to."""

    def search(self, problem, run):
        for size in range(problem.n_weights, 0, -1):
            run.record(problem.evaluate(run.kappa, np.arange(problem.n_weights) < size))
        return ms.Status.CONVERGED


def test_an_authors_strategy_chooses_the_units_and_the_weights(rows):
    module = nets.trained(partial(nets.dense, 12), rows[0])
    pruned = prune(module, *rows[:2], remove=0.5, strategy=LastFirst())
    assert pruned.kept["1"][:5].all()  # the sixth place may go to the unit that holds the layer
    assert pruned.kept["1"].sum() == 6
    assert pruned.result.history[-1].strategy == "LastFirst"
    kept = prune(module, *rows[:2], pattern="1:4", layers="3", strategy=LastFirst()).kept["3"]
    assert (kept == (np.arange(12) % 4 == 0)).all()


@pytest.mark.parametrize(
    "strategy", ["obs", "obd", "subset", "stability", ms.strategy("vobs", unit="hidden")]
)
def test_every_subset_strategy_finds_the_units_that_do_nothing(rows, strategy):
    module = nets.trained(partial(nets.dense, 10), rows[0])
    module[3].weight.data[:, 7:] *= 1e-3
    assert list(prune(module, *rows[:2], remove=0.3, strategy=strategy).kept["1"]) == [True] * 7 + [False] * 3


def test_a_strategy_sees_the_nets_own_expansion():
    rng = np.random.default_rng(0)
    training, validation = (np.cov(rng.normal(size=(5, 20))) for _ in range(2))
    expansion = Expansion(rng.normal(size=5), training, validation, rng.normal(size=5) / 9, 2.0)
    fit, scales = regression(expansion, 0).evaluate(0).fits[0], np.sqrt(training.diagonal())
    assert_allclose(fit.weights / scales, expansion.weights)
    assert_allclose(fit.validation_gradient * scales, expansion.gradient, atol=1e-9)
    assert_allclose(fit.validation_hessian.dense() * np.outer(scales, scales), validation, atol=1e-4)
    assert fit.validation_error == pytest.approx(2.0)


def test_the_bar_moves_and_a_time_limit_takes_fewer_rows(rows, convolutional, capsys, monkeypatch):
    monkeypatch.setattr("modelsel._runtime.progress._SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr("modelsel_torch._pruning.sampling._LEAST_SECONDS", 0)
    pruned = prune(convolutional, *rows[:2], remove=0.5, max_seconds=0, batch_size=50, progress=True)
    assert pruned.n_validation_rows == 50
    shown = capsys.readouterr().err
    assert all(
        each in shown for each in ("finding what", "measuring the units", "vobs: validation", "refitting")
    )
