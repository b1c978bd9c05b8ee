"""One pass for what is no plain sum, such as a loss's own parameters: predictions are gathered on one worker."""

from collections.abc import Mapping
from functools import partial
from operator import add
from typing import TypeVar

import numpy as np

from modelsel._data.chunks.chunks import Chunk
from modelsel._data.chunks.drawing import positions_of, uniforms
from modelsel._interfaces.arrays import Floats
from modelsel._models.linear_pass import LinearPass
from modelsel._objective.chunked.blocks import Reader
from modelsel._objective.chunked.dataset import ChunkedDataset
from modelsel._objective.point import OfPredictions

_Answer = TypeVar("_Answer")
_Predicted = tuple[Floats, Floats, Floats]

MOST_ROWS = 1_000_000


def from_predictions(
    data: ChunkedDataset, centre: Floats | None, weights: Mapping[int, Floats], work: OfPredictions[_Answer]
) -> _Answer:
    """Call `work` on each part's predictions under its `weights`. The model has a bias if there is a `centre`."""
    of_chunk = partial(_of_chunk, data.reader, centre, weights, MOST_ROWS / data.count(data.rows))
    return data.chunks.conclude(of_chunk, add, partial(_finish, work), "measuring the noise")


def _of_chunk(
    reader: Reader, centre: Floats | None, weights: Mapping[int, Floats], share: float, chunk: Chunk
) -> list[_Predicted]:
    rows = reader.rows_of(chunk)
    is_wanted = (uniforms(positions_of(chunk), reader.parting.seed, 21) < share) & np.isin(
        rows.parts, list(weights)
    )
    found = []
    for block in rows._replace(parts=np.where(is_wanted, rows.parts, -1)).blocks():
        forward = LinearPass(reader.model, weights[block.part], block.design(centre), centre is not None)
        found.append((block.outputs(forward), block.targets, block.row_weights()))
    return found


def _finish(work: OfPredictions[_Answer], blocks: list[_Predicted]) -> _Answer:
    outputs, targets, weights = map(np.concatenate, zip(*blocks, strict=True))
    return work(outputs, targets, weights / weights.sum())
