"""The array type, and validators of options."""

import math
from numbers import Integral, Real
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import modelsel as ms

Floats = NDArray[np.float64]


def positive(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ms.InputError(f"{field.name} must be a positive number, not {value!r}.")


def count(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not (isinstance(value, Integral) and int(value) > 0):
        raise ms.InputError(f"{field.name} must be a whole number of 1 or more, not {value!r}.")
