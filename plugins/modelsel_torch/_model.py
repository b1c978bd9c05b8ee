"""`TorchModel`: a module as a model of a `Problem`."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._arrays import Floats, Ints, as_array
from modelsel_torch._batches import Batch, Tensors
from modelsel_torch._copying import full_copy, private_copy
from modelsel_torch._groups import Grouping, groups_of
from modelsel_torch._losses import ByArrays, times_rows
from modelsel_torch._modules import Watch, first_parameter, try_call
from modelsel_torch._net import Net
from modelsel_torch._options import check_count, check_learning_rate
from modelsel_torch._structure import describe
from modelsel_torch._training import LEARNING_RATE, AdamTrainer

# The names of the modules and functions that have a kink, in lower case and without underscores.
_KINKED = re.compile(r"relu|selu|maxpool|hard|shrink|threshold|clamp|clip|^abs|^a?m(ax|in)(imum)?$")
_MOST_NUMBERS_AT_ONCE = 2**21  # of inputs
_MOST_NUMBERS_FOR_A_HESSIAN = 2**16  # rows times columns: each such pair has all activations of a row


class TorchModel(ms.Model):
    """Any PyTorch module, as a model for every strategy.

    Its weights are the parameters that are not frozen, and they start at the module's values. Biases and norm
    layers are not decayed. Batch norm keeps the statistics that it has, and dropout is on only while
    mini-batches train. The module is copied, and never changed.

    Parameters
    ----------
    module : torch.nn.Module
        It must give one output for each column of the targets: one for each class under "softmax".
    input_shape : sequence of int, optional
        The shape that the module wants for one row of X, such as (1, 28, 28) for 784 columns.
    groups : dict, optional
        From names to patterns for the parameters' names. `WeightDecay("layer")` then has a kappa for each
        group, where by default it has one for each layer.
    learning_rate : float, default 0.003
    batch_size : int, default 128
        For training by mini-batches with Adam.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_digits
    >>> from torch import nn
    >>> module = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    >>> X, y = load_digits(return_X_y=True)
    >>> ms.Problem(X / 16, y, TorchModel(module), ms.WeightDecay("layer"), loss="softmax").kappa_names
    ('0', '2')
    """

    is_thread_safe: ClassVar[bool] = False  # a call swaps the module's parameters

    def __init__(
        self,
        module: nn.Module,
        *,
        input_shape: Sequence[int] | None = None,
        groups: Grouping | None = None,
        learning_rate: float = LEARNING_RATE,
        batch_size: int = 128,
    ) -> None:
        check_learning_rate(learning_rate)
        check_count(batch_size, "batch_size")
        self._net = net = Net(private_copy(module), learns_statistics=False)
        given = first_parameter(module).dtype
        self._half = None if given == net.dtype else given
        self._shape = None if input_shape is None else tuple(np.atleast_1d(input_shape).tolist())
        self._by, self._learning_rate, self._batch_size = groups or "layer", learning_rate, batch_size
        groups_of(net, self._by)  # refuses a pattern that matches nothing
        first = next(each for each in net.module.modules() if list(each.parameters(recurse=False)))
        self._input_dtype = torch.long if isinstance(first, nn.Embedding | nn.EmbeddingBag) else net.dtype
        vars(self).update(
            is_double_precision=net.dtype == torch.float64,
            is_smooth=not any(_has_kink(type(each).__name__) for each in net.module.modules()),
        )

    def __repr__(self) -> str:
        return f"TorchModel({type(self._net.module).__name__})"

    def to_module(self, weights: Floats) -> nn.Module:
        """Give a copy of the module that has these weights, in evaluation mode.

        Parameters
        ----------
        weights : ndarray of shape (weights,)
            Such as `Result.weights`.

        Returns
        -------
        torch.nn.Module
        """
        if np.shape(weights) != (size := sum(self._net.sizes),):
            raise ms.InputError(
                f"weights must be a vector of {size} numbers, but its shape is {np.shape(weights)}."
            )
        self._net.load(self._net.tensor(np.asarray(weights)))
        return full_copy(self._net.module).to(self._half)

    def for_rows(self, X: Floats, input_groups: Ints, rng: np.random.Generator) -> TorchModel:
        """Call the module on two rows, to find kinks that are plain functions and not layers."""
        with Watch() as watch:
            try_call(self._net.module, self._inputs(X[:2]), "X")
        twin = copy.copy(self)
        vars(twin)["is_smooth"] = self.is_smooth and not any(map(_has_kink, watch.results))
        return twin

    def layout(self, n_inputs: int, n_outputs: int) -> ms.Layout:
        inputs = self._inputs(np.linspace(0.1, 0.9, 2 * n_inputs).reshape(2, n_inputs))
        if (found := try_call(self._net.module, inputs, "X")).numel() != 2 * n_outputs:
            raise ms.InputError(
                f"The module gives outputs of shape {tuple(found.shape)} for two rows, but y and the loss need "
                f"{n_outputs} for each row."
            )
        return describe(self._net, self._by, inputs)

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        return as_array(self._net.start)

    @torch.no_grad()
    def outputs(self, weights: Floats, X: Floats) -> Floats:
        point = self._net.tensor(weights)
        return as_array(torch.cat([function(point) for _, function in self._by_blocks(X)]))

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        point, direction = (self._net.tensor(weights),), (self._net.tensor(tangent),)
        with self._net.forward_mode():
            return as_array(
                torch.cat([torch.func.jvp(each, point, direction)[1] for _, each in self._by_blocks(X)])
            )

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        point, back = self._net.tensor(weights), self._net.tensor(cotangent)
        with self._net.forward_mode():
            return as_array(sum(_pull(each, back[rows], point) for rows, each in self._by_blocks(X)))  # type: ignore[arg-type]

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        return self._products(weights, X, np.zeros_like(cotangent), cotangent, tangent[None]).ravel()

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        return self._products(weights, X, curvature, cotangent, np.eye(len(weights)))

    def trainer(
        self, X: Floats, targets: Floats, shares: Floats, offset: Floats | None, loss: ms.Loss, seed: int
    ) -> ms.Trainer:
        others = (None if each is None else torch.tensor(each) for each in (shares * len(shares), offset))
        rows = Batch(self._inputs(X), torch.tensor(targets), *others)
        source = Tensors("X", first_parameter(self._net.module), rows, self._batch_size)
        return AdamTrainer(self._net, source, partial(_scored, loss), self._learning_rate, seed)

    def _products(
        self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None, tangents: Floats
    ) -> Floats:
        """The Hessian times each row of `tangents`."""
        net = self._net
        point, directions, curves = net.tensor(weights), net.tensor(tangents), net.tensor(curvature)
        back, total = None if cotangent is None else net.tensor(cotangent), torch.zeros_like(directions)
        at_once = max(_MOST_NUMBERS_FOR_A_HESSIAN // len(X), 1)
        with net.forward_mode():
            for rows, function in self._by_blocks(X):
                product = partial(
                    _product, function, point, curves[rows], None if back is None else back[rows]
                )
                total += torch.func.vmap(product, chunk_size=at_once)(directions)
        return as_array(total)

    def _by_blocks(self, X: Floats) -> list[tuple[slice, Callable[[Tensor], Tensor]]]:
        """Blocks of the rows, each with its outputs as a function of the weights."""

        def outputs(rows: slice, point: Tensor) -> Tensor:
            return self._net(point, self._inputs(X[rows])).reshape(len(X[rows]), -1).to(point.dtype)

        size = max(_MOST_NUMBERS_AT_ONCE // X.shape[1], 1)
        return [
            (rows, partial(outputs, rows)) for rows in (slice(i, i + size) for i in range(0, len(X), size))
        ]

    def _inputs(self, X: Floats) -> Tensor:
        inputs = torch.tensor(np.ascontiguousarray(X)).to(self._input_dtype).to(self._net.device)
        if self._shape and np.prod(self._shape) != X.shape[1]:
            raise ms.InputError(
                f"input_shape is {self._shape}, which does not fit the {X.shape[1]} columns of X."
            )
        return inputs.view(len(X), *self._shape) if self._shape else inputs


def _has_kink(name: str) -> bool:
    return _KINKED.search(name.lower().replace("_", "")) is not None


def _scored(loss: ms.Loss, outputs: Tensor, batch: Batch) -> ByArrays:
    return ByArrays(loss, outputs, batch.targets, batch.weights, batch.offset)


def _pull(function: Callable[[Tensor], Tensor], cotangent: Tensor, point: Tensor) -> Tensor:
    gradient: Tensor = torch.func.vjp(function, point)[1](cotangent)[0]
    return gradient


def _product(
    function: Callable[[Tensor], Tensor],
    point: Tensor,
    curvature: Tensor,
    cotangent: Tensor | None,
    tangent: Tensor,
) -> Tensor:
    """The gradient of the error's quadratic expansion in the outputs, differentiated along `tangent`."""

    def gradient(moved: Tensor) -> Tensor:
        outputs, pull = torch.func.vjp(function, moved)[:2]
        back = times_rows(curvature, outputs - outputs.detach())
        found: Tensor = pull(back if cotangent is None else back + cotangent)[0]
        return found

    change: Tensor = torch.func.jvp(gradient, (point,), (tangent,))[1]
    return change
