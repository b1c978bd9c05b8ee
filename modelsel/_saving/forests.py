"""A forest as JSON. Many splits ask the same question, so each such rule is written once."""

import numpy as np

from modelsel._prediction.forest import MOST_LEAVES, Forest
from modelsel._saving.arrays import Json, floats, whole_numbers
from modelsel._saving.values import read_value, write_value


def write_forest(forest: Forest) -> Json:
    rules = forest.rules
    tests = zip(rules.levels, rules.thresholds.tolist(), strict=True)
    return {
        "start": forest.start.tolist(),
        "sizes": forest.sizes.tolist(),
        "leaves": forest.leaves.tolist(),
        "splits": rules.of_splits.tolist(),
        "firsts": forest.firsts.tolist(),
        "columns": rules.columns.tolist(),
        "tests": [write_value(levels.tolist() or threshold) for levels, threshold in tests],
        "gaps_go_left": rules.gaps_go_left.astype(int).tolist(),
    }


def read_forest(written: Json) -> Forest:
    start, leaves = floats(written["start"]), floats(written["leaves"])
    sizes, splits, firsts, columns, gaps_go_left = (
        whole_numbers(written[key], f"the {key} of a forest")
        for key in ("sizes", "splits", "firsts", "columns", "gaps_go_left")
    )
    tests = read_value(written["tests"])
    levels = [_levels(test) if isinstance(test, list) else () for test in tests]
    thresholds = floats([0.0 if isinstance(test, list) else test for test in tests])
    is_on_levels = np.array([bool(each) for each in levels], dtype=bool)

    _need(start.ndim == 1 and len(sizes) % len(start) == 0, "does not have a tree for each output")
    _need(((sizes >= 1) & (sizes <= MOST_LEAVES)).all(), f"has a tree without 1 to {MOST_LEAVES} leaves")
    _need(leaves.shape == (sizes.sum(),), "does not have a value for each leaf")
    _need(np.isfinite(np.append(leaves, start)).all(), "has a value that is not finite")
    _need(
        len(splits) == len(firsts) == (sizes - 1).sum(),
        "does not have one split less than leaves in each tree",
    )
    _need(columns.shape == gaps_go_left.shape == thresholds.shape, "has an incomplete rule")
    _need((splits < len(columns)).all(), "has a split without a rule")
    _need(not np.isnan(thresholds).any(), "has a threshold that is no number")
    _need(
        not np.isin(columns[is_on_levels], columns[~is_on_levels]).any(), "reads a category as a number too"
    )
    trees = np.repeat(np.arange(len(sizes)), sizes - 1)
    middles = 1 + np.arange(len(trees)) - trees.searchsorted(trees)
    _need((firsts < middles).all(), "has a split with no leaves on its left")
    forest = Forest(
        start=start,
        sizes=sizes,
        leaves=leaves,
        columns=columns[splits],
        thresholds=thresholds[splits],
        levels=[levels[rule] for rule in splits.tolist()],
        gaps_go_left=gaps_go_left[splits] != 0,
        firsts=firsts,
        middles=middles,
    )
    _ = forest.nodes  # linking the splits refuses those that form no tree
    return forest


def _levels(test: list[float]) -> tuple[int, ...]:
    _need(test, "has a rule with no levels")
    return tuple(whole_numbers(test, "the levels of a forest").tolist())


def _need(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(f"a forest {fault}")
