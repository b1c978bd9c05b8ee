"""A call's time limit, which also covers the work before and after its search, and how far the call has come."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real

import modelsel as ms


class Clock:
    def __init__(self, max_seconds: float | None) -> None:
        seconds = math.inf if max_seconds is None else max_seconds
        if isinstance(seconds, bool) or not isinstance(seconds, Real) or not float(seconds) >= 0:
            raise ms.InputError(f"max_seconds must be a number of 0 or more, not {max_seconds!r}.")
        self._began: float = time.perf_counter()
        self._seconds: float = float(seconds)
        self._show: Callable[[str, float], None] = lambda text, done: None
        self._text: str = ""
        self.done: float = 0.0
        self._end: float = 0.0
        self._step: float = 0.0

    @property
    def spent(self) -> float:
        return time.perf_counter() - self._began

    def left(self, share: float = 1.0) -> float:
        """The seconds until that share of the limit is spent."""
        return max(share * self._seconds - self.spent, 0.0)

    @contextmanager
    def shown(self, enabled: bool) -> Iterator[None]:
        with ms.progress_line(enabled, self.left()) as self._show:
            yield

    def stage(self, text: str, until: float, ticks: int = 1) -> None:
        """Begin a stage of about so many ticks, after which the share `until` of all work is done."""
        self._text, self._end = text, max(until, self.done)
        self._step = (self._end - self.done) / max(ticks, 1)
        self._show(text, self.done)

    def tick(self) -> None:
        self.done = min(self.done + self._step, self._end)
        self._show(self._text, self.done)
