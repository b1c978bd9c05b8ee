"""From LightGBM's saved form of its trees to a `Forest`. Its JSON would take five times as long."""

from typing import Any

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._learners.boosting import Grown
from modelsel._prediction.forest import Forest

_DIGITS = 7  # of a leaf, in the unit of the outputs: LightGBM's gradients have no more
_ON_LEVELS, _GAPS_GO_LEFT, _HAD_GAPS = 1, 2, 8  # the bits of a decision type


def as_forest(grown: Grown, start: Floats) -> Forest:
    splits, leaves = list[tuple[Any, ...]](), list[float]()
    texts = grown.booster.model_to_string(grown.rounds).partition("end of trees")[0].split("\nTree=")[1:]
    sizes = [_add_tree(text, splits, leaves) for text in texts]
    columns, thresholds, levels, gaps_go_left, firsts, middles = (
        zip(*splits, strict=True) if splits else [()] * 6
    )
    return Forest(
        start=start,
        sizes=np.array(sizes, dtype=np.intp),
        leaves=np.array(leaves, dtype=np.float64).round(_DIGITS),
        columns=np.array(columns, dtype=np.intp),
        thresholds=np.array(thresholds, dtype=np.float64),
        levels=levels,
        gaps_go_left=np.array(gaps_go_left, dtype=bool),
        firsts=np.array(firsts, dtype=np.intp),
        middles=np.array(middles, dtype=np.intp),
    )


def _add_tree(text: str, splits: list[tuple[Any, ...]], leaves: list[float]) -> int:
    """List a tree's splits and leaves from the left, and return the number of its leaves."""
    fields = {name: value for name, _, value in (line.partition("=") for line in text.splitlines())}
    columns, kinds, lefts, rights, bounds, words = (
        list(map(int, fields.get(name, "").split()))
        for name in (
            "split_feature",
            "decision_type",
            "left_child",
            "right_child",
            "cat_boundaries",
            "cat_threshold",
        )
    )
    thresholds, values = (list(map(float, fields[name].split())) for name in ("threshold", "leaf_value"))

    def rule(node: int) -> tuple[float, tuple[int, ...], bool]:
        """A column that had no gaps in training reads one as 0. A set of levels has a bit for each."""
        kind, threshold = kinds[node], thresholds[node]
        if not kind & _ON_LEVELS:
            return threshold, (), bool(kind & _GAPS_GO_LEFT) if kind & _HAD_GAPS else threshold >= 0
        own = np.array(words[bounds[int(threshold)] : bounds[int(threshold) + 1]], dtype="<u4")
        return 0.0, tuple(np.unpackbits(own.view(np.uint8), bitorder="little").nonzero()[0].tolist()), False

    def walk(node: int, first: int) -> int:
        """Return the number after that of the node's last leaf. A leaf's own number is written as its complement."""
        if node < 0:
            leaves.append(values[~node])
            return first + 1
        middle = walk(lefts[node], first)
        splits.append((columns[node], *rule(node), first, middle))
        return walk(rights[node], middle)

    return walk(0 if columns else -1, 0)
