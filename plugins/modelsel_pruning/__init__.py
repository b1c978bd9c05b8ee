"""Strategies that remove weights one step after another."""

import modelsel as ms
from modelsel_pruning._pruner import OBD, OBS, VOBD, VOBS

__all__ = ["modelsel_strategies"]


@ms.hookimpl
def modelsel_strategies() -> dict[str, type[ms.SelectionStrategy]]:
    return {"vobd": VOBD, "vobs": VOBS, "obd": OBD, "obs": OBS}
