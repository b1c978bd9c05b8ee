import copy
from functools import partial

import numpy as np
import pytest
import torch
from support import nets
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import modelsel as ms
from modelsel_torch import tune

pytestmark = pytest.mark.ci

BRIEF = ms.strategy("online", max_steps=2, training_steps=40)
briefly = partial(tune, strategy=BRIEF, learning_rate=0.01)


def test_it_beats_training_without_decay_and_reports_the_modules_own_error(rows):
    train, validation, test = rows
    module = nets.dense(64)
    tuned = tune(module, train, validation, loss="softmax", by="layer", seed=0)
    assert list(tuned.kappa) == ["1", "3"]
    assert tuned.result.status is ms.Status.CONVERGED
    assert tuned.result.validation_error == pytest.approx(nets.loss_of(tuned.module, validation), rel=1e-5)
    optimizer = torch.optim.Adam(module.parameters(), 3e-3)
    for _ in range(1000):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(train[0]), train[1]).backward()
        optimizer.step()
    assert nets.loss_of(tuned.module, test) < 0.9 * nets.loss_of(module, test)
    assert "online: converged" in tuned.result.summary()
    assert len(tuned.result.plot(kind="kappa").lines) >= 2


def test_a_branch_that_reads_only_noise_gets_the_stronger_decay():
    class Two(nn.Module):
        def __init__(self):
            super().__init__()
            self.signal, self.noise = nn.Linear(3, 1), nn.Linear(60, 1)

        def forward(self, signal, noise):
            return self.signal(signal) + self.noise(noise)

    def draw(size):
        inputs = {"signal": torch.randn(size, 3), "noise": torch.randn(size, 60)}
        return inputs, inputs["signal"].sum(1) + torch.randn(size)

    tuned = tune(Two(), draw(100), draw(500), loss="squared", learning_rate=0.02)
    assert tuned.kappa["noise"] > 100 * tuned.kappa["signal"]
    assert tuned.result.validation_error < 1.3


@pytest.mark.parametrize(
    "make", [nets.normed, nets.Residual, nets.Concatenated, nets.Transformer, nets.Recurrent]
)
def test_any_architecture_trains_and_the_original_stays_as_it_was(rows, make):
    module = make()
    before, state = copy.deepcopy(module), torch.get_rng_state()
    tuned = briefly(module, *rows[:2])
    assert nets.are_equal(module, before)
    assert torch.equal(torch.get_rng_state(), state)
    assert module.training
    assert tuned.module.training
    assert all(each.grad is None for each in module.parameters())
    assert tuned.result.validation_error == pytest.approx(nets.loss_of(tuned.module, rows[1]), rel=1e-4)
    assert nets.accuracy_of(tuned.module, rows[2]) > 0.7


def test_batch_norm_learns_the_statistics_of_the_final_weights(rows):
    module = briefly(nets.normed(), *rows[:2]).module
    activations = module[:2](rows[0][0]).detach()
    assert (module[2].running_mean - activations.mean(0)).abs().max() < 0.3 * activations.std(0).max()
    assert module[2].running_var == pytest.approx(activations.var(0), rel=0.3)


def test_frozen_layers_stay_with_their_statistics(rows):
    module = nets.normed()
    module[:3].requires_grad_(False)
    tuned = briefly(module, *rows[:2])
    assert list(tuned.kappa) == ["5"]
    assert all(
        torch.equal(tuned.module[2].state_dict()[name], getattr(module[2], name))
        for name in ("running_var", "bias")
    )
    assert nets.are_equal(tuned.module[:2], module[:2])
    assert not torch.equal(tuned.module[5].weight, module[5].weight)


def test_groups_go_by_name(rows):
    tuned = briefly(nets.Residual(), *rows[:2], by={"branch": ["first", "sec*"], "stem": "stem.weight"})
    assert list(tuned.kappa) == ["stem", "branch", "other"]
    assert list(briefly(nets.dense(), *rows[:2], by="shared").kappa) == ["shared"]


def test_the_seed_decides(rows):
    module = nets.normed()
    one, same, other = (briefly(module, *rows[:2], seed=seed).module for seed in (1, 1, 2))
    assert nets.are_equal(one, same)
    assert not nets.are_equal(one, other)


def test_a_loader_is_read_anew_in_each_epoch_and_validation_rows_are_never_trained_on(rows):
    class Counting(TensorDataset):
        reads = 0

        def __getitem__(self, index):
            self.reads += 1
            return super().__getitem__(index)

    train, wrong = Counting(*rows[0]), (rows[1][0] + 5, rows[1][1])
    trained_on = []
    module = nets.normed()
    module.register_forward_pre_hook(
        lambda own, given: trained_on.append(given[0].max()) if own.training else None
    )
    loaders = (
        DataLoader(train, 23, shuffle=True),
        DataLoader(TensorDataset(*wrong), 64),
    )  # one row is left over
    briefly(module, *loaders)
    assert train.reads > 120 * 22
    assert max(trained_on) == 1


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_the_module_keeps_its_precision(rows, dtype):
    tuned = briefly(nets.dense().to(dtype), *rows[:2])
    assert {each.dtype for each in tuned.module.parameters()} == {dtype}
    assert nets.accuracy_of(tuned.module.float(), rows[2]) > 0.8


def test_sequences_with_ignored_targets_have_pytorchs_own_loss():
    tokens = torch.randint(7, (40, 5))
    targets = ((tokens + 1) % 7).masked_fill(torch.rand(40, 5) < 0.3, -100)
    tuned = briefly(
        nn.Sequential(nn.Embedding(7, 6), nn.Linear(6, 7)),
        (tokens, targets),
        (tokens, targets),
        batch_size=16,
    )
    expected = nn.functional.cross_entropy(tuned.module(tokens).mT, targets).item()
    assert tuned.result.validation_error == pytest.approx(expected, rel=1e-4)
    assert expected < 0.5


def test_two_classes_with_one_output(rows):
    train, validation = ((X, y > 4) for X, y in rows[:2])
    tuned = briefly(nn.Sequential(nn.Flatten(), nn.Linear(64, 1)), train, validation, loss="logistic")
    logits = tuned.module(validation[0])[:, 0]
    expected = nn.functional.binary_cross_entropy_with_logits(logits, validation[1].float()).item()
    assert tuned.result.validation_error == pytest.approx(expected, rel=1e-5)


def test_a_spent_budget_gives_the_best_so_far_which_may_be_the_start(rows):
    module = nets.trained(nets.dense, rows[0])
    tuned = tune(module, *rows[:2], max_seconds=0)
    assert tuned.result.status is ms.Status.BUDGET
    assert nets.are_equal(tuned.module, module)
    assert nets.are_equal(tune(module, *rows[:2], strategy=BRIEF, learning_rate=10).module, module)


def test_no_matrix_over_the_weights_is_formed_and_it_works_under_no_grad(rows, monkeypatch):
    monkeypatch.setattr("modelsel._objective.point.Point.hessian", None)
    with torch.no_grad():
        result = briefly(nets.dense(4), *rows[:2]).result
    assert np.isnan(result.effective_parameters)
    assert result.validation_error < result.history[0].validation_error
