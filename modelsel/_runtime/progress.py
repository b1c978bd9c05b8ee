"""Progress on standard error, or in a notebook's cell."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from rich.console import Console, RenderableType


_SECONDS_BETWEEN_LINES = 2.0
_SECONDS_BETWEEN_FRAMES = 0.2
_LEAST_DONE = 0.02  # less says nothing of the time that the rest takes
_BAR_WIDTH = 20


class Show(Protocol):
    """Reports what a fit is doing, and the share of its work that is done if that is known."""

    def __call__(self, text: str, done: float | None = None, /) -> None: ...


def silent(text: str, done: float | None = None) -> None:
    """Show no progress."""


class _Progress:
    """The latest report, and the time that is left by it."""

    def __init__(self, max_seconds: float) -> None:
        self.text = "starting"
        self.done: float | None = None
        self._began = time.monotonic()
        self._limit, self._expected = self._began + max_seconds, math.inf

    def update(self, text: str, done: float | None = None) -> None:
        """Note a report. One without a share of the work keeps the last share."""
        self.text = text
        if done is not None and done > (self.done or 0):
            self.done = min(done, 1.0)
            if done >= _LEAST_DONE:
                self._expected = self._began + (time.monotonic() - self._began) / self.done

    def time_left(self) -> str:
        """Say how much time is left, or nothing if that is not known or the expected time has passed."""
        now = time.monotonic()
        if self.done == 1:
            return ""
        if now < self._expected < self._limit:
            return f"about {_spelt(self._expected - now)} left"
        return f"at most {_spelt(self._limit - now)} left" if now < self._limit < math.inf else ""

    def clock(self) -> str:
        return self.time_left() or f"{_spelt(time.monotonic() - self._began)} spent"


def _spelt(seconds: float) -> str:
    return f"{max(round(seconds), 1)} s" if seconds < 100 else f"{seconds / 60:.0f} min"


@contextmanager
def progress_line(enabled: bool, max_seconds: float = math.inf, is_prompt: bool = True) -> Iterator[Show]:
    """Show a bar with the latest text and the time left, for long work outside `select`.

    Parameters
    ----------
    enabled : bool
        With False, nothing is shown.
    max_seconds : float, optional
        The work's limit, which bounds the time left.
    is_prompt : bool, default True
        A log gets a plain line now and then. With False, it gets none of work that is soon over.

    Yields
    ------
    callable
        Call it with a text and, if that is known, the share of the work that is done.
    """
    if not enabled:
        yield silent
        return
    from rich.console import Console

    console, progress = Console(stderr=True), _Progress(max_seconds)
    if console.is_jupyter:
        display = _in_notebook(progress)
    elif console.is_interactive:
        display = _on_terminal(progress, console)
    else:
        display = _in_log(progress, console, is_prompt)
    with display as show:
        yield show


@contextmanager
def _on_terminal(progress: _Progress, console: Console) -> Iterator[Show]:
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def frame() -> RenderableType:
        row = Table.grid(padding=(0, 1), expand=True)
        row.add_column(width=_BAR_WIDTH)
        row.add_column(no_wrap=True)
        row.add_column(no_wrap=True, ratio=1)
        bar = ProgressBar(None if progress.done is None else 1, progress.done or 0, _BAR_WIDTH)
        row.add_row(bar, Text(progress.clock()), Text(progress.text))
        return row

    # Redirected, what a user prints meanwhile would end up on standard error.
    with Live(
        console=console,
        get_renderable=frame,
        refresh_per_second=1 / _SECONDS_BETWEEN_FRAMES,
        transient=True,
        redirect_stdout=False,
    ):
        yield progress.update


@contextmanager
def _in_notebook(progress: _Progress) -> Iterator[Show]:
    """Show progress by replacing one output of the cell. Rich's live displays would need ipywidgets and a thread."""

    def frame(is_over: bool = False) -> dict[str, str]:
        line = f"{'stopped' if is_over and progress.done != 1 else progress.clock()}: {progress.text}"
        value = "" if progress.done is None and not is_over else f' value="{progress.done or 0:.3f}"'
        return {"text/plain": line, "text/html": f"<progress{value}></progress> {escape(line)}"}

    output = import_module("IPython.display").display(frame(), raw=True, display_id=True)
    shown, topic = time.monotonic(), ""

    def show(text: str, done: float | None = None) -> None:
        nonlocal shown, topic
        progress.update(text, done)
        # What differs by more than its numbers may be the last word for a long time.
        words = re.sub(r"\S*\d\S*", "", text)
        if words != topic or time.monotonic() - shown >= _SECONDS_BETWEEN_FRAMES:
            shown, topic = time.monotonic(), words
            output.update(frame(), raw=True)

    try:
        yield show
        progress.update(progress.text, 1.0)
    finally:
        output.update(frame(is_over=True), raw=True)


@contextmanager
def _in_log(progress: _Progress, console: Console, is_prompt: bool) -> Iterator[Show]:
    from rich.text import Text

    began = time.monotonic()
    shown, is_held_back = -math.inf if is_prompt else began, False

    def show(text: str, done: float | None = None) -> None:
        nonlocal shown, is_held_back
        progress.update(text, done)
        is_held_back = time.monotonic() - shown < _SECONDS_BETWEEN_LINES
        if not is_held_back:
            shown, left = time.monotonic(), progress.time_left()
            console.print(Text(f"{text} ({left})" if left else text), soft_wrap=True)

    yield show
    if is_held_back and (is_prompt or shown > began):  # a log should end where the search did
        console.print(Text(progress.text), soft_wrap=True)
