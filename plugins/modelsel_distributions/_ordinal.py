"""Classes that have an order, such as the answers on a rating scale."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_distributions._shared import Floats, Links, expit, softplus

_LOG_GAPS, _LOG_STRETCH = (-12.0, 6.0), (-0.7, 1.1)
_MOST_FITTED_SHARE = 0.05  # outputs with more freedom are too good on their own rows to be stretched
_MOST_NAMED = 6


def _as_tuple(given: Iterable[Any] | None) -> tuple[Any, ...] | None:
    if isinstance(given, str) or not isinstance(given, Iterable | None):
        raise ms.InputError(f"order and thresholds must be lists, not {given!r}.")
    return (
        None
        if given is None
        else tuple(each.item() if isinstance(each, np.generic) else each for each in given)
    )


@attrs.frozen
class Ordinal(ms.Loss):
    """Proportional odds. The log odds of a class or an earlier one are its threshold less the predictor `latent`.

    Parameters
    ----------
    order : sequence, optional
        The classes, from the lowest. By default it is that of an ordered categorical y, or of y's numbers.
    thresholds : sequence of float, optional
        One between each two classes, rising. By default they are estimated by maximum likelihood.
    """

    order: tuple[Any, ...] | None = attrs.field(default=None, converter=_as_tuple)
    thresholds: tuple[float, ...] | None = attrs.field(default=None, converter=_as_tuple)

    predictors: ClassVar[Links] = {"latent": "logit"}
    is_likelihood: ClassVar[bool] = True
    is_categorical: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        if self.order is not None and len(set(map(_key, self.order))) < len(self.order):
            raise ms.InputError(f"order must name each class once, unlike {self.order}.")
        if self.thresholds is not None and not (
            self.order
            and len(self.thresholds) == len(self.order) - 1
            and (np.diff(self.thresholds) > 0).all()
        ):
            raise ms.InputError("thresholds must rise, and be one fewer than the classes in order.")

    def for_targets(self, y: Any) -> ms.Loss:
        """Find the order. A class without a row is left out, unless there are thresholds for it."""
        if self.thresholds is not None:
            return self
        labels = {_key(each): each for each in _distinct(np.asarray(y))[0]}
        order = [_key(each) for each in self.order or _declared_order(y) or _by_size(labels.values())]
        _check_known(order, labels.values())
        return attrs.evolve(self, order=[labels[key] for key in order if key in labels])

    def targets(self, y: NDArray[Any]) -> Floats:
        """Give the position of each row's class in the order."""
        labels, codes = _distinct(y)
        order = [_key(each) for each in self.order or _by_size(labels)]
        _check_known(order, labels)
        return np.array([order.index(_key(each)) for each in labels], dtype=np.float64)[codes, None]

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        return _misfits(outputs[:, 0], *_around(self._thresholds, targets))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        lower, upper = _around(self._thresholds, targets)
        return (expit(outputs[:, 0] - upper) - expit(lower - outputs[:, 0]))[:, None]

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        distances = np.array(_around(self._thresholds, targets)) - outputs[:, 0]
        return np.asarray((expit(distances) * expit(-distances)).sum(axis=0)[:, None])

    def mean(self, outputs: Floats) -> Floats:
        """Give each class's probability. Of two, it is only the second's."""
        ends = np.concatenate([[-np.inf], self._thresholds, [np.inf]])
        chances = np.exp(-_misfits(outputs, ends[:-1], ends[1:]))
        return chances[:, 1:] if chances.shape[1] == 2 else chances

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        return -weights * self.value(outputs, targets)

    def named_intercepts(self, bias: float) -> Mapping[str, float]:
        """Give the thresholds of a model without an intercept, as MASS's polr names them."""
        names = (f"{lower}|{upper}" for lower, upper in pairwise(self.order or ()))
        return dict(zip(names, (self._thresholds - bias).tolist(), strict=True))

    def estimate_parameters(
        self, outputs: Floats, targets: Floats, weights: Floats, effective_parameters: float
    ) -> ms.Loss:
        """Give the loss with the likeliest thresholds, unless they were given."""
        if self.thresholds is not None:
            return self
        may_stretch = effective_parameters < _MOST_FITTED_SHARE * len(outputs)
        found = _likeliest(outputs[:, 0], targets, weights, len(self._thresholds) + 1, may_stretch)
        return attrs.evolve(self, thresholds=found.tolist())

    def free_parameters(self) -> Floats:
        """Give the logs of the gaps between the thresholds. Their level is the intercept's to find."""
        return np.log(np.diff(self._thresholds))

    def with_free_parameters(self, values: Floats) -> ms.Loss:
        """Give the loss with these gaps, around the same middle threshold."""
        moved, middle = _from_gaps(0.0, values.clip(*_LOG_GAPS)), len(values) // 2
        return attrs.evolve(self, thresholds=(moved - moved[middle] + self._thresholds[middle]).tolist())

    @property
    def _thresholds(self) -> Floats:
        count = len(self.order or (0, 1)) - 1
        return np.array(self.thresholds or np.arange(count) - (count - 1) / 2, dtype=np.float64)


