"""Choosing the kind of point that suits a sample and its loss."""

from modelsel._interfaces.arrays import Floats
from modelsel._objective.coupled import CoupledPoint
from modelsel._objective.point import Point, SummedSample
from modelsel._objective.sample import Sample


def point_on(sample: Sample, weights: Floats) -> Point:
    """Make the point at these weights, from the sample's sums where it has them and otherwise from its rows."""
    if sample.task.is_coupled:
        return CoupledPoint(sample, weights)
    summed = sample.summed_point(weights) if isinstance(sample, SummedSample) else None
    return summed or Point(sample, weights)
