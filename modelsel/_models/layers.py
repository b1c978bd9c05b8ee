"""Fully connected layers: the order of their weights, shared by `Linear` and `MLP`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modelsel._interfaces.layout import Layout


def dense_layout(widths: Sequence[int], bias: bool = True) -> Layout:
    """Lay out dense layers in turn, each a (fan-in + bias, fan-out) matrix in row order with its biases last."""
    first_unit = np.cumsum([0, *widths[1:]])
    blocks = []
    for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
        row, column = np.indices((fan_in + bias, fan_out)).reshape(2, -1)
        is_bias = row == fan_in
        none = np.full_like(row, -1)
        input_ = none if layer else np.where(is_bias, -1, row)
        source = np.where(is_bias, -1, first_unit[layer - 1] + row) if layer else none
        unit = source if layer == len(widths) - 2 else first_unit[layer] + column
        blocks.append([np.full_like(row, layer), input_, unit, source, is_bias])
    table = np.hstack(blocks)
    return Layout(layer=table[0], input=table[1], unit=table[2], source=table[3], is_bias=table[4])
