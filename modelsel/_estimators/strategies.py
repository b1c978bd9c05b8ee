"""A strategy's options `unit` and `keep`, put in terms of a table's encoded columns."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from modelsel._estimators.setup import Setup
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.model import Model
from modelsel._registry.options import Default
from modelsel._search.strategy import SelectionStrategy, Strategies, as_chain


def chain_for(given: Strategies, model: Model, setup: Setup) -> list[SelectionStrategy]:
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
            changes["keep"] = _encoded(options["keep"], setup)
        chain.append(attrs.evolve(strategy, **changes) if changes else strategy)  # type: ignore[misc]
    return chain


def _encoded(columns: Iterable[object], setup: Setup) -> tuple[int, ...]:
    names, positions = setup.encoding.names, []
    for column in columns:
        if isinstance(column, Integral) and 0 <= int(column) < len(names):
            positions.append(int(column))
        elif column in names:
            positions.append(names.index(str(column)))
        else:
            raise InputError(f"keep names no column of X: {column!r}. {suggestion(str(column), names)}")
    return tuple(np.flatnonzero(np.isin(setup.owners, positions)).tolist())
