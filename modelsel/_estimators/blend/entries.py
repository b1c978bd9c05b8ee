"""The candidates of one fit, each under its name and with the rows in the form that it reads."""

import math
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any

import attrs
import numpy as np

from modelsel._estimators.blend.candidate import Candidate, TrainingRows
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.names import BUILT_IN
from modelsel._estimators.features import Learnt
from modelsel._estimators.outcome import Outcome
from modelsel._estimators.predictor import Member
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, PluginError, suggestion
from modelsel._registry.registry import as_part, registry
from modelsel._tables import limits


@attrs.frozen(eq=False)
class Variant:
    """One of a candidate's trials. `outputs` are for the rows that the folds left out."""

    entry: "Entry"
    outputs: Floats
    finish: Callable[[], Outcome]


@attrs.frozen(eq=False)
class Entry:
    """A candidate, with checks on all that it answers."""

    name: str
    candidate: Candidate

    def cost(self, table: Table) -> float:
        cells = table.summary.width * len(table.y)
        if not self.candidate.accepts_sparse and (
            table.setup.encoding.is_of_matrix or cells > limits.MOST_CELLS
        ):
            return math.inf
        cost = self.candidate.cost(self.rows(table))
        if not (isinstance(cost, Real) and float(cost) >= 0):
            raise PluginError(f"cost must give seconds of 0 or more, not {cost!r}.")
        return max(float(cost), 1e-3)

    def variants(self, table: Table) -> Iterator[Variant]:
        for outputs, finish in self.candidate.cross_validate(self.rows(table)):
            checked = _checked(outputs, len(table.held_out), table)
            yield Variant(self, checked, lambda finish=finish: self._outcome(finish(), table))  # type: ignore[misc]

    def rows(self, table: Table) -> TrainingRows:
        return table if self.candidate.accepts_sparse else table.shared(_dense_rows)

    def _outcome(self, learnt: Any, table: Table) -> Outcome:
        """Models that the engine trained come with their searches, and all else is plain data."""
        if isinstance(learnt, Outcome):
            return learnt
        first = self.rows(table).X[:2]
        _checked(self.candidate.outputs(learnt, first, table.loss), first.shape[0], table)
        reads = () if self.candidate.accepts_sparse else table.dense.features
        return Outcome(
            [Member(features=(*reads, Learnt(self.candidate, learnt, table.loss)), name=self.name)], []
        )


def entries_of(given: object) -> list[Entry]:
    """From the setting `candidates`. Installed plugins take part only if they are named."""
    if given is None:
        given = list(BUILT_IN)
    if isinstance(given, str) or not isinstance(given, Sequence) or not given:
        raise InputError(
            f"candidates must be a list of names or Candidates, such as ['trees'], not {given!r}."
        )
    entries: dict[str, Entry] = {}
    for each in given:
        candidate = _named(each) if isinstance(each, str) else as_part(each, Candidate)
        name = stem = each if isinstance(each, str) else registry.name_of(candidate)
        if isinstance(each, str) and name in entries:
            raise InputError(f"candidates names {name!r} twice.")
        for number in range(2, len(given) + 1):
            name = f"{stem} {number}" if name in entries else name
        entries[name] = Entry(name, candidate)
    return list(entries.values())


def _named(name: str) -> Candidate:
    if name in BUILT_IN:
        return BUILT_IN[name]()
    known = [*BUILT_IN, *(offer.name for offer in registry.offers("candidate"))]
    if name not in known and not registry.failures():
        raise InputError(f"There is no candidate {name!r}. {suggestion(name, known)}")
    return as_part(name, Candidate)


def _dense_rows(table: Table) -> TrainingRows:
    return attrs.evolve(table, X=table.dense.X).take(table.counted)


def _checked(outputs: Any, n_rows: int, table: Table) -> Floats:
    array, shape = np.asarray(outputs, dtype=np.float64), (n_rows, table.n_outputs)
    if array.shape != shape:
        raise PluginError(f"Its outputs have the shape {array.shape}, but they need {shape}.")
    if not np.isfinite(array).all():
        raise PluginError("Its outputs are not all finite.")
    return array
