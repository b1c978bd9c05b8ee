"""Amounts with a mean and a scale that both follow the inputs."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_distributions._shared import Floats, Links, column_of, likeliest, none_or_positive, symmetric

# The scale has a floor of this share of the unit. Without one, a row that is fitted exactly would gain without end.
_LEAST_SCALE = 1e-7
_LARGEST_LOG = 300.0
_LOG_UNIT = (
    1 / 3
)  # of the second output: a penalty that both share must leave the scale less room than the mean
_USUAL_DF, _LEAST_DF, _MOST_DF = 5.0, 1.01, 10_000.0
_LOG_PEAK = -math.log(2 * math.pi) / 2  # of the standard normal density


@attrs.frozen
class LocationScale(ms.Loss):
    """y is the mean plus the scale times a draw from a fixed distribution. The first output counts in `unit`."""

    unit: float | None = attrs.field(default=None, kw_only=True, validator=none_or_positive)

    predictors: ClassVar[Links] = {"mean": "identity", "scale": "log"}
    is_likelihood: ClassVar[bool] = True
    is_continuous: ClassVar[bool] = True

    @abstractmethod
    def _misfit(self, z: Floats) -> Floats:
        """Give minus the log density of a draw, over the standard normal one's peak."""

    @abstractmethod
    def _slopes(self, z: Floats) -> tuple[Floats, Floats | float]:
        """Give the first and second derivative of that."""

    @property
    @abstractmethod
    def _information(self) -> tuple[float, float]:
        """Fisher's, about a mean in scales and about the log of the scale."""

    @abstractmethod
    def _frozen(self, means: Floats, scales: Floats) -> Any: ...

    def for_targets(self, y: Any) -> ms.Loss:
        """Take the unit from the spread of y, without its wildest rows."""
        if self.unit is not None:
            return self
        distances = np.abs((column := self.targets(np.asarray(y))) - np.median(column))
        return attrs.evolve(
            self, unit=float(distances.clip(max=np.quantile(distances, 0.99) or np.inf).mean())
        )

    def targets(self, y: NDArray[Any]) -> Floats:
        """Check that y is a column of numbers that vary."""
        if not np.ptp(column := column_of(y)) and self.unit is None:
            raise ms.InputError(f"y is {column.item(0):g} in every row, so it has no scale to learn.")
        return column

    def initial_outputs(self, targets: Floats, shares: Floats) -> Floats:
        """Give the median, and the unit as the scale."""
        return np.array([np.median(targets) / self._unit, math.log(self._unit) / _LOG_UNIT])

    def predictor_units(self) -> Floats:
        """Give `unit` for the mean, and a third for the log of the scale."""
        return np.array([self._unit, _LOG_UNIT])

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        """Give minus the log density, over the highest that it can be."""
        z, sizes, _ = self._standardized(outputs, targets)
        return np.asarray(self._misfit(z) + np.log(sizes))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        z, sizes, rates = self._standardized(outputs, targets)
        slopes = self._slopes(z)[0]
        return np.column_stack([-slopes / (_LEAST_SCALE * sizes), rates * (1 - slopes * z)])

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        z, sizes, rates = self._standardized(outputs, targets)
        (slopes, bends), inverses = self._slopes(z), 1 / (_LEAST_SCALE * sizes)
        across = (bends * z + slopes) * rates
        in_scale = rates * (across * z + 2 * (_LOG_UNIT - rates) * (1 - slopes * z))
        return symmetric(bends * inverses**2, across * inverses, in_scale)

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        _, sizes, rates = self._standardized(outputs, targets)
        of_mean, of_scale = self._information
        return symmetric(of_mean / (_LEAST_SCALE * sizes) ** 2, 0, of_scale * rates**2)

    def mean(self, outputs: Floats) -> Floats:
        return self._unit * outputs[:, :1]

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        return weights * (_LOG_PEAK - math.log(self._floor) - self.value(outputs, targets))

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        return self._frozen(self.mean(outputs)[:, 0], self._floor * self._standardized(outputs, outputs)[1])

    def _standardized(self, outputs: Floats, targets: Floats) -> tuple[Floats, Floats, Floats]:
        """Give the residuals in scales, the scales in floors, and the derivative of their logs in the output."""
        squares = np.exp(2 * np.minimum(_LOG_UNIT * outputs[:, 1] - math.log(self._floor), _LARGEST_LOG))
        sizes = np.sqrt(squares + 1)
        z = (targets[:, 0] / self._unit - outputs[:, 0]) / (_LEAST_SCALE * sizes)
        return z, sizes, _LOG_UNIT * squares / (squares + 1)

    @property
    def _unit(self) -> float:
        return self.unit or 1.0

    @property
    def _floor(self) -> float:
        return _LEAST_SCALE * self._unit


@attrs.frozen
class Normal(LocationScale):
    """The normal distribution, with the predictors `mean` and `scale`, which is the log of the standard deviation.

    Parameters
    ----------
    unit : float, optional
        What the mean counts in while it is fitted. By default it is the spread of y.
    """

    def _misfit(self, z: Floats) -> Floats:
        return z * z / 2

    def _slopes(self, z: Floats) -> tuple[Floats, float]:
        return z, 1.0

    @property
    def _information(self) -> tuple[float, float]:
        return 1.0, 2.0

    def _frozen(self, means: Floats, scales: Floats) -> Any:
        from scipy.stats import norm

        return norm(means, scales)


@attrs.frozen
class Student(LocationScale):
    """Student's t, for amounts with outliers. Its predictors are `mean` and `scale`, which is the log of the scale.

    Parameters
    ----------
    df : float, optional
        The degrees of freedom. By default they are estimated by maximum likelihood, from 1.01 to 10,000.
    unit : float, optional
        As for `Normal`.
    """

    df: float | None = attrs.field(default=None, validator=none_or_positive)

    def estimate_parameters(
        self, outputs: Floats, targets: Floats, weights: Floats, effective_parameters: float
    ) -> ms.Loss:
        """Give the loss with the likeliest degrees of freedom, unless they were given."""
        return self if self.df is not None else likeliest(self, (-6, 4), outputs, targets, weights)

    def free_parameters(self) -> Floats:
        """Give the log odds of one over the degrees of freedom, within their range."""
        share = np.clip((1 / self._df - 1 / _MOST_DF) / (1 / _LEAST_DF - 1 / _MOST_DF), 1e-15, 1 - 1e-15)
        return np.log([share / (1 - share)])

    def with_free_parameters(self, values: Floats) -> ms.Loss:
        """Undo `free_parameters`."""
        share = (1 + math.tanh(values[0] / 2)) / 2
        return attrs.evolve(self, df=1 / (1 / _MOST_DF + share * (1 / _LEAST_DF - 1 / _MOST_DF)))

    def _misfit(self, z: Floats) -> Floats:
        from scipy.special import poch

        df = self._df
        lower_peak = math.log(math.sqrt(df / 2) / poch(df / 2, 0.5))
        return np.asarray((df + 1) / 2 * np.log1p(z * z / df) + lower_peak)

    def _slopes(self, z: Floats) -> tuple[Floats, Floats]:
        weights = (self._df + 1) / (self._df + z * z)
        return weights * z, weights * (2 * self._df / (self._df + 1) * weights - 1)

    @property
    def _information(self) -> tuple[float, float]:
        return (self._df + 1) / (self._df + 3), 2 * self._df / (self._df + 3)

    def _frozen(self, means: Floats, scales: Floats) -> Any:
        from scipy.stats import t

        return t(self._df, means, scales)

    @property
    def _df(self) -> float:
        return self.df or _USUAL_DF
