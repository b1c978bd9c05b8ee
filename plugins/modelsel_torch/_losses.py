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
_MOST_CLASSES_WITH_SIGNS = 4096


class Scored(ABC):
    """A batch's mean loss and its derivatives, which have the outputs' shape. Inside, each prediction is a row."""

    def __init__(self, outputs: Tensor) -> None:
        self.like = outputs.detach()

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
    """The log loss. Targets are chances, or classes by number, so that a vocabulary needs no one-hot targets."""

    def __init__(self, outputs: Tensor, batch: Batch, is_convolutional: bool) -> None:
        super().__init__(outputs)
        self._axis = axis = class_axis(outputs, batch.targets, is_convolutional)
        self._logits, size = self.like.to(summing_dtype(outputs)), outputs.shape[axis]
        self._soft = batch.targets.to(self._logits) if batch.targets.shape == outputs.shape else None
        if self._soft is not None:
            self._shares = self._logits.new_tensor(size / outputs.numel())
            return
        classes = batch.targets.long().view(self._logits.select(axis, 0).shape).unsqueeze(axis)
        counts, self._classes = classes != IGNORED, classes.masked_fill(classes == IGNORED, 0)
        if self._classes.min() < 0 or self._classes.max() >= size:
            raise ms.InputError(
                f"The module has {size} outputs, so the classes must be from 0 to {size - 1}, but the targets are "
                f"from {int(self._classes.min())} to {int(self._classes.max())}."
            )
        self._shares = counts.to(self._logits.dtype) / counts.sum().clamp(min=1)

    @property
    def error(self) -> Tensor:
        logs = self._logits.log_softmax(self._axis)
        if self._soft is not None:
            return -self._shares * (self._soft * logs.where(self._soft > 0, 0)).sum()
        return -(self._shares * logs.gather(self._axis, self._classes).where(self._shares > 0, 0)).sum()

    @cached_property
    def slope(self) -> Tensor:
        slope = self._shares * self._chances
        if self._soft is not None:
            return slope.sub_(self._shares * self._soft).to(self.like.dtype)
        return slope.scatter_add_(self._axis, self._classes, -self._shares).to(self.like.dtype)

    def times_hessian(self, change: Tensor) -> Tensor:
        return self._centred(self._shares * self._chances * change)

    def probe(self) -> Tensor:
        if self._chances.shape[self._axis] <= _MOST_CLASSES_WITH_SIGNS:
            return self._centred((self._shares * self._chances).sqrt_().mul_(random_signs(self._chances)))
        # The slope for a class that is drawn by its chance has the same covariance, and takes one random number.
        totals = self._chances.cumsum(self._axis).movedim(self._axis, -1).contiguous()
        drawn = torch.searchsorted(totals, torch.rand_like(totals[..., :1]) * totals[..., -1:]).movedim(
            -1, self._axis
        )
        roots = self._shares.sqrt().expand(drawn.shape)
        return (roots * self._chances).scatter_add_(self._axis, drawn, -roots).to(self.like.dtype)

    @cached_property
    def _chances(self) -> Tensor:
        return self._logits.softmax(self._axis)

    def _centred(self, values: Tensor) -> Tensor:
        return values.addcmul_(self._chances, values.sum(self._axis, keepdim=True), value=-1).to(
            self.like.dtype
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
        return self._tensor(slope).view(self.like.shape)

    def times_hessian(self, change: Tensor) -> Tensor:
        return times_rows(self._hessian, change.reshape(self._outputs.shape)).view(self.like.shape)

    def probe(self) -> Tensor:
        """Draw a random change whose covariance is the Hessian, for one output in each prediction."""
        return self._hessian.clamp(min=0).sqrt().view(self.like.shape) * random_signs(self.like)

    @cached_property
    def _hessian(self) -> Tensor:
        return self._tensor((self._shares * self._loss.hessian(self._outputs, self._targets).T).T)

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=self.like.dtype, device=self.like.device)


def by_entries(loss: ms.Loss, outputs: Tensor, batch: Batch) -> ByArrays:
    """The mean over all entries of the targets, as PyTorch's own losses take it."""
    targets = batch.targets
    if outputs.shape[:1] != targets.shape[:1] or outputs[0].squeeze().shape != targets[0].squeeze().shape:
        raise mismatch(outputs, targets, "Under this loss they must be alike.")
    return ByArrays(loss, outputs, targets.reshape(-1, 1))


def times_rows(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each row's vector times its matrix, which may be given by its diagonal."""
    return matrices * vectors if matrices.ndim == 2 else (matrices @ vectors[:, :, None])[:, :, 0]


def class_axis(outputs: Tensor, targets: Tensor, is_convolutional: bool) -> int:
    """Find the axis of the classes: last as in language, or second as in images.

    The last layer breaks a tie.
    """
    if targets.is_floating_point() and targets.shape == outputs.shape and outputs[0].numel() > 1:
        for axis in (1, outputs.ndim - 1) if is_convolutional else (outputs.ndim - 1, 1):
            if targets.min() >= 0 and (targets.sum(axis).float() - 1).abs().max() < 0.01:
                return axis
        raise ms.InputError(
            "Soft targets must be chances, which are not negative and add up to 1 over the classes."
        )
    if targets.is_floating_point() and (targets != targets.round()).any():
        raise ms.InputError(
            "Under the softmax loss, the targets must be whole numbers that name the classes, or each class's chance."
        )
    is_last = outputs.shape[:-1] == targets.shape or (
        outputs.ndim == 2 and targets.shape == (len(outputs), 1)
    )
    is_second = outputs.ndim > 2 and outputs.shape[:1] + outputs.shape[2:] == targets.shape
    if not (is_last or is_second):
        raise mismatch(
            outputs,
            targets,
            "Under the softmax loss, a target is the number of a class, or floats that give each class a chance.",
        )
    axis = 1 if is_second and (is_convolutional or not is_last) else outputs.ndim - 1
    if outputs.shape[axis] < 2:
        raise ms.InputError(
            "The softmax loss needs an output for each class. For one output, use 'logistic'."
        )
    return axis


def mismatch(outputs: Tensor, targets: Tensor, rule: str) -> ms.InputError:
    return ms.InputError(
        f"For a batch, the module's outputs have the shape {tuple(outputs.shape)} and the targets "
        f"{tuple(targets.shape)}. {rule}"
    )


def random_signs(like: Tensor) -> Tensor:
    return torch.empty_like(like).bernoulli_().mul_(2).sub_(1)
