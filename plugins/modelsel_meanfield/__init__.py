"""A strategy that chooses a subset of weights by annealing."""

import modelsel as ms
from modelsel_meanfield._strategy import MeanField

__all__ = ["modelsel_strategies"]


@ms.hookimpl
def modelsel_strategies() -> dict[str, type[ms.SelectionStrategy]]:
    return {"mean-field": MeanField}
