"""Which parts to remove next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import modelsel as ms
from modelsel_pruning._criteria import Akaike, Validated
from modelsel_pruning._saliency import Bools, Floats, Ints, LeftOut, Surgery, Zeroing


class Removal(NamedTuple):
    """A part, the predicted change in the error without it, and the mask that is left."""

    number: int
    saliency: float
    mask: Bools


class _Block:
    """The parts within one run of weights, whose removal changes no saliency outside it."""

    def __init__(
        self, span: slice, mask: Bools, shares: Floats, expansions: Sequence[Zeroing | Surgery | LeftOut]
    ) -> None:
        self.holds = np.zeros_like(mask)
        self.holds[span] = mask[span]
        self._position, self._shares, self._expansions = np.cumsum(self.holds) - 1, shares, expansions

    def saliencies(self, weights: Ints) -> Floats:
        return self._shares @ [each.saliencies(self._position[weights]) for each in self._expansions]

    def remove(self, weights: Bools) -> None:
        for each in self._expansions:
            each.remove(self._position[weights])


class Ranking:
    """The saliencies of one trained model's parts, added up over its fits.

    With `by_blocks`, no part may span two blocks of the Hessian.
    """

    def __init__(
        self,
        parts: ms.Parts,
        model: Validated | Akaike,
        expansion: type[Zeroing | Surgery],
        by_blocks: bool = False,
    ) -> None:
        self.mask, self._parts = model.trained.mask, parts
        if isinstance(model.trained, ms.LeaveOneOutEvaluation):
            self._blocks = [_Block(slice(None), self.mask, np.ones(1), [LeftOut(model.trained)])]
        else:
            terms = model.terms()
            shares = np.array([term.share for term in terms])
            self._blocks = [
                _Block(by_fit[0][0], self.mask, shares, [expansion(section) for _, section in by_fit])
                for by_fit in zip(*(term.sections(by_blocks) for term in terms), strict=True)
            ]
        self._ranked: dict[_Block, list[tuple[Ints, Floats]]] = {}

    def removals(self) -> Iterator[Removal]:
        """Yield the removals that are allowed, from the lowest saliency up."""
        for block in self._blocks:
            if block not in self._ranked:
                batches = self._parts.batches(self.mask & block.holds)
                self._ranked[block] = [(numbers, block.saliencies(weights)) for numbers, weights in batches]
        if not (ranked := [batch for block in self._blocks for batch in self._ranked[block]]):
            return
        numbers, saliencies = map(np.concatenate, zip(*ranked, strict=True))
        for index in np.argsort(saliencies, kind="stable"):
            if (mask := self._parts.without(self.mask, numbers[index])) is not None:
                yield Removal(numbers[index], saliencies[index], mask)

    def apply(self, removal: Removal) -> None:
        """Rank the rest as if that part were gone, without retraining."""
        part, gone = self.mask & (self._parts.labels == removal.number), self.mask & ~removal.mask
        for block in self._blocks:
            if (part & block.holds).any():
                block.remove(part)
            if (gone & block.holds).any():
                del self._ranked[block]
        self.mask = removal.mask
