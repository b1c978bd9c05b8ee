"""The candidates of one fit, each under its name and with the rows in the form that it reads."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any

import attrs
import numpy as np

from modelsel._data import limits
from modelsel._design.saved import Feature
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, PluginError
from modelsel._learners.borrowed import Borrowed
from modelsel._learners.candidate import Candidate
from modelsel._learners.effects import dense
from modelsel._learners.foreign import is_estimator
from modelsel._learners.inputs import Summary, encoded
from modelsel._learners.learner import Learner
from modelsel._learners.learnt import Learnt
from modelsel._learners.rows import TrainingRows, counted, held_out
from modelsel._prediction.features import CandidateOutputs
from modelsel._prediction.predictor import Member
from modelsel._registry.registry import as_part, registry

FALLBACK = "linear"
_USUAL = (FALLBACK, "trees", "additive", "kernel", "nets")  # where time is short, the later ones give way


@attrs.frozen(eq=False)
class Variant:
    """One of a candidate's trials. `outputs` are for the rows that the folds left out."""

    entry: "Entry"
    outputs: Floats
    finish: Callable[[], Learnt]
    is_constant: bool = False


@attrs.frozen(eq=False)
class Entry:
    """A candidate, with checks on all that it answers."""

    name: str
    candidate: Candidate
    is_named: bool  # by the user, who should then hear why it is left out

    @property
    def is_thread_safe(self) -> bool:
        """A plugin's candidate and a borrowed estimator make no such promise."""
        return isinstance(self.candidate, Learner)

    def cost(self, rows: TrainingRows) -> float:
        if rows.offset is not None and not self.candidate.accepts_offset:
            return math.inf
        is_too_wide = (
            rows.shared(Summary.for_blend).width * len(rows.y) > limits.MOST_CELLS or rows.design.reads_sparse
        )
        if is_too_wide and not (self.candidate.accepts_sparse or self.candidate.reads_values):
            return math.inf
        cost = self.candidate.cost(self._form(rows)[0])
        if not (isinstance(cost, Real) and float(cost) >= 0):
            raise PluginError(f"cost must give seconds of 0 or more, not {cost!r}.")
        return max(float(cost), 1e-3)

    def variants(self, rows: TrainingRows) -> Iterator[Variant]:
        for outputs, finish in self.candidate.cross_validate(self._form(rows)[0]):
            yield Variant(
                self, _checked(outputs, len(held_out(rows)), rows), partial(self._learnt, finish, rows)
            )

    def _form(self, rows: TrainingRows) -> tuple[TrainingRows, tuple[Feature, ...]]:
        """Give the rows as the candidate reads them, and the features that make that form of new rows."""
        if self.candidate.reads_values:
            return rows, ()
        return rows.shared(_encoded_rows if self.candidate.accepts_sparse else _dense_rows)

    def _learnt(self, finish: Callable[[], Any], rows: TrainingRows) -> Learnt:
        learnt, (own, features) = finish(), self._form(rows)
        _checked(self.candidate.outputs(learnt, own.X[:2], rows.loss), min(len(own.y), 2), rows)
        if not isinstance(learnt, Learnt):
            learnt = Learnt(members=[Member(features=(CandidateOutputs(self.candidate, learnt, rows.loss),))])
        members = [
            attrs.evolve(each, features=features + each.features, name=each.name or self.name)
            for each in learnt.members
        ]
        return attrs.evolve(learnt, members=members)


def entries_of(given: object, for_classes: bool) -> list[Entry]:
    """Read the setting `candidates`. Installed plugins take part only if they are named."""
    given = _USUAL if given is None else given
    if isinstance(given, str) or not isinstance(given, Sequence) or not given:
        raise InputError(
            f"candidates must be a list of names, Candidates or estimators, such as ['trees'], not {given!r}."
        )
    entries: dict[str, Entry] = {}
    for each in given:
        candidate: Candidate
        if is_estimator(each):
            candidate = Borrowed.of(each, for_classes)
            name = stem = candidate.name
        else:
            candidate = as_part(each, Candidate)
            name = stem = each if isinstance(each, str) else registry.name_of(candidate)
        if isinstance(each, str) and name in entries:
            raise InputError(f"candidates names {name!r} twice.")
        for number in range(2, len(given) + 1):
            name = f"{stem} {number}" if name in entries else name
        entries[name] = Entry(name, candidate, given is not _USUAL)
    return list(entries.values())


def _encoded_rows(rows: TrainingRows) -> tuple[TrainingRows, tuple[Feature, ...]]:
    return attrs.evolve(rows, X=rows.shared(encoded).X), rows.shared(encoded).features


def _dense_rows(rows: TrainingRows) -> tuple[TrainingRows, tuple[Feature, ...]]:
    return attrs.evolve(rows, X=rows.shared(dense).X).take(counted(rows)), rows.shared(dense).features


def _checked(outputs: Any, n_rows: int, rows: TrainingRows) -> Floats:
    array, shape = np.asarray(outputs, dtype=np.float64), (n_rows, rows.n_outputs)
    if array.shape != shape:
        raise PluginError(f"Its outputs have the shape {array.shape}, but they need {shape}.")
    if not np.isfinite(array).all():
        raise PluginError("Its outputs are not all finite.")
    return array
