"""Reading JSON's lists as arrays."""

from typing import Any

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints

Json = dict[str, Any]


def floats(written: Any) -> Floats:
    return np.array(written, dtype=np.float64)


def whole_numbers(written: Any, what: str) -> Ints:
    numbers = floats(written)  # a tool may have written 1 as 1.0
    if numbers.ndim != 1 or not ((numbers >= 0) & (numbers < 2**53) & (numbers == numbers.round())).all():
        raise ValueError(f"{what} are not whole numbers of 0 or more")
    return numbers.astype(np.intp)
