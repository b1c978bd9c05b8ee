"""A PyTorch loss, differentiated by autograd."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._batches import Batch
from modelsel_torch._losses import IGNORED, Scored, Softmax, class_axis, mismatch, random_signs
from modelsel_torch._modules import CALL_ERRORS

_ROUNDING = 1e-5
_BY_ENTRIES = (
    nn.MSELoss,
    nn.L1Loss,
    nn.HuberLoss,
    nn.SmoothL1Loss,
    nn.BCELoss,
    nn.BCEWithLogitsLoss,
    nn.PoissonNLLLoss,
)


class ByModule(Scored):
    """The error and its slope are exact. The curvature only steers steps and rankings, so a stand-in will do.

    A loss over classes has the softmax's, and a loss of each entry its own. One without any, such as the absolute
    error, takes the square of each row's slope.
    """

    def __init__(
        self, loss: Callable[[Tensor, Tensor], Tensor], outputs: Tensor, batch: Batch, is_convolutional: bool
    ) -> None:
        super().__init__(outputs)
        self._batch, self._is_convolutional = batch, is_convolutional
        self._is_over_classes = isinstance(loss, nn.CrossEntropyLoss | nn.NLLLoss | nn.KLDivLoss)
        self._leaf = outputs.detach().requires_grad_()
        with torch.enable_grad():
            given, targets = self._as_the_loss_takes_them(loss)
            try:
                self._error = (loss.to(given) if isinstance(loss, nn.Module) else loss)(given, targets).mean()
            except CALL_ERRORS as error:
                raise mismatch(outputs, targets, f"The loss does not take them: {error}") from error
        if not self._error.requires_grad:
            raise ms.InputError(
                "The loss has no gradient in the module's outputs. A count of mistakes cannot be one."
            )
        if self._error < -_ROUNDING:
            raise ms.InputError(
                f"The loss is {float(self.error):.3g} for a batch, but progress is judged by ratios of it, so it "
                "must not be negative. Add a constant to it. NLLLoss and KLDivLoss take the logarithms of chances."
            )

    @property
    def error(self) -> Tensor:
        return self._error.detach()

    @property
    def slope(self) -> Tensor:
        return self._slope.detach()

    def times_hessian(self, change: Tensor) -> Tensor:
        if self._is_over_classes:
            return self._softmax.times_hessian(change)
        if self._diagonal is not None:
            return self._diagonal * change
        along = (self.slope * change).reshape(len(change), -1).sum(1)
        return self._by_rows(len(change) * along)

    def probe(self) -> Tensor:
        if self._is_over_classes:
            return self._softmax.probe()
        if self._diagonal is not None:
            return self._diagonal.sqrt() * random_signs(self.like)
        return self._by_rows(len(self.like) ** 0.5 * random_signs(self.like.new_empty(len(self.like))))

    def _as_the_loss_takes_them(self, loss: object) -> tuple[Tensor, Tensor]:
        outputs, targets = self._leaf, self._batch.targets
        if isinstance(loss, _BY_ENTRIES):  # they would broadcast a column against a row
            if outputs.squeeze().shape != targets.squeeze().shape:
                raise mismatch(outputs, targets, "Under this loss they must be alike.")
            return outputs, targets.reshape(outputs.shape).to(outputs)
        targets = targets.to(outputs) if targets.is_floating_point() else targets.long()
        if not isinstance(loss, nn.CrossEntropyLoss | nn.NLLLoss):
            return outputs, targets
        axis = class_axis(outputs, targets, self._is_convolutional)
        if targets.shape == outputs.shape:
            return outputs.movedim(axis, 1), targets.movedim(axis, 1)
        return outputs.movedim(axis, 1), targets.long().view(outputs.select(axis, 0).shape)

    def _by_rows(self, factors: Tensor) -> Tensor:
        return self.slope * factors.view(-1, *[1] * (self.like.ndim - 1))

    @cached_property
    @torch.enable_grad()
    def _slope(self) -> Tensor:
        return torch.autograd.grad(self._error, self._leaf, create_graph=not self._is_over_classes)[0]

    @cached_property
    def _softmax(self) -> Softmax:
        """The softmax's curvature depends only on which predictions count."""
        targets = self._batch.targets
        if targets.shape == self.like.shape:
            targets = targets.select(1 if self._is_convolutional else -1, 0).abs()
        return Softmax(
            self.like, self._batch._replace(targets=IGNORED * (targets < 0)), self._is_convolutional
        )

    @cached_property
    @torch.enable_grad()
    def _diagonal(self) -> Tensor | None:
        try:
            diagonal = torch.autograd.grad(self._slope.sum(), self._leaf, materialize_grads=True)[0].clamp(
                min=0
            )
        except RuntimeError:  # it has no second derivative
            return None
        # A loss that ignores a shift of all outputs leaves only rounding here, far below this curvature of a parabola.
        usual = len(diagonal) * self.slope.square().sum() / self.error
        return None if diagonal.sum() <= 1e-4 * usual.nan_to_num() else diagonal
