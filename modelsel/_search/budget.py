"""Limits on a search."""

import math
import time
from numbers import Real

from modelsel._interfaces.arrays import as_count
from modelsel._interfaces.errors import InputError
from modelsel._runtime.deadline import BudgetSpent, is_out_of_time


def as_seconds(max_seconds: float | None) -> float:
    if max_seconds is None:
        return math.inf
    if isinstance(max_seconds, bool) or not isinstance(max_seconds, Real) or not float(max_seconds) >= 0:
        raise InputError(f"max_seconds must be a number of 0 or more, not {max_seconds!r}.")
    return float(max_seconds)


class Budget:
    """Counts evaluations and seconds. The first evaluation is always allowed, so that there is a result."""

    def __init__(self, max_seconds: float | None = None, max_evaluations: int | None = None) -> None:
        self._began = time.perf_counter()
        self.deadline = self._began + as_seconds(max_seconds)
        self._allowed = (
            math.inf if max_evaluations is None else as_count(max_evaluations, "max_evaluations", 1)
        )
        self.evaluations = 0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    @property
    def expired(self) -> bool:
        """Whether the time is up, for this search or for a strategy that it runs inside."""
        return time.perf_counter() >= self.deadline or is_out_of_time()

    def charge(self) -> None:
        if self.evaluations >= self._allowed or (self.evaluations and self.expired):
            raise BudgetSpent
        self.evaluations += 1
