"""The sets of weights that a search for a smaller model removes together."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Ints, read_only
from modelsel._interfaces.errors import InputError
from modelsel._service.problem import Problem


class Parts:
    """A problem's weights, grouped into the parts that can be removed. Making one trains nothing.

    Args:
        problem: Whose weights to group.
        unit: "weight", "input" (all weights that read it) or "hidden" (a hidden unit's outgoing weights).
        keep: Columns of X that are never removed.

    Attributes:
        labels: For each weight the number of its part, or -1 if it is in none.
    """

    def __init__(self, problem: Problem, unit: str = "weight", keep: Iterable[int] = ()) -> None:
        self._layout = layout = problem.layout
        self._inputs = np.append(problem.input_groups, -1)[layout.input]
        self._keep = _columns(keep, len(problem.input_groups))
        if unit == "weight":
            fixed = ~layout.penalized | np.isin(layout.input, self._keep)
            labels = np.where(fixed, -1, np.arange(problem.n_weights))
        elif unit == "input":
            if (layout.input < 0).all() and len(problem.input_groups):
                raise InputError(
                    f"unit='input' needs weights that read one column, and {problem.model} has none."
                )
            labels = np.where(np.isin(self._inputs, problem.input_groups[self._keep]), -1, self._inputs)
        elif unit == "hidden":
            if (layout.source < 0).all():
                raise InputError(f"unit='hidden' needs hidden units, and {problem.model} has none.")
            labels = layout.source.copy()
        else:
            raise InputError(f"unit must be 'weight', 'input' or 'hidden', not {unit!r}.")
        self.labels: Ints = read_only(labels)
        self._n_units = max(layout.unit.max(), layout.source.max()) + 1
        # In the output layer, `unit` is the unit that a weight reads.
        self._feeds = np.where(layout.unit == layout.source, -1, layout.unit)

    def batches(self, mask: Bools) -> list[tuple[Ints, Ints]]:
        """The parts that have weights in `mask`, stacked by size: their numbers, and a row of weights for each."""
        weights = np.flatnonzero(mask & (self.labels >= 0))
        weights = weights[np.argsort(self.labels[weights], kind="stable")]
        numbers, firsts, sizes = np.unique(self.labels[weights], return_index=True, return_counts=True)
        return [
            (numbers[sizes == size], weights[firsts[sizes == size, None] + np.arange(size)])
            for size in np.unique(sizes)
        ]

    def without(self, mask: Bools, numbers: ArrayLike) -> Bools | None:
        """`mask` less those parts, and less each hidden unit that is left with no inputs or no outputs.

        None if that would leave a column in `keep` unread.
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


def _columns(keep: Iterable[int], n_columns: int) -> Ints:
    columns = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    for column in columns:
        if isinstance(column, bool) or not isinstance(column, Integral) or not 0 <= int(column) < n_columns:
            raise InputError(
                f"keep must list columns of X by number, from 0 to {n_columns - 1}, not {column!r}."
            )
    return np.array(columns, dtype=np.intp)
