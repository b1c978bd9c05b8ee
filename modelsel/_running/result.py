"""What `select` returns."""

from typing import TYPE_CHECKING, Literal

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Floats, as_matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._running.step import Status, Step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KAPPA_SHOWN = 20


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Result:
    """The chosen kappa and mask, the weights retrained on all rows, and how the search went.

    Attributes:
        kappa: The chosen regularization parameters, in the order of `kappa_names`.
        mask: True for each weight that is kept.
        weights: Retrained on all rows, and exactly 0 where pruned.
        validation_error: At the chosen kappa and mask. It was minimized, so it flatters the model.
        effective_parameters: How many of the weights the data determine.
        status: Why the search ended. In a chain, anything but `CONVERGED` from one strategy shows here.
        history: The recorded steps.
        evaluations: The calls of `evaluate` and `fit` that the strategies made.
        seconds: The time taken, with the retraining.
    """

    kappa: Floats
    kappa_names: tuple[str, ...]
    mask: Bools
    weights: Floats
    validation_error: float
    effective_parameters: float
    status: Status
    history: tuple[Step, ...]
    evaluations: int
    seconds: float
    _model: Model
    _loss: Loss
    _layout: Layout
    _n_inputs: int
    _flat: bool
    _notes: tuple[str, ...]

    def __repr__(self) -> str:
        return (
            f"<Result: {self.status.value}, validation error {self.validation_error:.6g}, "
            f"{self.mask.sum()} of {len(self.mask)} weights, {len(self.kappa)} kappa>"
        )

    def predict(self, X: ArrayLike) -> Floats:
        """The mean of y: values, rates, one probability per row (logistic) or one per class (softmax)."""
        means = self._loss.mean(self._outputs(X))
        return means[:, 0] if self._flat else means

    def plot(
        self, ax: "Axes | None" = None, *, kind: Literal["error", "kappa", "pruning"] | None = None
    ) -> "Axes":
        """Draw the search: by default the pruning path if there is one, and else the errors."""
        from modelsel._frontends.plots import search

        return search(self, ax, kind)

    def _outputs(self, X: ArrayLike) -> Floats:
        inputs = as_matrix(X, "X")
        if inputs.shape[1] != self._n_inputs:
            raise InputError(
                f"X has {inputs.shape[1]} columns, but the model was fitted to {self._n_inputs}."
            )
        return self._model.outputs(self.weights, inputs)

    def summary(self) -> str:
        """A few lines of text on the search and its choice."""
        strategies = ", then ".join(dict.fromkeys(step.strategy for step in self.history))
        lines = [
            f"{strategies or 'no step taken'}: {self.status.value} after {self.evaluations} evaluations "
            f"in {self.seconds:.2f} s",
            *self._notes,
            f"validation error      {self.validation_error:.6g}",
            f"weights kept          {self.mask.sum()} of {len(self.mask)}",
            f"effective parameters  {self.effective_parameters:.1f}",
        ]
        if len(self.kappa) > _KAPPA_SHOWN:
            low, middle, high = np.quantile(self.kappa, [0, 0.5, 1])
            lines.append(
                f"{len(self.kappa)} kappa from {low:.3g} to {high:.3g}, with a median of {middle:.3g}"
            )
        else:
            width = max(map(len, self.kappa_names), default=0)
            lines.append("kappa")
            lines += [
                f"  {name:{width}}  {k:.3g}" for name, k in zip(self.kappa_names, self.kappa, strict=True)
            ]
        return "\n".join(lines)
