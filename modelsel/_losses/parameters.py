"""Checking and estimating a loss's own parameters."""

from numbers import Real

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError

_MOST_FITTED_SHARE = 0.9


def require_between(value: object, low: float, high: float, rule: str) -> None:
    """Refuse a value that is not a number strictly between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        raise InputError(f"{rule}, not {value!r}.")


def fitted_share(weights: Floats, effective_parameters: float) -> float:
    """The mean leverage: the part of each observation that the fit has used up."""
    return min(effective_parameters / max(float(weights.sum()), len(weights)), _MOST_FITTED_SHARE)
