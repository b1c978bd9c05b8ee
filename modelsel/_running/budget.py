"""Limits on a search."""

import math
import time
from numbers import Real

from modelsel._interfaces.arrays import as_count
from modelsel._interfaces.errors import InputError
from modelsel._service.problem import Meter


class BudgetSpent(BaseException):
    """Ends a search from inside its strategy, past any `except Exception` in an optimizer that it wraps."""


def as_seconds(max_seconds: float | None) -> float:
    if max_seconds is None:
        return math.inf
    if isinstance(max_seconds, bool) or not isinstance(max_seconds, Real) or not float(max_seconds) >= 0:
        raise InputError(f"max_seconds must be a number of 0 or more, not {max_seconds!r}.")
    return float(max_seconds)


class Deadline:
    """Cuts training short, but refuses no evaluation."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline

    def charge(self) -> None:
        pass


class Budget:
    """Counts evaluations and seconds. The first evaluation is always allowed, so that there is a result.

    `outer` is the budget of a strategy that runs a search within its own.
    """

    def __init__(
        self, max_seconds: float | None = None, max_evaluations: int | None = None, outer: Meter | None = None
    ) -> None:
        self._began, self._outer = time.perf_counter(), outer
        self.deadline = min(self._began + as_seconds(max_seconds), outer.deadline if outer else math.inf)
        self._allowed = (
            math.inf if max_evaluations is None else as_count(max_evaluations, "max_evaluations", 1)
        )
        self.evaluations = 0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    @property
    def expired(self) -> bool:
        return time.perf_counter() >= self.deadline

    def charge(self) -> None:
        if self.evaluations >= self._allowed or (self.evaluations and self.expired):
            raise BudgetSpent
        if self._outer:
            self._outer.charge()
        self.evaluations += 1
