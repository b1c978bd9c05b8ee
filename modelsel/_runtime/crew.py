"""A fixed number of cores, which nested calls on threads share."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from threading import Condition, Thread
from typing import TypeVar

_Answer = TypeVar("_Answer")


class Crew:
    """A caller works through its own calls, and others join in as cores come free. So no call waits for a core."""

    def __init__(self, size: int) -> None:
        self.size, self._free, self._changed = size, size - 1, Condition()
        self._n_waiting, self._is_over, self._spare = 0, False, list[Thread]()

    def run(
        self, calls: Sequence[Callable[[], _Answer]], joining: Callable[[], AbstractContextManager[None]]
    ) -> list[_Answer]:
        """Start the calls in order. After one has raised, no more start. Other threads work within `joining`."""
        waiting, answers, errors = deque(enumerate(calls)), dict[int, _Answer](), dict[int, BaseException]()

        def work() -> None:
            while True:
                with self._changed:
                    if not waiting:
                        return
                    number, call = waiting.popleft()
                try:
                    answers[number] = call()
                except BaseException as error:
                    errors[-1 if isinstance(error, KeyboardInterrupt) else number] = error
                    with self._changed:
                        waiting.clear()

        def join_in() -> None:
            with self._changed:
                self._n_waiting += 1
                self._changed.wait_for(lambda: self._free > 0 or not waiting)
                self._n_waiting -= 1
                self._free -= 1
            try:
                with joining():
                    work()
            finally:
                self._add(1)

        # There are more threads than cores, since some will wait for others.
        helpers = [Thread(target=join_in) for _ in range(min(2 * self.size, len(calls)) - 1)]
        for helper in helpers:
            helper.start()
        work()
        with self.lending():
            for helper in () if -1 in errors else helpers:  # an interrupt does not wait
                helper.join()
        if errors:
            raise errors[min(errors)]
        return [answers[number] for number in range(len(calls))]

    def in_spare_time(self, step: Callable[[], bool]) -> None:
        """Call `step` whenever no other call wants a core, until it gives False or `close` is called."""

        def work() -> None:
            goes_on = True
            while goes_on:
                with self._changed:
                    self._changed.wait_for(lambda: self._is_over or (self._free > 0 and not self._n_waiting))
                    if self._is_over:
                        return
                    self._free -= 1
                try:
                    goes_on = step()
                finally:
                    self._add(1)

        self._spare.append(thread := Thread(target=work))
        thread.start()

    def close(self) -> None:
        self._is_over = True
        self._add(0)
        for thread in self._spare:
            thread.join()

    @contextmanager
    def lending(self) -> Iterator[None]:
        """Let others have this thread's core while it waits. It goes on at once afterwards, or locks could jam."""
        self._add(1)
        try:
            yield
        finally:
            self._add(-1)

    def _add(self, count: int) -> None:
        with self._changed:
            self._free += count
            self._changed.notify_all()
