"""Several loops that each need something costly now and then, and get it together.

A loop is stopped where it lacks an answer, and run again from its beginning once there is one. That repeats cheap
work. Waiting threads would not, but before Python 3.12 they block each other in `cached_property`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


class Lacking(BaseException):
    """Stops a loop that lacks an answer, and carries its question. No handler of errors is meant to catch it."""


def in_lockstep(
    work: Callable[[_Item], _Answer], items: Sequence[_Item], supply: Callable[[list[Any]], None]
) -> list[_Answer]:
    """Run `work` for each item. `supply` gets each stopped loop's question, and keeps the answers where loops look."""
    done: dict[int, _Answer] = {}
    while True:
        questions = []
        for number, item in enumerate(items):
            try:
                done[number] = done[number] if number in done else work(item)
            except Lacking as lack:
                questions.append(lack.args[0])
        if not questions:
            return [done[number] for number in range(len(items))]
        supply(questions)
