import copy
import io
from functools import partial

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
from modelsel_torch._pruning.choosing import choose_groups
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.model import Gates, NearOne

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
    groups, _ = choose_groups(module.eval(), Batch(inputs, inputs), None)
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


@pytest.mark.parametrize("family", ["GPT2", "Llama"])
def test_the_feed_forward_units_of_a_language_model_go_by_blocks(family):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 30}
    sizes |= {
        "n_inner" if family == "GPT2" else "intermediate_size": 600,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    config = getattr(transformers, f"{family}Config")(initializer_range=0.1, **sizes)
    model, tokens = transformers.AutoModelForCausalLM.from_config(config).eval(), torch.randint(30, (64, 12))
    targets = model(tokens).logits.argmax(-1)
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    pruned = prune(model, (inputs, targets), (inputs, targets), remove=0.3)
    assert all(".mlp." in name for name in pruned.kept)
    assert pruned.result.mask.sum() == 840
    # A unit has 33 weights in GPT-2 and 48 in Llama, whose two readers also gain a bias.
    assert nets.size_of(model) - nets.size_of(pruned.module) == (
        360 * 33 if family == "GPT2" else 360 * 48 - 32
    )
    before, after = (
        nn.functional.cross_entropy(each(tokens).logits.mT, targets).item() for each in (model, pruned.module)
    )
    assert pruned.result.validation_error == pytest.approx(after, rel=1e-4)
    assert after < before
    with pytest.raises(ms.InputError, match="1,200 are too many"):
        prune(model, (inputs, targets), (inputs, targets), strategy="mean-field")
