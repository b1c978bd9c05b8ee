"""The course of a search."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._plots.axes import Axes, as_axes, label, ticker

_MOST_LINES_NAMED = 10  # the length of matplotlib's colour cycle


class Trace(NamedTuple):
    """An entry for each step. Its height is its validation error if it has one, and otherwise its score."""

    strategies: NDArray[Any]
    evaluations: Ints
    sizes: Ints
    heights: Floats
    is_validated: Bools
    kappas: Floats

    def stages(self) -> list[Ints]:
        """The steps of each strategy in turn."""
        changes = np.flatnonzero(self.strategies[1:] != self.strategies[:-1]) + 1
        return [steps for steps in np.split(np.arange(len(self.sizes)), changes) if steps.size]


def draw_search(
    trace: Trace, kappa: Floats, kappa_names: Sequence[str], size: int, kind: str | None, ax: Axes | None
) -> Axes:
    """Plot a search's errors, kappa or pruning path. `kappa` and `size` are those of the chosen model."""
    if kind is None:
        kind = "pruning" if len(set(trace.sizes)) > 1 else "error"
    if kind not in ("error", "kappa", "pruning"):
        raise InputError(f"kind must be 'error', 'kappa' or 'pruning', not {kind!r}.")
    ax = as_axes(ax)
    if kind == "error":
        _errors(trace, ax)
    elif kind == "kappa":
        _kappas(trace, kappa, kappa_names, ax)
    else:
        _pruning_path(trace, size, ax)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return ax


def _errors(trace: Trace, ax: Axes) -> None:
    for steps in trace.stages():
        ax.plot(trace.evaluations[steps], trace.heights[steps], ".-", label=label(trace.strategies[steps[0]]))
    _finish(ax, trace, trace.stages(), "evaluations")


def _pruning_path(trace: Trace, size: int, ax: Axes) -> None:
    stages = [steps for steps in trace.stages() if np.ptp(trace.sizes[steps])] or trace.stages()
    for steps in stages:
        style = ".-" if (np.diff(trace.sizes[steps]) < 0).all() else "."
        ax.plot(trace.sizes[steps], trace.heights[steps], style, label=label(trace.strategies[steps[0]]))
    ax.axvline(size, color="grey", linestyle=":", label="chosen")
    ax.xaxis.set_inverted(True)
    _finish(ax, trace, stages, "weights kept")


def _kappas(trace: Trace, chosen: Floats, names: Sequence[str], ax: Axes) -> None:
    # With many lines, those that end lowest are named: their weights matter most.
    named = np.sort(np.argsort(chosen, kind="stable")[:_MOST_LINES_NAMED])
    if len(named) < len(chosen):
        ax.plot(trace.evaluations, np.delete(trace.kappas, named, axis=1), color="lightgrey", linewidth=1)
    lines = [ax.plot(trace.evaluations, trace.kappas[:, index], ".-", markersize=3)[0] for index in named]
    labels = [label(names[index]) for index in named]
    ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set(xlabel="evaluations", ylabel="kappa", yscale="log" if (trace.kappas > 0).all() else "linear")


def _finish(ax: Axes, trace: Trace, stages: list[Ints], xlabel: str) -> None:
    steps = [step for stage in stages for step in stage]
    kinds = sorted({"validation error" if each else "score" for each in trace.is_validated[steps]})
    heights = [height for height in trace.heights[steps] if np.isfinite(height)]
    if heights and 0 < 3 * min(heights) < max(heights):
        ax.set_yscale("log")
        if max(heights) < 100 * min(heights):
            ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.yaxis.set_minor_formatter(ticker.NullFormatter())
    ax.set(xlabel=xlabel, ylabel=" or ".join(kinds))
    if steps:
        ax.legend(frameon=False)