def _key(label: Any) -> float | str:
    """A file's 2 is the same class whether it was read as text or as a number."""
    with suppress(TypeError, ValueError):
        if math.isfinite(number := float(label)):
            return number
    return str(label)


def _distinct(y: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    import pandas as pd

    if y.size != len(y):
        raise ms.InputError(f"y must be a single column for this loss, but its shape is {y.shape}.")
    codes, labels = pd.factorize(y.ravel())
    for row in np.flatnonzero(codes < 0)[:1]:
        raise ms.InputError(f"y must have a class in every row, but row {row} has none.")
    return labels.tolist(), codes


def _declared_order(y: Any) -> list[Any]:
    """Read it from pandas' ordered categories, or from polars' Enum."""
    kinds = getattr(y, "dtypes", None) if hasattr(y, "columns") else [getattr(y, "dtype", None)]
    kind = next(iter(kinds), None) if kinds is not None else None
    is_ordered = getattr(kind, "ordered", type(kind).__name__ == "Enum")
    return list(kind.categories) if kind is not None and is_ordered else []


def _by_size(labels: Iterable[Any]) -> list[Any]:
    if texts := [each for each in labels if isinstance(_key(each), str)]:
        raise ms.InputError(
            f"The ordinal loss needs classes in an order, but y holds text without one: {_named(texts)}. Make y an "
            "ordered pandas category, or name the order. On the command line, write --loss ordinal:order=low,mid,high."
        )
    return sorted(labels, key=float)


def _check_known(order: list[float | str], labels: Iterable[Any]) -> None:
    if unknown := [each for each in labels if _key(each) not in order]:
        raise ms.InputError(f"y has classes that the ordinal loss's order lacks: {_named(unknown)}.")


def _named(labels: list[Any]) -> str:
    return ", ".join(map(repr, labels[:_MOST_NAMED])) + " and more" * (len(labels) > _MOST_NAMED)


def _around(thresholds: Floats, targets: Floats) -> tuple[Floats, Floats]:
    ends, codes = np.concatenate([[-np.inf], thresholds, [np.inf]]), targets[:, 0].astype(np.intp)
    return ends[codes], ends[codes + 1]


def _misfits(latent: Floats, lower: Floats, upper: Floats) -> Floats:
    """Give minus the log of the chance to fall between two thresholds, in a form in which nothing cancels."""
    return np.asarray(softplus(latent - upper) + softplus(lower - latent) - np.log(-np.expm1(lower - upper)))


def _from_gaps(first: float, log_gaps: Floats) -> Floats:
    return np.cumsum(np.append(first, np.exp(log_gaps)))


def _likeliest(latent: Floats, targets: Floats, weights: Floats, n_classes: int, may_stretch: bool) -> Floats:
    """The outputs may stretch on the way. They were trained between other thresholds, and would hold these back."""
    from scipy.optimize import minimize

    centre = np.average(latent, weights=weights)
    # Half a row stands for each class that these rows lack, which would otherwise get no room.
    absent = np.setdiff1d(np.arange(n_classes), targets)
    distances, targets = np.append(latent - centre, 0.0 * absent), np.append(targets, absent)[:, None]
    shares = np.append(weights, np.full(len(absent), weights.mean() / 2))
    shares, codes = shares / shares.sum(), targets[:, 0].astype(np.intp)

    def cost(point: Floats) -> tuple[float, Floats]:
        (lower, upper), moved = (
            _around(_from_gaps(point[1], point[2:]), targets),
            np.exp(point[0]) * distances,
        )
        below, above = shares * expit(lower - moved), shares * expit(moved - upper)
        narrowness = shares / np.expm1(np.minimum(upper - lower, 700))
        slopes = np.bincount(codes, below + narrowness)[1:] - np.bincount(codes, above + narrowness)[:-1]
        gradient = np.cumsum(slopes[::-1])[::-1] * np.exp(np.append(0, point[2:]))
        return float(shares @ _misfits(moved, lower, upper)), np.append((above - below) @ moved, gradient)

    up_to = np.cumsum(np.bincount(codes, shares))[:-1].clip(1e-12, 1 - 1e-12)
    usual = np.log(up_to / (1 - up_to)) * np.sqrt(1 + shares @ distances**2 / 3)
    start = np.concatenate([[0, usual[0]], np.log(np.diff(usual).clip(1e-5))])
    bounds = [_LOG_STRETCH if may_stretch else (0, 0), (None, None), *[_LOG_GAPS] * (n_classes - 2)]
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    return np.asarray(centre + _from_gaps(found[1], found[2:]))
