"""The interface of losses."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats, as_floats
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.extension import Extension
from modelsel._interfaces.inversion import invert_rows

Support = Literal["real", "non-negative", "positive", "unit"]
LinkName = Literal["identity", "log", "logit", "softmax"]

_MOST_FITTED_SHARE = 0.9


class Loss(Extension, kind="loss"):
    """The cost of one row, given the model's outputs for it.

    A loss holds settings and changes none of its arguments. Its optional members form five protocols:

    - Targets: `targets`, `support`, `takes_several_targets`, `is_categorical`.
    - Link: `mean`, `link`, `link_name`.
    - Likelihood: `is_likelihood`, `expected_hessian`, `estimate_dispersion`, `measure_dispersion`,
      `estimate_parameters`.
    - Distribution: `log_density`, `free_parameters`, `with_free_parameters`.
    - Closed forms: `is_squared_error`, `is_softmax`.

    A member that is declared wrongly raises `PluginError`. In every method, `outputs`, `targets` and `mean`
    are arrays of shape (rows, outputs).

    Attributes
    ----------
    support : {"real", "non-negative", "positive", "unit"}, default "real"
        The values that a target may take, where "unit" is 0 to 1. `targets` must refuse all others. It is
        not read if `is_categorical`.
    link_name : {"identity", "log", "logit", "softmax"} or None, default None
        The link whose inverse is `mean`, if it is one of these. A subclass that overrides `mean` must set it again.
    takes_several_targets : bool, default True
        Whether y may have several columns. Class labels never do.
    is_likelihood : bool, default False
        Whether the loss is a negative log likelihood as it stands, with no noise level left to estimate.
    is_categorical : bool, default False
        Whether y holds class labels. Folds then keep the proportions of the classes.
    is_squared_error : bool, default False
        Whether `value` is exactly `sum((outputs - targets)**2)` and `mean` changes nothing. A linear model
        is then solved in closed form. A subclass that overrides the formulas must set it again.
    is_softmax : bool, default False
        Whether each row of the targets is 1 for one class and 0 for the others, `mean` is the softmax, and
        `value` is exactly minus the log of that class's mean. A linear model of many classes then trains without
        a dense Hessian. A subclass that overrides the formulas or `targets` must set it again.
    """

    support: ClassVar[Support] = "real"
    link_name: ClassVar[LinkName | None] = None
    takes_several_targets: ClassVar[bool] = True
    is_likelihood: ClassVar[bool] = False
    is_categorical: ClassVar[bool] = False
    is_squared_error: ClassVar[bool] = False
    is_softmax: ClassVar[bool] = False

    def targets(self, y: NDArray[Any]) -> Floats:
        """Check all of `y`, shaped (rows,) or (rows, columns), and encode it as (rows, outputs).

        Raises
        ------
        InputError
            If the loss cannot take these values.
        """
        return as_floats(y, "y").reshape(len(y), -1)

    @abstractmethod
    def value(self, outputs: Floats, targets: Floats) -> Floats:
        """Give the loss of each row, shaped (rows,). It must be 0 or more."""

    @abstractmethod
    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        """Give the derivative of each row's loss in its outputs, shaped (rows, outputs)."""

    @abstractmethod
    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        """Give the second derivative of each row's loss in its outputs.

        It is shaped (rows, outputs, outputs), or (rows, outputs) if it is diagonal.
        """

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        """Give the mean of `hessian` over the targets that these outputs predict: Fisher's information.

        It has either shape of `hessian`, and standard errors use it. The default returns `hessian`, which is
        right if that does not depend on the targets.
        """
        return self.hessian(outputs, targets)

    def mean(self, outputs: Floats) -> Floats:
        """Give the mean of the targets that these outputs predict. The default returns the outputs."""
        return outputs

    def link(self, mean: Floats) -> Floats:
        """Give the outputs that predict this mean: the inverse of `mean`.

        The default inverts `mean` numerically. For a value that `mean` never takes, it gives the outputs
        that came nearest.
        """
        return invert_rows(self.mean, mean)

    def estimate_dispersion(self, error: float, n_outputs: int) -> float:
        """Estimate what the loss must be divided by to be a negative log likelihood.

        `error` is the mean loss of a fitted model. The default is 1 if `is_likelihood`, and otherwise twice
        the error per output. For the squared loss, that is twice the variance of the noise.
        """
        return 1.0 if self.is_likelihood else 2 * error / n_outputs

    def measure_dispersion(self, outputs: Floats, targets: Floats, shares: Floats) -> float:
        """Estimate the same quantity as `estimate_dispersion`, but from the rows.

        `shares` has each row's weight, and sums to 1. There is no correction for the degrees of freedom that
        the fit has used. The default is `estimate_dispersion` of the mean loss.
        """
        return self.estimate_dispersion(float(shares @ self.value(outputs, targets)), outputs.shape[1])

    def estimate_parameters(
        self, outputs: Floats, targets: Floats, weights: Floats, effective_parameters: float
    ) -> Loss:
        """Estimate those of the loss's own parameters that were left open, such as Tweedie's power.

        `select` calls this on the loss that the user gave, and trains on with the answer until that hardly
        changes. A `Problem` calls it once, with the outputs of a model that reads no input.

        Parameters
        ----------
        weights : ndarray of shape (rows,)
            How many observations each row stands for.
        effective_parameters : float
            How many parameters were fitted to these very rows. It is 0 for rows that were left out.

        Returns
        -------
        Loss
            A new loss in which nothing is left open. If nothing was, return `self`, as the default does.
        """
        return self

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        """Give the log of each row's probability or density, with all constants, shaped (rows,).

        It must be `-weights * value / dispersion`, plus a part that does not depend on the outputs. `anova` needs it.
        So do random effects under a loss with a dispersion, to be estimated by maximum likelihood.

        Parameters
        ----------
        weights : ndarray of shape (rows,)
            If `is_likelihood`, how many observations each row stands for. Otherwise what its variance is divided by.
        dispersion : float
            What the loss must be divided by. It is 1 if `is_likelihood`.
        """
        raise PluginError(f"{type(self).__name__} does not define a log density.")

    def free_parameters(self) -> Floats:
        """Give the parameters that `estimate_parameters` finds, on scales on which any real number is allowed.

        With `log_density`, a mixed model then estimates them together with its variances. The default has none.
        """
        return np.zeros(0)

    def with_free_parameters(self, values: Floats) -> Loss:
        """Give the loss whose `free_parameters` are these."""
        return self


def fitted_share(weights: Floats, effective_parameters: float) -> float:
    """The mean leverage: the part of each observation that the fit has used up."""
    return min(effective_parameters / max(float(weights.sum()), len(weights)), _MOST_FITTED_SHARE)
