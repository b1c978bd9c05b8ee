"""`tune`: train a module while its decays follow the gradient of the validation error."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._arrays import Floats, as_array
from modelsel_torch._batch_problem import BatchModel, BatchPass, Data
from modelsel_torch._batches import Batch, Rows
from modelsel_torch._clock import Clock
from modelsel_torch._copying import like_the_given, private_copy
from modelsel_torch._groups import Grouping, layout_fields
from modelsel_torch._losses import Scored
from modelsel_torch._modules import call, differentiable, first_parameter, plain_calls, seeded, try_call
from modelsel_torch._net import Net
from modelsel_torch._options import check_count, check_learning_rate
from modelsel_torch._scoring import AnyLoss, is_over_classes
from modelsel_torch._training import LEARNING_RATE, AdamTrainer

_SAMPLED = 1000, 10_000  # predictions of the training rows, which only set scales, and of the validation rows
_FAR = 100
_FEWEST_STEPS, _MOST_STEPS = 80, 1000  # between two changes of kappa
_NOISE = 0.1  # the share of the targets' variance that a net is first assumed to leave


@attrs.frozen(eq=False)
class Tuned:
    """What `tune` returns.

    Attributes
    ----------
    module : torch.nn.Module
        A trained copy, in the mode that the given module is in.
    kappa : dict
        The decay of each group, by its name. The `weight_decay` of PyTorch's SGD and Adam is twice kappa.
    result : Result
        The search, with its history, summary and plots. To predict, call `module`.
    """

    module: nn.Module = attrs.field(repr=False)
    kappa: dict[str, float]
    result: ms.Result


@torch.inference_mode(False)
def tune(
    module: nn.Module,
    train: Rows,
    validation: Rows,
    loss: AnyLoss = "softmax",
    by: Grouping = "layer",
    seed: int = 0,
    *,
    max_seconds: float | None = None,
    progress: bool = False,
    learning_rate: float = LEARNING_RATE,
    batch_size: int | None = None,
    strategy: str | ms.SelectionStrategy | None = None,
) -> Tuned:
    """Train a copy of a module, and tune a weight decay for each layer or group as it trains.

    Parameters
    ----------
    module : torch.nn.Module
        Training starts from its weights, on its device, and leaves frozen parameters alone.
    train, validation : pair of tensors, dict with labels, or DataLoader
        Inputs and targets. The validation rows choose the decays and when to stop, and are never trained on.
    loss : str, Loss or PyTorch loss, default "softmax"
        "softmax" takes logits, and class numbers or chances. Any other name takes targets of the outputs' shape.
    by : {"layer", "shared"} or dict, default "layer"
        What gets a decay of its own. A dict maps each group's name to patterns for its parameters' names.
    seed : int, default 0
        Fixes the order of the batches, and dropout.
    max_seconds : float, optional
        A limit on the time. The best weights so far are then returned.
    progress : bool, default False
        Whether to show the steps on standard error.
    learning_rate : float, default 0.003
        Adam's. A pretrained module needs a far lower one.
    batch_size : int, optional
        For tensors. By default it is 128, or fewer where a row is large.
    strategy : str or SelectionStrategy, optional
        By default `online`, with a step in kappa after each epoch, but after at least 80 batches and at most 1,000.

    Returns
    -------
    Tuned
    """
    clock = Clock(max_seconds)
    check_count(seed, "seed", 0)
    check_count(batch_size, "batch_size", optional=True)
    check_learning_rate(learning_rate)
    net = Net(private_copy(module), learns_statistics=True)
    layout = ms.Layout(**layout_fields(net, by))
    if not layout.penalized.any():
        raise ms.InputError("Only biases and norm layers can train, and they have no decay to tune.")
    with seeded(seed, net.device), plain_calls(net.device):
        data = Data.of(net.module, train, validation, loss, batch_size, _SAMPLED, None, clock)
        if _is_squared(data.loss):
            _warn_of_far_targets(net.module, data.batches[0])
    rows_per_batch = len(data.batches[0].targets)
    if net.statistics and max(len(each.targets) for each in data.training) < 2:
        raise ms.InputError("Batch norm cannot train on batches of one row. Use larger batches.")
    problem = data.problem(_Weights(net, layout, data, learning_rate), ms.WeightDecay("layer"), seed=seed)
    steps = int(np.clip(data.train.n_rows // rows_per_batch, _FEWEST_STEPS, _MOST_STEPS))
    with plain_calls(net.device):
        result = ms.select(
            problem,
            strategy or ms.strategy("online", training_steps=steps),
            kappa=_first_kappa(data),
            start=as_array(net.start),
            max_seconds=clock.left(),
            progress=progress,
            refit=False,
        )
    net.load(net.tensor(result.weights))
    trained = like_the_given(module, net.module)
    # Half precision has rounded the weights, and the fast path of an encoder gives padding other values.
    has_fast_path = any(isinstance(each, nn.TransformerEncoder) for each in trained.modules())
    if has_fast_path or first_parameter(trained).dtype != net.dtype:
        result = attrs.evolve(result, validation_error=data.validation_error(trained.eval()))
    kappa = dict(zip(result.kappa_names, result.kappa.tolist(), strict=True))
    return Tuned(like_the_given(module, trained), kappa, result)


def _is_squared(loss: AnyLoss) -> bool:
    return loss == "squared" or isinstance(loss, nn.MSELoss)


def _first_kappa(data: Data) -> float:
    """Return the kappa of a standard normal prior on each weight."""
    targets = torch.cat([each.targets.flatten().float() for each in data.training])
    n_predictions = sum(data.counts[: data.n_training]) if is_over_classes(data.loss) else len(targets)
    per_row = n_predictions / sum(len(each.targets) for each in data.training)
    dispersion = 2 * _NOISE * (float(targets.var(correction=0)) or 1) if _is_squared(data.loss) else 1
    return dispersion / (2 * data.train.n_rows * per_row)


def _warn_of_far_targets(module: nn.Module, batch: Batch) -> None:
    """Warn of targets far larger than the outputs. Adam moves a weight by about the learning rate in a step."""
    sizes = (
        each.float().square().mean().sqrt()
        for each in (batch.targets, try_call(module, batch.inputs, "train"))
    )
    targets, outputs = map(float, sizes)
    if targets > _FAR * max(outputs, 1):
        warnings.warn(
            f"The targets are about {targets:.3g} in size and the module's outputs {outputs:.3g}, so training may "
            "stop long before it reaches them. Standardize the targets.",
            stacklevel=4,
        )


@attrs.frozen(eq=False, repr=False)
class _Weights(BatchModel):
    net: Net
    _layout: ms.Layout
    data: Data
    learning_rate: float

    def __repr__(self) -> str:
        return type(self.net.module).__name__

    def layout(self, n_inputs: int, n_outputs: int) -> ms.Layout:
        return self._layout

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        return as_array(self.net.start)

    def forward_pass(self, weights: Floats, X: Floats) -> BatchPass:
        return _WeightsPass(self, weights, X)

    def trainer(
        self, X: Floats, targets: Floats, shares: Floats, offset: Floats | None, loss: ms.Loss, seed: int
    ) -> ms.Trainer:
        """Make a trainer on all of the user's training rows, of which X numbers only a sample."""
        return AdamTrainer(self.net, self.data.train, self.data.score, self.learning_rate, seed)


class _WeightsPass(BatchPass):
    model: _Weights

    @torch.no_grad()
    def errors(self) -> Sequence[Tensor]:
        errors = [scored.error for _, scored in self._scored()]
        if not all(error.isfinite() for error in errors):
            raise ms.InputError(
                "The validation loss is NaN or infinite. Look for a log or a root in the module, scale the inputs "
                "and targets, or lower learning_rate."
            )
        return errors

    def gradient(self, shares: Floats) -> Floats:
        net, total = self.model.net, torch.zeros_like(self.model.net.start)
        with differentiable(net.module):
            for (outputs, scored), share in zip(self._scored(), shares, strict=True):
                total.add_(net.pull(outputs, scored.slope), alpha=share)
        return as_array(total)

    def _scored(self) -> Iterator[tuple[Tensor, Scored]]:
        net, data = self.model.net, self.model.data
        net.load(net.tensor(self.weights))
        for batch in (data.batches[number] for number in self.numbers):
            outputs = call(net.module, batch.inputs)
            yield outputs, data.score(outputs, batch)
