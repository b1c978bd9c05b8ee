"""The strategies that pick a few inputs out of many."""

import modelsel as ms
from modelsel_subset._stability import Stability
from modelsel_subset._strategy import Subset

__all__ = ["modelsel_strategies"]


@ms.hookimpl
def modelsel_strategies() -> dict[str, type[ms.SelectionStrategy]]:
    return {"subset": Subset, "stability": Stability}
