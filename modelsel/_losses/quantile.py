"""The pinball loss, smoothed so that Newton's method can minimize it.

It is averaged over a small shift of the output, with Student's t distribution of four degrees of freedom. Under
the more usual logistic distribution, the curvature of rows far from the fit underflows, and training can stall.
"""

from __future__ import annotations

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from attrs.validators import optional
from numpy.typing import NDArray

from modelsel._data.labels import one_column
from modelsel._interfaces.arrays import Floats, as_floats, between
from modelsel._interfaces.loss import LinkName, Loss, Support, fitted_share

_WIDTH_PER_REACH = 0.8
_MANY_PARAMETERS = 15.0  # fewer have less variance to take away, so they get a narrower width
_TIED_SPACING = 0.05  # of the residuals' scale
_ROUNDING = 1e-9  # of the targets' scale

# Of the gradient's usual variance. A fit through every row has none, and the evidence would see no noise.
_LEAST_VARIANCE = 0.1


@attrs.frozen
class Quantile(Loss):
    """The pinball loss with its kink rounded off. A model then predicts a quantile of y in place of its mean.

    Parameters
    ----------
    q : float, default 0.5
        The share of the targets that should lie below the prediction, between 0 and 1.
    width : float, optional
        The standard deviation of the smoothing, in the units of y. By default it follows the spacing of the
        residuals near their quantile `q`, and shrinks as the rows grow in number.

    Examples
    --------
    >>> import numpy as np
    >>> import modelsel as ms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 2))
    >>> y = X[:, 0] + rng.exponential(size=2000)
    >>> result = ms.select(ms.Problem(X, y, loss=ms.Quantile(0.9)), "auto")
    >>> print(np.mean(y < result.predict(X)).round(2))
    0.9
    """

    q: float = attrs.field(
        default=0.5, validator=between(0, 1, "q must lie between 0 and 1, such as 0.5 for the median")
    )
    width: float | None = attrs.field(
        default=None,
        kw_only=True,
        validator=optional(between(0, math.inf, "width must be None or a finite number above 0")),
    )

    support: ClassVar[Support] = "real"
    link_name: ClassVar[LinkName] = "identity"
    takes_several_targets: ClassVar[bool] = False

    def targets(self, y: NDArray[Any]) -> Floats:
        return as_floats(one_column(y), "y")[:, None]

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        """Give the smoothed pinball loss of each row."""
        excesses, scale = (outputs - targets)[:, 0], self._scale
        distances = np.hypot(excesses, scale)
        return np.asarray((0.5 - self.q) * excesses + distances / 2 - scale * (scale / distances) / 4)

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        """Give the derivative of each row's loss in its output, which rises from `-q` to `1 - q`."""
        signs = (outputs - targets) / np.hypot(outputs - targets, self._scale)
        return np.asarray(0.5 - self.q + signs * (3 - signs**2) / 4)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        nearness = self._scale / np.hypot(outputs - targets, self._scale)
        return np.asarray(0.75 / self._scale * nearness * np.square(nearness**2))

    def measure_dispersion(self, outputs: Floats, targets: Floats, shares: Floats) -> float:
        """Give the mean squared gradient over the mean curvature, with which standard errors are calibrated."""
        curvature = float(shares @ self.hessian(outputs, targets)[:, 0])
        variance = float(shares @ self.gradient(outputs, targets)[:, 0] ** 2)
        return max(variance, _LEAST_VARIANCE * self.q * (1 - self.q)) / max(curvature, 1e-300)

    def estimate_parameters(
        self, outputs: Floats, targets: Floats, weights: Floats, effective_parameters: float
    ) -> Loss:
        """Give the loss with a width that suits these residuals, unless one was given."""
        if self.width is not None:
            return self
        width = _smoothing_width(self.q, outputs[:, 0], targets[:, 0], weights, effective_parameters)
        return attrs.evolve(self, width=width)

    @property
    def _scale(self) -> float:
        return math.sqrt(2) * (self.width or 1)


def _smoothing_width(
    q: float, outputs: Floats, y: Floats, weights: Floats, effective_parameters: float
) -> float:
    """Choose the standard deviation of the smoothing, in the units of y.

    Smoothing adds a bias of the order of the width squared, and takes away variance of the order of the width. As in
    Fasiolo and others (2021), the balance is a width that shrinks with the cube root of the rows. Its unit is the
    spacing of the residuals around the quantile itself, since far from there a skewed distribution has another scale.
    """
    shares, residuals = weights / weights.sum(), y - outputs
    reach = min(_hall_sheather(q, 1 / float(shares @ shares)), q / 2, (1 - q) / 2)
    # A fit draws about one row for each parameter onto its quantile, so the window must reach past those.
    fitted = fitted_share(weights, effective_parameters)
    window = reach + fitted
    low, high = max(q - window, q / 3), min(q + window, 1 - (1 - q) / 3)
    order = np.argsort(residuals)
    levels = np.cumsum(shares[order]) - shares[order] / 2
    bottom, middle, top = np.interp([low, q, high], levels, residuals[order])
    spacing = (top - bottom) / max(high - low - fitted, (high - low) / 2)
    # Tied residuals have no spacing. Outliers inflate the first of these scales, and a strong signal the second.
    spread = _spread(y)
    scale = min(float(shares @ np.abs(residuals - middle)), spread)
    # For rows that were left out, the number of parameters is not known.
    narrowing = (
        np.clip(effective_parameters / _MANY_PARAMETERS, 0.2, 1) ** (1 / 3) if effective_parameters else 1
    )
    width = _WIDTH_PER_REACH * narrowing * reach * max(spacing, _TIED_SPACING * scale)
    return float(max(width, _ROUNDING * spread, 1e-12 * abs(float(np.median(y)))))


def _hall_sheather(q: float, n_rows: float) -> float:
    """How far on either side of q to measure the spacing (Hall and Sheather, 1988)."""
    from scipy.special import ndtri

    z = float(ndtri(q))
    squared_density = math.exp(-(z**2)) / (2 * math.pi)
    return float((1.96**2 * 1.5 * squared_density / (2 * z**2 + 1) / n_rows) ** (1 / 3))


def _spread(y: Floats) -> float:
    """The median distance from the median, among the rows that are not tied with it. It is never 0."""
    distances = np.abs(y - np.median(y))
    return float(np.median(distances[distances > 0])) if distances.any() else abs(float(y[0])) or 1.0
