"""Choosing the test rows."""

import attrs
import numpy as np
import pandas as pd

from modelsel._assessing.chunked_split import split_chunks
from modelsel._assessing.models import forward_splitter
from modelsel._data.labels import class_codes
from modelsel._data.splits import Holdout, make_splits
from modelsel._files.roles import Rows
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError

_TEST_SHARE = 0.2
_FEWEST_FOR_A_FIT = 2  # groups or moments: one to train on and one to validate on


def split(data: Rows, seed: int) -> tuple[Rows, Rows]:
    """Return the training rows and the test rows."""
    if data.n_groups is not None and data.n_groups <= _FEWEST_FOR_A_FIT:
        raise InputError(f"A test needs at least 3 groups, and there are only {data.n_groups}.")
    if data.chunks is not None:
        return split_chunks(data, data.chunks, _TEST_SHARE, seed)
    return _forward(data, seed) if data.time_order else _at_random(data, seed)


def merged(data: Rows, originals: Ints) -> Rows:
    """Keep one of each row's copies, with the share of them all, so that none is both trained and tested on."""
    kept, positions = np.unique(originals, return_inverse=True)
    weights = np.bincount(positions, data.weights) * data.weights[kept].sum() / data.weights.sum()
    return attrs.evolve(data.take(kept), weights=weights)


def _forward(data: Rows, seed: int) -> tuple[Rows, Rows]:
    cut = int(len(data.y) * (1 - _TEST_SHARE))
    if data.times is not None:
        starts = np.unique(data.times, return_index=True)[1]
        if len(starts) <= _FEWEST_FOR_A_FIT:
            raise InputError(
                "A test in time order needs at least 3 different times, to train, validate and test on, and there "
                f"are only {len(starts)}."
            )
        cut = max(cut, int(starts[_FEWEST_FOR_A_FIT]))
    ((early, late),) = forward_splitter(data, seed).split_at([cut], len(data.y), data.y, data.groups)
    training = data.take(early)
    # Any refusal should come now, and in the splitter's own words.
    forward_splitter(training, seed).get_n_splits(training.y, training.y, training.groups)
    return training, data.take(late)


def _at_random(data: Rows, seed: int) -> tuple[Rows, Rows]:
    rows, y = np.arange(len(data.y)), data.y.to_numpy()
    classes = class_codes(y)[1] if data.loss.is_categorical else None
    if classes is not None and data.groups is not None:
        counts = pd.Series(data.groups).groupby(y).nunique()
        if counts.min() < _FEWEST_FOR_A_FIT:
            raise InputError(
                f"All rows of class {counts.idxmin()} are in one group, so it cannot be both learnt "
                "and validated. Merge it with another class, or delete its rows."
            )
    ((_, drawn),) = make_splits(
        Holdout(_TEST_SHARE), np.empty((len(y), 0)), y, rows, classes, data.groups, seed
    )
    # From here on, a row without a group is a group of its own, and amounts are all of one class.
    groups = rows if data.groups is None else pd.factorize(data.groups)[0]
    by_class = pd.Series(groups).groupby(np.zeros_like(rows) if classes is None else classes)
    is_drawn = np.isin(np.arange(groups.max() + 1), groups[drawn])
    weights = _with_every_class(is_drawn, list(by_class.unique()), np.random.default_rng(seed))[groups]
    if not weights.any():
        raise InputError(
            "Every group is needed to learn some class, which leaves none to test on. Merge the rare classes, "
            "or leave the groups out."
        )
    weighted = attrs.evolve(data, weights=data.weights * weights)
    return data.take(np.flatnonzero(weights == 0)), weighted.take(np.flatnonzero(weights))


def _with_every_class(is_drawn: Bools, groups_by_class: list[Ints], rng: np.random.Generator) -> Floats:
    """Return each group's weight in the test, or 0 to train on it.

    The draw is mended so that each class can be learnt and, if it has a group to spare, is tested.
    """
    weights = is_drawn.astype(np.float64)
    for own in groups_by_class:
        lacking = max(_FEWEST_FOR_A_FIT - np.count_nonzero(weights[own] == 0), 0)
        weights[own[weights[own] > 0][:lacking]] = 0
    for own in groups_by_class:
        if weights[own].any():
            continue
        trained_on = [each[weights[each] == 0] for each in groups_by_class]
        needed = [group for each in trained_on if len(each) <= _FEWEST_FOR_A_FIT for group in each]
        if (spare := np.setdiff1d(own, needed)).size:
            # One group is more than a rare class's share of the test, so it counts for less.
            weights[rng.choice(spare)] = min(_TEST_SHARE * len(own), 1)
    return weights
