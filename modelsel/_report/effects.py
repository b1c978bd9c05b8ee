"""Pictures of the main inputs' effects, all on one scale."""

from xml.etree.ElementTree import Element

import numpy as np

from modelsel._design.columns.column import Sweep
from modelsel._interfaces.arrays import Floats
from modelsel._report.chart import COLOURS, Chart, legend
from modelsel._report.dependence import Dependence
from modelsel._report.markup import Content, bar, figure, table
from modelsel._report.subject import Subject
from modelsel._report.text import number
from modelsel._report.ticks import calendar_dates, clock_times, round_numbers

_MOST_INPUTS = 6
_LEAST_RELEVANCE = 0.005
_TICKERS = {"number": round_numbers, "date": calendar_dates, "time": clock_times}


def main_inputs(relevance: Floats) -> list[int]:
    count = min(_MOST_INPUTS, np.sum(relevance > _LEAST_RELEVANCE))
    return list(np.argsort(-relevance, kind="stable")[:count])


def effects(assessment: Subject, positions: list[int]) -> list[Element]:
    """Draw the effects of the table's columns at these positions."""
    outputs, names, label = _shown_outputs(assessment)
    if not (positions and outputs and assessment.reader):
        return []
    dependence = Dependence(assessment.estimator, assessment.reader, assessment.distinct, outputs)
    found = [effect for position in positions for effect in dependence.effects(position)]
    heights = np.array([height for _, means in found for height in means.ravel()])
    return [
        _curve(sweep, means, names, label, heights) if sweep.unit else _levels(sweep, means, names, heights)
        for sweep, means in found
    ]


def _shown_outputs(assessment: Subject) -> tuple[list[int], list[str], str]:
    """Return the positions and names of the outputs to show, and the label of their axis."""
    y = assessment.data.y
    if not assessment.data.loss.is_categorical:
        label = y.name if assessment.data.events is None else "log relative hazard"
        return [0], [label], label
    classes, disclosure = list(assessment.estimator.classes_), assessment.disclosure
    if len(classes) == 2:
        label = f"probability of {disclosure.class_name(classes[1])}"
        return [0], [label], label
    shown = set(y.value_counts().index[: len(COLOURS)]) - disclosure.rare_classes
    commonest = [each for each in classes if each in shown]
    return [classes.index(each) for each in commonest], list(map(str, commonest)), "probability"


def _curve(effect: Sweep, every: Floats, names: list[str], label: str, heights: Floats) -> Element:
    chart = Chart(effect.points, heights, effect.axis, label, _TICKERS[str(effect.unit)])
    for means, colour in zip(every.T, COLOURS, strict=False):
        chart.line(effect.points, means, colour)
    return figure(effect.title, chart.svg, *([legend(names)] if len(names) > 1 else []))


def _levels(effect: Sweep, every: Floats, names: list[str], heights: Floats) -> Element:
    low, high = min(0.0, heights.min()), heights.max()
    rows: list[list[Content]] = []
    for position, (label, means) in enumerate(zip(effect.points, every, strict=True)):
        bars = [bar((means[0] - low) / (high - low or 1))] if len(names) == 1 else []
        if position in effect.headings:
            rows.append([effect.headings[position]])
        rows.append([label, *(number(mean, 3) for mean in means), *bars])
    return figure(effect.title, table(["", *names], rows))
