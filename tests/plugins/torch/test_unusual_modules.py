import itertools
from functools import partial

import pytest
import torch
from support import nets
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, IterableDataset

import modelsel as ms
from modelsel_torch import prune, tune

pytestmark = pytest.mark.ci

briefly = partial(tune, strategy=ms.strategy("online", max_steps=3, training_steps=20), learning_rate=0.01)


class Net(nn.Module):
    def __init__(self, quirk=None):
        super().__init__()
        torch.manual_seed(0)
        self.quirk, self.first, self.second = quirk, nn.Linear(64, 12), nn.Linear(12, 12)
        self.head, self.extra = nn.Linear(12, 10), nn.Linear(12, 10)

    def middle(self, hidden):
        return self.second(hidden).tanh()

    def forward(self, images):
        hidden = self.first(images.flatten(1)).tanh()
        self.last = hidden if self.quirk == "stores" else None
        deep = (
            checkpoint(self.middle, hidden, use_reentrant=False)
            if self.quirk == "checkpoint"
            else self.middle(hidden)
        )
        logits = self.head(Same.apply(deep) if self.quirk == "function" else deep)
        if self.quirk == "masked":
            return functional.pad(logits, (0, 1), value=-torch.inf)
        return logits + self.extra(hidden) if self.quirk == "auxiliary" and self.training else logits


class Same(torch.autograd.Function):
    """It has no forward derivative."""

    @staticmethod
    def forward(context, inputs):
        return inputs.clone()

    @staticmethod
    def backward(context, slope):
        return slope


@pytest.mark.parametrize("quirk", ["checkpoint", "function", "stores", "masked"])
def test_a_quirk_that_changes_no_output_changes_no_result(rows, quirk):
    odd = Net(quirk)
    odd(rows[0][0])
    found, expected = (briefly(each, *rows[:2]) for each in (odd, Net()))
    assert found.kappa == pytest.approx(expected.kappa)
    assert found.result.validation_error == pytest.approx(expected.result.validation_error, rel=1e-3)
    with torch.inference_mode():
        errors = [
            prune(each.module, *rows[:2], remove=0.2, strategy="vobd").result.validation_error
            for each in (found, expected)
        ]
    assert errors[0] == pytest.approx(errors[1], rel=0.1 if quirk == "masked" else 1e-3)


def test_what_a_cut_would_break_is_skipped(rows):
    run = partial(prune, train=rows[0], validation=rows[1], remove=0.3, max_seconds=0)
    auxiliary = run(Net("auxiliary"))
    assert "training mode" in auxiliary.skipped["first"]
    assert auxiliary.module(rows[0][0]).shape == (300, 10)
    tied, normed = Net(), Net()
    tied.extra.weight = tied.head.weight
    assert "'head' shares a parameter" in run(tied).skipped["second"]
    nn.utils.parametrizations.weight_norm(normed.first)
    assert "computed from other tensors" in run(normed).skipped["first"]


@pytest.mark.parametrize(
    ("loss", "reference"),
    [("logistic", functional.binary_cross_entropy_with_logits), ("squared", functional.mse_loss)],
)
def test_several_outputs_all_count_as_in_pytorch(loss, reference):
    X = torch.randn(100, 4)
    rows = X, (X > 0).float()
    tuned = briefly(nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 4)), rows, rows, loss)
    for each in (tuned, prune(tuned.module, rows, rows, loss, remove=0.25)):
        assert each.result.validation_error == pytest.approx(
            reference(each.module(X), rows[1]).item(), rel=1e-4
        )


def test_a_convolution_has_its_classes_second_even_if_both_axes_fit():
    rows = torch.randn(50, 2, 3), torch.randint(3, (50, 3))
    tuned = briefly(nn.Conv1d(2, 3, 1), rows, rows)
    assert tuned.result.validation_error == pytest.approx(nets.loss_of(tuned.module, rows), rel=1e-5)


def test_sparse_embedding_bags():
    tokens = torch.randint(9, (80, 2))
    rows = tokens, (tokens.sum(1) > 8).long()
    tuned = briefly(nn.Sequential(nn.EmbeddingBag(9, 4, sparse=True), nn.Linear(4, 2)), rows, rows)
    assert nets.accuracy_of(tuned.module, rows) > 0.85


def test_an_endless_loader_is_hardly_read_when_there_is_no_time():
    class Endless(IterableDataset):
        reads = 0

        def __iter__(self):
            for label in itertools.cycle(range(10)):
                self.reads += 1
                yield torch.rand(64), label

    loader = DataLoader(rows := Endless(), 8)
    tune(nets.dense(), loader, loader, max_seconds=0)
    assert rows.reads < 100
