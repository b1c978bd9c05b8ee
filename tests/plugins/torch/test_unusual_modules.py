import copy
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
from modelsel_torch._batches import Batch
from modelsel_torch._losses import Softmax
from modelsel_torch._modules import seeded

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
        if self.quirk in ("checkpoint", "reentrant"):
            deep = checkpoint(self.middle, hidden, use_reentrant=self.quirk == "reentrant")
        else:
            deep = self.middle(hidden)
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


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("quirk", ["checkpoint", "reentrant", "function", "stores", "masked"])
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


def test_a_callers_autocast_changes_nothing(rows):
    def errors():
        tuned = briefly(Net(), *rows[:2])
        sizes = {"remove": 0.2, "max_seconds": 0}, {"pattern": "2:4"}
        return [
            each.result.validation_error
            for each in (tuned, *(prune(tuned.module, *rows[:2], **size) for size in sizes))
        ]

    with torch.autocast("cpu"):
        found = errors()
    assert found == pytest.approx(errors(), rel=1e-6)


class Padded(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 8), nn.Linear(8, 2)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)

    def forward(self, tokens):
        return self.head(self.encoder(self.embed(tokens), src_key_padding_mask=tokens == 0).mean(1))


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_a_transformer_with_a_padding_mask():
    tokens = torch.randint(1, 9, (60, 6)) * (torch.arange(6) < torch.randint(2, 7, (60, 1)))
    rows = tokens, (tokens == 3).any(1).long()
    tuned = briefly(Padded(), rows, rows)
    assert (tuned.module(tokens).argmax(1) == rows[1]).float().mean() > 0.9
    for each in (
        tuned,
        *(
            prune(tuned.module, rows, rows, remove=0.5, unit=unit, max_seconds=0)
            for unit in ("hidden", "weight")
        ),
    ):
        assert each.result.validation_error == pytest.approx(nets.loss_of(each.module, rows), rel=1e-4)
    assert torch.backends.mha.get_fastpath_enabled()


def test_half_precision_with_many_classes_is_pruned_as_single_precision_is():
    half = nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 8000)).half()
    rows = torch.randn(200, 6).half(), torch.randint(8000, (200,))
    found, expected = (
        prune(each, rows, rows, remove=0.5, max_seconds=0) for each in (half, copy.deepcopy(half).float())
    )
    assert (found.kept["0"] == expected.kept["0"]).all()
    for each in (found, briefly(half, rows, rows, batch_size=8)):
        assert {tensor.dtype for tensor in each.module.parameters()} == {torch.float16}
        error = functional.cross_entropy(each.module(rows[0]).float(), rows[1]).item()
        assert each.result.validation_error == pytest.approx(error, rel=1e-5)


def test_the_generators_of_all_devices_are_restored(monkeypatch):
    """There is no GPU here, so two stand in."""
    states = {0: "first", 1: "second"}
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, device: states.update({device: state}))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: states.update({0: seed, 1: seed}))
    with seeded(3, torch.device("cuda", 0)):
        assert states == {0: 3, 1: 3}
    assert states == {0: "first", 1: "second"}


def _soft(labels):
    return 0.9 * functional.one_hot(labels) + 0.01


@pytest.mark.parametrize(
    ("loss", "reference", "targets"),
    [
        ("softmax", nn.CrossEntropyLoss(), _soft),
        ("logistic", nn.BCEWithLogitsLoss(), _soft),
        (
            nn.CrossEntropyLoss(torch.linspace(1, 5, 10), label_smoothing=0.0, ignore_index=3),
            None,
            torch.clone,
        ),
        (
            nn.CrossEntropyLoss(reduction="sum", label_smoothing=0.1),
            nn.CrossEntropyLoss(label_smoothing=0.1),
            torch.clone,
        ),
        (nn.HuberLoss(), None, _soft),
        (nn.L1Loss(), None, _soft),
        (functional.multi_margin_loss, None, torch.clone),
    ],
)
def test_soft_targets_and_pytorchs_own_losses(rows, loss, reference, targets):
    train, validation = ((X, targets(y)) for X, y in rows[:2])
    module, reference = nets.dense(16), reference or loss
    tuned, by_hand = briefly(module, train, validation, loss), torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(60):
        by_hand.zero_grad()
        reference(module(train[0]), train[1]).backward()
        by_hand.step()
    assert tuned.result.validation_error < 1.3 * reference(module(validation[0]), validation[1])
    for each in (tuned, prune(tuned.module, train, validation, loss, remove=0.25, max_seconds=0)):
        expected = reference(each.module(validation[0]), validation[1]).item()
        assert each.result.validation_error == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("most_classes_with_signs", [2, 4096])
def test_a_probe_has_the_hessian_as_its_covariance(monkeypatch, most_classes_with_signs):
    monkeypatch.setattr("modelsel_torch._losses._MOST_CLASSES_WITH_SIGNS", most_classes_with_signs)
    logits, labels = torch.tensor([1.0, 0, -1, 0.5]), torch.zeros(20_000, dtype=torch.long)
    probes = Softmax(logits.expand(20_000, 4), Batch(labels, labels), False).probe()
    expected = torch.autograd.functional.hessian(lambda at: at.logsumexp(0), logits)
    assert torch.allclose(probes.T @ probes, expected, atol=0.006)
