"""Modules that split, join, reshape and add their channels in ways that nobody planned for."""

import copy

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import nets
from torch import nn

import modelsel as ms
from modelsel_torch import prune

pytestmark = pytest.mark.ci


def halves(hidden):
    return hidden.chunk(2, 1)


# Each takes the activations, and a function that applies a new convolution.
STEPS = {
    "plain": lambda h, layer: layer(h).tanh(),
    "residual": lambda h, layer: h + layer(layer(h).relu(), h.shape[1]),
    "join": lambda h, layer: torch.cat([h, layer(h).tanh()], 1),
    "chunk": lambda h, layer: layer(halves(h)[0]).tanh() + layer(halves(h)[1]),
    "gate": lambda h, layer: layer(halves(h)[0] * halves(h)[1].sigmoid()),
    "swap": lambda h, layer: torch.cat(halves(h)[::-1], 1),
    "slice": lambda h, layer: torch.cat([layer(h[:, :2]), h[:, 2:]], 1),
    "last": lambda h, layer: layer(h) * h[:, -1:],
    "stride": lambda h, layer: layer(h[:, ::2]) + layer(h[:, 1::2]),
    "shuffle": lambda h, layer: h.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2),
    "flip": lambda h, layer: h.flip(1),
    "roll": lambda h, layer: h + h.roll(1, 1),
    "reshape": lambda h, layer: h.reshape(len(h), -1, 1),
    "count": lambda h, layer: layer(h * (1 + (h.shape[1] < 5))).tanh(),
    "scale": lambda h, layer: h / h.shape[1] ** 0.5,
}


class Wired(nn.Module):
    def __init__(self, steps, width):
        super().__init__()
        self.steps, self.width, self.layers, self.head = steps, width, nn.ModuleList(), nn.LazyLinear(3)

    def forward(self, hidden):
        layers = iter(list(self.layers))

        def layer(given, width=self.width):
            if (found := next(layers, None)) is None:  # the first call builds the module
                self.layers.append(found := nn.Conv1d(given.shape[1], width, 1, dtype=given.dtype))
            return found(given)

        hidden = layer(hidden).tanh()
        for step in self.steps:
            hidden = STEPS[step](hidden, layer)
        return self.head(hidden.flatten(1))


@settings(max_examples=40, deadline=None, derandomize=True)
@example(["chunk"], 16, {"remove": 0.5, "refit": False})
@given(
    st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=4),
    st.sampled_from([4, 6, 16]),
    st.sampled_from(
        [
            {"remove": 0.2},
            {"remove": 0.6, "refit": False},
            {"remove": 0.8, "refit": False},
            {"keep_parameters": 0.7},
            {"unit": "weight", "remove": 0.5},
        ]
    ),
)
def test_a_module_is_refused_or_runs_with_the_stated_error(steps, width, size):
    torch.manual_seed(0)
    module, X = Wired(steps, width).double(), torch.randn(60, 3, 2, dtype=torch.float64)
    rows = X, module(X).argmax(1)
    before = copy.deepcopy(module)
    try:
        pruned = prune(module, rows, rows, **size, max_seconds=0)
    except ms.InputError as error:
        assert "cannot be" in str(error)  # noqa: PT017
    else:
        assert pruned.result.validation_error == pytest.approx(nets.loss_of(pruned.module, rows), rel=1e-9)
        assert pruned.parameters[1] < nets.size_of(module)
        if size.get("refit") is False:  # the cut is the one that the search chose
            assert pruned.result.validation_error == pytest.approx(pruned.result.history[-1].validation_error)
    assert nets.are_equal(module, before)


def test_a_cut_that_only_fails_at_its_own_size_is_left_out():
    module, X = Wired(["count"], 16).double(), torch.randn(60, 3, 2, dtype=torch.float64)
    rows = X, module(X).argmax(1)
    pruned = prune(module, rows, rows, remove=0.85, max_seconds=0)
    assert "changes when some are gone" in pruned.skipped["layers.0"]
    assert [each.out_channels for each in pruned.module.layers] == [16, 2]
