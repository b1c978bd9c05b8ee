"""Each main input's effect: the mean prediction when every row is given one value of it."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from modelsel._estimators.predictor import Predictor
from modelsel._interfaces.arrays import Floats
from modelsel._report.assessment import Assessment
from modelsel._report.chart import COLOURS, Chart, legend
from modelsel._report.markup import Content, bar, figure, table
from modelsel._report.text import number
from modelsel._tables.columns import Category, Column
from modelsel._tables.encoding import Encoding

_MOST_INPUTS = 6
_LEAST_RELEVANCE = 0.005
_MOST_LEVELS = 8
_MOST_ROWS = 300
_POINTS = 25


def effects(assessment: Assessment) -> list[Element]:
    estimator, data = assessment.estimator, assessment.data
    predictor, relevance = assessment.fitted.predictor, estimator.relevance_.to_numpy()
    rows = data.take(np.arange(len(data.y))[:: 1 + len(data.y) // _MOST_ROWS])
    X = predictor.encoding.transform(rows.X)[0]
    outputs, names, label = _shown_outputs(assessment)
    curves: dict[Column, tuple[list[Any], Floats]] = {}
    for position in np.argsort(-relevance, kind="stable")[
        : min(_MOST_INPUTS, sum(relevance > _LEAST_RELEVANCE))
    ]:
        column = predictor.encoding.columns[position]
        if isinstance(column, Category):
            values = [column.levels[i] for i in np.argsort(column.shares, kind="stable")[::-1][:_MOST_LEVELS]]
        else:
            low, high = data.X[column.name].quantile([0.02, 0.98])
            values = list(np.linspace(*((low, high) if low < high else (column.low, column.high)), _POINTS))
        curves[column] = values, mean_predictions(predictor, X, rows.weights, position, values)[:, outputs]
    heights = [float(height) for _, means in curves.values() for height in means.ravel()]
    figures = []
    for column, (values, means) in curves.items():
        if isinstance(column, Category):
            more = f" (its {len(values)} commonest levels)" if len(column.levels) > len(values) else ""
            figures.append(figure(column.name + more, _by_level(values, means, names, heights)))
            continue
        chart = Chart(values, heights, column.name, label)
        for curve, colour in zip(means.T, COLOURS, strict=False):
            chart.line(values, curve, colour)
        figures.append(figure(column.name, chart.svg, *([legend(names)] if len(names) > 1 else [])))
    return figures


def mean_predictions(
    predictor: Predictor, X: Floats, weights: Floats, position: int, values: list[Any]
) -> Floats:
    """A row for each of the `values` of the table's column at `position`. X is encoded."""
    encoding, changed, means = predictor.encoding, X.copy(), []
    column = encoding.columns[position]
    for encoded in Encoding((column,), encoding.centred).transform(pd.DataFrame({column.name: values}))[0]:
        changed[:, encoding.blocks[position]] = encoded
        means.append(np.average(predictor.predict(changed), axis=0, weights=weights))
    return np.array(means)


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


def _by_level(levels: list[str | None], means: Floats, names: list[str], heights: list[float]) -> Element:
    low, high = min(0.0, *heights), max(heights)
    rows: list[list[Content]] = [
        ["(empty)" if level is None else level, *(number(mean, 3) for mean in row)]
        for level, row in zip(levels, means, strict=True)
    ]
    if len(names) > 1:
        return table(["", *names], rows)
    bars = [bar((mean - low) / (high - low or 1)) for mean in means[:, 0]]
    return table(["", *names, ""], [[*row, each] for row, each in zip(rows, bars, strict=True)])
