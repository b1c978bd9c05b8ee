"""Validators of options."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

import modelsel as ms

Validator = Callable[[Any, Any, Any], None]


def _rule(holds: Callable[[Any], bool], wanted: str) -> Validator:
    def validate(_: object, field: Any, value: object) -> None:
        if isinstance(value, bool) or not holds(value):
            raise ms.InputError(f"{field.name} must be {wanted}, not {value!r}.")

    return validate


def flag(_: object, field: Any, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ms.InputError(f"{field.name} must be True or False, not {value!r}.")


def flag_or_none(instance: Any, field: Any, value: Any) -> None:
    if value is not None:
        flag(instance, field, value)


def one_of(*choices: str) -> Validator:
    return _rule(lambda value: value in choices, " or ".join(map(repr, choices)))


def at_least(least: int) -> Validator:
    return _rule(lambda n: isinstance(n, Integral) and int(n) >= least, f"a whole number of at least {least}")


not_negative = _rule(lambda x: isinstance(x, Real) and 0 <= float(x) < math.inf, "a number of 0 or more")
positive = _rule(lambda x: isinstance(x, Real) and 0 < float(x) < math.inf, "a number above 0")
above_one = _rule(lambda x: isinstance(x, Real) and 1 < float(x) < math.inf, "a number above 1")
positive_or_none = _rule(
    lambda x: x is None or (isinstance(x, Real) and 0 < float(x) < math.inf), "a number above 0 or None"
)
