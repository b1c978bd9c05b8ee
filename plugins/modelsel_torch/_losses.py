"""A batch's mean loss, and its derivatives in the module's outputs."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

import modelsel as ms
from modelsel_torch._arrays import Floats, as_array
from modelsel_torch._batches import Batch
from modelsel_torch._modules import summing_dtype

IGNORED = -100  # a target that does not count, as in PyTorch's own cross entropy


class Scored(ABC):
    """A batch's mean loss and its derivatives, which have the outputs' shape. Inside, each prediction is a row."""

    def __init__(self, outputs: Tensor) -> None:
        self._like = outputs.detach()

    @property
    @abstractmethod
    def error(self) -> Tensor: ...

    @property
    @abstractmethod
    def slope(self) -> Tensor: ...

    @abstractmethod
    def times_hessian(self, change: Tensor) -> Tensor: ...

    @abstractmethod
    def probe(self) -> Tensor:
        """A random change of the outputs whose covariance is the Hessian."""


class Softmax(Scored):
    """The log loss with classes by number, so that a vocabulary needs no one-hot targets or matrix over its words."""

    def __init__(self, outputs: Tensor, batch: Batch, is_convolutional: bool) -> None:
        super().__init__(outputs)
        self._axis = _class_axis(outputs, batch.targets, is_convolutional)
        self._logits = self._like.to(summing_dtype(outputs))
        classes = batch.targets.long().view(self._logits.select(self._axis, 0).shape).unsqueeze(self._axis)
        counts, self._classes = classes != IGNORED, classes.masked_fill(classes == IGNORED, 0)
        size = outputs.shape[self._axis]
        if self._classes.min() < 0 or self._classes.max() >= size:
            raise ms.InputError(
                f"The module has {size} outputs, so the classes must be from 0 to {size - 1}, but the targets are "
                f"from {int(self._classes.min())} to {int(self._classes.max())}."
            )
        self._shares = counts.to(self._logits.dtype) / counts.sum().clamp(min=1)

    @property
    def error(self) -> Tensor:
        losses = self._logits.logsumexp(self._axis, keepdim=True) - self._logits.gather(
            self._axis, self._classes
        )
        return (self._shares * losses).sum()

    @cached_property
    def slope(self) -> Tensor:
        slope = (self._shares * self._chances).scatter_add_(self._axis, self._classes, -self._shares)
        return slope.to(self._like.dtype)

    def times_hessian(self, change: Tensor) -> Tensor:
        return self._centred(self._shares * self._chances * change)

    def probe(self) -> Tensor:
        return self._centred((self._shares * self._chances).sqrt_().mul_(_signs(self._chances)))

    @cached_property
    def _chances(self) -> Tensor:
        return self._logits.softmax(self._axis)

    def _centred(self, values: Tensor) -> Tensor:
        return values.addcmul_(self._chances, values.sum(self._axis, keepdim=True), value=-1).to(
            self._like.dtype
        )


class ByArrays(Scored):
    """Any `Loss`, with `targets` of the shape (predictions, outputs of each). Only the outputs visit the CPU."""

    def __init__(
        self,
        loss: ms.Loss,
        outputs: Tensor,
        targets: Tensor,
        weights: Tensor | None = None,
        offset: Tensor | None = None,
    ) -> None:
        super().__init__(outputs)
        self._loss, self._targets = loss, as_array(targets)
        self._outputs = as_array(outputs).reshape(targets.shape) + (0 if offset is None else as_array(offset))
        self._shares = (np.ones(len(targets)) if weights is None else as_array(weights)) / len(targets)

    @property
    @np.errstate(all="ignore")
    def error(self) -> Tensor:
        return torch.tensor(self._shares @ self._loss.value(self._outputs, self._targets))

    @cached_property
    @np.errstate(all="ignore")
    def slope(self) -> Tensor:
        slope = self._shares[:, None] * self._loss.gradient(self._outputs, self._targets)
        return self._tensor(slope).view(self._like.shape)

    def times_hessian(self, change: Tensor) -> Tensor:
        return times_rows(self._hessian, change.reshape(self._outputs.shape)).view(self._like.shape)

    def probe(self) -> Tensor:
        """Draw a random change whose covariance is the Hessian, for one output in each prediction."""
        return self._hessian.clamp(min=0).sqrt().view(self._like.shape) * _signs(self._like)

    @cached_property
    def _hessian(self) -> Tensor:
        return self._tensor((self._shares * self._loss.hessian(self._outputs, self._targets).T).T)

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=self._like.dtype, device=self._like.device)


def by_entries(loss: ms.Loss, outputs: Tensor, batch: Batch) -> ByArrays:
    """The mean over all entries of the targets, as PyTorch's own losses take it."""
    targets = batch.targets
    if outputs.shape[:1] != targets.shape[:1] or outputs[0].squeeze().shape != targets[0].squeeze().shape:
        raise _mismatch(outputs, targets, "Under this loss they must be alike.")
    return ByArrays(loss, outputs, targets.reshape(-1, 1))


def times_rows(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each row's vector times its matrix, which may be given by its diagonal."""
    return matrices * vectors if matrices.ndim == 2 else (matrices @ vectors[:, :, None])[:, :, 0]


def _class_axis(outputs: Tensor, targets: Tensor, is_convolutional: bool) -> int:
    """Find the axis of the classes: last as in language, or second as in images.

    The last layer breaks a tie.
    """
    if targets.is_floating_point() and (targets != targets.round()).any():
        raise ms.InputError(
            "Under the softmax loss, the targets must be whole numbers that name the classes."
        )
    is_last = outputs.shape[:-1] == targets.shape or (
        outputs.ndim == 2 and targets.shape == (len(outputs), 1)
    )
    is_second = outputs.ndim > 2 and outputs.shape[:1] + outputs.shape[2:] == targets.shape
    if not (is_last or is_second):
        raise _mismatch(outputs, targets, "Under the softmax loss, a target is the number of a class.")
    axis = 1 if is_second and (is_convolutional or not is_last) else outputs.ndim - 1
    if outputs.shape[axis] < 2:
        raise ms.InputError(
            "The softmax loss needs an output for each class. For one output, use 'logistic'."
        )
    return axis


def _mismatch(outputs: Tensor, targets: Tensor, rule: str) -> ms.InputError:
    return ms.InputError(
        f"For a batch, the module's outputs have the shape {tuple(outputs.shape)} and the targets "
        f"{tuple(targets.shape)}. {rule}"
    )


def _signs(like: Tensor) -> Tensor:
    return torch.empty_like(like).bernoulli_().mul_(2).sub_(1)
