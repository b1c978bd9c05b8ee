"""Taking few passes: all folds share each, and what one has found serves every point that is near enough."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple, TypeVar

import attrs
import numpy as np

from modelsel._data.chunks.chunks import Chunk
from modelsel._data.chunks.drawing import positions_of, uniforms
from modelsel._interfaces.arrays import Floats
from modelsel._models.linear_pass import LinearPass
from modelsel._objective.chunked.blocks import Reader
from modelsel._objective.chunked.dataset import ChunkedDataset
from modelsel._objective.chunked.expansions import Expansion, Request, expansions_of
from modelsel._objective.point import OfPredictions
from modelsel._objective.task import Task
from modelsel._runtime.lockstep import Lacking, in_lockstep

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_Predicted = tuple[Floats, Floats, Floats]

# Changes in the outputs, over their unit, that Taylor's formula may bridge. It then misses the Hessian by about
# that share, and the weights by its square. Of few rows a pass is cheap, and they give what they give in memory.
_NEAR_OF_FEW, _NEAR_OF_MANY = 1e-9, 1e-4
_MOST_BY_ONE_COLUMN = 10  # times that, in any row: a rare level hardly shows in a mean over the rows
_KEPT_PER_FIT = 3
_MOST_PREDICTIONS = 1_000_000


class _Known(NamedTuple):
    """The expansions at one set of weights, over sets of parts that do not overlap."""

    weights: Floats
    by_parts: dict[frozenset[int], Expansion]


class Passes:
    """Makes one task's passes over the chunks, and reuses their sums. Weights are for columns less `centre`."""

    def __init__(self, task: Task, data: ChunkedDataset) -> None:
        self._task, self._data = task, data
        self._moments = data.moments(data.rows)
        self.centre = self._moments.x_centre if task.has_intercept else None
        self._reader = attrs.evolve(data.reader, loss=task.loss)
        self._all_parts = data.parts_of(data.rows)
        self._near = _NEAR_OF_MANY if data.has_costly_passes else _NEAR_OF_FEW
        self._known: list[_Known] = []
        self._dispersions: dict[frozenset[int], tuple[Floats, float]] = {}  # the last, with its weights
        self._given: dict[Hashable, Expansion] | None = None  # while in lockstep, so that a rerun goes alike

    def together(self, work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
        """Call `work` for each item in lockstep, so that each pass waits until every item needs one."""
        given = self._given = dict[Hashable, Expansion]()
        try:
            return in_lockstep(
                work,
                items,
                lambda asked: given.update(zip(map(_key, asked), self._answer(asked), strict=True)),
            )
        finally:
            self._given = None

    def expansion(self, parts: frozenset[int], weights: Floats) -> Expansion:
        request = Request(parts, weights)
        if self._given is None:
            return self._from_known(request) or self._answer([request])[0]
        if (found := self._given.get(_key(request)) or self._from_known(request)) is None:
            raise Lacking(request)
        return self._given.setdefault(_key(request), found)

    def expected_hessian(self, parts: frozenset[int], weights: Floats) -> Floats:
        (found,) = expansions_of(
            self._data.chunks, self._reader, self.centre, [Request(parts, weights, True)]
        )
        return found.hessian / found.mass

    def from_predictions(self, weights: Mapping[int, Floats], work: OfPredictions[_Answer]) -> _Answer:
        """Gather each part's predictions under its `weights` on one worker, for `work` that is no plain sum."""
        share = _MOST_PREDICTIONS / self._data.n_rows
        of_chunk = partial(_predictions_of, self._data.reader, self.centre, weights, share)
        return self._data.chunks.conclude(of_chunk, add, partial(_finish, work), "measuring the noise")

    def dispersion(self, parts: frozenset[int], weights: Floats) -> float:
        if parts not in self._dispersions or not self._is_short(weights - self._dispersions[parts][0]):
            found = self.from_predictions(dict.fromkeys(parts, weights), self._task.loss.measure_dispersion)
            self._dispersions[parts] = weights, found
        return self._dispersions[parts][1]

    def _answer(self, asked: Sequence[Request]) -> list[Expansion]:
        """Answer the requests in one pass.

        The other parts are summed too, since the validation error is wanted next.
        """
        if all(np.array_equal(each.weights, asked[0].weights) for each in asked):
            # Part by part, one point serves as the start of every fold.
            plans = [(asked[0].weights, [frozenset([part]) for part in sorted(self._all_parts)])]
        else:
            plans = [
                (each.weights, [*filter(None, (each.parts, self._all_parts - each.parts))]) for each in asked
            ]
        requests = [Request(parts, weights) for weights, sets in plans for parts in sets]
        found = iter(expansions_of(self._data.chunks, self._reader, self.centre, requests))
        new = [_Known(weights, {parts: next(found) for parts in sets}) for weights, sets in plans]
        # The first is the start that every training is compared with.
        self._known = self._known[:1] + self._known[1:][-_KEPT_PER_FIT * self._task.n_fits :] + new
        answers = zip(asked, new * (len(asked) // len(new)), strict=True)
        return [reduce(add, _within(known, request.parts).values()) for request, known in answers]

    def _from_known(self, request: Request) -> Expansion | None:
        for known in reversed(self._known):
            step = self._without_common_shift(request.weights - known.weights)
            within = _within(known, request.parts)
            if sum(map(len, within)) == len(request.parts) and self._is_short(step):
                found: Expansion = reduce(add, within.values())
                return found.moved(step) if step.any() else found
        return None

    def _without_common_shift(self, step: Floats) -> Floats:
        if self._task.has_redundant_bias:
            step[self._task.biases] -= step[self._task.biases].mean()
        return step

    @np.errstate(all="ignore")
    def _is_short(self, step: Floats) -> bool:
        moments, matrix = self._moments, step.reshape(-1, self._task.n_outputs)
        slopes = matrix[: len(moments.xx)]
        at_centre = matrix[-1] if self._task.has_intercept else moments.x_centre @ slopes
        usual = np.sqrt(np.vdot(slopes, moments.xx @ slopes).clip(0) + at_centre @ at_centre)
        largest = np.abs(slopes.T * np.ptp(self._data.survey.ranges, axis=0)).max(initial=0)
        return bool(
            max(usual, largest / _MOST_BY_ONE_COLUMN) <= self._near * np.sqrt(self._task.output_variance)
        )


def _key(request: Request) -> Hashable:
    return request.parts, request.weights.tobytes()


def _within(known: _Known, parts: frozenset[int]) -> dict[frozenset[int], Expansion]:
    return {own: expansion for own, expansion in known.by_parts.items() if own <= parts}


def _predictions_of(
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
