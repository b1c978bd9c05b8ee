"""Pictures with a row for each name: the entries of a comparison, and the relevance of the inputs."""

from collections.abc import Sequence

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._plots.axes import Axes, as_axes, label, ticker

_MOST_BARS = 25


def draw_differences(
    names: Sequence[object],
    rows: Ints,
    differences: Floats,
    means: Floats,
    ends: Floats,
    baseline: object,
    dot: str,
    ax: Axes | None,
) -> Axes:
    """Plot differences, each of one `dot`, with their means and intervals. `rows` has their positions in `names`."""
    ax = as_axes(ax, height=1.6 + 0.45 * len(names))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    opacity = float(np.clip(4 / np.sqrt(len(rows) / len(names)), 0.1, 0.6))
    ax.scatter(differences, rows + jitter, s=12, alpha=opacity, linewidths=0, label=f"one {dot}")
    margins = np.abs(ends.T - means)
    ax.errorbar(
        means, range(len(names)), xerr=margins, fmt="o", color="black", capsize=4, label="mean, 95% interval"
    )
    ax.axvline(0, color="grey", linewidth=1)
    _name_rows(ax, names)
    against = "the unregularized fit" if baseline is None else label(baseline)
    ax.set_xlabel(f"test error less that of {against} (lower is better)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def draw_relevance(names: Sequence[object], shares: Floats, ax: Axes | None) -> Axes:
    top = np.argsort(-shares, kind="stable")[:_MOST_BARS]
    ax = as_axes(ax, height=1.2 + 0.25 * len(top))
    ax.bar_label(ax.barh(range(len(top)), shares[top]), [f"{share:.1%}" for share in shares[top]], padding=3)
    _name_rows(ax, [names[position] for position in top])
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    ax.margins(x=0.12)
    rest = f" (the first {len(top)} of {len(shares):,} inputs)" if len(top) < len(shares) else ""
    ax.set_xlabel(f"relevance{rest}")
    return ax


def _name_rows(ax: Axes, names: Sequence[object]) -> None:
    ax.set_yticks(range(len(names)), map(label, names))
    ax.set_ylim(len(names) - 0.5, -0.5)
