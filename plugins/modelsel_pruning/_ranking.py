"""Which parts to remove next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import modelsel as ms
from modelsel_pruning._criteria import Akaike, Validated
from modelsel_pruning._saliency import Bools, LeftOut, Surgery, Zeroing


class Removal(NamedTuple):
    """A part, the predicted change in the error without it, and the mask that is left."""

    number: int
    saliency: float
    mask: Bools


class Ranking:
    """The saliencies of one trained model's parts, added up over its fits."""

    def __init__(
        self, parts: ms.Parts, model: Validated | Akaike, expansion: type[Zeroing | Surgery]
    ) -> None:
        self.mask = model.trained.mask
        self._parts, self._position = parts, np.cumsum(self.mask) - 1
        self._expansions: Sequence[Zeroing | Surgery | LeftOut]
        if isinstance(model.trained, ms.LeaveOneOutEvaluation):
            self._shares, self._expansions = np.ones(1), [LeftOut(model.trained)]
        else:
            terms = model.terms()
            self._shares = np.array([term.share for term in terms])
            self._expansions = [expansion(term.fit, term.gradient, term.hessian) for term in terms]

    def removals(self) -> Iterator[Removal]:
        """Those that are allowed, from the lowest saliency."""
        batches = self._parts.batches(self.mask)
        if not batches:
            return
        numbers = np.concatenate([numbers for numbers, _ in batches])
        saliencies = np.concatenate(
            [
                self._shares @ [each.saliencies(self._position[weights]) for each in self._expansions]
                for _, weights in batches
            ]
        )
        for index in np.argsort(saliencies, kind="stable"):
            if (mask := self._parts.without(self.mask, numbers[index])) is not None:
                yield Removal(numbers[index], saliencies[index], mask)

    def apply(self, removal: Removal) -> None:
        """Rank the rest as if that part were gone, without retraining."""
        weights = self._position[self.mask & (self._parts.labels == removal.number)]
        for each in self._expansions:
            each.remove(weights)
        self.mask = removal.mask
