"""A regressor's intervals, as JSON. Fields are spelt out, as a predictor's are."""

import numpy as np

from modelsel._estimators.intervals.inputs import Input
from modelsel._estimators.intervals.model import Intervals, Noise
from modelsel._estimators.intervals.quantiles import Quantiles
from modelsel._estimators.intervals.scales import Scale
from modelsel._estimators.intervals.spread import Curve, Spread
from modelsel._saving.encodings import Json
from modelsel._saving.values import read_value, write_value


def write_intervals(intervals: Intervals) -> Json:
    return {
        "outputs": [_write_noise(noise) for noise in intervals.noises],
        "usual_variance": write_value(intervals.usual_variance),
        "groupings": list(intervals.groupings),
        "within_groups": intervals.within_groups and _write_noise(intervals.within_groups),
    }


def read_intervals(written: Json) -> Intervals:
    return Intervals(
        tuple(_read_noise(noise) for noise in written["outputs"]),
        read_value(written["usual_variance"]),
        tuple(written["groupings"]),
        written["within_groups"] and _read_noise(written["within_groups"]),
    )


def _write_noise(noise: Noise) -> Json:
    return {
        "scale": noise.scale.kind,
        "least": noise.scale.least,
        "most": write_value(noise.scale.most),
        "curves": [_write_curve(curve) for curve in noise.spread.curves],
        "probabilities": noise.quantiles.probabilities.tolist(),
        "quantiles": noise.quantiles.values.tolist(),
        "tail_df": noise.quantiles.tail_df,
    }


def _read_noise(written: Json) -> Noise:
    probabilities, values = np.array([written["probabilities"], written["quantiles"]], dtype=np.float64)
    return Noise(
        Scale(written["scale"], written["least"], read_value(written["most"])),
        Spread(tuple(_read_curve(curve) for curve in written["curves"])),
        Quantiles(probabilities, values, written["tail_df"]),
    )


def _write_curve(curve: Curve) -> Json:
    column, level = curve.input or (None, None)
    return {
        "column": column,
        "level": level,
        "knots": curve.knots.tolist(),
        "heights": curve.heights.tolist(),
    }


def _read_curve(written: Json) -> Curve:
    knots, heights = np.array([written["knots"], written["heights"]], dtype=np.float64)
    return Curve(
        None if written["column"] is None else Input(written["column"], written["level"]), knots, heights
    )
