"""The distribution of each new row's target."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax

from modelsel._inference.fitted import Fitted
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._losses.distributions import Distribution
from modelsel._prediction.predictor import class_probabilities

_REACH = 5.5  # standard deviations of a mixture's normal outputs
_STEP, _FEWEST_NODES, _MOST_NODES = 0.8, 15, 1001  # the step is in units of the noise
_NODES_OF_OTHERS = 7


def distribution_of(
    fitted: Fitted, values: Matrix, skipped: Sequence[str] = (), doubts: Floats | None = None
) -> Any:
    """A new level's effect is integrated out, unless its grouping is `skipped`. `doubts` add to the variances."""
    predictor, loss = fitted.predictor, fitted.predictor.loss
    if fitted.classes is not None:
        return Classes(fitted.classes, class_probabilities(predictor.predict(values)))
    if not predictors.has_distribution(loss):
        raise InputError(
            f"The loss {type(loss).__name__} describes no distribution. For amounts, 'normal' and 'student' do."
        )
    outputs, dispersion = predictor.pooled_outputs(values), _dispersion(fitted)
    variances = np.zeros_like(outputs) if doubts is None else doubts
    if fitted.uncertainty:
        result = fitted.results[0]
        new = predictor.design.variances_of_new_levels(values, result.kappa, result.mask, skipped)
        variances = variances + fitted.uncertainty.scale * new
    return (
        Mixture(loss, outputs, variances, dispersion)
        if variances.any()
        else loss.target_distribution(outputs, dispersion)
    )


def _dispersion(fitted: Fitted) -> Any:
    loss, intervals = fitted.predictor.loss, fitted.intervals
    if loss.is_likelihood:
        return 1.0
    if fitted.dispersion is not None and fitted.uncertainty:
        return fitted.dispersion * (1 + capabilities.is_squared_error(loss))
    if not (intervals and intervals.dispersions):
        raise InputError(
            "This model was saved by an earlier release, which did not keep its noise level. Fit it again."
        )
    return intervals.dispersions[0] if len(intervals.dispersions) == 1 else np.array(intervals.dispersions)


class Mixture(Distribution):
    """A loss's distribution, averaged over outputs that are normal with these variances."""

    def __init__(self, loss: Loss, outputs: Floats, variances: Floats, dispersion: float) -> None:
        self._is_whole, self._n_rows, spreads = predictors.is_discrete(loss), len(outputs), np.sqrt(variances)
        curvatures = capabilities.curvatures(loss, outputs, loss.mean(outputs))[:, 0] / dispersion
        # The first output's nodes must lie closer than the noise, or the density would have a bump at each.
        count = np.clip(
            2 * _REACH * np.max(spreads[:, 0] * np.sqrt(curvatures)) / _STEP, _FEWEST_NODES, _MOST_NODES
        )
        even, (nodes, masses) = (
            np.linspace(-_REACH, _REACH, int(count)),
            np.polynomial.hermite_e.hermegauss(_NODES_OF_OTHERS),
        )
        rules = [
            np.array([even, -(even**2) / 2]),
            *[np.array([nodes, np.log(masses)])] * (outputs.shape[1] - 1),
        ]
        grid = np.array(
            list(
                product(
                    *(rule.T if each.any() else [(0, 0)] for rule, each in zip(rules, spreads.T, strict=True))
                )
            )
        )
        self._shares: Floats = softmax(grid[:, :, 1].sum(axis=1))[:, None]
        moved = outputs + grid[:, None, :, 0] * spreads
        self._parts = loss.target_distribution(moved.reshape(-1, outputs.shape[1]), dispersion)

    def mean(self) -> Floats:
        return self._average(self._parts.mean())

    def var(self) -> Floats:
        return self._average(self._parts.var() + np.square(self._parts.mean() - self._tiled(self.mean())))

    def cdf(self, x: ArrayLike) -> Floats:
        return self._average(self._parts.cdf(self._tiled(x))).clip(0, 1)

    def ppf(self, q: ArrayLike) -> Floats:
        ends = self._by_part(self._parts.ppf(self._tiled(q)))
        return self.quantile_between(q, ends.min(axis=-2), ends.max(axis=-2), self._is_whole)

    def logpdf(self, x: ArrayLike) -> Floats:
        logs = (self._parts.logpmf if self._is_whole else self._parts.logpdf)(self._tiled(x))
        return np.asarray(logsumexp(self._by_part(logs), axis=-2, b=self._shares))

    def pdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf

    def _tiled(self, x: ArrayLike) -> Floats:
        return np.tile(np.add(x, np.zeros(self._n_rows)), len(self._shares))

    def _by_part(self, found: Floats) -> Floats:
        return found.reshape(*found.shape[:-1], len(self._shares), self._n_rows)

    def _average(self, found: Floats) -> Floats:
        return np.asarray((self._shares * self._by_part(found)).sum(axis=-2))


class Classes(Distribution):
    """Each row's chances of some classes, in their order. The methods take and give labels."""

    def __init__(self, classes: NDArray[Any], chances: Floats) -> None:
        self._classes, self._chances = classes, chances

    def mean(self) -> Floats:
        """Classes that are not numbers count as their positions, from 0."""
        return self._chances @ self._numbers

    def var(self) -> Floats:
        return np.asarray((self._chances * np.square(self._numbers - self.mean()[:, None])).sum(axis=1))

    def pmf(self, x: ArrayLike) -> Floats:
        return np.asarray((self._chances * self._matches(x)).sum(axis=-1))

    def logpmf(self, x: ArrayLike) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.pmf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        if not (matches := self._matches(x)).any(axis=-1).all():
            raise InputError(f"cdf takes the model's classes, which are {self._classes.tolist()}.")
        return np.asarray((self._chances.cumsum(axis=1) * matches).sum(axis=-1)).clip(0, 1)

    def ppf(self, q: ArrayLike) -> Any:
        return self._classes[(self._chances.cumsum(axis=1)[:, :-1] < np.asarray(q)[..., None]).sum(axis=-1)]

    def _matches(self, x: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(np.asarray(x, dtype=object)[..., None] == self._classes.astype(object), dtype=bool)

    @property
    def _numbers(self) -> Floats:
        return (
            self._classes if self._classes.dtype.kind in "biuf" else np.arange(len(self._classes))
        ).astype(np.float64)
