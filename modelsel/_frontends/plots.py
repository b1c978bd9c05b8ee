"""Pictures of searches, relevance and comparisons. Each takes and returns matplotlib axes."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from modelsel._interfaces.errors import InputError, ModelselError
from modelsel._running.comparing.comparison import Comparison
from modelsel._running.result import Result
from modelsel._running.step import Step

try:
    from matplotlib import pyplot, ticker
    from matplotlib.axes import Axes
except ModuleNotFoundError as error:
    raise ModelselError("Plots need matplotlib. Install modelsel with its extra: modelsel[plot].") from error

_MOST_LINES_NAMED = 10  # the length of matplotlib's colour cycle
_MOST_BARS = 25
_LONGEST_LABEL = 32


def search(result: Result, ax: Axes | None, kind: str | None) -> Axes:
    pictures = {"error": _errors, "kappa": _kappas, "pruning": _pruning_path}
    if kind is None:
        kind = "pruning" if len({step.mask.sum() for step in result.history}) > 1 else "error"
    if kind not in pictures:
        raise InputError(f"kind must be 'error', 'kappa' or 'pruning', not {kind!r}.")
    ax = _axes(ax)
    pictures[kind](result, ax)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return ax


def relevance(shares: pd.Series, ax: Axes | None) -> Axes:
    top = shares.sort_values(ascending=False, kind="stable")[:_MOST_BARS]
    ax = _axes(ax, height=1.2 + 0.25 * len(top))
    ax.bar_label(ax.barh(range(len(top)), top), [f"{share:.1%}" for share in top], padding=3)
    _name_rows(ax, top.index)
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    ax.margins(x=0.12)
    rest = f" (the first {len(top)} of {len(shares):,} inputs)" if len(top) < len(shares) else ""
    ax.set_xlabel(f"relevance{rest}")
    return ax


def paired_differences(comparison: Comparison, ax: Axes | None) -> Axes:
    summary, runs = comparison.summary(), comparison.runs
    ax = _axes(ax, height=1.6 + 0.45 * len(summary))
    rows = runs["strategy"].map({label: row for row, label in enumerate(summary.index)})
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(runs))
    opacity = float(np.clip(4 / np.sqrt(runs["problem"].nunique()), 0.1, 0.6))
    differences = runs["test_error"] - runs["baseline_error"]
    ax.scatter(differences, rows + jitter, s=12, alpha=opacity, linewidths=0, label="one problem")
    means, reach = summary["difference"], summary["difference_high"] - summary["difference"]
    ax.errorbar(
        means, range(len(summary)), xerr=reach, fmt="o", color="black", capsize=4, label="mean, 95% interval"
    )
    ax.axvline(0, color="grey", linewidth=1)
    _name_rows(ax, summary.index)
    baseline = "the unregularized fit" if comparison.baseline is None else _label(comparison.baseline)
    ax.set_xlabel(f"test error less that of {baseline} (lower is better)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def _errors(result: Result, ax: Axes) -> None:
    for name, steps in _stages(result):
        ax.plot([step.evaluations for step in steps], [_height(step) for step in steps], ".-", label=name)
    _finish(ax, result.history, "evaluations")


def _pruning_path(result: Result, ax: Axes) -> None:
    stages = _stages(result)
    stages = [stage for stage in stages if len({step.mask.sum() for step in stage[1]}) > 1] or stages
    for name, steps in stages:
        sizes = [step.mask.sum() for step in steps]
        is_path = (np.diff(sizes) < 0).all()
        ax.plot(sizes, [_height(step) for step in steps], ".-" if is_path else ".", label=name)
    ax.axvline(result.mask.sum(), color="grey", linestyle=":", label="chosen")
    ax.xaxis.set_inverted(True)
    _finish(ax, [step for _, steps in stages for step in steps], "weights kept")


def _kappas(result: Result, ax: Axes) -> None:
    kappas = np.reshape([step.kappa for step in result.history], (-1, len(result.kappa)))
    # With many lines, those that end lowest are named: their weights matter most.
    named = np.sort(np.argsort(result.kappa, kind="stable")[:_MOST_LINES_NAMED])
    evaluations = [step.evaluations for step in result.history]
    if len(named) < len(result.kappa):
        ax.plot(evaluations, np.delete(kappas, named, axis=1), color="lightgrey", linewidth=1)
    lines = [ax.plot(evaluations, kappas[:, index], ".-", markersize=3)[0] for index in named]
    names = [_label(result.kappa_names[index]) for index in named]
    ax.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set(xlabel="evaluations", ylabel="kappa", yscale="log" if (kappas > 0).all() else "linear")


def _stages(result: Result) -> list[tuple[str, list[Step]]]:
    return [
        (_label(name), list(steps)) for name, steps in groupby(result.history, lambda step: step.strategy)
    ]


def _height(step: Step) -> float:
    return step.score if step.validation_error is None else step.validation_error


def _finish(ax: Axes, steps: Sequence[Step], xlabel: str) -> None:
    kinds = sorted({"score" if step.validation_error is None else "validation error" for step in steps})
    heights = [_height(step) for step in steps if np.isfinite(_height(step))]
    if heights and 0 < 3 * min(heights) < max(heights):
        ax.set_yscale("log")
        if max(heights) < 100 * min(heights):
            ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.yaxis.set_minor_formatter(ticker.NullFormatter())
    ax.set(xlabel=xlabel, ylabel=" or ".join(kinds))
    if steps:
        ax.legend(frameon=False)


def _name_rows(ax: Axes, names: pd.Index) -> None:
    ax.set_yticks(range(len(names)), map(_label, names))
    ax.set_ylim(len(names) - 0.5, -0.5)


def _label(name: object) -> str:
    """A name as it is, where matplotlib would read a formula between dollar signs."""
    text = " ".join(str(name).split())
    return (text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…").replace("$", r"\$")


def _axes(ax: Axes | None, height: float = 4.0) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be matplotlib axes, not {ax!r}.")
    return ax
