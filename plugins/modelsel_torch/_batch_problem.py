"""A problem whose rows are whole batches.

Images, token sequences and a vocabulary's logits do not fit in arrays with a row per example. So X holds only the
numbers of some batches, and a model's one output is the root of that batch's mean loss, like a deviance residual. The
squared loss against 0 then gives the true mean loss, and the model's Gauss-Newton form is that of the true loss.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._arrays import Floats
from modelsel_torch._batches import Batch, Rows, Source, Tensors, source_of
from modelsel_torch._clock import Clock
from modelsel_torch._labels import meaning_of_labels
from modelsel_torch._losses import IGNORED
from modelsel_torch._modules import (
    call,
    first_parameter,
    in_precision_of,
    map_inputs,
    numbers_in,
    summing_dtype,
    try_call,
)
from modelsel_torch._operations import operations
from modelsel_torch._scoring import AnyLoss, Scorer, count_of, is_over_classes, refuse_chances, scorer_of

_BATCH_SIZE = 128
_MOST_PER_ROW = 128  # a row with more targets counts as so many, since they are much alike
_MOST_SHAPES_TO_TRY = 3  # sequences may have a length of their own in each batch
_MOST_NUMBERS_IN_A_BATCH = 2**21  # of inputs: the activations are many times more
_OUTPUTS_PER_INPUT = 8  # as much memory as one input takes, with all that is computed from it


@attrs.frozen(eq=False)
class Data:
    """The training rows, a fixed sample of them and of the validation rows, and how to score a batch.

    Attributes:
        loss: As given, unless the module's own loss on its labels has shown another.
        counts: The predictions in each batch.
    """

    train: Source
    loss: AnyLoss
    score: Scorer
    batches: list[Batch]
    counts: list[float]
    n_training: int

    @classmethod
    def of(
        cls,
        module: nn.Module,
        train: Rows,
        validation: Rows,
        loss: AnyLoss,
        batch_size: int | None,
        sizes: tuple[int, int],
        max_rows: int | None,
        clock: Clock,
        most_operations: float = math.inf,
    ) -> "Data":
        """Read, sample and check the rows.

        `sizes` are the predictions to sample from each side, without `max_rows`. A batch of the sample that would take
        more than `most_operations` is split.
        """
        like = first_parameter(module)
        sources = [
            source_of(rows, name, like, 1) for rows, name in ((train, "train"), (validation, "validation"))
        ]
        samples = []
        for source, size in zip(sources, sizes, strict=True):
            if meaning := meaning_of_labels(module, source):
                source.relabel, loss = meaning.targets, meaning.loss if loss == "softmax" else loss
            first = source.first()
            outputs = try_call(module, first.inputs, source.name)
            if isinstance(source, Tensors):
                source.batch_size = batch_size or _batch_size(first, outputs)
            per_row = _predictions_per_row(first, outputs) if is_over_classes(loss) else 1
            sample = source.sample(max_rows or max(size // per_row, size // _MOST_PER_ROW, 1), clock)
            samples.append(sample)
        row = sources[0].first().head(1)
        per_number = operations(module, row.inputs) / numbers_in(row.inputs)
        samples = [
            [
                part
                for each in side
                for part in _split(each, per_number * numbers_in(each.inputs) / most_operations)
            ]
            for side in samples
        ]
        score = scorer_of(module, loss, samples[0] + samples[1])
        refuse_chances(module, row, loss)
        counted = []
        for source, sample in zip(sources, samples, strict=True):
            shapes = {str(map_inputs(lambda x: x.shape[1:], each.inputs)): each for each in sample}
            for batch in list(shapes.values())[:_MOST_SHAPES_TO_TRY]:
                score(try_call(module, batch.inputs, source.name), batch)
            counted.append([(each, count) for each in sample if (count := count_of(each, loss))])
            if not counted[-1]:
                raise ms.InputError(
                    f"Every target of {source.name} is {getattr(loss, 'ignore_index', IGNORED)}, which means that it "
                    "does not count."
                )
        batches, counts = zip(*counted[0], *counted[1], strict=True)
        return cls(sources[0], loss, score, list(batches), list(counts), len(counted[0]))

    @property
    def training(self) -> list[Batch]:
        return self.batches[: self.n_training]

    @property
    def validation(self) -> list[Batch]:
        return self.batches[self.n_training :]

    def in_quarters(self) -> "Data":
        """Split the validation batches, if they are fewer than four."""
        n_parts = math.ceil(4 / len(self.validation))
        parts = [
            part for each in self.validation for part in _split(each, n_parts) if count_of(part, self.loss)
        ]
        counts = self.counts[: self.n_training] + [count_of(each, self.loss) for each in parts]
        return attrs.evolve(self, batches=self.training + parts, counts=counts)

    def only(self, numbers: Sequence[int]) -> "Data":
        numbers = sorted(numbers)
        return attrs.evolve(
            self,
            batches=[self.batches[each] for each in numbers],
            counts=[self.counts[each] for each in numbers],
            n_training=sum(each < self.n_training for each in numbers),
        )

    def validation_error(self, module: nn.Module, tick: Callable[[], None] = lambda: None) -> float:
        return float(np.average(self.validation_errors(module, tick), weights=self.counts[self.n_training :]))

    @torch.no_grad()
    def validation_errors(self, module: nn.Module, tick: Callable[[], None]) -> Floats:
        """The error in each batch, of a module in any precision."""
        errors = []
        for batch in self.validation:
            outputs = call(module, in_precision_of(module, batch.inputs))
            errors.append(float(self.score(outputs.to(summing_dtype(outputs)), batch).error))
            tick()
        return np.array(errors)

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
    size = outputs.numel() // _OUTPUTS_PER_INPUT + numbers_in(first.inputs)
    return int(np.clip(_MOST_NUMBERS_IN_A_BATCH * len(first.targets) // size, 2, _BATCH_SIZE))


def _predictions_per_row(batch: Batch, outputs: Tensor) -> int:
    is_soft = batch.targets.shape == outputs.shape
    return batch.targets[0].numel() // (outputs.shape[-1] if is_soft else 1)


def _split(batch: Batch, parts: float) -> list[Batch]:
    n_parts = min(math.ceil(parts), len(batch.targets))
    return (
        [batch]
        if n_parts < 2
        else [batch.take(rows) for rows in torch.arange(len(batch.targets)).tensor_split(n_parts)]
    )
