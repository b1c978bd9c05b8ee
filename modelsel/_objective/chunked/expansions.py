"""One pass that gives the loss and its two derivatives at several sets of weights, each summed over some parts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from modelsel._data.chunks.chunks import Chunk, Chunks
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._models.linear_pass import LinearPass
from modelsel._objective.chunked.blocks import Block, Reader


class Request(NamedTuple):
    """What to sum in a pass. `weights` are for centred columns, and `is_expected` asks for Fisher's information."""

    parts: frozenset[int]
    weights: Floats
    is_expected: bool = False


@attrs.frozen(eq=False)
class Expansion:
    """The loss and its two derivatives, summed over rows times their weights."""

    mass: float
    loss: float
    gradient: Floats
    hessian: Floats

    def __add__(self, other: Expansion) -> Expansion:
        return Expansion(
            *map(np.add, attrs.astuple(self, recurse=False), attrs.astuple(other, recurse=False))
        )

    def moved(self, step: Floats) -> Expansion:
        """Carry the sums over to weights a `step` away, by Taylor's formula."""
        change = self.hessian @ step
        loss = self.loss + float((self.gradient + change / 2) @ step)
        return Expansion(self.mass, loss, self.gradient + change, self.hessian)


_Sums = dict[int, Expansion]


def expansions_of(
    chunks: Chunks, reader: Reader, centre: Floats | None, requests: Sequence[Request]
) -> list[Expansion]:
    """Answer all requests in one pass. The model has a bias if the columns have a `centre`."""
    sums = chunks.sum(partial(_of_chunk, reader, centre, requests), _joined, "a Newton step")
    return [sums[number] for number in range(len(requests))]


@np.errstate(all="ignore")  # a wild step overflows, and is then rejected by its cost
def _of_chunk(reader: Reader, centre: Floats | None, requests: Sequence[Request], chunk: Chunk) -> _Sums:
    sums: _Sums = {}
    for block in reader.rows_of(chunk).blocks():
        design = block.design(centre)
        for number, request in enumerate(requests):
            if block.part in request.parts:
                forward = LinearPass(reader.model, request.weights, design, centre is not None)
                found = _of_block(reader, forward, block, request.is_expected)
                sums[number] = sums[number] + found if number in sums else found
    return sums


def _of_block(reader: Reader, forward: LinearPass, block: Block, is_expected: bool) -> Expansion:
    loss, targets, weights, outputs = reader.loss, block.targets, block.row_weights(), block.outputs(forward)
    hessian = partial(capabilities.expected_hessian, loss) if is_expected else loss.hessian
    return Expansion(
        float(weights.sum()),
        float(weights @ loss.value(outputs, targets)),
        forward.vjp(weights[:, None] * loss.gradient(outputs, targets)),
        forward.hessian((weights * hessian(outputs, targets).T).T, None),
    )


def _joined(first: _Sums, second: _Sums) -> _Sums:
    return (
        first | second | {number: first[number] + second[number] for number in first.keys() & second.keys()}
    )
