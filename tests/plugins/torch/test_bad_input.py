import copy
import threading
from functools import partial

import pytest
import torch
from support import nets
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

import modelsel as ms
from modelsel_torch import prune, tune

pytestmark = pytest.mark.ci

X, Y = torch.rand(20, 64, generator=torch.Generator().manual_seed(0)), torch.arange(20) % 10


class Once(IterableDataset):
    def __init__(self):
        self.rows = zip(X, Y, strict=True)

    def __iter__(self):
        return self.rows


class Root(nn.Module):
    def forward(self, inputs):
        return inputs.sqrt()


BAD_ROWS = [
    (lambda: (X[:, :60], Y), r"cannot read {}.*\(2, 60\)"),
    (lambda: (X, Y[:19]), "{} has 20 rows of inputs, but 19 of targets"),
    (lambda: (X, Y + 1), "classes must be from 0 to 9, but the targets are from 1 to 10"),
    (lambda: (X, nn.functional.one_hot(Y)), r"outputs have the shape \(20, 10\) and the targets \(20, 10\)"),
    (lambda: (X, Y + 0.5), "whole numbers"),
    (lambda: (X, 0 * Y - 100), "Every target of {} is -100"),
    (lambda: (X.to("meta"), Y), "inputs of {} are on the device meta, but the module is on cpu"),
    (lambda: (X.log() * (X > 0.5).log(), Y), "inputs of {} hold NaN or infinity"),
    (lambda: (X[:0], Y[:0]), "{} is empty"),
    (lambda: DataLoader(TensorDataset(X, Y), 32, drop_last=True), "{} is empty"),
    (lambda: iter(DataLoader(TensorDataset(X, Y), 8)), "{} can be read only once"),
    (lambda: DataLoader(Once(), 8), "{} can be read only once"),
    (
        lambda: DataLoader(TensorDataset(X, Y, Y), 8),
        "batch of {} must be a pair of inputs and targets, not 3 items",
    ),
    (lambda: TensorDataset(X, Y), "{} must be a pair of tensors or a DataLoader, not a TensorDataset"),
    (lambda: [(X, Y), (X[:, :60], Y)], r"cannot read {}.*\(20, 60\)"),
    (lambda: {"input": X, "label": Y}, "batch of {} that is one dict needs the key 'labels'"),
    (lambda: (X, torch.rand(20, 10)), "add up to 1"),
    (lambda: (X, Y.tolist()), "targets of {} must be a tensor of rows, not a list"),
]


@pytest.mark.parametrize("call", [tune, prune])
@pytest.mark.parametrize("side", ["train", "validation"])
@pytest.mark.parametrize(("make", "message"), BAD_ROWS)
def test_bad_rows_are_named(call, side, make, message):
    with pytest.raises(ms.InputError, match=message.format(side)):
        call(nets.dense(), **{"train": (X, Y), "validation": (X, Y), side: make()})


@pytest.mark.parametrize("call", [tune, prune])
def test_bad_modules_and_losses_are_named(call):
    call = partial(call, train=(X, Y), validation=(X, Y))
    with pytest.raises(ms.InputError, match="meta device"):
        call(nets.dense().to("meta"))
    with pytest.raises(ms.InputError, match="NaN or infinite"):
        call(nn.Sequential(nn.Linear(64, 8), Root(), nn.Linear(8, 10)))
    with pytest.raises(ms.InputError, match="must return one tensor"):
        call(nn.LSTM(64, 10))
    with pytest.raises(ms.InputError, match="Did you mean 'softmax'"):
        call(nets.dense(), loss="sofmax")
    with pytest.raises(ms.InputError, match="loss must be a name"):
        call(nets.dense(), loss=nn.CrossEntropyLoss)
    with pytest.raises(ms.InputError, match="has no gradient"):
        call(nets.dense(), loss=lambda outputs, targets: (outputs.argmax(1) != targets).float())
    with pytest.raises(ms.InputError, match="must not be negative"):
        call(nets.dense(), loss=lambda outputs, targets: outputs.square().mean() - 9)
    with pytest.raises(ms.InputError, match=r"'1\.weight' is complex"):
        call(nn.Sequential(nn.Flatten(), nn.Linear(64, 10, dtype=torch.complex64)))
    with pytest.raises(ms.InputError, match="ends in a softmax"):
        call(nn.Sequential(nets.dense(), nn.Softmax(1)))
    with pytest.raises(ms.InputError, match="ends in a sigmoid"):
        call(
            nn.Sequential(nn.Linear(64, 1), nn.Sigmoid(), nn.Flatten(0)),
            train=(X, Y % 2),
            validation=(X, Y % 2),
            loss="logistic",
        )
    with pytest.raises(ms.InputError, match=r"\(20, 10\) and the targets \(20,\)"):
        call(nets.dense(), loss="squared")
    with pytest.raises(ms.InputError, match="max_seconds must be a number of 0 or more, not -1"):
        call(nets.dense(), max_seconds=-1)


