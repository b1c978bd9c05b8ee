"""Progress on standard error."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

_Item = TypeVar("_Item")

_SECONDS_BETWEEN_LINES = 2.0


class Show(Protocol):
    """Reports what a fit is doing, and the share of its work that is done if that is known."""

    def __call__(self, text: str, done: float | None = None, /) -> None: ...


def silent(text: str, done: float | None = None) -> None:
    """The default way to show progress."""


@contextmanager
def progress_line(enabled: bool) -> Iterator[Show]:
    """A function that shows a line of text: in place on a terminal, and now and then in a log."""
    if not enabled:
        yield silent
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        with console.status("starting") as status:
            yield lambda text, done=None: status.update(Text(text))
        return
    shown, held_back = -_SECONDS_BETWEEN_LINES, ""

    def log(text: str, done: float | None = None) -> None:
        nonlocal shown, held_back
        held_back = text
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown, held_back = time.monotonic(), ""
            console.print(Text(text), soft_wrap=True)

    yield log
    if held_back:  # a log should end where the search did
        console.print(Text(held_back), soft_wrap=True)


def progress_bar(items: Iterable[_Item], total: int, enabled: bool) -> Iterable[_Item]:
    if not enabled:
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, "runs", total, console=Console(stderr=True))
