"""A strategy's options `unit` and `keep`, put in terms of a table's encoded columns."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from modelsel._estimators.setup import Setup
from modelsel._interfaces.arrays import Ints
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.model import Model
from modelsel._registry.options import Default
from modelsel._search.strategy import SelectionStrategy, Strategies, as_chain


def chain_for(given: Strategies, model: Model, setup: Setup) -> list[SelectionStrategy]:
    def encoded(columns: Iterable[object]) -> Ints:
        return np.flatnonzero(np.isin(setup.owners, positions_of(columns, setup.encoding.names)))

    return chain_on(given, model, encoded)


def chain_on(
    given: Strategies, model: Model, encoded: Callable[[Iterable[object]], Ints]
) -> list[SelectionStrategy]:
    """A strategy that is only named prunes whole inputs. So does one with no `unit`, on a linear model."""
    items = given if isinstance(given, list | tuple) else [given]
    chain = []
    for item, strategy in zip(items, as_chain(given), strict=True):
        changes: dict[str, Any] = {}
        options = attrs.asdict(strategy, recurse=False) if attrs.has(type(strategy)) else {}  # type: ignore[arg-type]
        unit = options.get("unit")
        if unit == "weight" and (isinstance(item, str) or (isinstance(unit, Default) and model.is_linear)):
            changes["unit"] = "input"
        if options.get("keep"):
            changes["keep"] = tuple(encoded(options["keep"]).tolist())
        chain.append(attrs.evolve(strategy, **changes) if changes else strategy)  # type: ignore[misc]
    return chain


def positions_of(columns: Iterable[object], names: list[str]) -> list[int]:
    positions = []
    for column in columns:
        if isinstance(column, Integral) and 0 <= int(column) < len(names):
            positions.append(int(column))
        elif column in names:
            positions.append(names.index(str(column)))
        else:
            raise InputError(f"keep names no column of X: {column!r}. {suggestion(str(column), names)}")
    return positions
