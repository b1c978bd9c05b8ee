"""A call's time limit, which also covers the work before its search."""

import math
import time
from numbers import Real

import modelsel as ms


class Clock:
    def __init__(self, max_seconds: float | None) -> None:
        seconds = math.inf if max_seconds is None else max_seconds
        if isinstance(seconds, bool) or not isinstance(seconds, Real) or not float(seconds) >= 0:
            raise ms.InputError(f"max_seconds must be a number of 0 or more, not {max_seconds!r}.")
        self._began: float = time.perf_counter()
        self._seconds: float = float(seconds)

    def left(self, share: float = 1.0) -> float:
        """The seconds until that share of the limit is spent."""
        return max(self._began + share * self._seconds - time.perf_counter(), 0.0)
