"""Pictures of an additive model: its terms' effects, and its residuals."""

import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._plots.axes import Axes, as_axes, label, panels

_MOST_CURVES, _MOST_BANDS, _MOST_NAMED = 10, 6, 20
_SLICES = 3  # of a surface, along each column but the last


def draw_effects(effects: Mapping[str, pd.DataFrame], scales: list[str], ax: Axes | None) -> Axes:
    """Each table has the columns `effect`, `lower` and `upper`."""
    if ax is not None and len(effects) > 1:
        raise InputError(
            f"The effects take {len(effects)} panels, and ax is one. Choose one with term=, or leave ax out."
        )
    every = panels(len(effects)) if ax is None else [as_axes(ax)]
    for own, (text, table), scale in zip(every, effects.items(), scales, strict=True):
        (_curves if table.index.get_level_values(-1).dtype.kind in "fmM" else _levels)(table, own)
        own.axhline(0, color="grey", linewidth=0.8)
        own.set(title=label(text), ylabel=scale)
    return every[0]


def draw_residuals(
    bins: Floats, ordered: Floats, n_rows: int, points: Floats | None, ax: Axes | None
) -> Axes:
    """Draw the residuals against the prediction, and unless `ax` is given also against the normal distribution."""
    first, *others = panels(2) if ax is None else [as_axes(ax)]
    if points is not None:
        first.scatter(
            points[:, 0], points[:, 1], s=8, alpha=min(0.6, 12 / math.sqrt(len(points))), linewidths=0
        )
    if len(bins):
        centres, means, spreads = bins.T
        first.fill_between(
            centres, means - spreads, means + spreads, alpha=0.15, color="black", label="standard deviation"
        )
        margins = 1.96 * spreads / math.sqrt(n_rows / len(bins))
        first.errorbar(
            centres, means, margins, fmt="o-", color="black", markersize=3, label="mean, 95% interval"
        )
        first.legend(frameon=False, fontsize="small")
    first.axhline(0, color="grey", linewidth=0.8)
    first.set(xlabel="prediction", ylabel="standardized residual")
    for second in others:
        sample = np.sort(points[:, 1]) if points is not None else ordered
        expected = [NormalDist().inv_cdf((at + 0.5) / len(sample)) for at in range(len(sample))]
        second.plot(expected, sample, ".", markersize=4)
        second.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        second.set(xlabel="normal quantile", ylabel="standardized residual")
    return first


def _curves(table: pd.DataFrame, ax: Axes) -> None:
    index, curves = table.index, {"": table}
    for level in range(index.nlevels - 1):
        if (values := table.index.get_level_values(level)).dtype.kind in "fmM":
            grid = values.unique()
            table = table[values.isin(grid[(np.arange(0.5, _SLICES) / _SLICES * len(grid)).astype(int)])]
    if index.nlevels > 1:
        keys = [", ".join(map(_pair, index.names, key[:-1])) for key in table.index]
        curves = dict(list(table.groupby(np.array(keys), sort=False))[:_MOST_CURVES])
    for name, curve in curves.items():
        x = curve.index.get_level_values(-1)
        x = x.total_seconds() / 3600 if x.dtype.kind == "m" else x
        (line,) = ax.plot(x, curve["effect"].to_numpy(), label=label(name))
        if len(curves) <= _MOST_BANDS:
            ax.fill_between(x, curve["lower"], curve["upper"], color=line.get_color(), alpha=0.2, linewidth=0)
    if len(curves) > _MOST_BANDS:
        ax.legend(frameon=False, fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1))
    elif len(curves) > 1:
        ax.legend(frameon=False, fontsize="small")
    ax.set_xlabel(label(index.names[-1]))


def _levels(table: pd.DataFrame, ax: Axes) -> None:
    if len(table) > _MOST_NAMED:
        ordered, ranks = table.sort_values("effect"), np.arange(1, len(table) + 1)
        ax.plot(ranks, ordered["effect"].to_numpy())
        ax.fill_between(ranks, ordered["lower"], ordered["upper"], alpha=0.2, linewidth=0)
        ax.set_xlabel("levels, in order of their effect")
        return
    ax.vlines(range(len(table)), table["lower"], table["upper"])
    ax.plot(table["effect"].to_numpy(), "o")
    names = [label(", ".join(map(str, key)) if isinstance(key, tuple) else key) for key in table.index]
    ax.set_xticks(range(len(table)), names, rotation=90 * (sum(map(len, names)) > 30))
    ax.margins(x=0.5 / len(table))


def _pair(name: object, value: object) -> str:
    return f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}"
