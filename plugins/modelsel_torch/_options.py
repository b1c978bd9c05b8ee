"""Checks of the options that several calls take."""

import math
from numbers import Integral, Real

import modelsel as ms


def check_count(value: object, name: str, least: int = 1, *, optional: bool = False) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ms.InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_learning_rate(value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ms.InputError(f"learning_rate must be a number above 0, not {value!r}.")
