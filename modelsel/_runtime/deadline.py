"""The time limit of the search that is running, which long loops at any depth can look at."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

_Answer = TypeVar("_Answer")

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_stops: ContextVar[tuple[Event, ...]] = ContextVar("stops", default=())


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


@contextmanager
def stopped_by_errors() -> Iterator[None]:
    """After an error or an interrupt, the time is up for the threads that were started here and still run."""
    token = _stops.set((*_stops.get(), stop := Event()))
    try:
        yield
    except BaseException:
        stop.set()
        raise
    finally:
        _stops.reset(token)


def is_out_of_time() -> bool:
    """For a loop that has something to give if it stops early."""
    return time.perf_counter() >= _deadline.get() or any(stop.is_set() for stop in _stops.get())


def check_time() -> None:
    """For a loop whose work is worth nothing until it is complete."""
    if is_out_of_time():
        raise BudgetSpent


def in_time(work: Callable[[], _Answer]) -> _Answer | None:
    """Give None if the time runs out."""
    try:
        return work()
    except BudgetSpent:
        return None


def seconds_left() -> float:
    return max(_deadline.get() - time.perf_counter(), 0.0)


def share_of_time(share: float) -> AbstractContextManager[None]:
    """Allow only this share of the time that is left."""
    return time_limit(time.perf_counter() + share * seconds_left())


@contextmanager
def lifted_limit() -> Iterator[float]:
    """For work that must give an answer however late it is. Yields the deadline, to keep to as far as it can."""
    deadline, token = _deadline.get(), _deadline.set(math.inf)
    try:
        yield deadline
    finally:
        _deadline.reset(token)
