"""What a candidate must satisfy. Each check first runs those that it relies on, so the blame falls on the cause."""

import copy
import json
import math
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any

import attrs
import numpy as np
from scipy.sparse import issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._learners.candidate import Candidate, Trial
from modelsel._learners.learnt import Learnt
from modelsel._learners.rows import TrainingRows, with_offset
from modelsel._prediction.predictor import Member
from modelsel._registry.options import options_of
from modelsel._saving.plain import read_plain, write_plain
from modelsel._saving.records import read_record, write_record
from modelsel._saving.values import write_value
from modelsel.testing._probe import Probe, is_same, show
from modelsel.testing._tables import LOSSES, constant_outputs, tables

_WORST_RATIO = 1.3  # to the error of a constant
_MOST_SHARE_GAP = 0.2  # between a class's mean probability and its share of the rows
_ON_THE_LINK = "Outputs are on the link's scale, as rows.loss.link gives them"
_SAME_SEED = "an earlier call with the same seed. Draw from rows.seed alone"


class Attempt(Probe):
    """A candidate and a table. Each call gets a copy of the table, which it must leave as it was."""

    rounding = 1e-5  # a candidate may compute in single precision

    def __init__(self, candidate: Candidate, rows: TrainingRows) -> None:
        table = f"of shape {rows.X.shape}{', sparse' * issparse(rows.X)}, in {len(rows.folds)} folds"
        super().__init__(candidate, {"X": table, "y": rows.y, "loss": rows.loss}, {})
        self.rows = rows

    @property
    def held_out(self) -> Ints:
        return np.concatenate([rows for _, rows in self.rows.folds])

    def cost(self) -> float:
        cost = self._on_rows("cost", self.part.cost)
        if not (isinstance(cost, Real) and float(cost) >= 0):
            self.fail("cost", f"must return seconds of 0 or more, or math.inf, not {cost!r}.")
        return float(cost)

    def fit(self) -> Any:
        return self._on_rows("fit", self.part.fit)

    def outputs(self, learnt: Any, X: Matrix) -> Floats:
        outputs = self.run("outputs", lambda X: self.part.outputs(learnt, X, self.rows.loss), X=X)
        return self.numbers("outputs", outputs, [(X.shape[0], self.rows.n_outputs)])

    def cross_validate(self) -> list[Trial]:
        trials = self._on_rows("cross_validate", lambda rows: list(self.part.cross_validate(rows)))
        for trial in trials:
            if not (isinstance(trial, tuple) and len(trial) == 2 and callable(trial[1])):
                self.fail("cross_validate", f"must yield pairs of outputs and a function, not {show(trial)}.")
        shape = len(self.held_out), self.rows.n_outputs
        return [(self.numbers("cross_validate", outputs, [shape]), finish) for outputs, finish in trials]

    def _on_rows(self, method: str, call: Callable[[TrainingRows], Any]) -> Any:
        given = copy.deepcopy(self.rows)
        answer = self.run(method, call, rows=given)
        for name in ("X", "y", "targets", "weights", "groups", "folds"):
            if not is_same(getattr(given, name), getattr(self.rows, name)):
                self.fail(method, f"changed rows.{name}, which the other candidates read too.")
        return answer


def examples(candidate: Candidate, losses: Sequence[Loss | str] | None = None) -> Iterator[Attempt]:
    every = tables(LOSSES if losses is None else losses, candidate.accepts_sparse, candidate.accepts_offset)
    attempts = [each for rows in every if math.isfinite((each := Attempt(candidate, rows)).cost())]
    if not attempts:
        name = type(candidate).__name__
        raise AssertionError(f"{name}.cost declines every table that was tried. Pass losses that it takes.")
    yield from attempts


def keeps_nothing(attempt: Attempt) -> None:
    """One instance serves every fold, and a loaded model has a new one."""
    X, learnt = attempt.rows.X, attempt.fit()
    first = attempt.outputs(learnt, X)
    attempt.equal("outputs", attempt.outputs(learnt, X), first, "an earlier call with the same arguments")
    _with_other_targets(attempt, np.arange(X.shape[0])).fit()
    source = "before a fit to other rows. Return all that is learnt, and keep none of it in the candidate"
    attempt.equal("fit", attempt.outputs(learnt, X), first, source)


def fit_is_seeded(attempt: Attempt) -> None:
    first, again = (attempt.outputs(attempt.fit(), attempt.rows.X) for _ in range(2))
    attempt.equal("fit", again, first, _SAME_SEED)


