"""Timing on a machine that has other things to do."""

import time


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fastest(*works, repeats=7):
    """The least time of each piece of work. They take turns, so that a slow spell hits them alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]
