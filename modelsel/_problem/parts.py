"""The sets of weights that a search for a smaller model removes together."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Ints, read_only
from modelsel._interfaces.errors import InputError
from modelsel._problem.problem import Problem


class Parts:
    """A problem's weights, grouped into the parts that can be removed. Making one trains nothing.

    Parameters
    ----------
    problem : Problem
    unit : {"weight", "input", "hidden"}, default "weight"
        What a part is: one weight, all weights that read an input, or a hidden unit's outgoing weights.
    keep : iterable of int, default ()
        Columns of X that are never removed.

    Attributes
    ----------
    labels : ndarray of int, of shape (weights,)
        For each weight the number of its part, or -1 if it is in none.
    """

    def __init__(self, problem: Problem, unit: str = "weight", keep: Iterable[int] = ()) -> None:
        self._layout = layout = problem.layout
        self._inputs = np.append(problem.input_groups, -1)[layout.input]
        self._keep = _columns(keep, len(problem.input_groups))
        check_unit(unit)
        if unit == "weight":
            fixed = ~layout.penalized | np.isin(layout.input, self._keep)
            labels = np.where(fixed, -1, np.arange(problem.n_weights))
        elif unit == "input":
            if (layout.input < 0).all() and len(problem.input_groups):
                raise InputError(
                    f"unit='input' needs weights that read one column, and {problem.model} has none. "
                    "A strategy that has the option can remove its weights with unit='weight'."
                )
            labels = np.where(np.isin(self._inputs, problem.input_groups[self._keep]), -1, self._inputs)
        else:
            if (layout.source < 0).all():
                raise InputError(f"unit='hidden' needs hidden units, and {problem.model} has none.")
            labels = layout.source.copy()
        self.labels: Ints = read_only(labels)
        self._n_units = max(layout.unit.max(), layout.source.max()) + 1
        # In the output layer, `unit` is the unit that a weight reads.
        self._feeds = np.where(layout.unit == layout.source, -1, layout.unit)

    def batches(self, mask: Bools) -> list[tuple[Ints, Ints]]:
        """List the parts that are left, in batches of equal size, so that each batch can be ranked at once.

        Parameters
        ----------
        mask : ndarray of bool, of shape (weights,)
            The weights that are left.

        Returns
        -------
        list of (ndarray of shape (parts,), ndarray of shape (parts, size))
            For each batch, the numbers of its parts, and a row of weight numbers for each part.
        """
        weights = np.flatnonzero(mask & (self.labels >= 0))
        weights = weights[np.argsort(self.labels[weights], kind="stable")]
        numbers, firsts, sizes = np.unique(self.labels[weights], return_index=True, return_counts=True)
        return [
            (numbers[sizes == size], weights[firsts[sizes == size, None] + np.arange(size)])
            for size in np.unique(sizes)
        ]

    def without(self, mask: Bools, numbers: ArrayLike) -> Bools | None:
        """Remove some parts, and every hidden unit that is then left with no inputs or no outputs.

        Parameters
        ----------
        mask : ndarray of bool, of shape (weights,)
        numbers : int or array-like of int
            The parts to remove.

        Returns
        -------
        ndarray of bool, or None
            The smaller mask, or None if it would leave a column in `keep` unread.
        """
        smaller: Bools = mask & ~(np.isin(self.labels, np.asarray(numbers)) & (self.labels >= 0))
        while self._n_units and (dead := smaller & self._of_dead_units(smaller)).any():
            smaller &= ~dead
        if self._keep.size:
            before, after = (np.isin(self._keep, self._layout.input[each]) for each in (mask, smaller))
            if (before & ~after).any():
                return None
        return smaller

    def _of_dead_units(self, mask: Bools) -> Bools:
        source, inputs = self._layout.source, ~self._layout.is_bias
        # A unit whose inputs or outputs have no weights in the layout, as a fixed basis function, cannot lose them.
        dead = np.zeros(self._n_units + 1, dtype=bool)
        for units, weights in ((self._feeds, inputs), (source, source >= 0)):
            dead[np.setdiff1d(units[weights], units[weights & mask])] = True
        dead[-1] = False
        return np.asarray(dead[self._feeds] | dead[source])


def check_unit(unit: object) -> None:
    if unit not in ("weight", "input", "hidden"):
        raise InputError(f"unit must be 'weight', 'input' or 'hidden', not {unit!r}.")


def _columns(keep: Iterable[int], n_columns: int) -> Ints:
    columns = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    for column in columns:
        if isinstance(column, bool) or not isinstance(column, Integral) or not 0 <= int(column) < n_columns:
            raise InputError(
                f"keep must list columns of X by number, from 0 to {n_columns - 1}, not {column!r}."
            )
    return np.array(columns, dtype=np.intp)
