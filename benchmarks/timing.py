"""Timing on a machine that has other things to do."""

import statistics
import time


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fastest(*works, repeats=7):
    """The least time of each piece of work. They take turns, so that a slow spell hits them alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def ratios(work, peer, repeats):
    """The median and the quartiles of the time of `work` over that of `peer` right after it, in words."""
    low, median, high = statistics.quantiles([seconds(work) / seconds(peer) for _ in range(repeats)])
    return f"{median:.2f} times (quartiles {low:.2f} and {high:.2f})"
