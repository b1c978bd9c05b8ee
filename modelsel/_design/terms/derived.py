"""Automatic terms on top of a plain encoding, so that a blend's additive model reads the same values as the others."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from modelsel._design.columns.category import Category
from modelsel._design.columns.date import Date
from modelsel._design.encoding import Encoding
from modelsel._design.saved import Sharing
from modelsel._design.terms.design import Terms
from modelsel._interfaces.arrays import Floats, Ints, Matrix


@attrs.frozen(eq=False, slots=False)
class Recoded(Sharing):
    """Turns the values of `encoding` into those of `terms`, which were learnt from its decoded rows."""

    encoding: Encoding
    terms: Terms

    saved_as = "recoded"

    def sharing(self, values: Floats, known: dict[Any, Matrix]) -> Floats:
        recoded = self.encoding.decoded(values, known)[:, self.terms.sources]
        for at, (keys, codes) in self._levels.items():
            given = np.fmin(recoded[:, at], np.inf)  # an empty cell has the key infinity
            found = keys.searchsorted(given)
            recoded[:, at] = np.where(keys[found] == given, codes[found], np.nan)
        return recoded

    @cached_property
    def _levels(self) -> dict[int, tuple[Floats, Ints]]:
        """For each category of the terms: the decoded values of its levels in order, and their codes."""
        found = {}
        for at, (column, source) in enumerate(zip(self.terms.inputs, self.terms.sources, strict=True)):
            if isinstance(column, Category):
                value_of = _days if isinstance(self.encoding.used[source], Date) else float
                keys = np.array(
                    [*(np.inf if level is None else value_of(level) for level in column.levels), np.nan]
                )
                found[at] = np.sort(keys), np.argsort(keys)
        return found


def _days(level: str) -> float:
    return float(np.round(np.datetime64(level, "us").astype(np.int64) / 1e6) / 86_400)
