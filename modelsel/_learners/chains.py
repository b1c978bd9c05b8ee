"""A strategy's options `unit` and `keep`, put in terms of a table's encoded columns, and its default `nested`."""

from typing import Any

import attrs
import numpy as np

from modelsel._design.design import Design
from modelsel._interfaces.arrays import Ints
from modelsel._interfaces.model import Model
from modelsel._registry.options import Default
from modelsel._search.preferably_nested import preferably_nested
from modelsel._search.strategy import SelectionStrategy, Strategies, as_chain, strategy


def is_auto(given: Strategies) -> bool:
    """Tell whether this is the strategy "auto" with its usual options, however it is spelt."""
    return as_chain(given) == [strategy("auto")]


def chain_for(given: Strategies, model: Model, design: Design, sources: Ints) -> list[SelectionStrategy]:
    """Give the strategies the estimators' defaults.

    One that is only named prunes whole inputs. So does one with no `unit`, on a linear model. One that can nest does.
    `sources` has the column of the design matrix that each of the model's inputs comes from.
    """
    items = given if isinstance(given, list | tuple) else [given]
    chain = []
    for item, made in zip(items, as_chain(given), strict=True):
        changes: dict[str, Any] = {}
        options = attrs.asdict(made, recurse=False) if attrs.has(type(made)) else {}  # type: ignore[arg-type]
        unit = options.get("unit")
        if unit == "weight" and (isinstance(item, str) or (isinstance(unit, Default) and model.is_linear)):
            changes["unit"] = "input"
        if options.get("keep"):
            changes["keep"] = tuple(
                np.flatnonzero(np.isin(sources, design.columns_for(options["keep"]))).tolist()
            )
        chain.append(preferably_nested(attrs.evolve(made, **changes) if changes else made))  # type: ignore[misc]
    return chain
