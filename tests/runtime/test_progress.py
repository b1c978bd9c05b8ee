import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import modelsel as ms
from modelsel._runtime.progress import progress_line


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    return clock


@pytest.mark.parametrize(("limit", "left"), [(np.inf, "about 30 s left"), (25, "at most 15 s left")])
def test_a_log_gets_a_line_now_and_then_and_the_last_one(clock, capsys, limit, left):
    with progress_line(True, limit) as show:
        clock.now = 10
        show("trying [trees]", 0.25)
        show("too soon", 0.3)
        show("the end", 1.0)
    assert capsys.readouterr() == ("", f"trying [trees] ({left})\nthe end\n")


def test_a_terminal_gets_a_bar_that_an_interrupt_takes_down(clock, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    before = set(threading.enumerate())

    def interrupted():
        with progress_line(True) as show:
            clock.now = 10
            show("trying trees", 0.5)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("━", "about 10 s left", "trying trees"))
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")  # the cursor is back
    for thread in set(threading.enumerate()) - before:
        thread.join(1)
        assert not thread.is_alive()


def test_a_notebook_gets_one_output_that_is_replaced(clock, monkeypatch):
    frames = []
    output = SimpleNamespace(update=lambda frame, raw: frames.append(frame["text/html"]))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=lambda *_, **__: output))
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    with progress_line(True) as show:
        clock.now = 10
        show("step 1", 0.5)
        show("step 2")
        show("trying <trees>")
    assert frames == [
        '<progress value="0.500"></progress> about 10 s left: step 1',
        '<progress value="0.500"></progress> about 10 s left: trying &lt;trees&gt;',
        '<progress value="1.000"></progress> 10 s spent: trying &lt;trees&gt;',
    ]


@pytest.mark.parametrize("verbose", [False, True])
def test_an_estimator_shows_progress_only_if_asked(capsys, verbose):
    X = np.random.default_rng(0).normal(size=(20, 2))
    ms.AdaptiveRegressor("linear", verbose=verbose).fit(X[:, :1], X[:, 1])
    out, err = capsys.readouterr()
    assert (out, "validation error" in err, bool(err)) == ("", verbose, verbose)
