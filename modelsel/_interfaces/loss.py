"""The interface of losses."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats, as_floats
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.extension import Extension
from modelsel._interfaces.inversion import invert_rows
from modelsel._interfaces.row_sum import RowSum

Support = Literal["real", "non-negative", "positive", "unit"]
LinkName = Literal["identity", "log", "logit", "softmax"]

_MOST_FITTED_SHARE = 0.9


class Loss(Extension, kind="loss"):
    """The cost of one row, given the model's outputs for it.

    A loss holds settings and changes none of its arguments. Its optional members form seven protocols:

    - Targets: `targets`, `support`, `takes_several_targets`, `is_categorical`, `for_targets`.
    - Link: `mean`, `link`, `link_name`.
    - Likelihood: `is_likelihood`, `expected_hessian`, `estimate_dispersion`, `measure_dispersion`,
      `estimate_parameters`.
    - Distribution: `log_density`, `target_distribution`, `is_continuous`, `free_parameters`, `with_free_parameters`.
    - Predictors: `predictors`, `initial_outputs`, `predictor_units`, `named_intercepts`.
    - Coupled rows: `over_rows`, `is_survival`.
    - Closed forms: `is_squared_error`, `is_softmax`.

    A member that is declared wrongly raises `PluginError`. In every method, `outputs`, `targets` and `mean`
    are arrays of shape (rows, outputs). With `predictors`, the last two have any number of columns.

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
    is_continuous : bool, default False
        Whether a loss that `is_likelihood` is that of a density, and not of a probability.
    predictors : dict, default {}
        A name for each output, with its link, such as `{"mean": "identity", "scale": "log"}`. Each can then have
        its own terms. The first takes any offset. A blend averages such a loss's outputs, and not its means.
    is_survival : bool, default False
        Whether the targets are a time, an event, a start and a stratum, and the output is the log of a relative hazard.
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
    is_continuous: ClassVar[bool] = False
    predictors: ClassVar[Mapping[str, LinkName]] = {}
    is_survival: ClassVar[bool] = False
    is_squared_error: ClassVar[bool] = False
    is_softmax: ClassVar[bool] = False

    def for_targets(self, y: Any) -> Loss:
        """Fill in the settings that depend on y, such as its unit or the order of its classes.

        It is called before `targets`, with y as the user gave it. Settings that are filled in must stay as they are.
        The default returns `self`.
        """
        return self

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

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        """Give each row's distribution of y, as a frozen one of `scipy.stats` or anything with its methods.

        It needs `mean`, `var`, `cdf`, `ppf`, `rvs`, and `logpdf` or `logpmf`. A loss for classes does without this
        method, since its `mean` says all. `dispersion` is as for `log_density`.
        """
        raise PluginError(f"{type(self).__name__} does not define a distribution.")

    def initial_outputs(self, targets: Floats, shares: Floats) -> Floats:
        """Guess the best constant for each of the `predictors`, where `shares` has each row's weight. By default 0."""
        return np.zeros(len(self.predictors))

    def predictor_units(self) -> Floats:
        """Give what each output is multiplied by to be its predictor, as users see it. By default 1.

        Penalties and steps expect outputs that vary by about 1. So a mean should count in units of y's spread.
        """
        return np.ones(len(self.predictors))

    def named_intercepts(self, bias: float) -> Mapping[str, float]:
        """Give what a table of coefficients shows in place of a single predictor's intercept, such as thresholds."""
        return {"Intercept": bias}

    def over_rows(self, targets: Floats, weights: Floats) -> Callable[[Floats], RowSum]:
        """Prepare the sum over these rows, if a row's cost depends on the others, as in Cox's model.

        The weights are above 0. `value`, `gradient` and `hessian` then give the `values`, `gradient` and `curvature`
        of the rows that they get, with weights of 1.

        Returns
        -------
        callable
            From the outputs of these rows to a `RowSum`.
        """
        raise PluginError(f"{type(self).__name__} does not define over_rows.")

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
