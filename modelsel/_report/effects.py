"""Pictures of the main inputs' effects, all on one scale."""

from xml.etree.ElementTree import Element

import numpy as np

from modelsel._estimators.predictor import Predictor
from modelsel._interfaces.arrays import Floats
from modelsel._report.assessment import Assessment
from modelsel._report.chart import COLOURS, Chart, legend
from modelsel._report.dependence import Curve, Dependence, Levels
from modelsel._report.markup import Content, bar, figure, table
from modelsel._report.text import number

_MOST_INPUTS = 6
_LEAST_RELEVANCE = 0.005


def effects(assessment: Assessment, predictor: Predictor) -> list[Element]:
    relevance = assessment.fitted.relevance
    outputs, names, label = _shown_outputs(assessment)
    main = np.argsort(-relevance, kind="stable")[: min(_MOST_INPUTS, np.sum(relevance > _LEAST_RELEVANCE))]
    dependence = Dependence(predictor, assessment.data, outputs)
    found = [
        effect for position in main for effect in dependence.effects(predictor.encoding.columns[position])
    ]
    heights = np.array([height for effect in found for height in effect.means.ravel()])
    return [
        _curve(effect, names, label, heights)
        if isinstance(effect, Curve)
        else _levels(effect, names, heights)
        for effect in found
    ]


def _shown_outputs(assessment: Assessment) -> tuple[list[int], list[str], str]:
    """Their positions, their names, and the label of their axis."""
    y = assessment.data.y
    if not assessment.data.loss.is_categorical:
        return [0], [y.name], y.name
    classes = list(assessment.estimator.classes_)
    if len(classes) == 2:
        return [0], [f"probability of {classes[1]}"], f"probability of {classes[1]}"
    commonest = sorted(y.value_counts().index[: len(COLOURS)])
    return [classes.index(each) for each in commonest], list(map(str, commonest)), "probability"


def _curve(effect: Curve, names: list[str], label: str, heights: Floats) -> Element:
    chart = Chart(effect.x, heights, effect.x_label, label, effect.ticker)
    for means, colour in zip(effect.means.T, COLOURS, strict=False):
        chart.line(effect.x, means, colour)
    return figure(effect.title, chart.svg, *([legend(names)] if len(names) > 1 else []))


def _levels(effect: Levels, names: list[str], heights: Floats) -> Element:
    low, high = min(0.0, heights.min()), heights.max()
    rows: list[list[Content]] = []
    for position, (label, means) in enumerate(zip(effect.labels, effect.means, strict=True)):
        bars = [bar((means[0] - low) / (high - low or 1))] if len(names) == 1 else []
        if position in effect.headings:
            rows.append([effect.headings[position]])
        rows.append([label, *(number(mean, 3) for mean in means), *bars])
    return figure(effect.title, table(["", *names], rows))