@pytest.mark.parametrize("call", [tune, prune])
def test_a_module_whose_copy_would_not_be_its_own_is_refused(call):
    closed = nets.dense()
    closed.hidden = lambda inputs: closed[1](inputs)
    locked = nets.dense()
    locked.lock = threading.Lock()
    for module, message in [
        (closed, "Make it a method"),
        (locked, "cannot be copied"),
        (nn.DataParallel(nets.dense()), "plain module"),
    ]:
        with pytest.raises(ms.InputError, match=message):
            call(module, (X, Y), (X, Y))


def test_targets_far_from_the_outputs_get_a_warning():
    with pytest.warns(UserWarning, match="Standardize the targets") as caught:
        tune(nn.Linear(64, 1), (X, 1e4 * Y), (X, 1e4 * Y), loss="squared", max_seconds=0)
    assert caught[0].filename == __file__


def test_a_loss_that_turns_nan_names_the_learning_rate_and_loses_nothing():
    module = nn.Sequential(nn.Linear(64, 8), nn.Linear(8, 1))
    before = copy.deepcopy(module)
    with pytest.raises(ms.InputError, match=r"turned NaN or infinite.*learning_rate from 100"):
        tune(module, (X, Y), (X, Y), loss="poisson", learning_rate=100)
    assert nets.are_equal(module, before)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (tune, {"by": "layers"}, "by must be"),
        (tune, {"by": {"a": "1", "b": "*"}}, "in both of the groups"),
        (tune, {"learning_rate": 0}, "learning_rate must be"),
        (tune, {"batch_size": 1}, "Batch norm cannot train on batches of one row"),
        (tune, {"seed": -1}, "seed must be"),
        (tune, {"seed": None}, "seed must be"),
        (prune, {"remove": 75}, "remove must be"),
        (prune, {"strategy": "lbfgs"}, "strategy must be one that removes weights"),
        (prune, {"strategy": "vobbs"}, "Did you mean 'vobs'"),
        (prune, {"unit": "head"}, "unit must be"),
        (prune, {"unit": "weight"}, "needs a size"),
        (prune, {"keep_parameters": 70}, "keep_parameters must be"),
        (prune, {"keep_parameters": 0.5, "remove": 0.5}, "remove and keep_parameters each set the size"),
        (prune, {"keep_parameters": 0.01}, r"cannot be below 0\.047 .* 87 of its 1,858"),
        (prune, {"keep_parameters": 0.01, "unit": "weight"}, r"cannot be below 0\.046"),
        (prune, {"pattern": "4:2"}, "pattern must say"),
        (prune, {"pattern": "2:16"}, "multiple of 16 inputs or input channels, but '5' has 24"),
        (prune, {"layers": []}, "layers is empty"),
    ],
)
def test_a_bad_option_is_named(call, options, message):
    with pytest.raises(ms.InputError, match=message):
        call(nets.normed(), (X, Y), (X, Y), **options)
