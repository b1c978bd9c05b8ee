"""What `select` returns."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._data.chunks.collections import is_dask, lazily
from modelsel._data.dataset import as_offset
from modelsel._interfaces.arrays import Bools, Floats, as_matrix
from modelsel._interfaces.errors import InputError, counted
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._search.step import Status, Step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KAPPA_SHOWN = 20


@attrs.frozen(eq=False, kw_only=True)
class Details:
    """What a result needs for its predictions and its summary. `is_flat` says that y had one dimension."""

    model: Model
    loss: Loss
    n_inputs: int
    is_flat: bool
    notes: tuple[str, ...]
    has_offset: bool = False
    remarks: tuple[str, ...] = ()  # those of the notes that are about the fit, and not from a strategy


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Result:
    """The chosen kappa and mask, the weights trained on all rows, and how the search went.

    Attributes
    ----------
    kappa : ndarray of shape (kappa,)
        The chosen regularization parameters.
    kappa_names : tuple of str
        A name for each of them.
    mask : ndarray of bool, of shape (weights,)
        True for each weight that is kept.
    weights : ndarray of shape (weights,)
        Trained on all rows unless `refit` was False, and exactly 0 where pruned.
    validation_error : float
        At the chosen kappa and mask. It was minimized, so it is lower than the error on new rows, unless
        the search was nested. It is NaN if the problem has no validation rows, or over 100,000 weights under
        `per_output` that were tuned without them.
    effective_parameters : float
        How many of the weights the data determine. It is NaN after training by mini-batches, without a
        refit, or if there was no time to count them.
    status : Status
        `CONVERGED` only if every strategy converged and the final training ended in a minimum.
    history : tuple of Step
        The recorded steps.
    evaluations : int
        The calls of `evaluate` and `fit` that the strategies made.
    seconds : float
        The time taken, with the final training.
    selection_frequency : ndarray of shape (weights,), or None
        After a nested search such as `subset`, the share of the folds that kept each weight. After `stability`, that of
        the subsamples.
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
    selection_frequency: Floats | None = None
    _details: Details | None = None

    def __repr__(self) -> str:
        return (
            f"<Result: {self.status.value}, validation error {self.validation_error:.6g}, "
            f"{self.mask.sum()} of {len(self.mask)} weights, {len(self.kappa)} kappa>"
        )

    @property
    def loss(self) -> Loss:
        """The loss that `weights` minimize, with any parameters of its own as they were estimated."""
        return details_of(self).loss

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Floats:
        """Predict the mean of y.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
        offset : float or array-like of shape (rows,) or (rows, outputs), optional
            It is added on the scale of the link. It must be given if the problem had one. Under a log
            link, 0 gives the mean per unit of exposure.

        Returns
        -------
        ndarray of shape (rows,) or (rows, outputs)
            Values, or quantiles under the quantile loss. The logistic loss gives the probability of the
            label that sorts last, and softmax gives a probability for each class, in sorted order.
            For a Dask array or data frame, it is a Dask array that has not been computed.
        """
        if is_dask(X):
            return _lazily_predicted(self, X, offset)  # type: ignore[no-any-return]
        means = self.loss.mean(outputs_of(self, X, offset))
        return means[:, 0] if details_of(self).is_flat and means.shape[1] == 1 else means

    def plot(
        self, ax: Axes | None = None, *, kind: Literal["error", "kappa", "pruning"] | None = None
    ) -> Axes:
        """Draw the search. This needs the extra `plot`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default new ones are made.
        kind : {"error", "kappa", "pruning"}, optional
            The errors or each kappa along the search, or the error against the weights kept. The default
            is "pruning" if weights were removed, and otherwise "error".
        """
        from modelsel._plots.search import Trace, draw_search

        steps = self.history
        trace = Trace(
            strategies=np.array([step.strategy for step in steps]),
            evaluations=np.array([step.evaluations for step in steps]),
            sizes=np.array([step.mask.sum() for step in steps]),
            heights=np.array([s.score if s.validation_error is None else s.validation_error for s in steps]),
            is_validated=np.array([step.validation_error is not None for step in steps]),
            kappas=np.reshape([step.kappa for step in steps], (-1, len(self.kappa))),
        )
        return draw_search(trace, self.kappa, self.kappa_names, int(self.mask.sum()), kind, ax)

    def summary(self) -> str:
        """Describe the search and its choice in a few lines of text."""
        strategies = ", then ".join(dict.fromkeys(step.strategy for step in self.history))
        lines = [
            f"{strategies or 'no step taken'}: {self.status.value} after {counted(self.evaluations, 'evaluation')} "
            f"in {self.seconds:.2f} s",
            *(self._details.notes if self._details else ()),
        ]
        if not math.isnan(self.validation_error):
            lines.append(f"validation error      {self.validation_error:.6g}")
        lines.append(f"weights kept          {self.mask.sum()} of {len(self.mask)}")
        if not math.isnan(self.effective_parameters):
            lines.append(f"effective parameters  {self.effective_parameters:.1f}")
        if self.selection_frequency is not None:
            always = np.count_nonzero(self.selection_frequency[self.mask] == 1)
            lines.append(f"kept every time       {always} of those {self.mask.sum()}")
        if len(self.kappa) > _KAPPA_SHOWN:
            low, middle, high = np.quantile(self.kappa, [0, 0.5, 1])
            lines.append(
                f"{len(self.kappa)} kappa from {low:.3g} to {high:.3g}, with a median of {middle:.3g}"
            )
        elif self.kappa_names:
            width = max(map(len, self.kappa_names))
            lines.append("kappa")
            lines += [
                f"  {name:{width}}  {k:.3g}" for name, k in zip(self.kappa_names, self.kappa, strict=True)
            ]
        return "\n".join(lines)


def details_of(result: Result) -> Details:
    if result._details is None:
        raise InputError("This result has no model or loss of its own. Use the model that came with it.")
    return result._details


def with_loss(result: Result, loss: Loss) -> Result:
    return attrs.evolve(result, details=attrs.evolve(details_of(result), loss=loss))


def _lazily_predicted(result: Result, X: Any, offset: Any) -> Any:
    predict = attrs.evolve(result, history=()).predict  # it is sent to the workers
    like = predict(np.zeros((1, details_of(result).n_inputs)), offset=None if offset is None else 0.0)
    if not is_dask(offset) and np.ndim(offset) == 0:
        return lazily(partial(predict, offset=offset), like, X)
    return lazily(predict, like, X, offset=offset)


def outputs_of(result: Result, X: ArrayLike, offset: ArrayLike | None = None) -> Floats:
    """The predictions on the scale of the loss's link."""
    inputs, details = as_matrix(X, "X"), details_of(result)
    if inputs.shape[1] != details.n_inputs:
        raise InputError(f"X has {inputs.shape[1]} columns, but the model was fitted to {details.n_inputs}.")
    if offset is None and details.has_offset:
        raise InputError(
            "The model was fitted with an offset, so pass offset= for these rows too. "
            "To predict without one, pass offset=0."
        )
    outputs = details.model.outputs(result.weights, inputs)
    return outputs if offset is None else outputs + as_offset(offset, outputs.shape, details.loss)


def describe_choice(result: Result) -> str:
    """The last line of a search's progress."""
    name = result.history[-1].strategy if result.history else "no step taken"
    error = (
        "" if math.isnan(result.validation_error) else f"validation error {result.validation_error:.5g} with "
    )
    size = counted(result.mask.sum(), "weight")
    return f"{name}: {error}{size}, chosen after {counted(result.evaluations, 'evaluation')}"
