"""A path of ever larger subsets on one set of rows, from lassos of falling strength."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

import modelsel as ms
from modelsel_subset._inputs import Bools, Floats, Inputs

Trained = TypeVar("Trained", ms.Evaluation, ms.Fit)

# An input is freed of its penalty as its weights near so many times their threshold: Zhang's (2010) MCP.
_FREE_AT = 2.0
_LEAST_PENALTY = 0.02  # of the full one, which keeps separable classes and twin columns in hand


class Path(Generic[Trained]):
    """A path of lassos, each of which starts from the one before.

    Attributes:
        trained: The latest lasso, as `train` gave it.
    """

    def __init__(
        self,
        inputs: Inputs,
        train: Callable[[Floats, Bools, Trained | None], Trained],
        mask: Bools,
        is_concave: bool,
    ) -> None:
        self._inputs, self._mask, self._is_concave = inputs, mask, is_concave
        self._train: Callable[[Floats, Bools, Trained | None], Trained] = train
        self._norms = np.zeros(inputs.count)
        self.trained: Trained | None = None

    def advance(self, level: float, most: int) -> Trained:
        """Train at this level of the penalty, keeping only the `most` largest inputs if there would be more."""
        inputs = self._inputs
        roots = np.sqrt(inputs.curvatures)
        kappa = level * np.where(roots > 0, roots, roots.max()) * ~inputs.is_fixed
        if self._is_concave:
            kappa *= np.maximum(
                1 - roots * self._norms / (_FREE_AT * level * inputs.root_sizes), _LEAST_PENALTY
            )
        trained = self.trained = self._train(kappa, self._mask, self.trained)
        self._norms = inputs.norms(fit_of(trained).weights)
        sizes = np.where(inputs.is_fixed, np.inf, roots * self._norms / inputs.root_sizes)
        if np.count_nonzero(sizes) <= most:
            return trained
        largest = np.isin(np.arange(inputs.count), np.argsort(-sizes, kind="stable")[:most])
        return self._train(kappa, self._mask & inputs.mask(largest), trained)


def fit_of(trained: ms.Evaluation | ms.Fit) -> ms.Fit:
    return trained if isinstance(trained, ms.Fit) else trained.fits[0]
