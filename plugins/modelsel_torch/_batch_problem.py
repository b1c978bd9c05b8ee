"""A problem whose rows are whole batches.

Images, token sequences and a vocabulary's logits do not fit in arrays with a row per example. So X holds only the
numbers of some batches, and a model's one output is the root of that batch's mean loss, like a deviance residual. The
squared loss against 0 then gives the true mean loss, and the model's Gauss-Newton form is that of the true loss.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._arrays import Floats, as_array
from modelsel_torch._batches import Batch, Rows, Source, Tensors, source_of
from modelsel_torch._clock import Clock
from modelsel_torch._losses import IGNORED, Softmax, by_entries
from modelsel_torch._modules import call, first_parameter, map_inputs, try_call
from modelsel_torch._training import Scorer

_BATCH_SIZE = 128
_MOST_PER_ROW = 128  # a row with more targets counts as so many, since they are much alike
_MOST_SHAPES_TO_TRY = 3  # sequences may have a length of their own in each batch
_MOST_NUMBERS_IN_A_BATCH = 2**21  # of inputs: the activations are many times more
_OUTPUTS_PER_INPUT = 8  # as much memory as one input takes, with all that is computed from it


@attrs.frozen(eq=False)
class Data:
    """The training rows, a fixed sample of them and of the validation rows, and how to score a batch."""

    train: Source
    score: Scorer
    batches: list[Batch]
    counts: list[int]
    n_training: int

    @classmethod
    def of(
        cls,
        module: nn.Module,
        train: Rows,
        validation: Rows,
        loss: str | ms.Loss,
        batch_size: int | None,
        sizes: tuple[int, int],
        max_rows: int | None,
        clock: Clock,
    ) -> "Data":
        """Read, sample and check the rows. `sizes` are the predictions to sample from each side, without `max_rows`."""
        like = first_parameter(module)
        sources = [
            source_of(rows, name, like, 1) for rows, name in ((train, "train"), (validation, "validation"))
        ]
        samples = []
        for source, size in zip(sources, sizes, strict=True):
            first = source.first()
            outputs = try_call(module, first.inputs, source.name)
            if isinstance(source, Tensors):
                source.batch_size = batch_size or _batch_size(first, outputs)
            per_row = first.targets[0].numel() if loss == "softmax" else 1
            samples.append(source.sample(max_rows or max(size // per_row, size // _MOST_PER_ROW, 1), clock))
        score = _scorer(module, loss, samples[0] + samples[1])
        counted = []
        for source, sample in zip(sources, samples, strict=True):
            shapes = {str(map_inputs(lambda x: x.shape[1:], each.inputs)): each for each in sample}
            for batch in list(shapes.values())[:_MOST_SHAPES_TO_TRY]:
                score(try_call(module, batch.inputs, source.name), batch)
            counted.append([(each, count) for each in sample if (count := _count(each, loss))])
            if not counted[-1]:
                raise ms.InputError(
                    f"Every target of {source.name} is -100, which means that it does not count."
                )
        batches, counts = zip(*counted[0], *counted[1], strict=True)
        return cls(sources[0], score, list(batches), list(counts), len(counted[0]))

    @torch.no_grad()
    def validation_error(self, module: nn.Module, n_batches: int | None = None) -> float:
        batches, counts = (
            self.batches[self.n_training :][:n_batches],
            self.counts[self.n_training :][:n_batches],
        )
        errors = [float(self.score(call(module, each.inputs), each).error) for each in batches]
        return float(np.average(errors, weights=counts))

    def problem(self, model: "BatchModel", regularizer: ms.Regularizer, **options: Any) -> ms.Problem:
        numbers = np.arange(len(self.batches))
        return ms.Problem(
            numbers[:, None],
            np.zeros(len(numbers)),
            model,
            regularizer,
            validation=[(numbers[: self.n_training], numbers[self.n_training :])],
            sample_weight=self.counts,
            hessian="gauss-newton",
            **options,
        )


class BatchModel(ms.Model):
    is_smooth: ClassVar[bool] = False
    is_double_precision: ClassVar[bool] = False
    is_thread_safe: ClassVar[bool] = False

    @abstractmethod
    def forward_pass(self, weights: Floats, X: Floats) -> "BatchPass": ...

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        """Refuse to predict. The engine goes through `forward_pass`, so only `Result.predict` comes here."""
        raise ms.InputError("This result cannot predict. Call the module that came with it.")

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        return np.array([[self.vjp(weights, row[None], np.ones((1, 1))) @ tangent] for row in X])

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        return self.forward_pass(weights, X).vjp(cotangent)

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        """Return zeros, since the problem is in Gauss-Newton form."""
        return np.zeros_like(weights)


class BatchPass(ms.ForwardPass):
    def __init__(self, model: BatchModel, weights: Floats, X: Floats) -> None:
        super().__init__(model, weights, X)
        self.numbers: list[int] = X[:, 0].astype(int).tolist()

    @abstractmethod
    def errors(self) -> Sequence[Tensor]:
        """The mean loss of each batch."""

    @abstractmethod
    def gradient(self, shares: Floats) -> Floats:
        """Return the gradient of the batches' errors, summed with these weights."""

    def outputs(self) -> Floats:
        return self._roots

    def vjp(self, cotangent: Floats) -> Floats:
        return self.gradient((cotangent / (2 * self._roots))[:, 0])

    @cached_property
    def _roots(self) -> Floats:
        errors = np.array([float(each) for each in self.errors()])
        return np.asarray(np.sqrt(np.maximum(errors, 1e-300))[:, None])


def _batch_size(first: Batch, outputs: Tensor) -> int:
    sizes = [outputs.numel() // _OUTPUTS_PER_INPUT]
    map_inputs(lambda each: sizes.append(each.numel()), first.inputs)
    return int(np.clip(_MOST_NUMBERS_IN_A_BATCH * len(first.targets) // sum(sizes), 2, _BATCH_SIZE))


def _count(batch: Batch, loss: str | ms.Loss) -> int:
    return int((batch.targets != IGNORED).sum()) if loss == "softmax" else len(batch.targets)


def _scorer(module: nn.Module, loss: str | ms.Loss, batches: list[Batch]) -> Scorer:
    if loss == "softmax":
        layers = [each for each in module.modules() if list(each.parameters(recurse=False))]
        return partial(Softmax, is_convolutional=hasattr(layers[-1], "kernel_size"))
    if not isinstance(loss, str | ms.Loss):
        raise ms.InputError(
            f"loss must be a name such as 'softmax', 'logistic' or 'squared', or a modelsel Loss, not {loss!r}."
        )
    targets = np.concatenate([as_array(each.targets).ravel() for each in batches])
    # A problem finds the loss by its name, checks the targets, and estimates any parameter that is open.
    found = ms.Problem(np.empty((len(targets), 0)), targets, loss=loss, validation=None).loss
    if found.predictors:
        raise ms.InputError(
            f"The loss {loss!r} has named predictors, so a module cannot be trained by batches under it. "
            "Give an estimator a TorchModel in double precision instead."
        )
    if found.is_categorical and not np.isin(targets, (0, 1)).all():
        raise ms.InputError(f"Under the loss {loss!r}, the targets must be 0 or 1.")
    return partial(by_entries, found)
