"""The time limit of the search that is running, which long loops at any depth can look at."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class BudgetSpent(BaseException):
    """Ends a search from inside its strategy, past any `except Exception` in an optimizer that it wraps."""


@contextmanager
def time_limit(deadline: float) -> Iterator[None]:
    """`deadline` is on the clock of `time.perf_counter`. An earlier one that is in force stays so."""
    token = _deadline.set(min(deadline, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)


def is_out_of_time() -> bool:
    """For a loop that has something to give if it stops early."""
    return time.perf_counter() >= _deadline.get()


def check_time() -> None:
    """For a loop whose work is worth nothing until it is complete."""
    if is_out_of_time():
        raise BudgetSpent


def seconds_left() -> float:
    return max(_deadline.get() - time.perf_counter(), 0.0)
