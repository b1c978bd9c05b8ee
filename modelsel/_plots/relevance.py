"""The relevance of each input, as bars."""

from collections.abc import Sequence

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._plots.axes import Axes, as_axes, name_rows, ticker

_MOST_BARS = 25


def draw_relevance(names: Sequence[object], shares: Floats, ax: Axes | None) -> Axes:
    top = np.argsort(-shares, kind="stable")[:_MOST_BARS]
    ax = as_axes(ax, height=1.2 + 0.25 * len(top))
    ax.bar_label(ax.barh(range(len(top)), shares[top]), [f"{share:.1%}" for share in shares[top]], padding=3)
    name_rows(ax, [names[position] for position in top])
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    ax.margins(x=0.12)
    rest = f" (the first {len(top)} of {len(shares):,} inputs)" if len(top) < len(shares) else ""
    ax.set_xlabel(f"relevance{rest}")
    return ax
