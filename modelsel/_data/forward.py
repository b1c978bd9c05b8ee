"""Splitting rows forward in time: a model learns from the past and is judged on what came next."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._data.splits import Split
from modelsel._interfaces.arrays import Bools, Ints
from modelsel._interfaces.errors import InputError


@attrs.frozen(eq=False)
class ForwardSplit:
    """A scikit-learn splitter whose validation rows are all later than the training rows of their fold.

    Rows of one moment stay together, and no group is on both sides of a fold. A fold that cannot be made
    is passed over, so there may be fewer than `n_folds`.

    Attributes:
        times: Each row's moment, as a rank. Without it, each row is later than the one before.
        is_categorical: Whether y holds classes, all of which each fold must then train on.
        seed: Decides which groups are validated on, where nothing else does.
    """

    n_folds: int
    times: Ints | None = attrs.field(default=None, repr=False)
    is_categorical: bool = attrs.field(default=False, repr=False)
    seed: int = attrs.field(default=0, repr=False)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        n_rows = np.shape(X)[0]
        size = max(n_rows // (self.n_folds + 1), 1)
        cuts = n_rows - size * np.arange(self.n_folds, 0, -1)
        yield from self.split_at(cuts, n_rows, y, groups)

    def split_at(self, cuts: ArrayLike, n_rows: int, y: Any = None, groups: Any = None) -> list[Split]:
        """Make a fold for each cut. It trains on that many rows, and validates on those up to the next cut."""
        times = np.arange(n_rows) if self.times is None else self.times
        if len(times) != n_rows:
            raise InputError(f"The times are those of {len(times):,} rows, but X has {n_rows:,}.")
        classes = _codes(y) if self.is_categorical else np.zeros(n_rows, dtype=np.intp)
        members = None if groups is None else _codes(groups)
        starts, rng, folds = _nearest_moments(times, cuts), np.random.default_rng(self.seed), []
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            early, late = times < start, (start <= times) & (times < end)
            if members is not None:
                early, late = _without_shared_groups(early, late, members, classes, rng)
            if late.any() and len(np.unique(classes[early])) == classes.max() + 1:
                folds.append((np.flatnonzero(early), np.flatnonzero(late)))
        if not folds:
            raise InputError(_why_there_is_no_fold(times < starts[-1], y if self.is_categorical else None))
        return folds

    def get_n_splits(self, X: Any, y: Any = None, groups: Any = None) -> int:
        return len(list(self.split(X, y, groups)))


def _codes(labels: ArrayLike) -> Ints:
    return np.unique(np.ravel(labels), return_inverse=True)[1]


def _nearest_moments(times: Ints, cuts: ArrayLike) -> Ints:
    """The distinct moments that begin nearest to the cuts."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        raise InputError("All rows are of one moment, so there is no later one to validate on.")
    distances = np.abs(np.subtract.outer(np.asarray(cuts), np.cumsum(counts)[:-1]))
    return np.asarray(moments[1:][np.unique(distances.argmin(axis=1))])


def _without_shared_groups(
    early: Bools, late: Bools, groups: Ints, classes: Ints, rng: np.random.Generator
) -> tuple[Bools, Bools]:
    """Drop rows so that no group is on both sides of a fold.

    Groups go to the late side in the order of how much of them lies there, until (early rows)^2 x (late rows)
    is greatest. So a short-lived group mostly goes where its rows are, and a panel validates on a third of
    its groups.
    """
    n_early, n_late = (np.bincount(groups[side], minlength=groups.max() + 1) for side in (early, late))
    goes_late, is_shared = n_early == 0, (n_early > 0) & (n_late > 0)
    # A class that only shared groups can teach keeps one of them on the early side.
    for code in np.setdiff1d(classes[early], classes[early & ~is_shared[groups]]):
        teachers = groups[early & (classes == code)]
        if is_shared[teachers].all():
            is_shared[rng.choice(teachers)] = False
    shared = rng.permutation(np.flatnonzero(is_shared))
    shared = shared[np.argsort(n_early[shared] / n_late[shared], kind="stable")]
    early_rows = n_early.sum() - np.cumsum(np.append(0.0, n_early[shared]))
    late_rows = n_late[goes_late].sum() + np.cumsum(np.append(0.0, n_late[shared]))
    goes_late[shared[: np.argmax(early_rows**2 * late_rows)]] = True
    return early & ~goes_late[groups], late & goes_late[groups]


def _why_there_is_no_fold(early: Bools, labels: ArrayLike | None) -> str:
    if labels is not None and (absent := np.setdiff1d(labels, np.ravel(labels)[early])).size:
        return (
            f"To validate forward in time, every class must occur in the first {early.sum():,} rows, and "
            f"class {absent[0]} does not. Merge it with another class, or delete its rows."
        )
    return "There are too few groups to train on the earlier rows of some and validate on the later rows of others."
