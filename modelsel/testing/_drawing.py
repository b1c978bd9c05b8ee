"""Hypothesis strategies. Tables come from a drawn seed: entry by entry they would shrink to degenerate ones."""

from __future__ import annotations

from typing import Any

import numpy as np
import sklearn.model_selection  # noqa: F401  # its import uses `random`, which Hypothesis forbids in a draw
from hypothesis import strategies as st
from numpy.typing import NDArray

from modelsel._data.splits import Holdout
from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.problem import Problem
from modelsel._registry.registry import as_part
from modelsel.testing._targets import kinds

_SEEDS = st.integers(0, 2**32 - 1)
_ILLS = ("twin", "near twin", "constant", "scales", "offset")
_DEFAULTS: dict[str, st.SearchStrategy[Any]] = {
    "model": st.sampled_from([Linear(), Linear(bias=False), MLP((2,)), MLP((2, 2))]),
    "regularizer": st.sampled_from(["shared", "layer", "input", "weight"]).map(WeightDecay),
    "loss": st.sampled_from(["squared", "logistic", "softmax", "poisson"]),
    "validation": st.sampled_from([Holdout(0.4), 2, 3]),
    "seed": st.integers(0, 99),
}


@st.composite
def datasets(
    draw: st.DrawFn,
    loss: Loss | str = "squared",
    *,
    n_rows: int | None = None,
    n_inputs: int | None = None,
    ill_conditioned: bool = False,
) -> tuple[Floats, NDArray[Any]]:
    """Draw X, and a noisy function y of it that `loss` takes.

    Parameters
    ----------
    loss : Loss or str, default "squared"
    n_rows, n_inputs : int, optional
        By default 20 to 40 rows, and 2 to 4 columns.
    ill_conditioned : bool, default False
        Whether X has equal, nearly equal or constant columns, wild scales or large offsets.
    """
    n_rows = draw(st.integers(20, 40)) if n_rows is None else n_rows
    n_inputs = draw(st.integers(2, 4)) if n_inputs is None else n_inputs
    kind = draw(st.sampled_from(kinds(as_part(loss, Loss))))
    rng = np.random.default_rng(draw(_SEEDS))
    X = rng.normal(size=(n_rows, n_inputs))
    y = kind(1.5 * np.tanh(X @ rng.normal(size=(n_inputs, 2))) + 0.5 * rng.normal(size=(n_rows, 2)))
    ills = draw(st.sets(st.sampled_from(_ILLS), min_size=1, max_size=2)) if ill_conditioned else set()
    if ills & {"twin", "near twin"}:
        X[:, -1] = X[:, 0] + ("near twin" in ills) * 1e-6 * X[:, -1]
    if "constant" in ills:
        X[:, n_inputs // 2] = rng.integers(2)
    if "offset" in ills:
        X += 1e4 * rng.choice([-1, 1], n_inputs)
    if "scales" in ills:
        X *= np.logspace(-4, 4, n_inputs)
    return X, y


def weights(layout: Layout) -> st.SearchStrategy[Floats]:
    """Draw a value from -2 to 2 for each weight."""
    return _SEEDS.map(lambda seed: np.random.default_rng(seed).uniform(-2, 2, len(layout.layer)))


def kappas(n_kappa: int, low: float = 1e-3, high: float = 1.0) -> st.SearchStrategy[Floats]:
    """Draw kappa that are uniform in the logarithm. A range of many decades makes the cost ill-conditioned."""
    return _SEEDS.map(lambda seed: low * (high / low) ** np.random.default_rng(seed).random(n_kappa))


def masks(layout: Layout) -> st.SearchStrategy[Bools]:
    """Draw masks that keep the output biases, and from all to none of the other weights."""
    size = len(layout.layer)
    pruned = st.sets(st.integers(0, size - 1)).map(lambda chosen: np.isin(np.arange(size), list(chosen)))
    return pruned.map(lambda flags: ~(flags & layout.penalized))


@st.composite
def problems(
    draw: st.DrawFn,
    /,
    *,
    n_rows: int | None = None,
    n_inputs: int | None = None,
    ill_conditioned: bool = False,
    **arguments: Any,
) -> Problem:
    """Draw small problems on `datasets`, half of them with sample weights.

    Parameters
    ----------
    n_rows, n_inputs, ill_conditioned
        As for `datasets`.
    **arguments
        Those of `Problem` except X and y, each a value or a Hypothesis strategy. The model, regularizer,
        loss and validation that are not given are drawn from the built-in ones.
    """
    drawn = {
        name: draw(value) if isinstance(value, st.SearchStrategy) else value
        for name, value in (_DEFAULTS | arguments).items()
    }
    X, y = draw(datasets(drawn["loss"], n_rows=n_rows, n_inputs=n_inputs, ill_conditioned=ill_conditioned))
    if "sample_weight" not in drawn and draw(st.booleans()):
        drawn["sample_weight"] = np.random.default_rng(draw(_SEEDS)).uniform(0.2, 3, len(X))
    return Problem(X, y, **drawn)
