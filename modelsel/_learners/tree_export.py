"""From LightGBM's description of its trees to a `Forest`."""

from typing import Any

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._learners.boosting import Grown
from modelsel._prediction.forest import Forest

_DIGITS = 7  # of a leaf, in the unit of the outputs: LightGBM's gradients have no more


def as_forest(grown: Grown, start: Floats) -> Forest:
    splits, leaves = list[tuple[Any, ...]](), list[float]()

    def walk(node: dict[str, Any], first: int) -> int:
        """List the node's splits and leaves, and return the number after that of its last leaf."""
        if "leaf_value" in node:
            leaves.append(round(node["leaf_value"], _DIGITS))
            return first + 1
        middle = walk(node["left_child"], first)
        splits.append((node["split_feature"], *_rule(node), first, middle))
        return walk(node["right_child"], middle)

    sizes = [walk(tree["tree_structure"], 0) for tree in grown.booster.dump_model(grown.rounds)["tree_info"]]
    columns, thresholds, levels, gaps_go_left, firsts, middles = (
        zip(*splits, strict=True) if splits else [()] * 6
    )
    return Forest(
        start=start,
        sizes=np.array(sizes, dtype=np.intp),
        leaves=np.array(leaves, dtype=np.float64),
        columns=np.array(columns, dtype=np.intp),
        thresholds=np.array(thresholds, dtype=np.float64),
        levels=levels,
        gaps_go_left=np.array(gaps_go_left, dtype=bool),
        firsts=np.array(firsts, dtype=np.intp),
        middles=np.array(middles, dtype=np.intp),
    )


def _rule(node: dict[str, Any]) -> tuple[float, tuple[int, ...], bool]:
    """A column that had no gaps in training reads one as 0."""
    threshold = node["threshold"]
    if node["decision_type"] == "==":
        return 0.0, tuple(int(level) for level in str(threshold).split("||")), False
    return threshold, (), node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
