"""Pictures of the effects of an additive model's terms, each with its band."""

from collections.abc import Iterator
from itertools import islice
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from modelsel._design.few_rows import TOO_FEW
from modelsel._inference import estimates
from modelsel._inference.fitted import Fitted
from modelsel._inference.text_tables import LEVEL, scale_name
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import counted
from modelsel._report.chart import COLOURS, Chart, legend
from modelsel._report.markup import aside, figure, table
from modelsel._report.subject import Subject
from modelsel._report.text import number
from modelsel._report.ticks import Ticker, calendar_dates, clock_times, round_numbers

MOST_TERMS = 24

_MOST_LISTED = 12
_MOST_POINTS = 200
_SLICES = (0.1, 0.5, 0.9)  # of a surface's grid, along each column but the last
_DAY = pd.Timedelta(1, "D")


def bands(assessment: Subject, fitted: Fitted, terms: list[str]) -> list[Element]:
    """Draw the terms. A predictor's axes span the same effects, so that a steep picture is a strong term."""
    disclosure, shown = assessment.disclosure, dict[str, pd.DataFrame]()
    for text in terms:
        n_rare = disclosure.counts.n_rare_levels(text)
        caption = f"{text}, without {counted(n_rare, 'level')} of {TOO_FEW}" if n_rare else text
        effect = disclosure.effect(text, estimates.effect(fitted, text, LEVEL))
        shown |= estimates.pictured(caption, _sliced(effect))
    labels = {text: scale_name(fitted.predictor.loss, str(assessment.data.y.name), text) for text in shown}
    ends = dict.fromkeys(labels.values(), np.zeros(2))
    for caption, effect in shown.items():
        heights = np.append(ends[labels[caption]], effect["effect"])
        ends[labels[caption]] = np.array([heights.min(), heights.max()])
    return [
        _picture(caption, effect, labels[caption], ends[labels[caption]])
        if len(effect)
        else figure(caption, aside("It is left out, since it would show single rows."))
        for caption, effect in shown.items()
    ]


def _sliced(effect: pd.DataFrame) -> pd.DataFrame:
    """Cut a surface down to a few curves along its last column."""
    for level in range(effect.index.nlevels - 1):
        values = effect.index.get_level_values(level)
        if _is_axis(values) and len(values):
            grid = values.unique()
            effect = effect[values.isin(grid[[round(share * (len(grid) - 1)) for share in _SLICES]])]
    return effect


def _picture(text: str, effect: pd.DataFrame, label: str, heights: Floats) -> Element:
    if not _is_axis(effect.index.get_level_values(-1)):
        return _levels(text, effect, label, heights)
    curves = dict(islice(_curves(effect), len(COLOURS)))
    x, ticker = _positions(next(iter(curves.values())).index)
    chart = _chart(x, list(curves.values()), str(effect.index.names[-1]), label, heights, ticker)
    n_curves = len(effect) // len(x)
    caption = text if n_curves == len(curves) else f"{text}: the first {len(curves)} of {n_curves} curves"
    return figure(caption, chart.svg, *([legend(list(curves))] if n_curves > 1 else []))


def _curves(effect: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    others = list(range(effect.index.nlevels - 1))
    if not others:
        yield "", effect
        return
    for key, curve in effect.groupby(level=others if len(others) > 1 else 0, sort=False):
        pairs = zip(effect.index.names, key if len(others) > 1 else [key], strict=False)
        yield ", ".join(f"{name} = {_text(value)}" for name, value in pairs), curve.droplevel(others)


def _levels(text: str, effect: pd.DataFrame, label: str, heights: Floats) -> Element:
    if len(effect) <= _MOST_LISTED:
        rows = [
            [
                ", ".join(map(_text, key)) if isinstance(key, tuple) else key,
                _text(middle),
                f"{_text(low)} to {_text(high)}" if low < high else "",
            ]
            for key, middle, low, high in effect.itertuples()
        ]
        return figure(text, table(["", label, f"{LEVEL:.0%} interval"], rows))
    ranks = np.unique(np.linspace(0, len(effect) - 1, _MOST_POINTS).astype(int))
    ordered = effect.sort_values("effect").iloc[ranks]
    chart = _chart(1.0 + ranks, [ordered], "levels, in order of their effect", label, heights, round_numbers)
    return figure(text, chart.svg)


def _chart(
    x: Floats, curves: list[pd.DataFrame], across: str, up: str, heights: Floats, ticker: Ticker
) -> Chart:
    every = np.concatenate([heights, *(curve.to_numpy().ravel() for curve in curves)])
    chart = Chart(x, every[np.isfinite(every)], across, up, ticker)
    for curve, colour in zip(curves, COLOURS, strict=False):
        if np.isfinite(curve.to_numpy()).all():
            chart.band(x, curve["lower"], curve["upper"], colour)
        chart.line(x, curve["effect"], colour)
    return chart


def _is_axis(values: pd.Index) -> bool:
    return bool(values.dtype.kind in "fmM" and values.name != "class")


def _positions(axis: pd.Index) -> tuple[Floats, Ticker]:
    if axis.dtype.kind == "M":
        return np.asarray((axis - pd.Timestamp(0)) / _DAY), calendar_dates
    if axis.dtype.kind == "m":
        return np.asarray(axis / _DAY), clock_times
    return axis.to_numpy(), round_numbers


def _text(value: object) -> str:
    return number(value, 3) if isinstance(value, float) else str(value)