def rows_are_independent(attempt: Attempt) -> None:
    keeps_nothing(attempt)
    X, learnt = attempt.rows.X, attempt.fit()
    alone = np.vstack([attempt.outputs(learnt, X[row : row + 1]) for row in range(3)])
    attempt.equal("outputs", attempt.outputs(learnt, X)[:3], alone, "one call for each row")


def survives_saving(attempt: Attempt) -> None:
    keeps_nothing(attempt)
    try:
        write_value(options_of(attempt.part))
    except InputError as error:
        attempt.fail("__init__", f"takes an option that cannot be saved. {error}")
    _check_saved(attempt, "fit", attempt.fit())


def outputs_are_on_the_link(attempt: Attempt) -> None:
    rows = attempt.rows
    training, held_out = rows.folds[0]
    learnt = Attempt(attempt.part, rows.take(training)).fit()
    _check_error(attempt, "outputs", attempt.outputs(learnt, rows.X[held_out]), held_out, _ON_THE_LINK)


def cross_validate(attempt: Attempt) -> None:
    for check in (survives_saving, outputs_are_on_the_link):
        check(attempt)
    if not (trials := attempt.cross_validate()):
        attempt.fail(
            "cross_validate", "yielded nothing on an easy table. To decline it, give the cost math.inf."
        )
    advice = f"{_ON_THE_LINK}, for the validation rows of one fold after another"
    for outputs, finish in trials:
        _check_error(attempt, "cross_validate", outputs, attempt.held_out, advice)
        _check_saved(attempt, "cross_validate's finish", attempt.run("cross_validate's finish", finish))


def cross_validate_is_seeded(attempt: Attempt) -> None:
    fit_is_seeded(attempt)
    for (first, _), (again, _) in zip(attempt.cross_validate(), attempt.cross_validate(), strict=False):
        attempt.equal("cross_validate", again, first, _SAME_SEED)


def does_not_peek(attempt: Attempt) -> None:
    """Predictions that have seen their own targets would win a share that new rows do not bear out."""
    cross_validate_is_seeded(attempt)
    trials, start = attempt.cross_validate(), 0
    for number, (_, held_out) in enumerate(attempt.rows.folds):
        own = slice(start, start := start + len(held_out))
        others = _with_other_targets(attempt, held_out).cross_validate()
        source = (
            f"the same row of fold {number}, before the targets of that fold's validation rows were changed. "
            "It must not read them. To choose among settings, yield a variant for each"
        )
        for (outputs, _), (other, _) in zip(trials, others, strict=False):
            attempt.equal("cross_validate", other[own], outputs[own], source)


def _with_other_targets(attempt: Attempt, changed: Ints) -> Attempt:
    """Give those rows the targets of others, drawn so that their mean changes too."""
    rows = attempt.rows
    sources = np.arange(len(rows.y))
    sources[changed] = np.random.default_rng(1).choice(len(sources), len(changed))
    return Attempt(attempt.part, attrs.evolve(rows, y=rows.y[sources], targets=rows.targets[sources]))


def _check_saved(attempt: Attempt, method: str, learnt: Any) -> None:
    try:
        if isinstance(learnt, Learnt):
            members = (json.loads(json.dumps(write_record(each))) for each in learnt.members)
            loaded = Learnt(members=[read_record(each, Member) for each in members])
        else:
            loaded = read_plain(json.loads(json.dumps(write_plain(learnt))))
    except InputError as error:
        attempt.fail(method, f"must return plain data. {error}")
    X = attempt.rows.X
    attempt.equal(method, attempt.outputs(loaded, X), attempt.outputs(learnt, X), "before its data was saved")


def _check_error(attempt: Attempt, method: str, outputs: Floats, held_out: Ints, advice: str) -> None:
    loss, targets = attempt.rows.loss, attempt.rows.targets[held_out]
    with np.errstate(all="ignore"):
        outputs = with_offset(attempt.rows, outputs, held_out)
        error, means = loss.value(outputs, targets).mean(), loss.mean(outputs).mean(axis=0)
    constant = loss.value(constant_outputs(attempt.rows)[held_out], targets).mean()
    if not error <= _WORST_RATIO * constant:
        attempt.fail(
            method,
            f"gives an error of {error:.4g} on an easy table, against {constant:.4g} from a constant. {advice}.",
        )
    if loss.is_categorical and np.abs(means - (shares := targets.mean(axis=0))).max() > _MOST_SHARE_GAP:
        attempt.fail(
            method,
            f"gives the mean probabilities {show(means)} to classes with the shares {show(shares)}. {advice}.",
        )
